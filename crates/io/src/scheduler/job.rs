//! A unit of work with an estimate of its size.

/// A job on fewer bytes than this finishes sooner than a thread starts.
const MIN_PARALLEL_JOB_SIZE: usize = 128 << 10;

/// A closure that returns `Result<T, E>`, and the approximate number of bytes that it processes.
pub struct Job<T, E> {
    pub(super) size: usize,
    pub(super) work: Box<dyn FnOnce() -> Result<T, E> + Send>,
}

impl<T, E> Job<T, E> {
    /// Creates a job that calls `work`. `size` bytes are reserved until its result is consumed.
    pub fn new(size: usize, work: impl FnOnce() -> Result<T, E> + Send + 'static) -> Self {
        Self {
            size,
            work: Box::new(work),
        }
    }

    /// Returns whether the job is too small to justify another thread.
    pub(super) fn is_small(&self) -> bool {
        self.size < MIN_PARALLEL_JOB_SIZE
    }
}
