//! The `unflatten` step: splits field names at a separator, and nests the fields in new structs.

use std::collections::HashMap;

use serde_json::Value;

use super::flatten::SEPARATOR;
use crate::context::StepContext;
use crate::definition::items::build_value_error;
use crate::definition::{
    ArgumentError, Arguments, ColumnScope, ParseContext, SerializedStep, Step, StepDefinition,
    StepOptions, StepProperties, StepSyntax, ValueKind,
};
use crate::error::{Diagnostic, Error, ErrorKind};
use crate::field_builder::{FieldBuilder, FieldKind, Origin};
use crate::hint::{Setting, hint};
use crate::limits::build_depth_error;
use crate::path::append_name;
use crate::recipe::Recipe;
use crate::types::MAX_DEPTH;

/// The arguments of [`Recipe::unflatten`].
#[derive(Debug)]
pub(super) struct Unflatten {
    separator: String,
}

impl Recipe {
    /// Splits every field name, at every depth, at `separator`, and nests the fields in
    /// non-nullable structs.
    pub fn unflatten(self, separator: impl Into<String>) -> Self {
        let separator = separator.into();
        self.append_step(Unflatten { separator })
    }
}

impl StepDefinition for Unflatten {
    const SYNTAX: StepSyntax = StepSyntax {
        name: "unflatten",
        help: "Split every name at the separator, and nest the fields",
        value_names: &[],
        value_kind: ValueKind::Text,
        example: "true",
        options: &[SEPARATOR],
    };

    fn parse_flag(_values: &[&str], context: &mut ParseContext<'_>) -> Result<Self, Error> {
        let Some(separator) = context.options.get_value(&SEPARATOR)? else {
            return Err(Diagnostic::syntax_error("a separator is required")
                .with_hint(hint!("specify one with ", Setting::Separator))
                .into());
        };
        Ok(Self { separator })
    }

    fn deserialize_value(value: &Value, _options: &StepOptions) -> Result<Self, Error> {
        Err(build_value_error("true", value))
    }

    fn from_arguments(
        arguments: &mut Arguments,
        _options: &StepOptions,
    ) -> Result<Self, ArgumentError> {
        let separator = arguments.take_next().into_text()?;
        Ok(Self { separator })
    }

    fn serialize_step(&self) -> Result<SerializedStep, Diagnostic> {
        Ok(SerializedStep::new(true).with_option(SEPARATOR.name, self.separator.as_str()))
    }

    fn get_properties(&self) -> StepProperties<'_> {
        StepProperties {
            paths: Vec::new(),
            scope: ColumnScope::All,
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
        if self.separator.is_empty() {
            return vec![Diagnostic::syntax_error("the separator is empty")];
        }
        Vec::new()
    }

    fn apply_step(&self, root: &mut FieldBuilder, context: &mut StepContext) {
        self.unflatten_children(root, "", 0, context);
    }
}

impl Unflatten {
    /// Unflattens all descendants of `parent`, whose path is `path`. Its children will be nested
    /// inside `depth` levels.
    fn unflatten_children(
        &self,
        parent: &mut FieldBuilder,
        path: &str,
        depth: usize,
        context: &mut StepContext,
    ) {
        let mut split_names = Vec::with_capacity(parent.children.len());
        for index in 0..parent.children.len() {
            let input_path = parent.format_child_path(path, index);
            let child = &mut parent.children[index];
            let mut parts: Vec<_> = child
                .name()
                .split(&self.separator)
                .map(String::from)
                .collect();
            parts.reverse();
            // A name with an empty part, such as `_id`, is not split.
            if parent.kind != FieldKind::Struct || parts.iter().any(String::is_empty) {
                parts = vec![child.name().into()];
            }
            let child_depth = depth + parts.len() - 1;
            if child_depth > MAX_DEPTH {
                context.report_error(build_depth_error().with_path(input_path));
                return;
            }
            // A map and its entries are one level.
            let inner_depth = child_depth + usize::from(parent.kind != FieldKind::Map);
            self.unflatten_children(child, &input_path, inner_depth, context);
            split_names.push((input_path, parts));
        }
        if parent.kind == FieldKind::Struct {
            let fields = parent
                .children
                .drain(..)
                .zip(split_names)
                .map(|(field, (input_path, remaining_parts))| SplitField {
                    field,
                    input_path,
                    remaining_parts,
                })
                .collect();
            parent.children = build_struct_fields(fields, &parent.origin, path, context);
        }
    }
}

/// A field whose name was split, and that is not yet in its final struct.
struct SplitField {
    field: FieldBuilder,
    /// The path of the field before the step.
    input_path: String,
    /// The parts of the name that no new struct has taken yet, in reverse order.
    remaining_parts: Vec<String>,
}

/// Groups `fields` by the next part of their names, and returns the fields of the struct at `path`.
///
/// Each new struct has the given `origin` and the position of its first field.
fn build_struct_fields(
    fields: Vec<SplitField>,
    origin: &Origin,
    path: &str,
    context: &mut StepContext,
) -> Vec<FieldBuilder> {
    let mut groups: Vec<(String, Vec<SplitField>)> = Vec::new();
    let mut group_indices = HashMap::new();
    for mut field in fields {
        let name = field.remaining_parts.pop().unwrap_or_default();
        let group_index = *group_indices.entry(name.clone()).or_insert(groups.len());
        let Some((_, members)) = groups.get_mut(group_index) else {
            groups.push((name, vec![field]));
            continue;
        };
        let is_complete = field.remaining_parts.is_empty();
        if is_complete != members[0].remaining_parts.is_empty() {
            let problem = format!(
                "cannot be both a field and a new struct: {} conflicts with {}",
                members[0].input_path, field.input_path
            );
            context.report_error(
                Diagnostic::for_field(ErrorKind::Collision, append_name(path, &name), problem)
                    .with_hint("rename one of them first"),
            );
        } else if is_complete {
            // The input already has this name twice.
            groups.push((name, vec![field]));
        } else {
            members.push(field);
        }
    }
    let mut struct_fields = Vec::with_capacity(groups.len());
    for (name, mut members) in groups {
        if members[0].remaining_parts.is_empty() {
            let mut field = members.remove(0).field;
            field.set_name(&name);
            struct_fields.push(field);
        } else {
            let children = build_struct_fields(members, origin, &append_name(path, &name), context);
            struct_fields.push(FieldBuilder::new_struct(&name, origin, children));
        }
    }
    struct_fields
}
