//! The few things asked of the processor and its memory directly.

/// Asks for a cache line, without waiting for it.
#[inline(always)]
pub fn prefetch<T>(address: *const T) {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: a prefetch is only a hint. It never faults, whatever the address.
    unsafe {
        std::arch::x86_64::_mm_prefetch(address.cast(), std::arch::x86_64::_MM_HINT_T0);
    }
    #[cfg(not(target_arch = "x86_64"))]
    let _ = address;
}

/// Asks for huge pages for all that a large vector can hold, so that reading it at random seldom misses the TLB.
pub fn prefer_huge_pages<T>(items: &Vec<T>) {
    let bytes = items.capacity() * size_of::<T>();
    #[cfg(target_os = "linux")]
    if bytes >= 4 << 20 {
        let offset = items.as_ptr().addr() % 4096;
        let start = items.as_ptr().cast::<u8>().wrapping_sub(offset).cast_mut();
        // SAFETY: this advice changes no contents and no permissions, and for a range that is not mapped it only fails.
        unsafe { libc::madvise(start.cast(), offset + bytes, libc::MADV_HUGEPAGE) };
    }
    let _ = bytes;
}

/// Runs a kernel compiled for the widest vectors that this processor has. Only what is inlined into the
/// closure benefits, so mark it and its callees `#[inline(always)]`.
#[inline(always)]
pub fn vectorised<T>(kernel: impl FnOnce() -> T) -> T {
    #[cfg(target_arch = "x86_64")]
    {
        #[target_feature(enable = "avx512f,avx512vl,avx512dq,avx512bw,bmi1,bmi2,popcnt")]
        fn with_avx512<T>(kernel: impl FnOnce() -> T) -> T {
            kernel()
        }

        #[target_feature(enable = "avx2,bmi1,bmi2,popcnt")]
        fn with_avx2<T>(kernel: impl FnOnce() -> T) -> T {
            kernel()
        }

        macro_rules! has {
            ($($feature:tt)*) => { true $(&& is_x86_feature_detected!($feature))* };
        }
        if has!("avx512f" "avx512vl" "avx512dq" "avx512bw" "bmi1" "bmi2" "popcnt") {
            // SAFETY: every feature that the function enables has just been detected.
            return unsafe { with_avx512(kernel) };
        }
        if has!("avx2" "bmi1" "bmi2" "popcnt") {
            // SAFETY: every feature that the function enables has just been detected.
            return unsafe { with_avx2(kernel) };
        }
    }
    kernel()
}
