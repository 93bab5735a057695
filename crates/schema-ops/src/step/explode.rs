//! The `explode` step: makes a row of each element of a list or each entry of a map.
//!
//! The step only locates the lists. The planner then ends the current stage and adds the explode.

use serde_json::{Value, json};

use crate::context::StepContext;
use crate::definition::items::{collect_strings, deserialize_list, parse_path_item};
use crate::definition::{
    Argument, ArgumentError, Arguments, ColumnScope, OptionDefinition, OptionKind, OptionScope,
    ParseContext, SerializedStep, Step, StepDefinition, StepOptions, StepProperties, StepSyntax,
    ValueKind,
};
use crate::error::{Diagnostic, Error, ErrorKind};
use crate::field_builder::{FieldBuilder, FieldKind, IndexPath, MAP_ENTRY_NAMES};
use crate::hint::{Setting, hint};
use crate::name::quote_name;
use crate::path::{Path, split_paths};
use crate::recipe::Recipe;
use crate::resolver::PathResolver;
use crate::stage_request::{ExplodeRequest, StageRequest};

const DROP_EMPTY: OptionDefinition = OptionDefinition {
    name: "drop-empty",
    help: "drop the row of a null or empty list",
    kind: OptionKind::Switch,
    scope: OptionScope::PrecedingStep,
    only_suppresses_errors: false,
};

const INDEX: OptionDefinition = OptionDefinition {
    name: "index",
    help: "name of a new column for the zero-based position of the element",
    kind: OptionKind::Text,
    scope: OptionScope::PrecedingStep,
    only_suppresses_errors: false,
};

/// The lists and the options of [`Recipe::explode_with`].
///
/// ```
/// use std::sync::Arc;
/// use nestwright_schema_ops::{ExplodeOptions, Recipe, text::parse_ddl};
///
/// let recipe = Recipe::new().explode_with(ExplodeOptions::new(["x", "y"]).index("i"));
/// let plan = recipe.plan(Arc::new(parse_ddl("x array<int>, y array<date>")?))?;
/// assert_eq!(**plan.output(), parse_ddl("x int, y date, i bigint")?);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct ExplodeOptions {
    /// The lists or maps.
    paths: Vec<String>,
    /// The text that `paths` was split from. If all of it is the path of a field, its commas are
    /// part of a name, and that field is exploded.
    text: Option<String>,
    /// Whether the row of a null or empty list is dropped.
    drop_empty: bool,
    /// The name of the position column.
    index: Option<String>,
}

impl ExplodeOptions {
    /// Explodes the lists or maps at `paths` side by side. In each row they must have equal lengths,
    /// where a null list counts as empty.
    pub fn new(paths: impl IntoIterator<Item = impl Into<String>>) -> Self {
        Self {
            paths: collect_strings(paths),
            text: None,
            drop_empty: false,
            index: None,
        }
    }

    /// Sets whether the row of a null or empty list is dropped. Otherwise it has a null element.
    pub fn drop_empty(mut self, drop_empty: bool) -> Self {
        self.drop_empty = drop_empty;
        self
    }

    /// Adds the last column `name` with the zero-based position of the element, as a 64-bit integer.
    /// It is null for a null or empty list.
    pub fn index(mut self, name: impl Into<String>) -> Self {
        self.index = Some(name.into());
        self
    }

    /// Parses `text`, which is one path, or several that are separated by commas.
    fn from_text(text: String) -> Self {
        let mut paths = split_paths(&text);
        if paths.iter().any(|path| Path::parse(path).is_err()) && Path::parse(&text).is_ok() {
            paths = vec![&text];
        }
        let explode = Self::new(paths);
        Self {
            text: Some(text),
            ..explode
        }
    }

    fn with_options(self, options: &StepOptions) -> Result<Self, Error> {
        Ok(Self {
            drop_empty: options.is_enabled(&DROP_EMPTY)?,
            index: options.get_value(&INDEX)?,
            ..self
        })
    }

    /// Returns the field that each path matches under `root`, and reports those that match several.
    fn resolve_lists(&self, root: &FieldBuilder, context: &mut StepContext) -> Vec<IndexPath> {
        let mut resolver = PathResolver::new(root, context.ignore_case);
        let paths = match &self.text {
            Some(text)
                if let Ok(path) = resolver.parse_path(text)
                    && resolver.resolve_path(&path).is_ok() =>
            {
                std::slice::from_ref(text)
            }
            _ => &self.paths[..],
        };
        let mut matches = context.resolve_paths(root, paths);
        for (path, fields) in paths.iter().zip(&mut matches) {
            if fields.len() > 1 {
                let problem = format!("matches {} fields", fields.len());
                context.report_error(
                    Diagnostic::for_field(ErrorKind::Ambiguous, path, problem)
                        .with_hint("list each path to explode the fields side by side"),
                );
                fields.clear();
            }
        }
        let lists = context.zip_unique_matches(root, matches, std::iter::repeat(()));
        lists.into_iter().map(|(list, ())| list).collect()
    }
}

impl Recipe {
    /// Makes a row of each element of the list, or each entry of the map, at `path`. A null or
    /// empty list keeps its row, with a null element.
    pub fn explode(self, path: impl Into<String>) -> Self {
        self.explode_with(ExplodeOptions::from_text(path.into()))
    }

    /// Like [`explode`](Self::explode), but drops the row of a null or empty list.
    pub fn explode_drop_empty(self, path: impl Into<String>) -> Self {
        self.explode_with(ExplodeOptions::from_text(path.into()).drop_empty(true))
    }

    /// Like [`explode`](Self::explode), for several lists or with a position column.
    pub fn explode_with(self, options: ExplodeOptions) -> Self {
        self.append_step(options)
    }
}

impl StepDefinition for ExplodeOptions {
    const SYNTAX: StepSyntax = StepSyntax {
        name: "explode",
        help: "Output a row for each list element or map entry; several lists are zipped",
        value_names: &["PATH,..."],
        value_kind: ValueKind::Text,
        example: r#""items""#,
        options: &[DROP_EMPTY, INDEX],
    };

    fn parse_flag(values: &[&str], context: &mut ParseContext<'_>) -> Result<Self, Error> {
        Self::from_text(values[0].into()).with_options(context.options)
    }

    fn deserialize_value(value: &Value, options: &StepOptions) -> Result<Self, Error> {
        Self::new(deserialize_list(value, parse_path_item)?).with_options(options)
    }

    fn from_arguments(
        arguments: &mut Arguments,
        options: &StepOptions,
    ) -> Result<Self, ArgumentError> {
        let first_path = arguments.take_next().into_text()?;
        let other_paths = arguments.take_remaining(Argument::into_text)?;
        let explode = if other_paths.is_empty() {
            Self::from_text(first_path)
        } else {
            Self::new(std::iter::once(first_path).chain(other_paths))
        };
        Ok(explode.with_options(options)?)
    }

    fn serialize_step(&self) -> Result<SerializedStep, Diagnostic> {
        let value = match &self.text {
            Some(text) => json!(text),
            None => json!(self.paths),
        };
        Ok(SerializedStep::new(value)
            .with_option(DROP_EMPTY.name, self.drop_empty)
            .with_option(INDEX.name, self.index.clone()))
    }

    fn get_properties(&self) -> StepProperties<'_> {
        StepProperties {
            paths: self.paths.iter().collect(),
            scope: ColumnScope::PathsAndNames(self.index.iter().collect()),
            can_restructure: false,
            selects_columns: false,
            specifies_types: false,
            dropped_paths: &[],
            has_naming_function: false,
        }
    }

    fn to_optional_rename(&self) -> Option<Step> {
        None
    }

    fn validate_arguments(&self) -> Vec<Diagnostic> {
        let message = if self.paths.is_empty() {
            "expected at least one path"
        } else if self.index.as_deref() == Some("") {
            "the name of the index column is empty"
        } else {
            return Vec::new();
        };
        vec![Diagnostic::syntax_error(message)]
    }

    fn apply_step(&self, root: &mut FieldBuilder, context: &mut StepContext) {
        let lists = self.resolve_lists(root, context);
        for index_path in &lists {
            if let Err(diagnostic) = check_explodable(root, index_path, context) {
                context.report_error(diagnostic);
            } else if let list = root.get_descendant_mut(index_path)
                && list.kind == FieldKind::Map
            {
                // The entries become a struct, whose field names are visible to later steps.
                for (field, name) in list.children[0].children.iter_mut().zip(MAP_ENTRY_NAMES) {
                    field.set_name(name);
                }
            }
        }
        if let Some(name) = &self.index
            && root.children.iter().any(|column| column.name() == name)
        {
            context.report_error(
                Diagnostic::for_field(ErrorKind::Collision, quote_name(name), "already exists")
                    .with_hint(hint!("give ", Setting::Index, " another name")),
            );
        }
        context.stage_request = Some(StageRequest::Explode(ExplodeRequest {
            lists,
            drop_empty: self.drop_empty,
            index_name: self.index.clone(),
        }));
    }
}

/// Checks that the field at `index_path` is a list or a map, and that its ancestors are structs.
fn check_explodable(
    root: &FieldBuilder,
    index_path: &[usize],
    context: &StepContext,
) -> Result<(), Diagnostic> {
    let build_error = |reason: String| {
        Diagnostic::for_operation(
            ErrorKind::Type,
            "explode",
            root.format_path(index_path),
            reason,
        )
    };
    for depth in 0..index_path.len() {
        let ancestor = &index_path[..depth];
        if root.get_descendant(ancestor).kind != FieldKind::Struct {
            let list_path = root.format_path(ancestor);
            return Err(
                build_error(format!("it is inside the elements of {list_path}"))
                    .with_hint(format!("explode {list_path} first")),
            );
        }
    }
    let field = root.get_descendant(index_path);
    if matches!(field.kind, FieldKind::List | FieldKind::Map) {
        return Ok(());
    }
    // A GeoParquet geometry may be stored as a list, but is a leaf.
    let found = match field.get_anchor() {
        Some(anchor) if context.inputs.is_geometry(anchor) => "a geometry".to_owned(),
        _ => field.describe_type(),
    };
    Err(build_error(format!(
        "expected an array or a map, found {found}"
    )))
}
