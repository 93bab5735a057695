//! The `to-json` step: replaces values with their JSON text.

use arrow_schema::extension::{EXTENSION_TYPE_METADATA_KEY, EXTENSION_TYPE_NAME_KEY};
use arrow_schema::{DataType, Field};

use crate::annotation::{JSON_EXTENSION, is_json};
use crate::context::StepContext;
use crate::definition::path_list::{PathList, PathListStep};
use crate::definition::{ColumnScope, StepProperties, StepSyntax, ValueKind};
use crate::edit::transformation::{annotate_variants, inherit_identity};
use crate::field_builder::FieldBuilder;
use crate::plan::TransformFunction;
use crate::recipe::Recipe;

/// The step of [`Recipe::to_json`].
pub(super) type ToJson = PathList<ToJsonStep>;

#[derive(Debug)]
pub(super) struct ToJsonStep;

impl Recipe {
    /// Replaces each value of the fields at `paths` with the text that JSON output writes for it,
    /// annotated as JSON. Nulls stay null, and text that is annotated as JSON is unchanged.
    ///
    /// Executing the plan requires the `json` feature.
    pub fn to_json(self, paths: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.append_step(ToJson::new(paths))
    }
}

impl PathListStep for ToJsonStep {
    const SYNTAX: StepSyntax = StepSyntax {
        name: "to-json",
        help: "Replace values with their JSON text",
        value_names: &["PATH,..."],
        value_kind: ValueKind::Text,
        example: r#"["user"]"#,
        options: &[],
    };

    fn get_properties(paths: &[String]) -> StepProperties<'_> {
        StepProperties {
            paths: paths.iter().collect(),
            scope: ColumnScope::Paths,
            can_restructure: false,
            selects_columns: false,
            specifies_types: false,
            dropped_paths: &[],
            has_naming_function: false,
        }
    }

    fn apply_step(paths: &[String], root: &mut FieldBuilder, context: &mut StepContext) {
        let items: Vec<_> = paths.iter().map(|path| (path.clone(), ())).collect();
        let mut calls = Vec::new();
        for (index_path, ()) in context.resolve_arguments(root, &items, false, "format", |_| false)
        {
            let argument = root.get_descendant_mut(&index_path);
            if is_json(&argument.field) {
                continue;
            }
            let result = inherit_identity(build_json_field(argument), &argument.field);
            if argument.field.data_type().is_null() {
                *argument = FieldBuilder::new_null(result.with_nullable(true).into());
            } else {
                annotate_variants(argument);
                calls.push((index_path, result));
            }
        }
        context.request_transform(TransformFunction::ToJson, calls);
    }
}

/// Returns an unnamed field of JSON text with the nullability of `argument`.
fn build_json_field(argument: &FieldBuilder) -> Field {
    let mut field = Field::new("", DataType::Utf8, argument.field.is_nullable());
    let metadata = field.metadata_mut();
    metadata.insert(EXTENSION_TYPE_NAME_KEY, JSON_EXTENSION);
    metadata.insert(EXTENSION_TYPE_METADATA_KEY, "");
    field
}
