//! Opens one input of a task, and derives the plan to execute from the plan of its schema.

use std::sync::Arc;

use nestwright_formats::Format;
use nestwright_io::Control;
use nestwright_schema_ops::Plan;

use super::adapt::{ReadRequest, adapt_plan, check_inference};
use super::cache::CachedPlan;
use super::context::RunContext;
use super::prepare::open_reader;
use super::status::{OpenedVersion, open_pending_file};
use crate::error::{ErrorKind, Result};
use crate::read::reader::{InputReader, without_progress};
use crate::task::TaskInput;

/// An open input of a task, with the plan for its schema.
pub(crate) struct OpenInput<'a> {
    pub(crate) input: &'a TaskInput,
    pub(crate) reader: InputReader,
    pub(crate) cached_plan: Arc<CachedPlan>,
    /// `None` for a pipe.
    pub(crate) version: Option<OpenedVersion<'a>>,
    /// The size in bytes, or 0 for a pipe that is decoded as it arrives.
    pub(crate) size: u64,
}

impl<'a> OpenInput<'a> {
    /// Opens and plans `input`. Returns `None` if the run is in place and has already rewritten it.
    pub(crate) fn open(
        context: &RunContext,
        input: &'a TaskInput,
        control: &Control,
    ) -> Result<Option<Self>> {
        let (reader, version) = match input {
            TaskInput::File(file) => {
                let Some(pending) = open_pending_file(context, file, control)? else {
                    return Ok(None);
                };
                // A late attempt of a task must not rewrite what a later job has written.
                if let Some(expected_version) = &file.expected_version
                    && expected_version != pending.version.metadata.get_portable_version()
                {
                    return Err(ErrorKind::Changed.into());
                }
                (pending.reader, Some(pending.version))
            }
            TaskInput::Pipe { .. } => {
                let mut input = input.clone();
                if context.options.verify {
                    input.spool_pipe()?;
                }
                let json_schema = context.json_schema.as_ref();
                (open_reader(&input, json_schema, control)?, None)
            }
        };
        Ok(Some(Self {
            input,
            cached_plan: context.plans.get_plan(reader.schema())?,
            size: reader.source().map_or(0, |source| source.size()),
            reader,
            version,
        }))
    }

    /// Returns the warnings about the input's inferred schema, for `output_format`. Fails if
    /// inference conflicts with the recipe or the options.
    pub(crate) fn check_inference(
        &self,
        context: &RunContext,
        output_format: Format,
    ) -> Result<Vec<String>> {
        check_inference(
            self.reader.json_schema(),
            &context.plans,
            Some(output_format),
        )
    }

    /// Returns the plan to execute on [`reader`](Self::reader), which it prepares or replaces, for
    /// `output_format`. A dry run only [predicts](Self::predict_plan) it.
    pub(crate) fn prepare_plan(
        &mut self,
        context: &RunContext,
        output_format: Option<Format>,
        control: &Control,
    ) -> Result<Plan> {
        let options = &context.options;
        if options.dry_run {
            return self.predict_plan(context, control);
        }
        let relative_path = self.input.relative_path();
        if let Some(derivation) = &options.derivation
            && let Some((reader, plan)) = derivation.open_rows(relative_path)?
        {
            self.reader = reader;
            return Ok(plan);
        }
        let request = ReadRequest {
            output_format,
            row_limit: usize::MAX,
        };
        let plan = self.cached_plan.plan.clone();
        let control = without_progress(control);
        let plan = adapt_plan(plan, &mut self.reader, &context.plans, request, &control)?;
        context.plans.bind_plan(plan, relative_path)
    }

    /// Returns the plan without the adaptations that affect neither the report nor the fields.
    pub(crate) fn predict_plan(&mut self, context: &RunContext, control: &Control) -> Result<Plan> {
        let plan = self.cached_plan.plan.clone();
        let plan = (self.reader).add_range_index(plan, &without_progress(control))?;
        context.plans.bind_plan(plan, self.input.relative_path())
    }
}
