//! Thread count, memory limit, cancellation and progress of an operation.

use std::sync::LazyLock;
use std::sync::atomic::{AtomicBool, Ordering};

/// The default of [`Control::memory`].
const DEFAULT_MEMORY_LIMIT: usize = 128 << 20;

/// The error of an operation whose cancellation flag was set.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("cancelled")]
pub struct Cancelled;

/// Settings that affect how an operation runs, but not its output.
#[derive(Clone, Copy)]
pub struct Control<'a> {
    /// The maximum number of busy threads. The default is the number of cores.
    pub jobs: usize,
    /// The maximum number of bytes in flight between the source and the sink. Each stage can always
    /// run one job, however large. The default is 128 MiB.
    pub memory: usize,
    /// A flag that stops the operation with [`Cancelled`] once it is set.
    pub cancel: Option<&'a AtomicBool>,
    /// A callback that receives the number of input bytes processed since its previous call.
    pub progress: Option<&'a (dyn Fn(u64) + Sync)>,
}

impl Default for Control<'_> {
    fn default() -> Self {
        static CORE_COUNT: LazyLock<usize> =
            LazyLock::new(|| std::thread::available_parallelism().map_or(1, usize::from));
        Self {
            jobs: *CORE_COUNT,
            memory: DEFAULT_MEMORY_LIMIT,
            cancel: None,
            progress: None,
        }
    }
}

impl Control<'_> {
    /// Returns [`Cancelled`] if `self.cancel` is set.
    pub fn check_cancelled(&self) -> Result<(), Cancelled> {
        match self.cancel {
            Some(flag) if flag.load(Ordering::Relaxed) => Err(Cancelled),
            _ => Ok(()),
        }
    }

    /// Reports that `byte_count` more input bytes are processed.
    pub fn report_progress(&self, byte_count: u64) {
        if let Some(progress) = self.progress {
            progress(byte_count);
        }
    }
}
