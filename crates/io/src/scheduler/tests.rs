//! Tests of the entry points, alone and nested.

use std::collections::HashSet;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::sync::{Arc, Barrier, Mutex, mpsc};
use std::thread;

use super::*;
use crate::{Cancelled, Control};

const LARGE_JOB_SIZE: usize = 1 << 20;

#[derive(Debug, PartialEq)]
enum TestError {
    Cancelled,
    JobFailed(usize),
}

impl From<Cancelled> for TestError {
    fn from(_: Cancelled) -> Self {
        Self::Cancelled
    }
}

type TestJob = Result<Job<usize, TestError>, TestError>;

/// A counter that records its maximum.
#[derive(Default)]
struct Gauge {
    value: AtomicUsize,
    maximum: AtomicUsize,
}

impl Gauge {
    fn increment(&self) {
        let value = self.value.fetch_add(1, SeqCst) + 1;
        self.maximum.fetch_max(value, SeqCst);
    }

    fn decrement(&self) {
        self.value.fetch_sub(1, SeqCst);
    }

    /// Counts the calling thread as busy while it offers its core to every other runnable thread.
    fn simulate_work(&self) {
        self.increment();
        thread::yield_now();
        self.decrement();
    }

    fn maximum(&self) -> usize {
        self.maximum.load(SeqCst)
    }
}

fn create_control(jobs: usize) -> Control<'static> {
    Control {
        jobs,
        ..Control::default()
    }
}

/// Returns `count` jobs of `size` bytes, each of which calls `work` with its index.
fn create_jobs(
    count: usize,
    size: usize,
    work: impl Fn(usize) -> Result<usize, TestError> + Send + Sync + 'static,
) -> impl Iterator<Item = TestJob> + Send + 'static {
    let work = Arc::new(work);
    (0..count).map(move |index| {
        let work = work.clone();
        Ok(Job::new(size, move || work(index)))
    })
}

/// Collects the results of `jobs` through `run_ordered`, and returns them with its result.
fn collect_ordered(
    jobs: impl Iterator<Item = TestJob> + Send,
    control: &Control,
) -> (Vec<usize>, Result<(), TestError>) {
    let mut written = Vec::new();
    let result = run_ordered(jobs, control, |value| {
        written.push(value);
        Ok(())
    });
    (written, result)
}

/// Simulates a file: a decoding stage that feeds an encoding stage, each with 4 threads.
fn run_nested_stages(busy_threads: &Arc<Gauge>, shared_mutex: &Mutex<()>) -> Vec<usize> {
    let control = create_control(4);
    let gauge = busy_threads.clone();
    let decode_jobs = create_jobs(20, LARGE_JOB_SIZE, move |index| {
        gauge.simulate_work();
        Ok(index)
    });
    let mut decoded = OrderedResults::new(decode_jobs, &control);
    let next_job = || {
        busy_threads.simulate_work();
        let value = decoded.next().transpose()?;
        Ok(value.map(|value| (value, LARGE_JOB_SIZE)))
    };
    let encode = |(): &mut (), value| {
        let _guard = lock(shared_mutex);
        run_blocking(thread::yield_now);
        busy_threads.simulate_work();
        Ok::<_, TestError>(value)
    };
    let mut written = Vec::new();
    let write = |value| {
        busy_threads.simulate_work();
        written.push(value);
        Ok(())
    };
    run_pipeline(&control, 4, usize::MAX, next_job, encode, write).unwrap();
    written
}

#[test]
fn nested_stages_share_permits_and_do_not_deadlock() {
    for jobs in [1, 2, 3] {
        for memory in [0, 3 * LARGE_JOB_SIZE, usize::MAX] {
            let busy_threads = Arc::new(Gauge::default());
            let shared_mutex = Mutex::new(());
            let control = Control {
                memory,
                ..create_control(jobs)
            };
            let outputs = control.install(|| {
                map_parallel(&[true, false, true, false, true], 5, |&reserves_memory| {
                    let run_file = || run_nested_stages(&busy_threads, &shared_mutex);
                    if reserves_memory {
                        with_reserved_memory(2 * LARGE_JOB_SIZE, run_file)
                    } else {
                        run_file()
                    }
                })
            });
            assert_eq!(outputs, vec![Vec::from_iter(0..20); 5]);
            assert!(busy_threads.maximum() <= jobs, "{jobs} jobs");
        }
    }
}

#[test]
fn every_permit_is_usable_and_no_further_thread_runs() {
    let busy_threads = Gauge::default();
    // The barrier keeps its permits, so it opens only when 3 threads are busy at once.
    let barrier = Barrier::new(3);
    create_control(3).install(|| {
        map_parallel(&[(); 12], 12, |()| {
            busy_threads.increment();
            barrier.wait();
            busy_threads.decrement();
        })
    });
    assert_eq!(busy_threads.maximum(), 3);
}

#[test]
fn blocked_threads_hold_no_permit() {
    let barrier = Barrier::new(IO_THREAD_COUNT);
    let results = create_control(1).install(|| {
        map_parallel(&[(); IO_THREAD_COUNT], IO_THREAD_COUNT, |()| {
            run_blocking(|| barrier.wait().is_leader())
        })
    });
    assert_eq!(results.iter().filter(|&&is_leader| is_leader).count(), 1);
}

#[test]
fn pipeline_keeps_order_within_its_limit_and_the_pool() {
    for (memory_limit, pool_capacity) in [(5, usize::MAX), (usize::MAX, 5)] {
        let in_flight = Gauge::default();
        let mut indices = 0..2000;
        let next_job = || {
            let Some(index) = indices.next() else {
                return Ok(None);
            };
            in_flight.increment();
            Ok(Some((index, 1)))
        };
        let mut written = Vec::new();
        let write = |index| {
            in_flight.decrement();
            written.push(index);
            Ok(())
        };
        let control = Control {
            memory: pool_capacity,
            ..create_control(4)
        };
        let work = |(): &mut (), index| Ok::<_, TestError>(index);
        run_pipeline(&control, 4, memory_limit, next_job, work, write).unwrap();
        assert_eq!(written, Vec::from_iter(0..2000));
        assert!(in_flight.maximum() <= 5);
    }
}

#[test]
fn ordered_results_bound_jobs_in_flight() {
    for (memory, max_in_flight) in [(usize::MAX, 4), (2 * LARGE_JOB_SIZE, 2), (0, 1)] {
        let read_count = Arc::new(AtomicUsize::new(0));
        let counter = read_count.clone();
        let jobs = create_jobs(200, LARGE_JOB_SIZE, Ok).inspect(move |_| {
            counter.fetch_add(1, SeqCst);
        });
        let control = Control {
            memory,
            ..create_control(4)
        };
        for (index, result) in OrderedResults::new(jobs, &control).enumerate() {
            assert_eq!(result, Ok(index));
            thread::yield_now();
            assert!(read_count.load(SeqCst) <= index + 1 + max_in_flight);
        }
        assert_eq!(read_count.load(SeqCst), 200);
    }
}

#[test]
fn reserved_memory_limits_concurrent_files() {
    for (size, max_file_count) in [(40, 2), (1000, 1)] {
        let open_files = Gauge::default();
        let control = Control {
            memory: 100,
            ..create_control(8)
        };
        control.install(|| {
            map_parallel(&[(); 100], 8, |()| {
                with_reserved_memory(size, || open_files.simulate_work())
            })
        });
        assert!(open_files.maximum() <= max_file_count);
    }
}

#[test]
fn earliest_error_is_the_last_result() {
    let create_failing_jobs = || {
        create_jobs(usize::MAX, LARGE_JOB_SIZE, |index| match index {
            ..100 => Ok(index),
            _ => Err(TestError::JobFailed(index)),
        })
    };
    let (written, result) = collect_ordered(create_failing_jobs(), &create_control(4));
    assert_eq!(written, Vec::from_iter(0..100));
    assert_eq!(result, Err(TestError::JobFailed(100)));

    let results = Vec::from_iter(OrderedResults::new(
        create_failing_jobs(),
        &create_control(4),
    ));
    assert_eq!(results.len(), 101);
    assert_eq!(results[100], Err(TestError::JobFailed(100)));
}

#[test]
fn job_iterator_error_follows_earlier_results() {
    let jobs = create_jobs(2, LARGE_JOB_SIZE, Ok)
        .chain([Err(TestError::JobFailed(2))])
        .chain(create_jobs(2, LARGE_JOB_SIZE, Ok));
    let results = Vec::from_iter(OrderedResults::new(jobs, &create_control(4)));
    assert_eq!(results, [Ok(0), Ok(1), Err(TestError::JobFailed(2))]);
}

#[test]
fn cancellation_stops_small_and_large_jobs() {
    for size in [1, LARGE_JOB_SIZE] {
        let cancel = AtomicBool::new(false);
        let control = Control {
            cancel: Some(&cancel),
            ..create_control(4)
        };
        let result = run_ordered(create_jobs(usize::MAX, size, Ok), &control, |index| {
            assert!(index <= 10);
            cancel.store(index == 10, SeqCst);
            Ok(())
        });
        assert_eq!(result, Err(TestError::Cancelled));
    }
}

#[test]
fn panics_reach_the_caller_and_release_their_permits() {
    fn panic_at_job_7(index: usize) -> Result<usize, TestError> {
        assert!(index != 7, "job 7");
        Ok(index)
    }
    let stage_control = create_control(4);
    let create_panicking_jobs = || create_jobs(50, LARGE_JOB_SIZE, panic_at_job_7);
    let panicking_stages: [&dyn Fn(); 4] = [
        &|| drop(map_parallel(&[0, 7, 1], 3, |&index| panic_at_job_7(index))),
        &|| drop(collect_ordered(create_panicking_jobs(), &stage_control)),
        &|| OrderedResults::new(create_panicking_jobs(), &stage_control).for_each(drop),
        &|| {
            let jobs = (0..50).map(|index| {
                panic_at_job_7(index).map(|index| Job::new(LARGE_JOB_SIZE, move || Ok(index)))
            });
            OrderedResults::new(jobs, &stage_control).for_each(drop);
        },
    ];
    for jobs in [1, 4] {
        create_control(jobs).install(|| {
            for run_stage in panicking_stages {
                let panic = catch_unwind(AssertUnwindSafe(run_stage)).unwrap_err();
                assert_eq!(panic.downcast_ref(), Some(&"job 7"));
            }
            let barrier = Barrier::new(jobs);
            map_parallel(&vec![(); jobs], jobs, |()| barrier.wait().is_leader());
        });
    }
}

#[test]
fn small_jobs_start_no_thread_and_large_jobs_reuse_workers() {
    for (size, max_thread_count) in [(100, 1), (LARGE_JOB_SIZE, 5)] {
        for is_pulled in [false, true] {
            let thread_ids = Arc::new(Mutex::new(HashSet::from([thread::current().id()])));
            let recorded_ids = thread_ids.clone();
            let jobs = create_jobs(200, size, move |index| {
                lock(&recorded_ids).insert(thread::current().id());
                Ok(index)
            });
            let result_count = if is_pulled {
                OrderedResults::new(jobs, &create_control(4)).count()
            } else {
                collect_ordered(jobs, &create_control(4)).0.len()
            };
            assert_eq!(result_count, 200);
            assert!(lock(&thread_ids).len() <= max_thread_count);
        }
    }
}

/// Returns 50 jobs, each of which can be read only after a message on the returned sender.
fn create_piped_jobs() -> (mpsc::Sender<()>, impl Iterator<Item = TestJob> + Send) {
    let (sender, receiver) = mpsc::channel();
    let jobs = create_jobs(50, LARGE_JOB_SIZE, Ok)
        .inspect(move |_| run_blocking(|| receiver.recv().unwrap()));
    sender.send(()).unwrap();
    (sender, jobs)
}

#[test]
fn ready_results_do_not_wait_for_blocked_input() {
    let (sender, jobs) = create_piped_jobs();
    for (index, result) in OrderedResults::new(jobs, &create_control(4)).enumerate() {
        assert_eq!(result, Ok(index));
        let _ = sender.send(());
    }

    let (sender, jobs) = create_piped_jobs();
    let request_next_job = |_| {
        let _ = sender.send(());
        Ok(())
    };
    run_ordered(jobs, &create_control(4), request_next_job).unwrap();
}
