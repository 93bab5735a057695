//! Shared state that threads can wait on without holding a permit.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Condvar, Mutex, MutexGuard, PoisonError};

use super::permits::{ReleasedPermit, lock_keeping_permit};

/// A mutex with a condition variable. Its guard must not be held across any other wait.
pub(super) struct Monitor<T> {
    state: Mutex<T>,
    changed: Condvar,
    /// Modified only while `state` is locked.
    waiter_count: AtomicUsize,
}

impl<T> Monitor<T> {
    pub(super) fn new(state: T) -> Self {
        Self {
            state: Mutex::new(state),
            changed: Condvar::new(),
            waiter_count: AtomicUsize::new(0),
        }
    }

    pub(super) fn lock(&self) -> MutexGuard<'_, T> {
        lock_keeping_permit(&self.state)
    }

    /// Waits until `predicate` is true, and returns the locked state. The calling thread's permit
    /// is released during the wait.
    pub(super) fn wait_until(&self, predicate: impl Fn(&T) -> bool) -> MutexGuard<'_, T> {
        loop {
            let state = self.lock();
            if predicate(&state) {
                return state;
            }
            let mut released = ReleasedPermit::new();
            self.waiter_count.fetch_add(1, Ordering::Relaxed);
            let state = self
                .changed
                .wait_while(state, |state| !predicate(state))
                .unwrap_or_else(PoisonError::into_inner);
            self.waiter_count.fetch_sub(1, Ordering::Relaxed);
            if released.try_reacquire() {
                return state;
            }
            // Dropping `released` waits for a permit, which must happen with the state unlocked.
            drop(state);
        }
    }

    /// Wakes all waiting threads after a change of the state. Without any it makes no system call.
    pub(super) fn notify_all(&self) {
        if self.waiter_count.load(Ordering::Relaxed) > 0 {
            self.changed.notify_all();
        }
    }
}
