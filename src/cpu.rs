//! The two things asked of the processor directly.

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
