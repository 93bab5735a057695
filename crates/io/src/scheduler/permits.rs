//! The permits that limit the number of busy threads, and the waits that release them.

use std::cell::Cell;
use std::io::{self, Read, Write};
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError, TryLockError};

/// How often [`lock`] retries before it releases the permit. Most critical sections are shorter
/// than a context switch.
const SPIN_COUNT: usize = 100;

thread_local! {
    /// The semaphore of the permit that this thread holds.
    static HELD_PERMIT: Cell<Option<Arc<Semaphore>>> = const { Cell::new(None) };
}

/// A counting semaphore with one permit for each thread that may be busy.
pub(crate) struct Semaphore {
    state: Mutex<SemaphoreState>,
    permit_released: Condvar,
}

struct SemaphoreState {
    available_count: usize,
    waiter_count: usize,
}

impl Semaphore {
    pub(super) fn new(permit_count: usize) -> Self {
        Self {
            state: Mutex::new(SemaphoreState {
                available_count: permit_count,
                waiter_count: 0,
            }),
            permit_released: Condvar::new(),
        }
    }

    fn acquire(&self) {
        let mut state = lock_keeping_permit(&self.state);
        while state.available_count == 0 {
            state.waiter_count += 1;
            state = self
                .permit_released
                .wait(state)
                .unwrap_or_else(PoisonError::into_inner);
            state.waiter_count -= 1;
        }
        state.available_count -= 1;
    }

    /// Waits for a permit for at most `timeout`, and returns whether it was acquired.
    #[cfg(feature = "stores")]
    fn acquire_with_timeout(&self, timeout: std::time::Duration) -> bool {
        let mut state = lock_keeping_permit(&self.state);
        state.waiter_count += 1;
        let (mut state, result) = self
            .permit_released
            .wait_timeout_while(state, timeout, |state| state.available_count == 0)
            .unwrap_or_else(PoisonError::into_inner);
        state.waiter_count -= 1;
        if !result.timed_out() {
            state.available_count -= 1;
        }
        !result.timed_out()
    }

    /// Makes the calling thread hold a permit until [`release_held_permit`], unless it already
    /// holds one or none becomes available within `timeout`.
    #[cfg(feature = "stores")]
    pub(crate) fn hold_permit(self: &Arc<Self>, timeout: std::time::Duration) {
        let held =
            take_held_permit().or_else(|| self.acquire_with_timeout(timeout).then(|| self.clone()));
        HELD_PERMIT.set(held);
    }

    fn try_acquire(&self) -> bool {
        let mut state = lock_keeping_permit(&self.state);
        if state.available_count == 0 {
            return false;
        }
        state.available_count -= 1;
        true
    }

    fn release(&self) {
        let mut state = lock_keeping_permit(&self.state);
        state.available_count += 1;
        let has_waiters = state.waiter_count > 0;
        drop(state);
        if has_waiters {
            self.permit_released.notify_one();
        }
    }
}

/// Removes the calling thread's permit from the thread-local, and returns its semaphore.
fn take_held_permit() -> Option<Arc<Semaphore>> {
    // The access fails in the destructor of another thread-local, where no permit is held.
    HELD_PERMIT.try_with(Cell::take).ok().flatten()
}

/// Releases the calling thread's permit on drop.
pub(super) struct PermitGuard(());

impl PermitGuard {
    /// Waits for a permit of `semaphore`. Returns `None` if the thread already holds a permit.
    pub(super) fn acquire(semaphore: &Arc<Semaphore>) -> Option<Self> {
        if let Some(held) = take_held_permit() {
            HELD_PERMIT.set(Some(held));
            return None;
        }
        semaphore.acquire();
        HELD_PERMIT.set(Some(semaphore.clone()));
        Some(Self(()))
    }
}

impl Drop for PermitGuard {
    fn drop(&mut self) {
        release_held_permit();
    }
}

/// Releases the calling thread's permit, if it holds one.
pub(crate) fn release_held_permit() {
    if let Some(semaphore) = take_held_permit() {
        semaphore.release();
    }
}

/// A permit that the calling thread has released for a wait. It is acquired again on drop.
pub(super) struct ReleasedPermit {
    /// `None` if the thread held no permit, or has acquired it again.
    semaphore: Option<Arc<Semaphore>>,
}

impl ReleasedPermit {
    /// Releases the calling thread's permit, if it holds one.
    pub(super) fn new() -> Self {
        let semaphore = take_held_permit();
        if let Some(semaphore) = &semaphore {
            semaphore.release();
        }
        Self { semaphore }
    }

    /// Acquires the permit again if one is available. Returns whether the thread may continue.
    pub(super) fn try_reacquire(&mut self) -> bool {
        if let Some(semaphore) = self.semaphore.take_if(|semaphore| semaphore.try_acquire()) {
            HELD_PERMIT.set(Some(semaphore));
        }
        self.semaphore.is_none()
    }
}

impl Drop for ReleasedPermit {
    fn drop(&mut self) {
        if let Some(semaphore) = self.semaphore.take() {
            semaphore.acquire();
            HELD_PERMIT.set(Some(semaphore));
        }
    }
}

/// Calls `wait` without the calling thread's permit, so that another thread can compute meanwhile.
///
/// Use it for everything that blocks: a channel receive, a sleep, `fsync`, a pipe or a network
/// response. On a thread without a permit it only calls `wait`.
pub fn run_blocking<T>(wait: impl FnOnce() -> T) -> T {
    let _released = ReleasedPermit::new();
    wait()
}

/// Locks `mutex`, and releases the calling thread's permit for as long as it has to wait.
///
/// Poisoning is ignored, because the scheduler propagates the panic that caused it.
pub fn lock<T: ?Sized>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    loop {
        for _ in 0..SPIN_COUNT {
            match mutex.try_lock() {
                Ok(guard) => return guard,
                Err(TryLockError::Poisoned(error)) => return error.into_inner(),
                Err(TryLockError::WouldBlock) => std::hint::spin_loop(),
            }
        }
        let mut released = ReleasedPermit::new();
        let guard = lock_keeping_permit(mutex);
        if released.try_reacquire() {
            return guard;
        }
        // Waiting for the permit with `mutex` locked would cause a lock convoy.
        drop(guard);
    }
}

/// Locks a `mutex` that no thread holds while it waits for a permit. Poisoning is ignored.
pub(super) fn lock_keeping_permit<T: ?Sized>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Wraps a pipe, so that each read, write and flush goes through [`run_blocking`].
///
/// Put any buffering outside this wrapper, so that only system calls release the permit.
#[derive(Debug)]
pub struct BlockingIo<T> {
    inner: T,
}

impl<T> BlockingIo<T> {
    /// Wraps the reader or writer `inner`.
    pub fn new(inner: T) -> Self {
        Self { inner }
    }
}

impl<T: Read> Read for BlockingIo<T> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        run_blocking(|| self.inner.read(buffer))
    }
}

impl<T: Write> Write for BlockingIo<T> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        run_blocking(|| self.inner.write(bytes))
    }

    fn flush(&mut self) -> io::Result<()> {
        run_blocking(|| self.inner.flush())
    }
}
