//! Accounting of the bytes in flight.

use std::sync::Arc;

use super::monitor::Monitor;

/// A limit on the bytes that the jobs of a run, or of one of its files, have in flight.
#[derive(Clone)]
pub(super) struct MemoryPool {
    capacity: usize,
    usage: Arc<Monitor<Usage>>,
}

#[derive(Default)]
struct Usage {
    /// Wider than `usize`, so that no sum of size estimates overflows.
    reserved_bytes: u128,
    /// The number of reservations that [`MemoryPool::reserve_for_child_pool`] made.
    child_pool_count: usize,
}

/// Bytes that are reserved in a [`MemoryPool`] until this value is dropped.
pub(super) struct MemoryReservation {
    usage: Arc<Monitor<Usage>>,
    size: usize,
    is_child_pool: bool,
}

impl MemoryPool {
    /// Creates a pool of `capacity` bytes.
    pub(super) fn new(capacity: usize) -> Self {
        Self {
            capacity,
            usage: Arc::new(Monitor::new(Usage::default())),
        }
    }

    /// Returns whether a stage that has `in_flight_bytes` reserved may start another job.
    pub(super) fn admits_job(&self, in_flight_bytes: u128) -> bool {
        in_flight_bytes == 0 || self.usage.lock().reserved_bytes < self.capacity as u128
    }

    /// Reserves `size` bytes for a job without waiting, even if that exceeds the capacity. The size
    /// of a job is known only after it was admitted and read.
    pub(super) fn reserve_for_job(&self, size: usize) -> MemoryReservation {
        self.usage.lock().reserved_bytes += size as u128;
        MemoryReservation {
            usage: self.usage.clone(),
            size,
            is_child_pool: false,
        }
    }

    /// Waits until `size` bytes are free or no other child pool exists, and reserves them. It never
    /// waits for jobs alone, because they may be waiting for the caller.
    pub(super) fn reserve_for_child_pool(&self, size: usize) -> MemoryReservation {
        let mut usage = self.usage.wait_until(|usage| {
            usage.child_pool_count == 0
                || usage.reserved_bytes + size as u128 <= self.capacity as u128
        });
        usage.reserved_bytes += size as u128;
        usage.child_pool_count += 1;
        MemoryReservation {
            usage: self.usage.clone(),
            size,
            is_child_pool: true,
        }
    }
}

impl MemoryReservation {
    pub(super) fn size(&self) -> u128 {
        self.size as u128
    }
}

impl Drop for MemoryReservation {
    fn drop(&mut self) {
        let mut usage = self.usage.lock();
        usage.reserved_bytes -= self.size as u128;
        usage.child_pool_count -= usize::from(self.is_child_pool);
        drop(usage);
        self.usage.notify_all();
    }
}
