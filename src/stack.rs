//! Room for recursion that follows the nesting of the user's input.

const ROOMY: u64 = 1 << 30;

/// Runs one level of a recursion, on a new stack segment if this one is nearly full.
#[inline]
pub fn deeper<T>(work: impl FnOnce() -> T) -> T {
    stacker::maybe_grow(256 << 10, 16 << 20, work)
}

/// Runs work whose recursion cannot call [`deeper`], such as a generated parser or a destructor.
/// Pages that it never touches cost nothing.
pub fn roomy<T>(work: impl FnOnce() -> T) -> T {
    let size = crate::budget::address_limit().map_or(ROOMY, |limit| ROOMY.min(limit / 8)) as usize;
    stacker::maybe_grow(size / 2, size, work)
}
