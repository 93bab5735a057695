//! The scheduler that is installed on a thread.

use std::cell::RefCell;
use std::sync::Arc;

use super::memory::MemoryPool;
use super::permits::{PermitGuard, Semaphore};
use crate::control::Control;

thread_local! {
    static CURRENT_SCHEDULER: RefCell<Option<Scheduler>> = const { RefCell::new(None) };
}

/// A handle to the permits and the memory pool of a run.
#[derive(Clone)]
pub(super) struct Scheduler {
    permits: Arc<Semaphore>,
    pub(super) memory_pool: MemoryPool,
}

impl Scheduler {
    /// Returns the scheduler that is installed on the calling thread.
    pub(super) fn get_current() -> Option<Self> {
        CURRENT_SCHEDULER.with_borrow(Clone::clone)
    }

    /// Returns the calling thread's scheduler, or else a new one with the limits of `control`.
    pub(super) fn get_or_create(control: &Control) -> Self {
        Self::get_current().unwrap_or_else(|| Self {
            permits: Arc::new(Semaphore::new(control.jobs.max(1))),
            memory_pool: MemoryPool::new(control.memory),
        })
    }

    /// Calls `work` with this scheduler installed on the calling thread, and with a permit.
    pub(super) fn enter<T>(&self, work: impl FnOnce() -> T) -> T {
        let _restore = RestoreScheduler {
            previous: CURRENT_SCHEDULER.replace(Some(self.clone())),
        };
        let _permit = PermitGuard::acquire(&self.permits);
        work()
    }
}

/// Installs the `previous` scheduler again on drop.
struct RestoreScheduler {
    previous: Option<Scheduler>,
}

impl Drop for RestoreScheduler {
    fn drop(&mut self) {
        CURRENT_SCHEDULER.set(self.previous.take());
    }
}

impl Control<'_> {
    /// Calls `work` under one [scheduler](crate::scheduler), so that all of its stages together
    /// keep at most `self.jobs` threads busy and share a pool of `self.memory` bytes.
    ///
    /// The calling thread counts as one of the busy threads. If it already has a scheduler, that
    /// scheduler and its limits stay in effect.
    pub fn install<T>(&self, work: impl FnOnce() -> T) -> T {
        Scheduler::get_or_create(self).enter(work)
    }
}

/// Reserves `size` bytes of the run's memory pool, and calls `work` with them as its own pool.
///
/// The call waits until `size` bytes are free or no other such call is in progress, so `size` may
/// exceed the pool. Use it around each file of a dataset: the file's buffers and the jobs of all
/// its stages then count once. Without a scheduler it only calls `work`.
pub fn with_reserved_memory<T>(size: usize, work: impl FnOnce() -> T) -> T {
    let Some(parent) = Scheduler::get_current() else {
        return work();
    };
    let _reservation = parent.memory_pool.reserve_for_child_pool(size);
    let child = Scheduler {
        permits: parent.permits,
        memory_pool: MemoryPool::new(size),
    };
    child.enter(work)
}

/// Returns the permits of the calling thread's scheduler, for threads that it does not start.
#[cfg(feature = "stores")]
pub(crate) fn get_current_permits() -> Option<Arc<Semaphore>> {
    Scheduler::get_current().map(|scheduler| scheduler.permits)
}
