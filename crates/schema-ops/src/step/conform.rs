//! The `conform` step: reorders, fills and widens fields to match a target schema.

use std::collections::HashSet;

use arrow_schema::{DataType, Field, SchemaRef};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use strum::{EnumString, VariantNames};

use crate::annotation::{SpatialType, is_convertible};
use crate::context::StepContext;
use crate::definition::items::build_value_error;
use crate::definition::{
    ArgumentError, Arguments, ColumnScope, EXTRA, Extra, OptionDefinition, OptionKind, OptionScope,
    ParseContext, SerializedStep, Step, StepDefinition, StepOptions, StepProperties, StepSyntax,
    ValueKind, build_choice_error, deserialize_schema, serialize_schema,
};
use crate::edit::conversion::{check_required_fields, convert_leaf, replace_null_type};
use crate::edit::pairing::{pair_by_field_id, pair_by_name};
use crate::edit::removal::build_map_key_error;
use crate::error::{Diagnostic, Error, ErrorKind};
use crate::field_builder::{FieldBuilder, FieldKind, Origin};
use crate::hint::{Setting, hint};
use crate::path::append_name;
use crate::plan::Note;
use crate::recipe::Recipe;
use crate::resolver::NameIndex;
use crate::types::{Shape, can_cast, can_widen, is_int96_to_spark_timestamp};

const MATCH: OptionDefinition = OptionDefinition {
    name: "match",
    help: "how fields are paired (default: name)",
    kind: OptionKind::Choice {
        value_name: "BY",
        choices: MatchBy::VARIANTS,
    },
    scope: OptionScope::AllSteps,
    only_suppresses_errors: false,
};

/// How [`Recipe::conform`] pairs input fields with target fields.
#[derive(
    Clone,
    Copy,
    Debug,
    Default,
    PartialEq,
    Eq,
    Serialize,
    Deserialize,
    strum::Display,
    EnumString,
    VariantNames,
)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
#[strum(parse_err_ty = Error, parse_err_fn = build_choice_error::<Self>)]
pub enum MatchBy {
    /// By name.
    #[default]
    Name,
    /// By Parquet field id.
    Id,
}

/// The target schema and the options of [`Recipe::conform`].
///
/// ```
/// use std::sync::Arc;
/// use nestwright_schema_ops::{Conform, Extra, Recipe, text::parse_ddl};
///
/// let target = Arc::new(parse_ddl("x bigint, note string")?);
/// let recipe = Recipe::new().conform(Conform::new(target.clone()).extra(Extra::Drop));
/// assert_eq!(recipe.plan(Arc::new(parse_ddl("old int, x int")?))?.output(), &target);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct Conform {
    target: SchemaRef,
    match_by: MatchBy,
    extra: Extra,
}

impl Conform {
    /// Conforms to `target` by name, and rejects fields that `target` lacks.
    pub fn new(target: impl Into<SchemaRef>) -> Self {
        Self {
            target: target.into(),
            match_by: MatchBy::default(),
            extra: Extra::default(),
        }
    }

    /// Sets how fields are paired. Neither mode falls back to the other, or to position.
    pub fn match_by(self, match_by: MatchBy) -> Self {
        Self { match_by, ..self }
    }

    /// Sets what happens to fields that the target lacks.
    pub fn extra(self, extra: Extra) -> Self {
        Self { extra, ..self }
    }

    fn from_options(target: SchemaRef, options: &StepOptions) -> Result<Self, Error> {
        Ok(Self {
            target,
            match_by: options.get_choice(&MATCH)?,
            extra: options.get_choice(&EXTRA)?,
        })
    }
}

impl Recipe {
    /// Reorders fields, fills missing ones with null and widens types without loss, at every depth,
    /// to match the target schema in `options`.
    pub fn conform(self, options: Conform) -> Self {
        self.append_step(options)
    }
}

impl StepDefinition for Conform {
    const SYNTAX: StepSyntax = StepSyntax {
        name: "conform",
        help: "Reorder, fill and widen to the schema of a data file, Spark JSON or DDL",
        value_names: &["FILE"],
        value_kind: ValueKind::SchemaFile,
        example: r#""schema.json""#,
        options: &[MATCH, EXTRA],
    };

    fn parse_flag(values: &[&str], context: &mut ParseContext<'_>) -> Result<Self, Error> {
        Self::from_options((context.load_schema)(values[0])?, context.options)
    }

    fn deserialize_value(value: &Value, options: &StepOptions) -> Result<Self, Error> {
        if !value.is_object() {
            return Err(build_value_error("a string or an inline schema", value));
        }
        Self::from_options(deserialize_schema(value)?, options)
    }

    fn from_arguments(
        arguments: &mut Arguments,
        options: &StepOptions,
    ) -> Result<Self, ArgumentError> {
        let target = arguments.take_next().into_schema()?;
        Ok(Self::from_options(target, options)?)
    }

    fn serialize_step(&self) -> Result<SerializedStep, Diagnostic> {
        Ok(SerializedStep::new(serialize_schema(&self.target)?)
            .with_choice(MATCH.name, self.match_by)
            .with_choice(EXTRA.name, self.extra))
    }

    fn get_properties(&self) -> StepProperties<'_> {
        StepProperties {
            paths: Vec::new(),
            scope: ColumnScope::All,
            can_restructure: true,
            selects_columns: false,
            specifies_types: true,
            dropped_paths: &[],
            has_naming_function: false,
        }
    }

    fn to_optional_rename(&self) -> Option<Step> {
        None
    }

    fn validate_arguments(&self) -> Vec<Diagnostic> {
        Vec::new()
    }

    fn apply_step(&self, root: &mut FieldBuilder, context: &mut StepContext) {
        let Some(mut target) = context.ok_or_report(FieldBuilder::from_target_schema(&self.target))
        else {
            return;
        };
        // A target field without a match is copied to the output, where it is always null.
        let mut target_ids = HashSet::new();
        target.visit_mut(&mut |field| {
            target_ids.extend(field.field_id());
            field.origin = Origin::Null;
        });
        let mut conformer = Conformer {
            options: self,
            target_ids,
            context,
        };
        conformer.conform_struct(root, &target, &FieldPaths::default());
        check_required_fields(root, context);
    }
}

/// Identifies one field in diagnostics and notes. The default is the root.
#[derive(Default)]
struct FieldPaths {
    /// The path before the step.
    input: String,
    /// The path after the step.
    output: String,
    is_in_map_key: bool,
}

/// A traversal of the field tree and the target schema in parallel.
struct Conformer<'a> {
    options: &'a Conform,
    /// The field ids of the target, which no other field may keep.
    target_ids: HashSet<i32>,
    context: &'a mut StepContext,
}

impl Conformer<'_> {
    /// Conforms `source` and its descendants to `target`, including its name and metadata.
    fn conform_field(
        &mut self,
        source: &mut FieldBuilder,
        target: &FieldBuilder,
        paths: &FieldPaths,
    ) {
        replace_null_type(source, target);
        if source.kind != target.kind {
            self.context
                .report_error(build_widening_error(source, target, &paths.input));
            return;
        }
        match source.kind {
            FieldKind::Leaf => {
                let is_int96 = self.context.is_spark_input
                    && is_int96_to_spark_timestamp(
                        source.field.data_type(),
                        target.field.data_type(),
                    );
                if !is_int96 {
                    self.context
                        .ok_or_report(widen_leaf(source, target, &paths.input));
                }
            }
            FieldKind::Struct => self.conform_struct(source, target, paths),
            FieldKind::List | FieldKind::Map | FieldKind::MapEntries => {
                for (index, target_child) in target.children.iter().enumerate() {
                    let child_paths = FieldPaths {
                        input: source.format_child_path(&paths.input, index),
                        output: source.format_child_path(&paths.output, index),
                        is_in_map_key: paths.is_in_map_key || source.is_map_key(index),
                    };
                    self.conform_field(&mut source.children[index], target_child, &child_paths);
                }
            }
        }
        source.set_name(target.name());
        source.set_nullable(target.field.is_nullable());
        self.clear_conflicting_id(source);
        let target_metadata = target.field.metadata();
        if !target_metadata.is_empty() {
            source
                .field_mut()
                .metadata_mut()
                .extend(target_metadata.clone());
        }
    }

    /// Clears the field id of `field` if the target uses it.
    fn clear_conflicting_id(&self, field: &mut FieldBuilder) {
        if let Some(field_id) = field.field_id()
            && self.target_ids.contains(&field_id)
        {
            field.clear_field_id();
        }
    }

    /// Conforms the fields of the struct `source` to those of `target`.
    fn conform_struct(
        &mut self,
        source: &mut FieldBuilder,
        target: &FieldBuilder,
        paths: &FieldPaths,
    ) {
        let previous_error_count = self.context.error_count();
        let source_indices = match self.options.match_by {
            MatchBy::Name => pair_by_name(source, target, &paths.input, self.context),
            MatchBy::Id => {
                pair_by_field_id(source, target, &paths.input, &paths.output, self.context)
            }
        };
        // After a pairing error, missing and extra fields would be consequences of that error.
        let is_paired = self.context.error_count() == previous_error_count;
        let are_both_empty = source.children.is_empty() && target.children.is_empty();
        if source_indices.iter().all(Option::is_none) && !are_both_empty {
            if is_paired {
                self.context
                    .report_error(build_no_match_error(target, &paths.input));
            }
            return;
        }

        let mut input_fields: Vec<_> = source.children.drain(..).map(Some).collect();
        for (index, target_child) in source_indices.into_iter().zip(&target.children) {
            let output_path = append_name(&paths.output, target_child.name());
            if let Some(index) = index
                && let Some(mut child) = input_fields[index].take()
            {
                let child_paths = FieldPaths {
                    input: append_name(&paths.input, child.name()),
                    output: output_path,
                    is_in_map_key: paths.is_in_map_key,
                };
                self.conform_field(&mut child, target_child, &child_paths);
                source.children.push(child);
            } else if target_child.field.is_nullable() {
                self.context.notes.push(Note::Filled { path: output_path });
                source.children.push(target_child.clone());
            } else if is_paired {
                let problem = "is missing, and the target requires it";
                self.context.report_error(
                    Diagnostic::for_field(ErrorKind::Mismatch, output_path, problem)
                        .with_hint("add it first, with a default"),
                );
            }
        }
        if is_paired {
            self.handle_extra_fields(source, input_fields.into_iter().flatten(), paths);
        }
    }

    /// Rejects, drops or appends the `extra_fields` of the struct `parent`, as the options specify.
    fn handle_extra_fields(
        &mut self,
        parent: &mut FieldBuilder,
        extra_fields: impl Iterator<Item = FieldBuilder>,
        paths: &FieldPaths,
    ) {
        let first_extra_index = parent.children.len();
        for mut field in extra_fields {
            let path = append_name(&paths.input, field.name());
            match self.options.extra {
                Extra::Error => self.context.report_error(
                    Diagnostic::for_field(ErrorKind::Mismatch, path, "is not in the target")
                        .with_hint(hint!(
                            Setting::ExtraDrop,
                            " removes such fields, and ",
                            Setting::ExtraKeep,
                            " keeps them"
                        )),
                ),
                Extra::Drop if paths.is_in_map_key => {
                    self.context.report_error(build_map_key_error(path))
                }
                Extra::Drop => self.context.notes.push(Note::Dropped { path }),
                Extra::Keep => {
                    field.visit_mut(&mut |descendant| self.clear_conflicting_id(descendant));
                    parent.children.push(field);
                }
            }
        }
        let describe_source = |index: usize| {
            let name = parent.children[index].name();
            if index < first_extra_index {
                format!("the target's {}", append_name(&paths.output, name))
            } else {
                append_name(&paths.input, name)
            }
        };
        self.context.check_unique_names(
            &parent.children,
            |index| index >= first_extra_index,
            describe_source,
            || hint!("rename or drop the input field first"),
        );
    }
}

/// Converts the leaf `source`, whose path is `path`, to the type of `target` if that loses nothing.
fn widen_leaf(
    source: &mut FieldBuilder,
    target: &FieldBuilder,
    path: &str,
) -> Result<(), Diagnostic> {
    let source_extension = get_extension(&source.field);
    let target_extension = get_extension(&target.field);
    let spatial_type = SpatialType::from_field(&source.field);
    let is_same_extension = source_extension == target_extension
        || (spatial_type.is_some() && spatial_type == SpatialType::from_field(&target.field));
    if let Some((source_name, _)) = source_extension
        && let Some((target_name, _)) = target_extension
        && !is_same_extension
    {
        let problem = if source_name == target_name {
            format!("has other parameters of the extension type {source_name} in the target")
        } else {
            format!("has the extension type {source_name}, but {target_name} in the target")
        };
        return Err(Diagnostic::for_field(ErrorKind::Mismatch, path, problem));
    }

    let source_type = source.field.data_type();
    let target_type = target.field.data_type();
    // The nested storage of a leaf, such as a Variant or a geometry, is never converted.
    let is_nested = |data_type| !matches!(Shape::from_data_type(data_type), Shape::Leaf);
    let has_equal_extension = source_extension.is_some() && source_extension == target_extension;
    let is_compatible_storage = is_nested(source_type)
        && is_nested(target_type)
        && (has_equal_extension || have_same_fields(source_type, target_type));
    if source_type == target_type || is_compatible_storage {
        Ok(())
    } else if can_widen(source_type, target_type)
        && (is_convertible(&source.field) || is_same_extension)
    {
        convert_leaf(source, target_type, false, path)
    } else {
        Err(build_widening_error(source, target, path))
    }
}

/// Returns the name and the parameters of the extension type of `field`, if it has one.
fn get_extension(field: &Field) -> Option<(&str, &str)> {
    let parameters = field.extension_type_metadata().unwrap_or_default();
    Some((field.extension_type_name()?, parameters))
}

/// Returns whether two nested types have children with the same names and types, in any order.
fn have_same_fields(left: &DataType, right: &DataType) -> bool {
    let collect_fields = |data_type| -> HashSet<_> {
        let children = Shape::from_data_type(data_type).children();
        children
            .iter()
            .map(|field| (field.name(), field.data_type()))
            .collect()
    };
    collect_fields(left) == collect_fields(right)
}

/// Returns the error for a struct at `path`, or the root, that has no field of `target`.
fn build_no_match_error(target: &FieldBuilder, path: &str) -> Diagnostic {
    let subject = if path.is_empty() { "the schema" } else { path };
    let message = format!("no field of {subject} matches a field of the target");
    let hint = format!("the target has {}", NameIndex::new(target).format_names());
    let diagnostic = Diagnostic::new(ErrorKind::Mismatch, message).with_hint(hint);
    if path.is_empty() {
        diagnostic
    } else {
        diagnostic.with_path(path)
    }
}

/// Returns the error for a `source`, whose path is `path`, that does not widen to `target`.
fn build_widening_error(source: &FieldBuilder, target: &FieldBuilder, path: &str) -> Diagnostic {
    let problem = format!(
        "is {}, which does not widen to the target's {}",
        source.describe_type(),
        target.describe_type()
    );
    let diagnostic = Diagnostic::for_field(ErrorKind::Mismatch, path, problem);
    let target_type = target.field.data_type();
    if target.kind == FieldKind::Leaf && can_cast(source.field.data_type(), target_type) {
        diagnostic.with_hint(format!(
            "cast it to {target_type} first, which checks each value"
        ))
    } else {
        diagnostic
    }
}
