//! The interface that every step implements, and the parsing helpers that steps share.

mod arguments;
mod extra;
mod inline_schema;
pub(crate) mod items;
mod naming;
mod options;
pub(crate) mod path_list;
mod syntax;
pub(crate) mod typed_items;

use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;

use serde_json::Value;

pub(crate) use arguments::Arguments;
pub use arguments::{Argument, ArgumentError};
pub(crate) use extra::EXTRA;
pub use extra::Extra;
pub(crate) use inline_schema::{deserialize_schema, serialize_schema};
pub(crate) use naming::FUNCTION_PLACEHOLDER;
pub use naming::NameFn;
pub use options::{OptionDefinition, OptionKind, OptionScope, StepOptions};
pub(crate) use options::{SerializedStep, build_choice_error};
pub(crate) use syntax::{ParseContext, SchemaLoader, adapt_schema_loader};
pub use syntax::{StepSyntax, ValueKind};

use crate::context::StepContext;
use crate::error::{Diagnostic, Error};
use crate::field_builder::FieldBuilder;
use crate::path::Path;
use crate::plan::Resolution;

/// Everything that the planner and the front ends know about one kind of step. The implementing
/// type contains the arguments of one step.
///
/// Only the methods for resolution have defaults, so a new step has to decide all others.
pub(crate) trait StepDefinition: fmt::Debug + Send + Sync + Sized + 'static {
    /// The name, help text, flag values and options.
    const SYNTAX: StepSyntax;

    /// Parses the `values` of the step's flag, whose number [`Self::SYNTAX`] allows.
    ///
    /// A string in a recipe document is parsed as one value, and `true` as none.
    fn parse_flag(values: &[&str], context: &mut ParseContext<'_>) -> Result<Self, Error>;

    /// Parses the `value` of the step's key in a recipe document, if [`Self::parse_flag`] does not.
    fn deserialize_value(value: &Value, options: &StepOptions) -> Result<Self, Error>;

    /// Builds the step from the arguments of its method in a language binding. `options` contains
    /// the keyword arguments that [`Self::SYNTAX`] declares, and `arguments` all others.
    fn from_arguments(
        arguments: &mut Arguments,
        options: &StepOptions,
    ) -> Result<Self, ArgumentError>;

    /// Returns the step's form in a recipe document. Journals store this form and stamps hash it,
    /// so it must never change for an existing step.
    fn serialize_step(&self) -> Result<SerializedStep, Diagnostic>;

    /// Returns what the planner and other crates need to know without applying the step.
    fn get_properties(&self) -> StepProperties<'_>;

    /// See [`Step::to_optional_rename`].
    fn to_optional_rename(&self) -> Option<Step>;

    /// Returns the errors that do not depend on a schema, except malformed
    /// [`StepProperties::paths`], which the caller checks.
    fn validate_arguments(&self) -> Vec<Diagnostic>;

    /// Edits the output fields under `root`, and reports errors to `context`. It is called only if
    /// validation succeeded.
    fn apply_step(&self, root: &mut FieldBuilder, context: &mut StepContext);

    /// Returns whether the step's output schema is independent of the data. Otherwise
    /// [`Self::apply_step`] requests a scan.
    fn is_resolved(&self) -> bool {
        true
    }

    /// Returns the step with the `results` of its scans, by path, as explicit arguments. It is
    /// called only if the step is not resolved.
    fn resolve_step(&self, _results: BTreeMap<String, Resolution>) -> Result<Step, Diagnostic> {
        Err(Diagnostic::syntax_error("the step needs no resolution"))
    }
}

/// The facts about one step that do not depend on a schema. There is deliberately no `Default`.
pub(crate) struct StepProperties<'a> {
    /// All paths in the step's arguments.
    pub(crate) paths: Vec<&'a String>,
    /// The top-level columns that the step may read or write.
    pub(crate) scope: ColumnScope<'a>,
    /// Whether the step can make the tree deeper or wider, or change how a map's keys compare.
    pub(crate) can_restructure: bool,
    /// See [`Step::selects_columns`].
    pub(crate) selects_columns: bool,
    /// See [`Step::specifies_types`].
    pub(crate) specifies_types: bool,
    /// See [`Step::dropped_paths`].
    pub(crate) dropped_paths: &'a [String],
    /// Whether the step contains a [`NameFn`], which cannot be serialized.
    pub(crate) has_naming_function: bool,
}

/// The top-level columns that a step may read or write.
pub(crate) enum ColumnScope<'a> {
    /// Any column.
    All,
    /// The first segments of the step's paths.
    Paths,
    /// The first segments of the step's paths, and columns with these new names.
    PathsAndNames(Vec<&'a String>),
}

/// The object-safe part of [`StepDefinition`].
trait DynStep: fmt::Debug + Send + Sync {
    fn name(&self) -> &'static str;
    fn serialize_step(&self) -> Result<SerializedStep, Diagnostic>;
    fn get_properties(&self) -> StepProperties<'_>;
    fn to_optional_rename(&self) -> Option<Step>;
    fn validate_arguments(&self) -> Vec<Diagnostic>;
    fn apply_step(&self, root: &mut FieldBuilder, context: &mut StepContext);
    fn is_resolved(&self) -> bool;
    fn resolve_step(&self, results: BTreeMap<String, Resolution>) -> Result<Step, Diagnostic>;
}

impl<S: StepDefinition> DynStep for S {
    fn name(&self) -> &'static str {
        S::SYNTAX.name
    }

    fn serialize_step(&self) -> Result<SerializedStep, Diagnostic> {
        StepDefinition::serialize_step(self)
    }

    fn get_properties(&self) -> StepProperties<'_> {
        StepDefinition::get_properties(self)
    }

    fn to_optional_rename(&self) -> Option<Step> {
        StepDefinition::to_optional_rename(self)
    }

    fn validate_arguments(&self) -> Vec<Diagnostic> {
        StepDefinition::validate_arguments(self)
    }

    fn apply_step(&self, root: &mut FieldBuilder, context: &mut StepContext) {
        StepDefinition::apply_step(self, root, context);
    }

    fn is_resolved(&self) -> bool {
        StepDefinition::is_resolved(self)
    }

    fn resolve_step(&self, results: BTreeMap<String, Resolution>) -> Result<Step, Diagnostic> {
        StepDefinition::resolve_step(self, results)
    }
}

/// One step of a [`Recipe`](crate::Recipe). Cheap to clone.
///
/// Steps are created by the builder methods of `Recipe`, by [`Step::parse_flag`] and by
/// [`Step::from_arguments`].
#[derive(Clone)]
pub struct Step {
    definition: Arc<dyn DynStep>,
}

impl Step {
    pub(crate) fn new(definition: impl StepDefinition) -> Self {
        Self {
            definition: Arc::new(definition),
        }
    }

    /// Returns the name of the step, which is its flag without dashes and its key in a recipe file.
    pub fn name(&self) -> &'static str {
        self.definition.name()
    }

    /// If the step only renames fields, and does so independently of their positions, returns an
    /// equivalent step that ignores paths without a match.
    pub fn to_optional_rename(&self) -> Option<Self> {
        self.definition.to_optional_rename()
    }

    /// Returns whether the step removes every column that its paths do not match.
    pub fn selects_columns(&self) -> bool {
        self.get_properties().selects_columns
    }

    /// Returns whether the step specifies the types of existing fields.
    pub fn specifies_types(&self) -> bool {
        self.get_properties().specifies_types
    }

    /// Returns the paths of the fields whose values must not reach the output.
    pub fn dropped_paths(&self) -> &[String] {
        self.get_properties().dropped_paths
    }

    /// Returns whether the step's output schema is independent of the data.
    pub fn is_resolved(&self) -> bool {
        self.definition.is_resolved()
    }

    pub(crate) fn resolve_step(
        &self,
        results: BTreeMap<String, Resolution>,
    ) -> Result<Self, Diagnostic> {
        self.definition.resolve_step(results)
    }

    pub(crate) fn has_naming_function(&self) -> bool {
        self.get_properties().has_naming_function
    }

    pub(crate) fn get_properties(&self) -> StepProperties<'_> {
        self.definition.get_properties()
    }

    pub(crate) fn serialize_step(&self) -> Result<SerializedStep, Diagnostic> {
        self.definition.serialize_step()
    }

    pub(crate) fn apply_step(&self, root: &mut FieldBuilder, context: &mut StepContext) {
        self.definition.apply_step(root, context);
    }

    /// Returns all errors that do not depend on a schema.
    pub(crate) fn validate_step(&self) -> Vec<Diagnostic> {
        let paths = self.get_properties().paths.into_iter();
        paths
            .filter_map(|path| Path::parse(path).err())
            .chain(self.definition.validate_arguments())
            .collect()
    }

    /// Returns the names of the top-level columns that the step reads or writes, or `None` if it
    /// may use any column.
    pub(crate) fn get_affected_columns(&self) -> Option<Vec<String>> {
        let properties = self.get_properties();
        let mut names = match properties.scope {
            ColumnScope::All => return None,
            ColumnScope::Paths => Vec::new(),
            ColumnScope::PathsAndNames(names) => names.into_iter().cloned().collect(),
        };
        for path in properties.paths {
            names.push(Path::parse(path).ok()?.column_name()?.to_owned());
        }
        Some(names)
    }
}

impl fmt::Debug for Step {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.definition.fmt(formatter)
    }
}
