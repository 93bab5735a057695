//! The `field-ids` step: assigns Parquet field ids, in order or from another schema.

use std::collections::HashMap;

use arrow_schema::{Field, SchemaRef};
use serde_json::Value;

use crate::context::StepContext;
use crate::definition::items::build_value_error;
use crate::definition::{
    Argument, ArgumentError, Arguments, ColumnScope, ParseContext, SerializedStep, Step,
    StepDefinition, StepOptions, StepProperties, StepSyntax, ValueKind, deserialize_schema,
    serialize_schema,
};
use crate::edit::pairing::pair_by_name;
use crate::error::{Diagnostic, Error, ErrorKind};
use crate::field_builder::{FieldBuilder, FieldKind, get_field_id};
use crate::hint::{Setting, hint};
use crate::recipe::Recipe;
use crate::types::Shape;

/// The value that selects sequential ids instead of a schema file.
const AUTO: &str = "auto";

/// The arguments of [`Recipe::field_ids_auto`] or [`Recipe::field_ids_from`].
#[derive(Debug)]
pub(super) struct FieldIds {
    /// The schema whose ids are copied by name. Without one, ids are assigned in order.
    source: Option<SchemaRef>,
}

impl Recipe {
    /// Assigns Parquet field ids, in depth-first order, to the fields that have none.
    pub fn field_ids_auto(self) -> Self {
        self.append_step(FieldIds { source: None })
    }

    /// Assigns each field the Parquet field id of the field with the same path in `schema`.
    pub fn field_ids_from(self, schema: impl Into<SchemaRef>) -> Self {
        let source = Some(schema.into());
        self.append_step(FieldIds { source })
    }
}

impl StepDefinition for FieldIds {
    const SYNTAX: StepSyntax = StepSyntax {
        name: "field-ids",
        help: "Assign Parquet field ids, in order or by name from FILE",
        value_names: &["auto|FILE"],
        value_kind: ValueKind::SchemaFile,
        example: r#""auto""#,
        options: &[],
    };

    fn parse_flag(values: &[&str], context: &mut ParseContext<'_>) -> Result<Self, Error> {
        let source = match values[0] {
            AUTO => None,
            file_name => Some((context.load_schema)(file_name)?),
        };
        Ok(Self { source })
    }

    fn deserialize_value(value: &Value, _options: &StepOptions) -> Result<Self, Error> {
        if !value.is_object() {
            return Err(build_value_error("a string or an inline schema", value));
        }
        let source = Some(deserialize_schema(value)?);
        Ok(Self { source })
    }

    fn from_arguments(
        arguments: &mut Arguments,
        _options: &StepOptions,
    ) -> Result<Self, ArgumentError> {
        let source = arguments.take_next().into_optional(Argument::into_schema)?;
        Ok(Self { source })
    }

    fn serialize_step(&self) -> Result<SerializedStep, Diagnostic> {
        match &self.source {
            Some(schema) => serialize_schema(schema).map(SerializedStep::new),
            None => Ok(SerializedStep::new(AUTO)),
        }
    }

    fn get_properties(&self) -> StepProperties<'_> {
        StepProperties {
            paths: Vec::new(),
            scope: ColumnScope::All,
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
        Vec::new()
    }

    fn apply_step(&self, root: &mut FieldBuilder, context: &mut StepContext) {
        match &self.source {
            Some(schema) => copy_ids_from_schema(schema, root, context),
            None => assign_sequential_ids(root, context),
        }
    }
}

/// Numbers the fields that have no id, in pre-order, starting after the highest id in use.
fn assign_sequential_ids(root: &mut FieldBuilder, context: &mut StepContext) {
    let mut last_id = 0;
    root.visit_mut(&mut |field| {
        // The type of a leaf may contain fields that have ids.
        let max_id = if field.kind == FieldKind::Leaf {
            find_max_id(&field.field)
        } else {
            field.field_id()
        };
        last_id = last_id.max(max_id.unwrap_or(0));
    });
    visit_identifiable_fields(root, "", &mut |field, path| {
        let field_id = match (field.field_id(), last_id.checked_add(1)) {
            (Some(field_id), _) => field_id,
            (None, Some(next_id)) => {
                field.set_field_id(next_id);
                last_id = next_id;
                next_id
            }
            (None, None) => {
                let problem = format!("would need a field id above the maximum of {}", i32::MAX);
                context.report_error(Diagnostic::for_field(ErrorKind::Limit, path, problem));
                return;
            }
        };
        context.record_positional_result(path.into(), format!("id {field_id}"));
    });
}

/// Returns the highest field id of `field` and its descendants.
fn find_max_id(field: &Field) -> Option<i32> {
    let children = Shape::from_data_type(field.data_type()).children();
    children
        .iter()
        .filter_map(|child| find_max_id(child))
        .chain(get_field_id(field))
        .max()
}

/// Assigns each field under `root` the id of the field with the same path in `schema`. Other fields
/// are unchanged. It is an error if no id is copied, or if two fields then have the same id.
fn copy_ids_from_schema(schema: &SchemaRef, root: &mut FieldBuilder, context: &mut StepContext) {
    let Some(source) = context.ok_or_report(FieldBuilder::from_target_schema(schema)) else {
        return;
    };
    if copy_descendant_ids(&source, root, "", context) == 0 {
        let message = "the other schema has no id for any of these fields";
        let hint = hint!(
            Setting::Step("field-ids"),
            " without a schema (auto) assigns ids in order"
        );
        context.report_error(Diagnostic::new(ErrorKind::Mismatch, message).with_hint(hint));
        return;
    }
    let mut paths_by_id = HashMap::new();
    visit_identifiable_fields(root, "", &mut |field, path| {
        if let Some(field_id) = field.field_id()
            && let Some(other_path) = paths_by_id.insert(field_id, path.to_owned())
        {
            let message = format!("{other_path} and {path} would both have the id {field_id}");
            context.report_error(Diagnostic::new(ErrorKind::Collision, message).with_path(path));
        }
    });
}

/// Copies the ids of the descendants of `source` to those of `field`, whose path is `path`. Returns
/// the number of ids copied.
fn copy_descendant_ids(
    source: &FieldBuilder,
    field: &mut FieldBuilder,
    path: &str,
    context: &mut StepContext,
) -> usize {
    if field.kind != source.kind {
        let problem = format!(
            "is {}, but {} in the other schema",
            field.describe_type(),
            source.describe_type()
        );
        context.report_error(Diagnostic::for_field(ErrorKind::Mismatch, path, problem));
        return 0;
    }
    let child_indices = if field.kind == FieldKind::Struct {
        pair_by_name(field, source, path, context)
    } else {
        (0..source.children.len()).map(Some).collect()
    };
    let mut copied_count = 0;
    for (index, source_child) in child_indices.into_iter().zip(&source.children) {
        let Some(index) = index else { continue };
        let child_path = field.format_child_path(path, index);
        let child = &mut field.children[index];
        if let Some(field_id) = source_child.field_id() {
            child.set_field_id(field_id);
            copied_count += 1;
        }
        copied_count += copy_descendant_ids(source_child, child, &child_path, context);
    }
    copied_count
}

/// Calls `visit`, in pre-order, with each descendant of `parent` that can have an id and with its
/// path. Those are all except map entries. The path of a list element is `PATH[]`.
fn visit_identifiable_fields(
    parent: &mut FieldBuilder,
    path: &str,
    visit: &mut impl FnMut(&mut FieldBuilder, &str),
) {
    for index in 0..parent.children.len() {
        let child_path = if parent.kind == FieldKind::List {
            format!("{path}[]")
        } else {
            parent.format_child_path(path, index)
        };
        let child = &mut parent.children[index];
        if child.kind != FieldKind::MapEntries {
            visit(child, &child_path);
        }
        visit_identifiable_fields(child, &child_path, visit);
    }
}
