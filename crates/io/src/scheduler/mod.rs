//! The scheduler: limits the busy threads and the bytes in flight of one run.
//!
//! A run has [`Control::jobs`](crate::Control::jobs) *permits* and a memory pool of
//! [`Control::memory`](crate::Control::memory) bytes. [`Control::install`](crate::Control::install)
//! attaches them to the calling thread, and worker threads inherit them, so nested stages use the
//! same permits and the same pool. An entry point that finds no scheduler installs its own.
//!
//! | Entry point | Use |
//! |---|---|
//! | [`map_parallel`] | A slice of independent items, such as files |
//! | [`run_pipeline`] | A stream of jobs with per-thread state, and ordered output |
//! | [`run_ordered`] | The same for an iterator of [`Job`]s |
//! | [`OrderedResults`] | An iterator of [`Job`]s whose results the caller pulls |
//!
//! # Permits
//!
//! A thread holds a permit while it computes, and releases it while it waits. There can therefore
//! be more threads than permits, for example to keep many requests to an object store in flight.
//!
//! **A thread must not wait for another thread of the run while it holds a permit**, because that
//! thread may need the permit to continue. Lock mutexes with [`lock`], and wrap any other wait,
//! such as a channel receive, in [`run_blocking`].
//!
//! # Memory
//!
//! Each job in flight has a reservation in the pool. While the pool is exhausted, a stage starts a
//! job only if it has no bytes in flight. A stage thus waits for its own jobs and never for
//! another stage, and the pool is exceeded by at most one job for each stage.
//! [`with_reserved_memory`] assigns a part of the pool to one file.

mod context;
mod job;
mod map;
mod memory;
mod monitor;
mod ordered;
mod permits;
mod pipeline;
#[cfg(test)]
mod tests;
mod threads;

pub use context::with_reserved_memory;
pub use job::Job;
pub use map::map_parallel;
pub use ordered::OrderedResults;
pub use permits::{BlockingIo, lock, run_blocking};
pub use pipeline::{run_ordered, run_pipeline};
#[cfg(feature = "stores")]
pub(crate) use {context::get_current_permits, permits::release_held_permit};

/// The thread count for work that mostly waits, for an object store or for `fsync`.
pub const IO_THREAD_COUNT: usize = 16;
