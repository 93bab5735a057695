//! Runs code with the vector instructions that were detected at run time.

use std::sync::LazyLock;

/// An instruction set that this processor supports.
///
/// The field is private, so that only [`InstructionSet::detect_all`] can construct a value.
#[derive(Clone, Copy, Debug)]
pub(super) struct InstructionSet {
    level: SimdLevel,
}

#[derive(Clone, Copy, Debug)]
enum SimdLevel {
    #[cfg(target_arch = "x86_64")]
    Avx512,
    #[cfg(target_arch = "x86_64")]
    Avx2,
    Baseline,
}

impl InstructionSet {
    /// Returns the supported instruction sets, widest first. The last is always the baseline.
    pub(super) fn detect_all() -> impl Iterator<Item = Self> {
        #[cfg(target_arch = "x86_64")]
        let extensions = {
            let has_avx2 = is_x86_feature_detected!("avx2") && is_x86_feature_detected!("popcnt");
            let has_avx512 = has_avx2
                && is_x86_feature_detected!("avx512bw")
                && is_x86_feature_detected!("avx512vl")
                && is_x86_feature_detected!("avx512vpopcntdq");
            [
                has_avx512.then_some(SimdLevel::Avx512),
                has_avx2.then_some(SimdLevel::Avx2),
            ]
        };
        #[cfg(not(target_arch = "x86_64"))]
        let extensions = [None];
        let levels = extensions.into_iter().flatten();
        levels
            .chain([SimdLevel::Baseline])
            .map(|level| Self { level })
    }

    /// Returns the widest supported instruction set. The result is cached.
    pub(super) fn detect_best() -> Self {
        static BEST: LazyLock<InstructionSet> = LazyLock::new(|| {
            let mut supported = InstructionSet::detect_all();
            supported.next().expect("the baseline is always supported")
        });
        *BEST
    }

    /// Runs `kernel`, which the compiler vectorizes with this instruction set if it is inlined.
    pub(super) fn run_vectorized<T>(self, kernel: impl FnOnce() -> T) -> T {
        match self.level {
            #[cfg(target_arch = "x86_64")]
            // SAFETY: `detect_all` detected the features that the function enables.
            SimdLevel::Avx512 => unsafe { run_with_avx512(kernel) },
            #[cfg(target_arch = "x86_64")]
            // SAFETY: `detect_all` detected the features that the function enables.
            SimdLevel::Avx2 => unsafe { run_with_avx2(kernel) },
            SimdLevel::Baseline => kernel(),
        }
    }
}

#[cfg(target_arch = "x86_64")]
#[target_feature(enable = "avx512bw,avx512vl,avx512vpopcntdq,popcnt")]
fn run_with_avx512<T>(kernel: impl FnOnce() -> T) -> T {
    kernel()
}

#[cfg(target_arch = "x86_64")]
#[target_feature(enable = "avx2,popcnt")]
fn run_with_avx2<T>(kernel: impl FnOnce() -> T) -> T {
    kernel()
}
