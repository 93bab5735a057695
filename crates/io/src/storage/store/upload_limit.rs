//! Adapts the number of concurrent large uploads to the speed of the link.
//!
//! Every request has a fixed timeout, and uploads share the link. So too many of them time out on
//! a link that could complete a few.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use tokio::sync::Semaphore;
use tokio::time::Instant;

const INITIAL_LIMIT: usize = 2;
const MAX_LIMIT: usize = 256;
/// An upload that takes less than this raises the limit by one.
const FAST_DURATION: Duration = Duration::from_secs(4);
/// An upload that takes longer than this lowers the limit by one.
const SLOW_DURATION: Duration = Duration::from_secs(12);

/// The limit of one client.
#[derive(Debug)]
pub(super) struct UploadLimit {
    permits: Semaphore,
    /// The number of permits, including those in use.
    limit: AtomicUsize,
}

impl UploadLimit {
    pub(super) fn new() -> Self {
        Self {
            permits: Semaphore::new(INITIAL_LIMIT),
            limit: AtomicUsize::new(INITIAL_LIMIT),
        }
    }

    /// Runs `upload` once the limit allows it, and adjusts the limit to its duration.
    pub(super) async fn run_upload<T>(&self, upload: impl Future<Output = T>) -> T {
        let permit = self
            .permits
            .acquire()
            .await
            .expect("the semaphore is never closed");
        let start_time = Instant::now();
        let output = upload.await;
        let duration = start_time.elapsed();
        if duration < FAST_DURATION && self.change_limit(1) {
            self.permits.add_permits(1);
        } else if duration > SLOW_DURATION && self.change_limit(-1) {
            permit.forget();
        }
        output
    }

    /// Adds `change` to the limit, and returns true, unless that leaves its range.
    fn change_limit(&self, change: isize) -> bool {
        let add_change = |limit: usize| {
            Some(limit.saturating_add_signed(change))
                .filter(|limit| (1..=MAX_LIMIT).contains(limit))
        };
        self.limit
            .try_update(Ordering::Relaxed, Ordering::Relaxed, add_change)
            .is_ok()
    }
}
