//! Runs jobs on several threads and writes their results in order, in bounded memory.
//!
//! There is no dedicated reader or writer thread. Each worker reads the next job, runs it, and then
//! writes all results that are ready, unless another worker is already writing. With one thread
//! the pipeline is a plain loop.

use std::collections::VecDeque;
use std::sync::Mutex;

use super::context::Scheduler;
use super::job::Job;
use super::memory::{MemoryPool, MemoryReservation};
use super::monitor::Monitor;
use super::permits::lock;
use super::threads::run_workers;
use crate::control::{Cancelled, Control};

/// Calls `work` on each job that `next_job` returns, and `write` on the results in the same order.
///
/// `next_job` returns a job with the number of bytes to reserve until its result is written, or
/// `None` at the end. No job starts while `memory_limit` bytes are in flight, or while the run's
/// memory pool is exhausted and any are. Each of the `thread_count` threads, of which the calling
/// thread is one, passes its own `S` to `work` as scratch space.
///
/// Returns the error of the earliest job that failed, or [`Cancelled`].
pub fn run_pipeline<J, O: Send, S: Default, E: From<Cancelled> + Send>(
    control: &Control,
    thread_count: usize,
    memory_limit: usize,
    next_job: impl FnMut() -> Result<Option<(J, usize)>, E> + Send,
    work: impl Fn(&mut S, J) -> Result<O, E> + Sync,
    write: impl FnMut(O) -> Result<(), E> + Send,
) -> Result<(), E> {
    let limits = PipelineLimits {
        thread_count,
        in_flight_bytes: memory_limit.max(1) as u128,
        in_flight_job_count: usize::MAX,
    };
    run_with_limits(control, limits, next_job, work, write)
}

/// Implements [`run_pipeline`] and the parallel part of [`run_ordered`].
fn run_with_limits<J, O: Send, S: Default, E: From<Cancelled> + Send>(
    control: &Control,
    limits: PipelineLimits,
    next_job: impl FnMut() -> Result<Option<(J, usize)>, E> + Send,
    work: impl Fn(&mut S, J) -> Result<O, E> + Sync,
    write: impl FnMut(O) -> Result<(), E> + Send,
) -> Result<(), E> {
    let scheduler = Scheduler::get_or_create(control);
    let pipeline = Pipeline {
        control,
        memory_pool: &scheduler.memory_pool,
        limits,
        next_job: Mutex::new(Some(next_job)),
        write: Mutex::new(write),
        queue: Monitor::new(ResultQueue {
            slots: VecDeque::new(),
            first_job_index: 0,
            in_flight_bytes: 0,
            is_writing: false,
            is_stopped: false,
            error: None,
        }),
    };
    run_workers(&scheduler, limits.thread_count, || {
        let _stop_on_panic = StopOnPanic {
            queue: &pipeline.queue,
        };
        let mut scratch = S::default();
        while let Some((job_index, job)) = pipeline.start_job() {
            pipeline.finish_job(job_index, job.and_then(|job| work(&mut scratch, job)));
        }
    });
    let error = pipeline.queue.lock().error.take();
    error.map_or(Ok(()), Err)
}

/// Runs `jobs` on up to `control.jobs` threads, and calls `write` on their results in order.
///
/// No thread starts until a job is large enough to justify one. A result is written as soon as it
/// is ready, even while `jobs` blocks on a pipe. Returns the first error, or [`Cancelled`].
pub fn run_ordered<T: Send, E: From<Cancelled> + Send>(
    mut jobs: impl Iterator<Item = Result<Job<T, E>, E>> + Send,
    control: &Control,
    mut write: impl FnMut(T) -> Result<(), E> + Send,
) -> Result<(), E> {
    control.install(|| {
        let first_large_job = loop {
            control.check_cancelled()?;
            match jobs.next().transpose()? {
                Some(job) if job.is_small() => write((job.work)()?)?,
                Some(job) => break job,
                None => return Ok(()),
            }
        };
        let limits = PipelineLimits {
            thread_count: control.jobs,
            in_flight_bytes: u128::MAX,
            // One running job for each thread, and as many results that wait to be written.
            in_flight_job_count: control.jobs.max(1).saturating_mul(2),
        };
        let mut jobs = std::iter::once(Ok(first_large_job)).chain(jobs);
        let next_job = || {
            let job = jobs.next().transpose()?;
            Ok(job.map(|job| (job.work, job.size)))
        };
        run_with_limits(control, limits, next_job, |(): &mut (), work| work(), write)
    })
}

/// The maximums of one pipeline, which apply in addition to those of the scheduler.
#[derive(Clone, Copy)]
struct PipelineLimits {
    thread_count: usize,
    in_flight_bytes: u128,
    in_flight_job_count: usize,
}

struct Pipeline<'a, N, W, O, E> {
    control: &'a Control<'a>,
    memory_pool: &'a MemoryPool,
    limits: PipelineLimits,
    /// `None` after it has returned `None` or an error.
    next_job: Mutex<Option<N>>,
    write: Mutex<W>,
    queue: Monitor<ResultQueue<O, E>>,
}

struct ResultQueue<O, E> {
    /// One slot for each job in flight, oldest first.
    slots: VecDeque<Slot<O, E>>,
    /// The index of the job in the first slot.
    first_job_index: usize,
    in_flight_bytes: u128,
    is_writing: bool,
    is_stopped: bool,
    error: Option<E>,
}

struct Slot<O, E> {
    reservation: MemoryReservation,
    /// `None` while the job runs.
    result: Option<Result<O, E>>,
}

impl<N, W, O, E: From<Cancelled>> Pipeline<'_, N, W, O, E> {
    /// Waits for memory, and returns the next job with its index, or `None` if the pipeline ends.
    fn start_job<J>(&self) -> Option<(usize, Result<J, E>)>
    where
        N: FnMut() -> Result<Option<(J, usize)>, E>,
    {
        let mut next_job_guard = lock(&self.next_job);
        let next_job = next_job_guard.as_mut()?;
        let may_continue = |queue: &ResultQueue<O, E>| {
            queue.is_stopped
                || (queue.in_flight_bytes < self.limits.in_flight_bytes
                    && queue.slots.len() < self.limits.in_flight_job_count
                    && self.memory_pool.admits_job(queue.in_flight_bytes))
        };
        if self.queue.wait_until(may_continue).is_stopped {
            return None;
        }
        let (job, size) = match self.check_cancelled().and_then(|()| next_job()) {
            Ok(Some((job, size))) => (Ok(job), size),
            Ok(None) => {
                *next_job_guard = None;
                return None;
            }
            Err(error) => {
                *next_job_guard = None;
                (Err(error), 0)
            }
        };
        let reservation = self.memory_pool.reserve_for_job(size);
        let mut queue = self.queue.lock();
        let job_index = queue.first_job_index + queue.slots.len();
        queue.in_flight_bytes += reservation.size();
        queue.slots.push_back(Slot {
            reservation,
            result: None,
        });
        Some((job_index, job))
    }

    /// Stores `result`, and writes all results that are ready unless another worker is writing.
    fn finish_job(&self, job_index: usize, result: Result<O, E>)
    where
        W: FnMut(O) -> Result<(), E>,
    {
        let mut queue = self.queue.lock();
        let slot_index = job_index - queue.first_job_index;
        queue.slots[slot_index].result = Some(result);
        if queue.is_writing {
            return;
        }
        queue.is_writing = true;
        while !queue.is_stopped
            && let Some(slot) = queue.slots.pop_front_if(|slot| slot.result.is_some())
            && let Some(result) = slot.result
        {
            queue.first_job_index += 1;
            drop(queue);
            let write_result = self
                .check_cancelled()
                .and(result)
                .and_then(&mut *lock(&self.write));
            let released_bytes = slot.reservation.size();
            drop(slot.reservation);

            queue = self.queue.lock();
            queue.in_flight_bytes -= released_bytes;
            if let Err(error) = write_result {
                queue.is_stopped = true;
                queue.error = Some(error);
            }
            self.queue.notify_all();
        }
        queue.is_writing = false;
    }

    fn check_cancelled(&self) -> Result<(), E> {
        Ok(self.control.check_cancelled()?)
    }
}

/// Stops the other workers if a closure of the caller panics.
struct StopOnPanic<'a, O, E> {
    queue: &'a Monitor<ResultQueue<O, E>>,
}

impl<O, E> Drop for StopOnPanic<'_, O, E> {
    fn drop(&mut self) {
        if std::thread::panicking() {
            self.queue.lock().is_stopped = true;
            self.queue.notify_all();
        }
    }
}
