//! The Tokio runtime on which the requests of one registry run.
//!
//! The caller waits on a plain channel, which works on any thread, including a thread of another
//! runtime. The runtime's threads hold a scheduler permit while they are not parked, so TLS and
//! checksums count toward the run's limit of busy threads.

use std::io;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, mpsc};
use std::time::Duration;

use tokio::runtime::{Builder, Handle, Runtime};
use tokio::task::JoinHandle;

use crate::control::Control;
use crate::scheduler::{get_current_permits, release_held_permit, run_blocking};

/// More threads than this do not increase the throughput of requests.
const MAX_THREAD_COUNT: usize = 8;
/// After waiting this long for a permit, a runtime thread handles its pending events without one,
/// so that a long computation cannot make a request time out.
const PERMIT_TIMEOUT: Duration = Duration::from_secs(1);
/// How often a waiting caller checks whether to abort its request.
const ABORT_POLL_INTERVAL: Duration = Duration::from_millis(200);

/// A runtime with blocking, cancellable waits for its tasks.
pub(super) struct StoreRuntime {
    handle: Handle,
    /// `None` only during the drop.
    runtime: Option<Runtime>,
    cancel: Arc<AtomicBool>,
}

impl StoreRuntime {
    /// Starts a runtime with at most `jobs` threads. `cancel` aborts [`Self::run_cancellable`].
    pub(super) fn new(jobs: usize, cancel: Arc<AtomicBool>) -> io::Result<Self> {
        let mut builder = Builder::new_multi_thread();
        builder
            .worker_threads(jobs.clamp(1, MAX_THREAD_COUNT))
            .thread_name("nestwright-io")
            .enable_all();
        // With a permit for every core, the cores already limit the busy threads.
        if jobs < Control::default().jobs
            && let Some(permits) = get_current_permits()
        {
            builder
                .on_thread_unpark(move || permits.hold_permit(PERMIT_TIMEOUT))
                .on_thread_park(release_held_permit)
                .on_thread_stop(release_held_permit);
        }
        let runtime = builder.build()?;
        Ok(Self {
            handle: runtime.handle().clone(),
            runtime: Some(runtime),
            cancel,
        })
    }

    /// Starts `future` in the background.
    pub(super) fn spawn_task<T: Send + 'static>(
        &self,
        future: impl Future<Output = T> + Send + 'static,
    ) -> JoinHandle<T> {
        self.handle.spawn(future)
    }

    /// Runs `future`, and waits until it completes or the run is cancelled.
    pub(super) fn run_cancellable<T: Send + 'static>(
        &self,
        future: impl Future<Output = T> + Send + 'static,
    ) -> io::Result<T> {
        self.run_abortable(future, || self.cancel.load(Ordering::Relaxed))
    }

    /// Runs `future`, and waits until it completes or `should_abort` returns true.
    pub(super) fn run_abortable<T: Send + 'static>(
        &self,
        future: impl Future<Output = T> + Send + 'static,
        should_abort: impl Fn() -> bool,
    ) -> io::Result<T> {
        let (sender, receiver) = mpsc::sync_channel(1);
        let task = self.spawn_task(async move { drop(sender.send(future.await)) });
        run_blocking(|| {
            loop {
                match receiver.recv_timeout(ABORT_POLL_INTERVAL) {
                    Ok(output) => return Ok(output),
                    Err(mpsc::RecvTimeoutError::Timeout) if !should_abort() => {}
                    Err(_) => {
                        task.abort();
                        let message = "the request was aborted before the object store responded";
                        return Err(io::Error::other(message));
                    }
                }
            }
        })
    }
}

impl Drop for StoreRuntime {
    fn drop(&mut self) {
        // Dropping a `Runtime` blocks, which panics on a thread of another runtime.
        if let Some(runtime) = self.runtime.take() {
            runtime.shutdown_background();
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn runtime_thread_holds_the_only_permit_while_it_runs() {
        if Control::default().jobs == 1 {
            return;
        }
        let control = Control {
            jobs: 1,
            ..Control::default()
        };
        control.install(|| {
            let runtime = StoreRuntime::new(control.jobs, Arc::default()).unwrap();
            let (started_sender, started_receiver) = mpsc::channel();
            let is_finished = Arc::new(AtomicBool::new(false));
            let task_is_finished = is_finished.clone();
            runtime.spawn_task(async move {
                // The timer parks the thread, which takes the permit when it is unparked.
                tokio::time::sleep(Duration::from_millis(20)).await;
                started_sender.send(()).unwrap();
                std::thread::sleep(Duration::from_millis(50));
                task_is_finished.store(true, Ordering::Relaxed);
            });
            // This thread needs the permit to return from the wait.
            run_blocking(|| started_receiver.recv()).unwrap();
            assert!(is_finished.load(Ordering::Relaxed));
        });
    }
}
