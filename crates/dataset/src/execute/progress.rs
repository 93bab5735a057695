//! Sums the progress of concurrent tasks for the caller's callback.

use std::sync::Mutex;
use std::sync::atomic::{AtomicU64, Ordering};

use nestwright_io::Control;
use nestwright_io::scheduler::lock;

use crate::options::RewriteOptions;
use crate::report::Progress;
use crate::task::RewriteTask;

/// The progress of one run. It calls the callback on each change, one call at a time.
pub(super) struct ProgressTracker<'a> {
    callback: Option<&'a (dyn Fn(Progress) + Send + Sync)>,
    progress: Mutex<Progress>,
}

impl<'a> ProgressTracker<'a> {
    /// Reports the totals of `tasks` to the callback in `options`.
    pub(super) fn new(options: &'a RewriteOptions, tasks: &[RewriteTask]) -> Self {
        let tracker = Self {
            callback: options.progress_callback.as_deref(),
            progress: Mutex::new(Progress {
                files_total: tasks.iter().map(|task| task.inputs.len() as u64).sum(),
                bytes_total: tasks.iter().map(RewriteTask::input_bytes).sum(),
                ..Progress::default()
            }),
        };
        tracker.add_progress(0, 0);
        tracker
    }

    /// Calls `work` with `control` and a progress callback, and then counts the inputs of `task`.
    ///
    /// In total it counts exactly the size of those inputs, whatever `work` reports. The size of a
    /// pipe is unknown, so everything that `work` reports for one counts.
    pub(super) fn track_task<T>(
        &self,
        task: &RewriteTask,
        control: &Control,
        work: impl FnOnce(&Control) -> T,
    ) -> T {
        let total_bytes = task.input_bytes();
        let reported_bytes = AtomicU64::new(0);
        let report_bytes = |mut byte_count: u64| {
            let previous_bytes = reported_bytes.fetch_add(byte_count, Ordering::Relaxed);
            if total_bytes > 0 {
                byte_count = byte_count.min(total_bytes.saturating_sub(previous_bytes));
            }
            self.add_progress(0, byte_count);
        };
        let result = work(&Control {
            progress: Some(&report_bytes),
            ..*control
        });
        let remaining_bytes = total_bytes.saturating_sub(reported_bytes.into_inner());
        self.add_progress(task.inputs.len() as u64, remaining_bytes);
        result
    }

    fn add_progress(&self, file_count: u64, byte_count: u64) {
        if let Some(callback) = self.callback {
            let mut progress = lock(&self.progress);
            progress.files_done += file_count;
            progress.bytes_done += byte_count;
            callback(*progress);
        }
    }
}
