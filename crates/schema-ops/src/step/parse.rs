//! The `parse-json` and `parse-variant` steps: convert semi-structured values to typed ones.

use std::collections::BTreeMap;
use std::sync::Arc;

use arrow_schema::{DataType, Field};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use strum::{EnumString, VariantNames};

use crate::annotation::{VARIANT_EXTENSION, is_json, remove_hidden_keys};
use crate::context::StepContext;
use crate::definition::items::{build_value_error, format_item, iter_paths, parse_items};
use crate::definition::typed_items::{
    deserialize_typed_path, serialize_typed_item, split_optionally_typed_items,
};
use crate::definition::{
    Argument, ArgumentError, Arguments, ColumnScope, EXTRA, Extra, OptionDefinition, OptionKind,
    OptionScope, ParseContext, SerializedStep, Step, StepDefinition, StepOptions, StepProperties,
    StepSyntax, ValueKind, build_choice_error,
};
use crate::edit::transformation::{
    IF_EXISTS, annotate_variants, inherit_identity, remove_unresolved_items,
};
use crate::error::{Diagnostic, Error, ErrorKind};
use crate::field_builder::{FieldBuilder, FieldKind};
use crate::hint::{Setting, hint};
use crate::path::split_once_unquoted;
use crate::plan::{ParseOptions, Resolution, ScanKind, TransformFunction};
use crate::recipe::Recipe;
use crate::resolver::is_variant;
use crate::target_type::Type;
use crate::types::{Shape, get_plain_type};

const ON_INVALID: OptionDefinition = OptionDefinition {
    name: "on-invalid",
    help: "what to do with a value that is malformed or does not fit the type (default: error)",
    kind: OptionKind::Choice {
        value_name: "ACTION",
        choices: OnInvalid::VARIANTS,
    },
    scope: OptionScope::PrecedingStep,
    only_suppresses_errors: false,
};

/// What [`Recipe::parse_json`] and [`Recipe::parse_variant`] do with a value that is malformed or
/// does not fit the type.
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
pub enum OnInvalid {
    /// Report an error with the row.
    #[default]
    Error,
    /// Replace the whole value with null.
    Null,
}

/// The fields and the options of [`Recipe::parse_json`] and [`Recipe::parse_variant`].
///
/// ```
/// use std::sync::Arc;
/// use nestwright_schema_ops::{Extra, Parse, Recipe, text::parse_ddl};
///
/// let parse = Parse::new().typed_path("body", "struct<id: bigint>").extra(Extra::Drop);
/// let plan = Recipe::new().parse_json(parse).plan(Arc::new(parse_ddl("body string")?))?;
/// assert_eq!(**plan.output(), parse_ddl("body struct<id: bigint>")?);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct Parse {
    /// Pairs of a path and a type, which is `None` until it is inferred.
    fields: Vec<(String, Option<ParsedType>)>,
    extra: Extra,
    on_invalid: OnInvalid,
    if_exists: bool,
}

/// The type that a field is parsed as.
#[derive(Clone, Debug)]
struct ParsedType {
    declared: Type,
    /// The inferred type with its [hidden keys](crate::annotation::HIDDEN_KEYS_KEY), if it has any.
    /// They are data, so they are not serialized.
    with_hidden_keys: Option<Field>,
}

impl From<Type> for ParsedType {
    fn from(declared: Type) -> Self {
        Self {
            declared,
            with_hidden_keys: None,
        }
    }
}

impl Parse {
    /// Parses no field yet, and rejects invalid values and extra keys.
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds the fields at `path`, whose types are inferred when the recipe is
    /// [resolved](Recipe::plan_next_scan).
    pub fn path(mut self, path: impl Into<String>) -> Self {
        self.fields.push((path.into(), None));
        self
    }

    /// Adds the fields at `path`, which are parsed as `data_type`.
    pub fn typed_path(mut self, path: impl Into<String>, data_type: impl Into<Type>) -> Self {
        self.fields
            .push((path.into(), Some(data_type.into().into())));
        self
    }

    /// Sets what happens to a key that the type lacks. [`Extra::Keep`] is an error.
    pub fn extra(mut self, extra: Extra) -> Self {
        self.extra = extra;
        self
    }

    /// Sets what happens to a value that is malformed or does not fit the type.
    pub fn on_invalid(mut self, on_invalid: OnInvalid) -> Self {
        self.on_invalid = on_invalid;
        self
    }

    fn from_items(
        items: Vec<(String, Option<Type>)>,
        options: &StepOptions,
    ) -> Result<Self, Error> {
        let fields = items.into_iter();
        let fields = fields.map(|(path, data_type)| (path, data_type.map(ParsedType::from)));
        Ok(Self {
            fields: fields.collect(),
            extra: options.get_choice(&EXTRA)?,
            on_invalid: options.get_choice(&ON_INVALID)?,
            if_exists: options.is_enabled(&IF_EXISTS)?,
        })
    }
}

impl Recipe {
    /// Converts JSON text, in a string or a binary field, to a typed value. A list is parsed element
    /// by element.
    ///
    /// Executing the plan requires the `json` feature.
    pub fn parse_json(self, parse: Parse) -> Self {
        self.append_step(ParseStep::<false>(parse))
    }

    /// Converts a Variant to a typed value. A list is converted element by element.
    ///
    /// Executing the plan requires the `variant` feature.
    pub fn parse_variant(self, parse: Parse) -> Self {
        self.append_step(ParseStep::<true>(parse))
    }
}

/// The step that parses Variants if `IS_VARIANT` is true, and otherwise JSON text.
#[derive(Debug)]
pub(super) struct ParseStep<const IS_VARIANT: bool>(Parse);

pub(super) type ParseJson = ParseStep<false>;
pub(super) type ParseVariant = ParseStep<true>;

impl<const IS_VARIANT: bool> StepDefinition for ParseStep<IS_VARIANT> {
    const SYNTAX: StepSyntax = StepSyntax {
        name: if IS_VARIANT {
            "parse-variant"
        } else {
            "parse-json"
        },
        help: if IS_VARIANT {
            "Convert a Variant to TYPE, or to the type inferred from all rows"
        } else {
            "Parse JSON text as TYPE, or as the type inferred from all rows"
        },
        value_names: &["PATH[=TYPE],..."],
        value_kind: ValueKind::Text,
        example: r#"["payload=struct<id: bigint>"]"#,
        options: &[EXTRA, ON_INVALID, IF_EXISTS],
    };

    fn parse_flag(values: &[&str], context: &mut ParseContext<'_>) -> Result<Self, Error> {
        let items = split_optionally_typed_items(values[0]).into_iter();
        Parse::from_items(items.map(parse_item).collect(), context.options).map(Self)
    }

    fn deserialize_value(value: &Value, options: &StepOptions) -> Result<Self, Error> {
        let Value::Array(items) = value else {
            return Err(build_value_error("a string or an array", value));
        };
        let items = parse_items(items, |item| match item {
            Value::String(text) => Ok(parse_item(text)),
            table => deserialize_typed_path(table).map(|(path, data_type)| (path, Some(data_type))),
        })?;
        Parse::from_items(items, options).map(Self)
    }

    fn from_arguments(
        arguments: &mut Arguments,
        options: &StepOptions,
    ) -> Result<Self, ArgumentError> {
        let groups = arguments.take_remaining(|argument| match argument {
            Argument::Map(_) => {
                argument.into_entries(|data_type| data_type.into_optional(Argument::into_type))
            }
            path => Ok(vec![(path.into_text()?, None)]),
        })?;
        Ok(Self(Parse::from_items(groups.concat(), options)?))
    }

    fn serialize_step(&self) -> Result<SerializedStep, Diagnostic> {
        let items = self
            .0
            .fields
            .iter()
            .map(|(path, data_type)| match data_type {
                Some(data_type) => serialize_typed_item(path, &data_type.declared, None),
                None => format_item(path, None).map(Value::from),
            });
        Ok(SerializedStep::new(items.collect::<Result<Value, _>>()?)
            .with_choice(EXTRA.name, self.0.extra)
            .with_choice(ON_INVALID.name, self.0.on_invalid)
            .with_option(IF_EXISTS.name, self.0.if_exists))
    }

    fn get_properties(&self) -> StepProperties<'_> {
        StepProperties {
            paths: iter_paths(&self.0.fields).collect(),
            scope: ColumnScope::Paths,
            can_restructure: true,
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
        let fields = self.0.fields.iter();
        fields
            .filter_map(|(path, data_type)| build_result(&data_type.as_ref()?.declared, path).err())
            .chain(self.0.extra.reject_keep())
            .collect()
    }

    fn apply_step(&self, root: &mut FieldBuilder, context: &mut StepContext) {
        let mut calls = Vec::new();
        let mut scanned_fields = Vec::new();
        for (index_path, data_type) in
            context.resolve_arguments(root, &self.0.fields, self.0.if_exists, "parse", |_| true)
        {
            let path = root.format_path(&index_path);
            let argument = root.get_descendant_mut(&index_path);
            if context
                .ok_or_report(Self::prepare_argument(argument, &path))
                .is_none()
            {
                continue;
            }
            let Some(data_type) = data_type else {
                if argument.field.data_type().is_null() {
                    *argument = Self::build_null_argument(argument);
                }
                scanned_fields.push(index_path);
                continue;
            };
            context.has_hidden_keys |= data_type.with_hidden_keys.is_some();
            let result = match &data_type.with_hidden_keys {
                Some(field) if context.keeps_hidden_keys => Ok(field.clone()),
                _ => data_type.declared.to_field(&path),
            };
            let Some(result) = context.ok_or_report(result) else {
                continue;
            };
            let result = inherit_identity(result, &argument.field).with_nullable(true);
            if argument.field.data_type().is_null() {
                *argument = FieldBuilder::new_null(Arc::new(result));
            } else {
                calls.push((index_path, result));
            }
        }

        let null_invalid = self.0.on_invalid == OnInvalid::Null;
        let options = ParseOptions {
            drop_extra: self.0.extra == Extra::Drop,
            null_invalid,
        };
        let skip_invalid = null_invalid;
        let (function, scan_kind) = if IS_VARIANT {
            let scan_kind = ScanKind::VariantType { skip_invalid };
            (TransformFunction::ParseVariant(options), scan_kind)
        } else {
            let scan_kind = ScanKind::JsonType { skip_invalid };
            (TransformFunction::ParseJson(options), scan_kind)
        };
        if self.is_resolved() {
            context.request_transform(function, calls);
        } else {
            context.request_scan(scan_kind, scanned_fields);
        }
    }

    fn is_resolved(&self) -> bool {
        self.0.fields.iter().all(|(_, parsed)| parsed.is_some())
    }

    fn resolve_step(&self, results: BTreeMap<String, Resolution>) -> Result<Step, Diagnostic> {
        let mut parse = self.0.clone();
        parse.if_exists |= remove_unresolved_items(&mut parse.fields);
        for (path, resolution) in results {
            let Resolution::Type(inferred) = resolution else {
                let problem = "was resolved with keys, expected a type";
                return Err(Diagnostic::for_field(ErrorKind::Mismatch, path, problem));
            };
            let field = remove_hidden_keys(&inferred);
            let data_type = ParsedType {
                with_hidden_keys: (field != inferred).then_some(inferred),
                declared: Type::from_inferred(field),
            };
            parse.fields.push((path, Some(data_type)));
        }
        Ok(Step::new(Self(parse)))
    }
}

impl<const IS_VARIANT: bool> ParseStep<IS_VARIANT> {
    /// Checks that the step can parse `argument`, whose path is `path`, and annotates a Variant.
    fn prepare_argument(argument: &mut FieldBuilder, path: &str) -> Result<(), Diagnostic> {
        let is_leaf = argument.kind == FieldKind::Leaf;
        let has_variants = is_leaf && is_variant(&argument.field);
        let data_type = get_plain_type(argument.field.data_type());
        let has_text = (data_type.is_string() || data_type.is_binary())
            && (argument.field.extension_type_name().is_none() || is_json(&argument.field));
        let (is_supported, expected, has_other_format, other_step) = if IS_VARIANT {
            (has_variants, "a Variant", has_text, ParseJson::SYNTAX.name)
        } else {
            let expected = "a string or a binary type";
            (has_text, expected, has_variants, ParseVariant::SYNTAX.name)
        };
        if is_supported || argument.field.data_type().is_null() {
            annotate_variants(argument);
            return Ok(());
        }
        let reason = format!(
            "its type is {}, expected {expected}",
            argument.describe_type()
        );
        let error = Diagnostic::for_operation(ErrorKind::Type, "parse", path, reason);
        Err(if has_other_format {
            error.with_hint(hint!("use ", Setting::Step(other_step)))
        } else {
            error
        })
    }

    /// Returns an always-null field that a scan can read in place of `argument`, which has the null
    /// type.
    fn build_null_argument(argument: &FieldBuilder) -> FieldBuilder {
        let mut field = Field::new(argument.name(), DataType::Utf8, true);
        if IS_VARIANT && let Ok(variant) = Type::from("variant").to_field("") {
            field = variant.with_name(argument.name());
        }
        FieldBuilder::new_null(Arc::new(field))
    }
}

/// Returns the field of `data_type`, which the field at `path` is parsed as.
fn build_result(data_type: &Type, path: &str) -> Result<Field, Diagnostic> {
    let field = data_type.to_field(path)?;
    if contains_variant(&field) {
        let reason = "the type contains a Variant, which the step cannot write";
        return Err(Diagnostic::for_operation(
            ErrorKind::Type,
            "parse",
            path,
            reason,
        ));
    }
    Ok(field)
}

fn contains_variant(field: &Field) -> bool {
    let mut children = Shape::from_field(field).children().iter();
    field.extension_type_name() == Some(VARIANT_EXTENSION)
        || children.any(|child| contains_variant(child))
}

/// Parses the item `PATH` or `PATH=TYPE`.
fn parse_item(item: &str) -> (String, Option<Type>) {
    match split_once_unquoted(item, '=') {
        Some((path, ddl)) => (path.trim().into(), Some(ddl.trim().into())),
        None => (item.trim().into(), None),
    }
}
