//! Creation of worker threads. No other module of the scheduler starts a thread.

use std::panic::resume_unwind;
use std::thread::{self, Builder};

use super::context::Scheduler;
use super::permits::run_blocking;

fn create_builder() -> Builder {
    Builder::new().name("nestwright".to_owned())
}

/// Calls `worker` under `scheduler` on the calling thread and on `thread_count - 1` new threads,
/// and returns the results of all calls. A panic of any call is resumed on the calling thread.
///
/// If the operating system cannot start a thread, there are fewer calls.
pub(super) fn run_workers<T: Send>(
    scheduler: &Scheduler,
    thread_count: usize,
    worker: impl Fn() -> T + Sync,
) -> Vec<T> {
    let run_worker = || scheduler.enter(&worker);
    if thread_count <= 1 {
        return vec![run_worker()];
    }
    // The scope joins its threads even if this thread panics, and they need permits to finish. So
    // this thread holds its permit only inside `run_worker`.
    run_blocking(|| {
        thread::scope(|scope| {
            let handles: Vec<_> = (1..thread_count)
                .map_while(|_| create_builder().spawn_scoped(scope, run_worker).ok())
                .collect();
            let mut results = vec![run_worker()];
            for handle in handles {
                results.push(handle.join().unwrap_or_else(|panic| resume_unwind(panic)));
            }
            results
        })
    })
}

/// Starts a thread that is never joined, unless the operating system cannot start one. `worker`
/// must enter a scheduler before it computes.
pub(super) fn spawn_detached_worker(worker: impl FnOnce() + Send + 'static) {
    drop(create_builder().spawn(worker));
}
