//! Runs a long operation on a worker thread while the calling thread checks for signals.
//!
//! Python runs signal handlers only on its main thread, and only when that thread asks for them. An
//! operation that ran on the main thread would therefore ignore Ctrl-C.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::thread::{self, JoinHandle};
use std::time::Duration;

use pyo3::prelude::*;

/// The longest time between two checks for signals.
pub(crate) const SIGNAL_POLL_INTERVAL: Duration = Duration::from_millis(50);

/// The stack size of the worker thread, which equals the usual stack size of a main thread.
const STACK_BYTES: usize = 8 << 20;

/// Runs `operation`, which must have no side effects, and returns its result.
///
/// If a signal handler raises, this returns that exception immediately. The worker thread then
/// finishes in the background.
pub(crate) fn run_read_only<T: Send + 'static>(
    py: Python<'_>,
    operation: impl FnOnce() -> T + Send + 'static,
) -> PyResult<T> {
    let mut worker = Worker::spawn(operation)?;
    worker.poll_until_finished(py, || Ok(()))?;
    Ok(worker.join(py))
}

/// Runs `operation`, which must stop once `cancel` is set, and returns its result. Calls `on_poll`
/// on this thread after each poll interval, and once more when `operation` has returned.
///
/// If a signal handler or `on_poll` raises, this sets `cancel`, waits until `operation` has cleaned
/// up, and returns that exception.
pub(crate) fn run_cancellable<T: Send + 'static>(
    py: Python<'_>,
    cancel: &AtomicBool,
    operation: impl FnOnce() -> T + Send + 'static,
    on_poll: impl FnMut() -> PyResult<()>,
) -> PyResult<T> {
    let mut worker = Worker::spawn(operation)?;
    if let Err(exception) = worker.poll_until_finished(py, on_poll) {
        cancel.store(true, Ordering::Relaxed);
        worker.join(py);
        return Err(exception);
    }
    Ok(worker.join(py))
}

/// A thread that runs one operation.
struct Worker<T> {
    thread: JoinHandle<T>,
    /// Receives no message. It disconnects when the operation returns or panics.
    completion: Receiver<()>,
}

impl<T: Send + 'static> Worker<T> {
    /// Starts `operation` on a new thread. Raises `OSError` if the thread cannot be created.
    fn spawn(operation: impl FnOnce() -> T + Send + 'static) -> PyResult<Self> {
        let (sender, completion) = mpsc::channel();
        let thread = thread::Builder::new()
            .stack_size(STACK_BYTES)
            .spawn(move || {
                let _sender = sender;
                operation()
            })?;
        Ok(Self { thread, completion })
    }

    /// Waits without the GIL until the operation ends. Runs the signal handlers and `on_poll` after
    /// each wait, and returns early with the first exception that they raise.
    fn poll_until_finished(
        &mut self,
        py: Python<'_>,
        mut on_poll: impl FnMut() -> PyResult<()>,
    ) -> PyResult<()> {
        loop {
            // A mutable reference, because `detach` requires `Send` and `Receiver` is not `Sync`.
            let completion = &mut self.completion;
            let status = py.detach(move || completion.recv_timeout(SIGNAL_POLL_INTERVAL));
            py.check_signals()?;
            on_poll()?;
            if status != Err(RecvTimeoutError::Timeout) {
                return Ok(());
            }
        }
    }

    /// Waits without the GIL for the result of the operation, and propagates its panic.
    fn join(self, py: Python<'_>) -> T {
        py.detach(|| self.thread.join())
            .unwrap_or_else(|panic| std::panic::resume_unwind(panic))
    }
}
