//! A parallel map over a slice.

use std::sync::atomic::{AtomicUsize, Ordering};

use super::context::Scheduler;
use super::threads::run_workers;
use crate::control::Control;

/// Calls `work` on each of `items`, and returns the results in the order of `items`.
///
/// At most `thread_count` items are in progress at a time, one of them on the calling thread.
/// `thread_count` may exceed the number of permits if `work` mostly waits. Without an installed
/// scheduler, each thread has a permit.
pub fn map_parallel<'a, T: Sync, U: Send>(
    items: &'a [T],
    thread_count: usize,
    work: impl Fn(&'a T) -> U + Sync,
) -> Vec<U> {
    let scheduler = Scheduler::get_or_create(&Control {
        jobs: thread_count,
        ..Control::default()
    });
    let next_index = AtomicUsize::new(0);
    let process_items = || {
        let mut results = Vec::new();
        loop {
            let index = next_index.fetch_add(1, Ordering::Relaxed);
            let Some(item) = items.get(index) else {
                return results;
            };
            results.push((index, work(item)));
        }
    };
    let worker_results = run_workers(&scheduler, thread_count.min(items.len()), process_items);
    let mut results: Vec<_> = worker_results.into_iter().flatten().collect();
    results.sort_by_key(|(index, _)| *index);
    results.into_iter().map(|(_, result)| result).collect()
}
