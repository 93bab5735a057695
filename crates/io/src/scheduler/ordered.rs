//! An iterator that runs jobs ahead of its consumer and returns their results in order.
//!
//! A thread takes the job iterator out of the shared state, reads one job, puts the iterator back
//! and runs the job. The consumer does so only if no job is in flight, so it never blocks on a pipe
//! while a result is ready. Workers start when a large job is read, and end with the iterator.

use std::collections::VecDeque;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::{Arc, MutexGuard};
use std::thread;

use super::context::Scheduler;
use super::job::Job;
use super::memory::MemoryReservation;
use super::monitor::Monitor;
use super::threads::spawn_detached_worker;
use crate::control::Control;

type JobIterator<T, E> = Box<dyn Iterator<Item = Result<Job<T, E>, E>> + Send>;
/// The result of a job, or the payload of its panic.
type JobResult<T, E> = thread::Result<Result<T, E>>;
type SharedState<T, E> = Arc<Monitor<State<T, E>>>;

/// The results of a sequence of [`Job`]s, in order, up to and including the first error.
///
/// At most `control.jobs` jobs are in flight: job `n + control.jobs` is not read until the result
/// of job `n` has been returned. The jobs run under the scheduler of the thread that calls `next`,
/// if it has one. A panic in a job or in the job iterator is resumed in `next`.
///
/// Dropping the iterator does not wait for the jobs in flight.
pub struct OrderedResults<T, E> {
    shared: SharedState<T, E>,
}

struct State<T, E> {
    scheduler: Scheduler,
    /// `None` while a thread reads a job, and once `is_finished` is set.
    jobs: Option<JobIterator<T, E>>,
    /// Whether no further job will be read.
    is_finished: bool,
    /// One slot for each job in flight, oldest first.
    slots: VecDeque<Slot<T, E>>,
    /// The index of the job in the first slot.
    first_job_index: usize,
    max_slot_count: usize,
    in_flight_bytes: u128,
    /// How many more small jobs the workers read before they leave the jobs to the consumer.
    read_ahead_count: usize,
    worker_count: usize,
}

struct Slot<T, E> {
    reservation: MemoryReservation,
    /// `None` while the job runs.
    result: Option<JobResult<T, E>>,
}

impl<T: Send + 'static, E: Send + 'static> OrderedResults<T, E> {
    /// Creates the iterator. No job is read before the first call of `next`.
    pub fn new(
        jobs: impl Iterator<Item = Result<Job<T, E>, E>> + Send + 'static,
        control: &Control,
    ) -> Self {
        let state = State {
            scheduler: Scheduler::get_or_create(control),
            jobs: Some(Box::new(jobs)),
            is_finished: false,
            slots: VecDeque::new(),
            first_job_index: 0,
            max_slot_count: control.jobs.max(1),
            in_flight_bytes: 0,
            read_ahead_count: 0,
            worker_count: 0,
        };
        Self {
            shared: Arc::new(Monitor::new(state)),
        }
    }
}

impl<T, E> OrderedResults<T, E> {
    /// Discards the remaining jobs and results, and ends the workers.
    fn close(&mut self) {
        let mut state = self.shared.lock();
        state.is_finished = true;
        let discarded = (state.jobs.take(), std::mem::take(&mut state.slots));
        drop(state);
        self.shared.notify_all();
        // These destructors may block, so they run with the state unlocked.
        drop(discarded);
    }
}

impl<T: Send + 'static, E: Send + 'static> Iterator for OrderedResults<T, E> {
    type Item = Result<T, E>;

    fn next(&mut self) -> Option<Self::Item> {
        if let Some(scheduler) = Scheduler::get_current() {
            self.shared.lock().scheduler = scheduler;
        }
        loop {
            let mut state = self.shared.wait_until(State::can_consumer_continue);
            let Some(slot) = state.slots.pop_front() else {
                if state.is_finished {
                    return None;
                }
                run_next_job(&self.shared, state, false);
                continue;
            };
            state.first_job_index += 1;
            state.in_flight_bytes -= slot.reservation.size();
            drop(slot.reservation);
            let should_notify = state.can_worker_continue();
            drop(state);

            let result = slot.result?;
            if !matches!(result, Ok(Ok(_))) {
                self.close();
            } else if should_notify {
                self.shared.notify_all();
            }
            return Some(result.unwrap_or_else(|panic| resume_unwind(panic)));
        }
    }
}

impl<T, E> Drop for OrderedResults<T, E> {
    fn drop(&mut self) {
        self.close();
    }
}

impl<T, E> State<T, E> {
    /// Returns whether the next result is ready, or no job is in flight or being read.
    fn can_consumer_continue(&self) -> bool {
        match self.slots.front() {
            Some(slot) => slot.result.is_some(),
            None => self.is_finished || self.jobs.is_some(),
        }
    }

    /// Returns whether a worker should read a job or end.
    fn can_worker_continue(&self) -> bool {
        self.is_finished
            || (self.jobs.is_some()
                && self.read_ahead_count > 0
                && self.slots.len() < self.max_slot_count
                && self.scheduler.memory_pool.admits_job(self.in_flight_bytes))
    }

    /// Appends a slot with `result`, and reserves `size` bytes for it.
    fn push_slot(&mut self, size: usize, result: Option<JobResult<T, E>>) {
        let reservation = self.scheduler.memory_pool.reserve_for_job(size);
        self.in_flight_bytes += reservation.size();
        self.slots.push_back(Slot {
            reservation,
            result,
        });
    }

    /// Appends the error or panic of the job iterator as the last result.
    fn push_failure(&mut self, failure: JobResult<T, E>) {
        self.push_slot(0, Some(failure));
        self.is_finished = true;
    }

    /// Records that a job was read, and returns whether to start another worker.
    fn update_read_ahead(&mut self, job: &Job<T, E>) -> bool {
        if job.is_small() || self.max_slot_count == 1 {
            self.read_ahead_count = self.read_ahead_count.saturating_sub(1);
            return false;
        }
        self.read_ahead_count = self.max_slot_count;
        let needs_worker = self.worker_count < self.max_slot_count.min(self.slots.len() + 2);
        self.worker_count += usize::from(needs_worker);
        needs_worker
    }
}

/// The loop of a worker thread.
fn run_worker<T: Send + 'static, E: Send + 'static>(shared: &SharedState<T, E>) {
    loop {
        let state = shared.wait_until(State::can_worker_continue);
        if state.is_finished {
            return;
        }
        run_next_job(shared, state, true);
    }
}

/// Reads one job from `state.jobs`, runs it, and stores its result. `state` is the guard of
/// `shared`, and is released while the job is read and run. `is_worker` is false on the
/// consumer's thread.
fn run_next_job<T: Send + 'static, E: Send + 'static>(
    shared: &SharedState<T, E>,
    mut state: MutexGuard<'_, State<T, E>>,
    is_worker: bool,
) {
    let Some(jobs) = state.jobs.take() else {
        return;
    };
    let scheduler = state.scheduler.clone();
    drop(state);
    scheduler.enter(|| {
        let Some((job_index, job)) = start_job(shared, jobs) else {
            shared.notify_all();
            return;
        };
        let result = catch_unwind(AssertUnwindSafe(job.work));
        let mut state = shared.lock();
        let slot_index = job_index - state.first_job_index;
        // The slot is gone if the iterator was closed.
        if let Some(slot) = state.slots.get_mut(slot_index) {
            slot.result = Some(result);
        }
        drop(state);
        // Only the first slot's result can wake the consumer.
        if is_worker && slot_index == 0 {
            shared.notify_all();
        }
    });
}

/// Reads a job from `jobs`, adds its slot, returns `jobs` to the shared state, and returns the job
/// with its index. If `jobs` ends or fails, it records that and returns `None`.
fn start_job<T: Send + 'static, E: Send + 'static>(
    shared: &SharedState<T, E>,
    mut jobs: JobIterator<T, E>,
) -> Option<(usize, Job<T, E>)> {
    let next_job = catch_unwind(AssertUnwindSafe(|| jobs.next()));
    let mut state = shared.lock();
    if state.is_finished {
        return None;
    }
    let job = match next_job {
        Ok(Some(Ok(job))) => job,
        Ok(Some(Err(error))) => {
            state.push_failure(Ok(Err(error)));
            return None;
        }
        Err(panic) => {
            state.push_failure(Err(panic));
            return None;
        }
        Ok(None) => {
            state.is_finished = true;
            return None;
        }
    };
    let needs_worker = state.update_read_ahead(&job);
    let job_index = state.first_job_index + state.slots.len();
    state.push_slot(job.size, None);
    state.jobs = Some(jobs);
    let should_notify = state.can_worker_continue();
    drop(state);

    if should_notify {
        shared.notify_all();
    }
    if needs_worker {
        let shared = shared.clone();
        spawn_detached_worker(move || run_worker(&shared));
    }
    Some((job_index, job))
}
