//! Applies the steps of a recipe to a schema, and builds the [`Plan`].

use std::mem;
use std::sync::Arc;

use arrow_schema::{DataType, Field, FieldRef, SchemaRef};

use crate::context::StepContext;
use crate::definition::Step;
use crate::error::{Diagnostic, Error, ErrorKind, StepRef};
use crate::field_builder::{FieldBuilder, Origin};
use crate::field_mapping::MappingSide;
use crate::invalid_columns::InvalidColumns;
use crate::limits::{LimitChecker, check_limits};
use crate::name::quote_name;
use crate::path_matches::{PathMatches, StepOutcomes};
use crate::plan::{
    Explode, FieldIndex, Literal, Plan, Reshape, Scan, SchemaIndex, Stage, Transform,
    TransformCall, push_down_projection,
};
use crate::positional::{PositionalBindings, StepResults};
use crate::recipe::Recipe;
use crate::stage_request::{ExplodeRequest, ScanRequest, StageRequest, TransformRequest};

impl Recipe {
    /// Resolves the recipe against `schema`.
    ///
    /// # Errors
    ///
    /// Returns every diagnostic of the first step that fails, and those of later steps that do not
    /// depend on it. A recipe that is not [resolved](Self::is_resolved) cannot be planned.
    pub fn plan(&self, schema: SchemaRef) -> Result<Plan, Error> {
        build_plan(self, schema).map(|(plan, _)| plan)
    }

    /// Like [`plan`](Self::plan), for one of the schemas of a dataset.
    ///
    /// # Errors
    ///
    /// Also fails if a positional step has another result than for the schemas that were planned
    /// with `bindings` before.
    pub fn plan_with_bindings(
        &self,
        schema: SchemaRef,
        bindings: &mut PositionalBindings,
    ) -> Result<Plan, Error> {
        self.plan_with_matches(schema, bindings, &mut PathMatches::default())
    }

    /// Like [`plan_with_bindings`](Self::plan_with_bindings). If planning succeeds, also records in
    /// `matches` which of the paths that [may be missing](Self::allow_missing_paths) matched.
    ///
    /// # Errors
    ///
    /// The same as for `plan_with_bindings`.
    pub fn plan_with_matches(
        &self,
        schema: SchemaRef,
        bindings: &mut PositionalBindings,
        matches: &mut PathMatches,
    ) -> Result<Plan, Error> {
        let (plan, records) = build_plan(self, schema)?;
        bindings.check_and_insert(&records.positional_results)?;
        matches.insert_outcomes(records.path_outcomes);
        Ok(plan)
    }
}

/// What the steps recorded for comparison with the other schemas of a dataset.
#[derive(Default)]
struct StepRecords {
    positional_results: Vec<StepResults>,
    path_outcomes: Vec<StepOutcomes>,
}

/// Returns the plan of `recipe` for `schema`, and the records of its steps.
fn build_plan(recipe: &Recipe, schema: SchemaRef) -> Result<(Plan, StepRecords), Error> {
    let (mut planner, records) = plan_steps(recipe, schema.clone(), false)?;
    if let Some(mapping) = &recipe.output_mapping
        && planner.context.diagnostics.is_empty()
        && planner.scan_request.is_none()
    {
        mapping.apply_to(&mut planner.root, MappingSide::Output, &mut planner.context);
        planner.is_stage_empty = false;
    }
    let has_hidden_keys = planner.context.has_hidden_keys;
    let plan = planner.into_plan()?;
    if has_hidden_keys
        && recipe
            .steps
            .iter()
            .any(|step| !step.dropped_paths().is_empty())
    {
        plan_steps(recipe, schema, true)?.0.into_plan()?;
    }
    Ok((plan, records))
}

/// Returns the scan of the first unresolved step of `recipe` for `schema`.
pub(crate) fn build_scan(recipe: &Recipe, schema: SchemaRef) -> Result<Option<Scan>, Error> {
    if recipe.is_resolved() {
        return Ok(None);
    }
    let (mut planner, _) = plan_steps(recipe, schema, false)?;
    let scan_request = planner.scan_request.take();
    let plan = planner.into_plan()?;
    Ok(scan_request.map(|request| {
        Scan::new(
            request.step,
            request.kind,
            &plan,
            &request.fields,
            recipe.build_key_filter(),
        )
    }))
}

/// Applies the steps of `recipe` to `schema`, up to the first one that requests a scan.
fn plan_steps(
    recipe: &Recipe,
    schema: SchemaRef,
    keeps_hidden_keys: bool,
) -> Result<(Planner, StepRecords), Error> {
    check_limits(schema.fields())?;
    let mut planner = Planner::new(schema);
    planner.context.allow_missing_paths = recipe.allow_missing_paths;
    planner.context.keeps_hidden_keys = keeps_hidden_keys;
    if let Some(mapping) = &recipe.input_mapping {
        mapping.apply_to(&mut planner.root, MappingSide::Input, &mut planner.context);
        Error::check_empty(mem::take(&mut planner.context.diagnostics))?;
    }
    planner.add_parameter_columns(&recipe.parameter_columns)?;
    let mut records = StepRecords::default();
    for (step_ref, step, settings) in recipe.enumerate_steps() {
        planner.context.ignore_case = recipe.ignore_case || settings.ignore_case;
        planner.plan_step(step, step_ref, settings.line);
        records.path_outcomes.push(StepOutcomes {
            step: step_ref,
            line: settings.line,
            outcomes: mem::take(&mut planner.context.path_outcomes),
        });
        records.positional_results.push(StepResults {
            step: step_ref,
            results: mem::take(&mut planner.context.positional_results),
        });
    }
    Ok((planner, records))
}

/// The state of planning one recipe against one schema.
struct Planner {
    /// The completed stages.
    stages: Vec<Stage>,
    /// The output fields of the current stage.
    root: FieldBuilder,
    /// Whether the last step ended a stage, so that `root` is an unchanged copy of its output.
    is_stage_empty: bool,
    context: StepContext,
    invalid_columns: InvalidColumns,
    /// Set by the first unresolved step. Later steps are only validated.
    scan_request: Option<ScanRequest>,
}

impl Planner {
    fn new(schema: SchemaRef) -> Self {
        let inputs = SchemaIndex::new(schema);
        Self {
            stages: Vec::new(),
            root: FieldBuilder::from_input(&inputs, FieldIndex::ROW),
            is_stage_empty: false,
            context: StepContext::new(inputs),
            invalid_columns: InvalidColumns::default(),
            scan_request: None,
        }
    }

    /// Appends a column for each of `fields`, whose value is the parameter with the field's name,
    /// unless the input mapping has already made that column a parameter.
    fn add_parameter_columns(&mut self, fields: &[FieldRef]) -> Result<(), Diagnostic> {
        for field in fields {
            let name = field.name();
            let mut columns = self.root.children.iter();
            if let Some(column) = columns.find(|column| column.name() == name) {
                if let Origin::Const {
                    value: Literal::Parameter(_),
                    ..
                } = column.origin
                {
                    continue;
                }
                let problem = "cannot be added, because the input has a column with that name";
                return Err(Diagnostic::for_field(
                    ErrorKind::Collision,
                    quote_name(name),
                    problem,
                ));
            }
            let mut column = FieldBuilder::new_null(field.clone());
            column.origin = Origin::Const {
                value: Literal::Parameter(name.clone()),
                anchor: FieldIndex::ROW,
            };
            self.root.children.push(column);
        }
        Ok(())
    }

    /// Validates `step`, and applies it unless it depends on a failed step. Its diagnostics get
    /// `step_ref` and the recipe file's `line`.
    fn plan_step(&mut self, step: &Step, step_ref: StepRef, line: Option<usize>) {
        let previous_error_count = self.context.error_count();
        let syntax_errors = step.validate_step();
        if syntax_errors.is_empty() && self.scan_request.is_some() {
            return;
        }
        let can_apply = syntax_errors.is_empty() && !self.invalid_columns.affects_step(step);
        self.context.diagnostics.extend(syntax_errors);
        if can_apply {
            self.apply_step(step, step_ref, line);
        }

        let diagnostics = &mut self.context.diagnostics[previous_error_count..];
        if can_apply && diagnostics.is_empty() {
            return;
        }
        for diagnostic in diagnostics {
            diagnostic.step = Some(step_ref);
            diagnostic.line = line;
            self.invalid_columns.includes_all |= diagnostic.kind == ErrorKind::Limit;
        }
        self.invalid_columns.add_step(step);
        let columns = &mut self.root.children;
        columns.retain(|column| !self.invalid_columns.contains_name(column.name()));
    }

    fn apply_step(&mut self, step: &Step, step_ref: StepRef, line: Option<usize>) {
        let previous_error_count = self.context.error_count();
        self.is_stage_empty = false;
        step.apply_step(&mut self.root, &mut self.context);
        if step.get_properties().can_restructure
            && self.context.error_count() == previous_error_count
        {
            let mut checker = LimitChecker::default();
            let mut columns = self.root.children.iter();
            let result = columns.try_for_each(|column| column.check_limits(&mut checker, 0));
            self.context.ok_or_report(result);
            self.root.update_keys_sorted(&self.context.inputs);
        }
        let request = self.context.stage_request.take();
        match request.filter(|_| self.context.error_count() == previous_error_count) {
            Some(StageRequest::Explode(request)) => self.add_explode_stage(request),
            Some(StageRequest::Transform(request)) => self.add_transform_stage(request),
            Some(StageRequest::Scan(kind, index_paths)) => {
                let fields = index_paths.into_iter().map(|index_path| {
                    let path = self.root.format_path(&index_path);
                    (index_path, path)
                });
                self.scan_request = Some(ScanRequest {
                    step: step_ref,
                    line,
                    kind,
                    fields: fields.collect(),
                });
            }
            None => {}
        }
    }

    /// Ends the current stage, and returns the input of the next one.
    fn end_reshape_stage(&mut self) -> SchemaIndex {
        let reshape = self.take_reshape();
        self.start_stage_after(Stage::Reshape(reshape));
        self.context.inputs.clone()
    }

    /// Ends the current stage, and appends the explode stage of `request`.
    fn add_explode_stage(&mut self, request: ExplodeRequest) {
        let inputs = self.end_reshape_stage();
        let ExplodeRequest {
            lists,
            drop_empty,
            index_name,
        } = request;
        for index_path in &lists {
            replace_with_element(self.root.get_descendant_mut(index_path), drop_empty);
        }
        if let Some(name) = &index_name {
            let field = Field::new(name, DataType::Int64, !drop_empty);
            self.root
                .children
                .push(FieldBuilder::new_null(Arc::new(field)));
        }
        let lists = lists.iter().filter_map(|list| inputs.find_descendant(list));
        let explode = Explode {
            lists: lists.collect(),
            inputs,
            drop_empty,
            has_index: index_name.is_some(),
            output: self.take_reshape().output,
        };
        self.start_stage_after(Stage::Explode(explode));
    }

    /// Ends the current stage, and appends the transform stage of `request`.
    fn add_transform_stage(&mut self, request: TransformRequest) {
        let inputs = self.end_reshape_stage();
        let calls = request.calls.iter().filter_map(|(index_path, result)| {
            Some(TransformCall {
                argument: inputs.find_descendant(index_path)?,
                function: request.function,
                result: Arc::new(result.clone()),
            })
        });
        let metadata = inputs.schema().metadata().clone();
        let transform = Transform::new(inputs.clone(), calls.collect(), metadata);
        if let Err(diagnostic) = check_limits(transform.output.fields()) {
            return self.context.report_error(diagnostic);
        }
        self.start_stage_after(Stage::Transform(transform));
        let results = request.calls.iter().map(|(index_path, _)| &index_path[..]);
        self.context
            .check_exposed_fields(&self.root, request.function, &results.collect());
    }

    /// Converts the current field tree to a stage, and leaves the tree without columns.
    fn take_reshape(&mut self) -> Reshape {
        let inputs = &self.context.inputs;
        let mut columns: Vec<_> = mem::take(&mut self.root.children)
            .into_iter()
            .map(|column| column.into_node(inputs, FieldIndex::ROW))
            .collect();
        columns.shrink_to_fit();
        Reshape::new(inputs.clone(), columns, inputs.schema().metadata().clone())
    }

    /// Rewrites the schema metadata of `stage`, appends it, and returns its output schema.
    fn push_stage(&mut self, mut stage: Stage) -> SchemaRef {
        match stage.update_output_metadata() {
            Ok(notes) => self.context.notes.extend(notes),
            Err(error) => self.context.report_error(error.into()),
        }
        let output = stage.output().clone();
        self.stages.push(stage);
        output
    }

    /// Appends `stage`, and starts a new field tree from its output schema.
    fn start_stage_after(&mut self, stage: Stage) {
        self.is_stage_empty = true;
        self.context.inputs = SchemaIndex::new(self.push_stage(stage));
        self.root = FieldBuilder::from_input(&self.context.inputs, FieldIndex::ROW);
    }

    /// Ends the last stage, and returns the plan or all diagnostics.
    fn into_plan(mut self) -> Result<Plan, Error> {
        if let Some(request) = self.scan_request.take() {
            self.context.report_error(request.into_error());
        }
        if self.context.diagnostics.is_empty() && !self.is_stage_empty {
            let reshape = self.take_reshape();
            self.push_stage(Stage::Reshape(reshape));
        }
        Error::check_empty(self.context.diagnostics)?;
        push_down_projection(&mut self.stages);
        let mut stages = self.stages.into_iter();
        let Some(Stage::Reshape(first_stage)) = stages.next() else {
            unreachable!("a reshape stage precedes every other stage")
        };
        Ok(Plan::new(first_stage, stages.collect(), self.context.notes))
    }
}

/// Replaces `list` with its element, which takes the list's name. The metadata of both is merged,
/// and the element's takes precedence.
fn replace_with_element(list: &mut FieldBuilder, drop_empty: bool) {
    let mut element = list.children.remove(0);
    let mut metadata = list.field.metadata().clone();
    metadata.extend(element.field.metadata().clone());
    element.field_mut().set_metadata(metadata);
    element.set_name(list.name());
    element.set_nullable(element.field.is_nullable() || !drop_empty);
    *list = element;
}
