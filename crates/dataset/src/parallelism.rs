//! How much of a run's concurrency storage requests and single files may use.

use nestwright_io::Control;
use nestwright_io::scheduler::{IO_THREAD_COUNT, map_parallel};
use nestwright_io::storage::Location;

use crate::error::Result;

/// A file below this size is small: starting threads for it costs more than they save.
pub(crate) const SMALL_FILE_SIZE: u64 = 1 << 20;

/// Returns `control` for one of `file_count` files that are processed concurrently.
///
/// A small `size` gets one thread. Any other file may use all threads, because the scheduler limits
/// the busy threads of all files together.
pub(crate) fn limit_file_threads<'a>(
    control: &Control<'a>,
    size: u64,
    file_count: usize,
) -> Control<'a> {
    let mut control = *control;
    if size < SMALL_FILE_SIZE && file_count > 1 {
        control.jobs = 1;
    }
    control
}

/// Calls `request` for each of `items`, and returns the results in order, or the first error.
///
/// The calls are concurrent if `location` is in an object store, where latency dominates.
pub(crate) fn map_requests<'a, T: Sync, U: Send>(
    location: &Location,
    items: &'a [T],
    request: impl Fn(&'a T) -> Result<U> + Sync,
) -> Result<Vec<U>> {
    let thread_count = match location.as_local() {
        Some(_) => 1,
        None => IO_THREAD_COUNT,
    };
    map_parallel(items, thread_count, request)
        .into_iter()
        .collect()
}
