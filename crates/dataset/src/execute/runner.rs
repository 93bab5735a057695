//! Runs one task: locks its outputs, opens and plans its inputs, converts them, and commits.

use nestwright_io::Control;
use nestwright_io::storage::FileLock;

use super::content::{StagedOutput, stage_output};
use super::conversion::Conversion;
use super::merge::{CommittedParts, predict_merge, write_merge};
use super::output::{commit_output, create_writer};
use super::patch::patch_footer;
use crate::error::{ErrorKind, Result, ResultExt};
use crate::plan::context::RunContext;
use crate::plan::input::OpenInput;
use crate::plan::status::{
    OpenedVersion, compare_output_stamp, compute_file_stamps, compute_group_stamp, lock_outputs,
};
use crate::resume::stamp::StampMatch;
use crate::table::sidecars::remove_temp_files;
use crate::task::{RewriteTask, TaskOutcome, TaskResult};

/// A task whose output is written and verified. Dropping it discards the output.
pub(crate) struct StagedTask<'a> {
    context: &'a RunContext,
    task: &'a RewriteTask,
    outcome: TaskOutcome,
    /// `None` if there is nothing to commit.
    output: Option<StagedOutput>,
    later_parts: Option<CommittedParts>,
    /// The versions of the input files that the output is made from.
    versions: Vec<OpenedVersion<'a>>,
    stamp: Option<String>,
    _locks: Vec<FileLock>,
}

/// Runs `task`. If it fails, its outputs are as they were, and the error names a file.
pub(crate) fn run_task(
    context: &RunContext,
    task: &RewriteTask,
    control: &Control,
) -> Result<TaskOutcome> {
    stage_task(context, task, control)?.commit()
}

/// Runs `task` up to its commit. An error names a file.
pub(crate) fn stage_task<'a>(
    context: &'a RunContext,
    task: &'a RewriteTask,
    control: &Control,
) -> Result<StagedTask<'a>> {
    let stage = || -> Result<_> {
        context.options.check_cancelled()?;
        let locks = lock_outputs(context, task)?;
        // A run with a journal has removed them for all of its tasks at once.
        if !locks.is_empty() && !context.config.has_journal {
            remove_temp_files(task.output_files().map(|output| &output.location))?;
        }
        let mut staged = StagedTask {
            context,
            task,
            outcome: TaskOutcome::AlreadyDone,
            output: None,
            later_parts: None,
            versions: Vec::new(),
            stamp: None,
            _locks: locks,
        };
        if let Some(result) = staged.write_output(control)? {
            staged.outcome = TaskOutcome::Written(result);
        }
        Ok(staged)
    };
    stage().with_path(task.first_input())
}

impl<'a> StagedTask<'a> {
    /// Makes the output visible, unless an input has changed. An error names a file.
    pub(crate) fn commit(self) -> Result<TaskOutcome> {
        if let Some(output) = self.output {
            commit_output(self.context, output, &self.versions, self.stamp.as_deref())
                .with_path(self.task.first_input())?;
        }
        if let Some(later_parts) = self.later_parts {
            later_parts.keep();
        }
        Ok(self.outcome)
    }

    /// Writes the output, unless this is a dry run. Returns `None` if it is already complete.
    fn write_output(&mut self, control: &Control) -> Result<Option<TaskResult>> {
        let (context, task) = (self.context, self.task);
        let options = &context.options;
        if options.is_merging() {
            self.versions = task
                .input_files()
                .map(OpenedVersion::from_listing)
                .collect();
            if !self.accept_stamps(Vec::from_iter(compute_group_stamp(context, task)))? {
                return Ok(None);
            }
            return self.merge_inputs(control).map(Some);
        }

        let Some(input) = OpenInput::open(context, task.first_input(), control)? else {
            return Ok(None);
        };
        self.versions.extend(input.version.clone());
        if !self.accept_stamps(compute_stamps(context, task, &input))? {
            return Ok(None);
        }
        if options.changes_layout() {
            drop(input);
            return self.merge_inputs(control).map(Some);
        }
        let output = &task.outputs[0];
        let mut conversion =
            Conversion::new(context, input, output, self.stamp.as_deref(), control)?;
        let mut result = conversion.predict_result(output);
        if options.patch_footer {
            result.written_files[0].byte_count = patch_footer(context, conversion, control)?;
        } else if !options.dry_run {
            let writer = create_writer(context, output, &self.versions, control)?;
            let staged = stage_output(context, &mut conversion, output.clone(), writer, control)?;
            result.written_files.clear();
            result.add_file(output, &staged.summary);
            self.output = Some(staged);
        }
        Ok(Some(result))
    }

    /// Returns `false` if an earlier attempt has written the output with one of `stamps`. Otherwise
    /// the first becomes the stamp to write. Fails if the output may not be replaced.
    fn accept_stamps(&mut self, stamps: Vec<String>) -> Result<bool> {
        let context = self.context;
        if !context.is_in_place()
            && let Some(output) = self.task.output_files().next()
        {
            if context.config.skips_completed
                && compare_output_stamp(context, output, &stamps) == Some(StampMatch::Current)
            {
                return Ok(false);
            }
            if output.has_conflict() {
                return Err(ErrorKind::Exists).with_path(&output.location);
            }
        }
        self.stamp = stamps.into_iter().next();
        Ok(true)
    }

    fn merge_inputs(&mut self, control: &Control) -> Result<TaskResult> {
        let (context, task) = (self.context, self.task);
        if context.options.dry_run {
            return predict_merge(context, task, control);
        }
        let later_parts = self.later_parts.insert(CommittedParts::default());
        let stamp = self.stamp.as_deref();
        let (result, output) =
            write_merge(context, task, &self.versions, stamp, later_parts, control)?;
        self.output = Some(output);
        Ok(result)
    }
}

/// Returns the stamps of the output of `task`. A task with a pipe has none: it cannot be resumed.
fn compute_stamps(context: &RunContext, task: &RewriteTask, input: &OpenInput) -> Vec<String> {
    match (context.config.stamps.in_place_stamp(), &input.version) {
        (Some(stamp), _) => vec![stamp.to_owned()],
        (None, Some(opened)) if !task.has_pipe() => {
            let file = &opened.input.file;
            compute_file_stamps(context, file, &opened.metadata, &input.cached_plan)
        }
        (None, _) => Vec::new(),
    }
}
