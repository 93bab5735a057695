//! The `cast` step: converts fields to other types. Struct fields are paired by position.

use std::collections::HashSet;
use std::sync::Arc;

use arrow_schema::extension::EXTENSION_TYPE_NAME_KEY;
use arrow_schema::{DataType, Field, TimeUnit};
use serde_json::Value;
use strum::VariantNames;

use crate::annotation::{SpatialType, UUID_EXTENSION, is_convertible, is_uuid};
use crate::context::StepContext;
use crate::definition::items::{build_value_error, collect_pairs, iter_paths, parse_items};
use crate::definition::typed_items::{
    deserialize_typed_path, parse_typed_paths, serialize_typed_item,
};
use crate::definition::{
    Argument, ArgumentError, Arguments, ColumnScope, OptionDefinition, OptionKind, OptionScope,
    ParseContext, SerializedStep, Step, StepDefinition, StepOptions, StepProperties, StepSyntax,
    ValueKind, build_choice_error,
};
use crate::edit::conversion::{
    check_required_fields, convert_leaf, replace_leaf_values, replace_null_type,
};
use crate::error::{Diagnostic, Error, ErrorKind, format_count};
use crate::field_builder::{FieldBuilder, FieldKind, IndexPath};
use crate::hint::{Setting, hint};
use crate::name::quote_name;
use crate::path::append_name;
use crate::plan::Function;
use crate::recipe::Recipe;
use crate::resolver::NameIndex;
use crate::target_type::Type;
use crate::text::COMMENT_KEY;
use crate::types::{
    can_cast, can_cast_epoch, get_plain_type, matches_spark_type, parses_text, removes_zone,
};
use crate::value::EpochUnit;

const LOSSY: OptionDefinition = OptionDefinition {
    name: "lossy",
    help: "allow rounding and truncation",
    kind: OptionKind::Switch,
    scope: OptionScope::PrecedingStep,
    only_suppresses_errors: true,
};

const EPOCH_UNIT: OptionDefinition = OptionDefinition {
    name: "epoch-unit",
    help: "unit of the numbers that convert to or from timestamps and dates",
    kind: OptionKind::Choice {
        value_name: "UNIT",
        choices: EpochUnit::VARIANTS,
    },
    scope: OptionScope::PrecedingStep,
    only_suppresses_errors: false,
};

/// The arguments of [`Recipe::cast`].
#[derive(Debug)]
pub(super) struct Cast {
    /// Pairs of a path and a target type.
    fields: Vec<(String, Type)>,
    /// Whether rounding and truncation are allowed.
    lossy: bool,
    /// The unit of the numbers that convert to or from timestamps and dates.
    epoch_unit: Option<EpochUnit>,
}

impl Recipe {
    /// Converts the field at each path to a type. Each item is a path and a type.
    ///
    /// Struct fields are paired by position, so a struct type with new names and equal types only
    /// renames. A value that would overflow, fail to parse, or be rounded or truncated is an error
    /// when the plan is executed.
    pub fn cast(
        self,
        fields: impl IntoIterator<Item = (impl Into<String>, impl Into<Type>)>,
    ) -> Self {
        self.append_step(Cast {
            fields: collect_pairs(fields),
            lossy: false,
            epoch_unit: None,
        })
    }

    /// Like [`cast`](Self::cast), but values may be rounded or truncated, except in map keys.
    pub fn cast_lossy(
        self,
        fields: impl IntoIterator<Item = (impl Into<String>, impl Into<Type>)>,
    ) -> Self {
        self.append_step(Cast {
            fields: collect_pairs(fields),
            lossy: true,
            epoch_unit: None,
        })
    }

    /// Like [`cast`](Self::cast), but numbers also convert to and from timestamps and dates. A
    /// number counts `unit`s since 1970-01-01 00:00:00 UTC.
    ///
    /// For seconds and milliseconds, Spark's `timestamp` and `timestamp_ntz` are in milliseconds.
    pub fn cast_epoch(
        self,
        fields: impl IntoIterator<Item = (impl Into<String>, impl Into<Type>)>,
        unit: EpochUnit,
    ) -> Self {
        self.append_step(Cast {
            fields: collect_pairs(fields),
            lossy: false,
            epoch_unit: Some(unit),
        })
    }

    /// Like [`cast_epoch`](Self::cast_epoch), but values may be rounded as in
    /// [`cast_lossy`](Self::cast_lossy).
    pub fn cast_epoch_lossy(
        self,
        fields: impl IntoIterator<Item = (impl Into<String>, impl Into<Type>)>,
        unit: EpochUnit,
    ) -> Self {
        self.append_step(Cast {
            fields: collect_pairs(fields),
            lossy: true,
            epoch_unit: Some(unit),
        })
    }
}

impl StepDefinition for Cast {
    const SYNTAX: StepSyntax = StepSyntax {
        name: "cast",
        help: "Convert to a Spark DDL type; struct fields match by position",
        value_names: &["PATH=TYPE"],
        value_kind: ValueKind::Text,
        example: r#"["id=bigint"]"#,
        options: &[LOSSY, EPOCH_UNIT],
    };

    fn parse_flag(values: &[&str], context: &mut ParseContext<'_>) -> Result<Self, Error> {
        Ok(Self {
            fields: parse_typed_paths(values[0])?,
            lossy: context.options.is_enabled(&LOSSY)?,
            epoch_unit: get_epoch_unit(context.options)?,
        })
    }

    fn deserialize_value(value: &Value, options: &StepOptions) -> Result<Self, Error> {
        let Value::Array(items) = value else {
            return Err(build_value_error("a string or an array", value));
        };
        Ok(Self {
            fields: parse_items(items, deserialize_typed_path)?,
            lossy: options.is_enabled(&LOSSY)?,
            epoch_unit: get_epoch_unit(options)?,
        })
    }

    fn from_arguments(
        arguments: &mut Arguments,
        options: &StepOptions,
    ) -> Result<Self, ArgumentError> {
        // A cast produces no extension type but UUID, so any other specifies its storage type.
        let into_storage_type = |argument: Argument| match argument.into_type()? {
            Type::Field(field) if !is_uuid(&field) => Ok(Type::Arrow(field.data_type().clone())),
            other => Ok(other),
        };
        Ok(Self {
            fields: arguments.take_next().into_entries(into_storage_type)?,
            lossy: options.is_enabled(&LOSSY)?,
            epoch_unit: get_epoch_unit(options)?,
        })
    }

    fn serialize_step(&self) -> Result<SerializedStep, Diagnostic> {
        let items = self
            .fields
            .iter()
            .map(|(path, data_type)| serialize_typed_item(path, data_type, None))
            .collect::<Result<Value, _>>()?;
        let epoch_unit = self.epoch_unit.map(|unit| unit.to_string());
        Ok(SerializedStep::new(items)
            .with_option(LOSSY.name, self.lossy)
            .with_option(EPOCH_UNIT.name, epoch_unit))
    }

    fn get_properties(&self) -> StepProperties<'_> {
        StepProperties {
            paths: iter_paths(&self.fields).collect(),
            scope: ColumnScope::Paths,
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
        self.fields
            .iter()
            .filter_map(|(path, data_type)| data_type.to_field(path).err())
            .collect()
    }

    fn apply_step(&self, root: &mut FieldBuilder, context: &mut StepContext) {
        let mut targets = Vec::with_capacity(self.fields.len());
        for (path, data_type) in &self.fields {
            let Some(field) = context.ok_or_report(data_type.to_field(path)) else {
                return;
            };
            targets.push((
                FieldBuilder::new_null(Arc::new(field)),
                data_type.is_exact(),
            ));
        }
        let matches = context.resolve_paths(root, iter_paths(&self.fields));
        let casts = context.zip_unique_matches(root, matches, &targets);
        for (index_path, (target, is_exact)) in remove_nested_casts(casts, root, context) {
            let rules = CastRules {
                lossy: self.lossy,
                epoch_unit: self.epoch_unit,
                is_exact: *is_exact,
                is_in_map_key: root.is_in_map_key(&index_path),
            };
            let path = root.format_path(&index_path);
            rules.cast_field(root.get_descendant_mut(&index_path), target, &path, context);
        }
        check_required_fields(root, context);
    }
}

/// Returns the value of the option [`EPOCH_UNIT`], if it is set.
fn get_epoch_unit(options: &StepOptions) -> Result<Option<EpochUnit>, Error> {
    let parse_unit = |word: String| {
        word.parse()
            .map_err(|_| build_choice_error::<EpochUnit>(&word))
    };
    options.convert_value(&EPOCH_UNIT, |value| {
        parse_unit(
            value
                .as_str()
                .map_or_else(|| value.to_string(), str::to_owned),
        )
    })
}

/// Returns `casts` in schema order. A cast inside the field of another is reported and omitted.
fn remove_nested_casts<T>(
    mut casts: Vec<(IndexPath, T)>,
    root: &FieldBuilder,
    context: &mut StepContext,
) -> Vec<(IndexPath, T)> {
    casts.sort_by(|(left, _), (right, _)| left.cmp(right));
    let mut outermost_casts = Vec::<(IndexPath, T)>::with_capacity(casts.len());
    for (index_path, target) in casts {
        if let Some((ancestor, _)) = outermost_casts.last()
            && index_path.starts_with(ancestor)
        {
            let ancestor_path = root.format_path(ancestor);
            let problem = format!("is cast twice: by itself and as part of {ancestor_path}");
            let path = root.format_path(&index_path);
            context.report_error(Diagnostic::for_field(ErrorKind::Ambiguous, path, problem));
        } else {
            outermost_casts.push((index_path, target));
        }
    }
    outermost_casts
}

/// The conditions under which one field and its descendants are cast.
#[derive(Clone, Copy)]
struct CastRules {
    lossy: bool,
    epoch_unit: Option<EpochUnit>,
    /// See [`Type::is_exact`].
    is_exact: bool,
    /// Two keys of a map must not become equal, so keys are neither rounded nor parsed.
    is_in_map_key: bool,
}

impl CastRules {
    /// Casts `source`, whose path is `path`, and its descendants to the type of `target`.
    fn cast_field(
        self,
        source: &mut FieldBuilder,
        target: &FieldBuilder,
        path: &str,
        context: &mut StepContext,
    ) {
        if source.field.data_type().is_null() {
            // The field gets the type that it has in a file where it contains numbers.
            let mut epoch_target = target.clone();
            epoch_target.visit_mut(&mut |descendant| {
                let data_type = self.choose_epoch_type(descendant.field.data_type());
                descendant.field_mut().set_data_type(data_type);
            });
            replace_null_type(source, &epoch_target);
        }
        if source.kind != target.kind {
            context.report_error(build_cast_error(source, target, path));
            return;
        }
        if source.kind == FieldKind::Leaf {
            context.ok_or_report(self.cast_leaf(source, target, path));
        } else if source.kind != FieldKind::Struct || check_positions(source, target, path, context)
        {
            for (index, target_child) in target.children.iter().enumerate() {
                let rules = Self {
                    is_in_map_key: self.is_in_map_key || source.is_map_key(index),
                    ..self
                };
                let child_path = source.format_child_path(path, index);
                let child = &mut source.children[index];
                rules.cast_field(child, target_child, &child_path, context);
                if source.kind == FieldKind::Struct {
                    child.set_name(target_child.name());
                }
            }
        }
        if !target.field.is_nullable() {
            source.set_nullable(false);
        }
        if let Some(comment) = target.field.metadata().get(COMMENT_KEY) {
            source
                .field_mut()
                .metadata_mut()
                .insert(COMMENT_KEY, comment);
        }
    }

    /// Returns the type of a cast of numbers to `target_type`. A Spark timestamp type is in
    /// milliseconds if the epoch unit is seconds or milliseconds.
    fn choose_epoch_type(self, target_type: &DataType) -> DataType {
        match (target_type, self.epoch_unit) {
            (
                DataType::Timestamp(TimeUnit::Microsecond, zone),
                Some(EpochUnit::Second | EpochUnit::Millisecond),
            ) if !self.is_exact => DataType::Timestamp(TimeUnit::Millisecond, zone.clone()),
            _ => target_type.clone(),
        }
    }

    fn cast_leaf(
        self,
        source: &mut FieldBuilder,
        target: &FieldBuilder,
        path: &str,
    ) -> Result<(), Diagnostic> {
        let source_type = source.field.data_type();
        let target_type = target.field.data_type();
        let build_error = || build_cast_error(source, target, path);
        let lossy = self.lossy && !self.is_in_map_key;
        if target.field.extension_type_name().is_some() {
            if has_extension_type_of(&source.field, &target.field) {
                return Ok(());
            }
            if is_uuid(&target.field) && is_convertible(&source.field) {
                return self.cast_to_uuid(source, target, path);
            }
            return Err(build_error());
        }
        if is_uuid(&source.field) && get_plain_type(target_type).is_string() {
            return replace_leaf_values(source, Function::UuidCast, target_type.clone(), path);
        }
        if let Some(unit) = self.epoch_unit
            && is_convertible(&source.field)
            && can_cast_epoch(source_type, target_type)
        {
            let function = Function::EpochCast { unit, lossy };
            return replace_leaf_values(
                source,
                function,
                self.choose_epoch_type(target_type),
                path,
            );
        }
        if source_type == target_type
            || (!self.is_exact && matches_spark_type(source_type, target_type))
        {
            return Ok(());
        }
        if self.is_in_map_key && parses_text(source_type, target_type) {
            return Err(build_error().with_hint(
                "two keys of a map, such as \"1\" and \"01\", could become equal; \
                 explode the map first",
            ));
        }
        if self.is_in_map_key && removes_zone(source_type, target_type) {
            return Err(build_error().with_hint(
                "two keys of a map could become equal when daylight saving time ends; \
                 explode the map first",
            ));
        }
        if !is_convertible(&source.field) || !can_cast(source_type, target_type) {
            return Err(build_error());
        }
        convert_leaf(source, target_type, lossy, path)
    }

    /// Casts the string or binary leaf `source` to the UUID type of `target`.
    fn cast_to_uuid(
        self,
        source: &mut FieldBuilder,
        target: &FieldBuilder,
        path: &str,
    ) -> Result<(), Diagnostic> {
        let source_type = get_plain_type(source.field.data_type());
        let target_type = target.field.data_type();
        let function = match source_type {
            _ if source_type.is_string() && self.is_in_map_key => {
                return Err(build_cast_error(source, target, path).with_hint(
                    "two keys of a map that differ in letter case could become equal; \
                     explode the map first",
                ));
            }
            _ if source_type.is_string() => Function::UuidCast,
            _ if can_cast(source_type, target_type) => Function::Cast { lossy: false },
            _ => return Err(build_cast_error(source, target, path)),
        };
        replace_leaf_values(source, function, target_type.clone(), path)?;
        let metadata = source.field_mut().metadata_mut();
        metadata.insert(EXTENSION_TYPE_NAME_KEY, UUID_EXTENSION);
        Ok(())
    }
}

/// Returns whether the leaf `source` already has the extension type of `target`.
fn has_extension_type_of(source: &Field, target: &Field) -> bool {
    if let Some(spatial_type) = SpatialType::from_field(target) {
        return SpatialType::from_field(source) == Some(spatial_type);
    }
    let is_struct = |field: &Field| matches!(field.data_type(), DataType::Struct(_));
    match source.extension_type_name() {
        Some(name) => Some(name) == target.extension_type_name(),
        // Spark marks its Variants only in the schema metadata.
        None => is_struct(source) && is_struct(target),
    }
}

/// Returns whether the fields of the structs `source` and `target` can be paired by position, and
/// reports why not. A target name must not belong to a source field at another position.
fn check_positions(
    source: &FieldBuilder,
    target: &FieldBuilder,
    path: &str,
    context: &mut StepContext,
) -> bool {
    let build_mismatch_error = |problem: String| {
        Diagnostic::for_field(ErrorKind::Mismatch, path, problem).with_hint(
            "cast pairs fields by position; conform pairs them by name, and rename can swap names",
        )
    };
    let source_count = source.children.len();
    let target_count = target.children.len();
    if source_count != target_count {
        let problem = format!(
            "has {}, but the type has {}",
            format_count(source_count, "field"),
            format_count(target_count, "field")
        );
        context.report_error(build_mismatch_error(problem));
        return false;
    }
    let previous_error_count = context.error_count();
    let source_names = NameIndex::new(source);
    let mut target_names = HashSet::new();
    for (index, target_child) in target.children.iter().enumerate() {
        let old_name = source.children[index].name();
        let new_name = target_child.name();
        let existing_indices = source_names.find_matches(new_name, context.ignore_case);
        if !existing_indices.is_empty() && !existing_indices.contains(&index) {
            context.report_error(build_mismatch_error(format!(
                "has a field {}, but the type assigns that name to {}",
                quote_name(new_name),
                quote_name(old_name)
            )));
        } else if !target_names.insert(new_name) && old_name != new_name {
            let problem = format!("would have two fields named {}", quote_name(new_name));
            context.report_error(Diagnostic::for_field(ErrorKind::Collision, path, problem));
        }
        context.record_positional_result(append_name(path, old_name), append_name(path, new_name));
    }
    context.error_count() == previous_error_count
}

/// Returns the error for an unsupported cast of `source`, whose path is `path`, to `target`.
fn build_cast_error(source: &FieldBuilder, target: &FieldBuilder, path: &str) -> Diagnostic {
    let message = format!(
        "cannot cast {path} from {} to {}",
        source.describe_type(),
        target.describe_type()
    );
    let diagnostic = Diagnostic::new(ErrorKind::Type, message).with_path(path);
    let source_type = source.field.data_type();
    let target_type = target.field.data_type();
    if source.kind == FieldKind::List {
        diagnostic.with_hint("the path matches the list itself: write array<TYPE> for its elements")
    } else if can_cast_epoch(source_type, target_type) && is_convertible(&source.field) {
        diagnostic.with_hint(hint!(
            Setting::EpochUnit,
            " sets the unit of the numbers: s, ms, us, ns or day"
        ))
    } else if (source_type.is_numeric() && target_type.is_temporal())
        || (source_type.is_temporal() && target_type.is_numeric())
    {
        diagnostic.with_hint("numbers and times do not convert, because the unit is unknown")
    } else {
        diagnostic
    }
}
