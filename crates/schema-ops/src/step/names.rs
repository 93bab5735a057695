//! The `names` step: renames all top-level columns by position.

use serde_json::Value;

use crate::context::StepContext;
use crate::definition::items::{collect_strings, deserialize_list, parse_list};
use crate::definition::{
    Argument, ArgumentError, Arguments, ColumnScope, ParseContext, SerializedStep, Step,
    StepDefinition, StepOptions, StepProperties, StepSyntax, ValueKind,
};
use crate::edit::renaming::rename_fields;
use crate::error::{Diagnostic, Error, ErrorKind, format_count};
use crate::field_builder::FieldBuilder;
use crate::hint::{Setting, hint};
use crate::name::quote_name;
use crate::path::parse_name;
use crate::recipe::Recipe;

/// The arguments of [`Recipe::names`].
#[derive(Debug)]
pub(super) struct Names {
    /// The new name of each column.
    names: Vec<String>,
}

impl Recipe {
    /// Renames all top-level columns by position. `names` must have one element for each column.
    pub fn names(self, names: impl IntoIterator<Item = impl Into<String>>) -> Self {
        let names = collect_strings(names);
        self.append_step(Names { names })
    }

    /// Spark's `toDF`: the same as [`names`](Self::names).
    pub fn to_df(self, names: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.names(names)
    }
}

impl StepDefinition for Names {
    const SYNTAX: StepSyntax = StepSyntax {
        name: "names",
        help: "Rename all top-level columns by position",
        value_names: &["NAME,..."],
        value_kind: ValueKind::Text,
        example: r#"["id", "name"]"#,
        options: &[],
    };

    fn parse_flag(values: &[&str], _context: &mut ParseContext<'_>) -> Result<Self, Error> {
        let names = parse_list(values[0], parse_name)?;
        Ok(Self { names })
    }

    fn deserialize_value(value: &Value, _options: &StepOptions) -> Result<Self, Error> {
        let names = deserialize_list(value, parse_name)?;
        Ok(Self { names })
    }

    fn from_arguments(
        arguments: &mut Arguments,
        _options: &StepOptions,
    ) -> Result<Self, ArgumentError> {
        let names = arguments.take_remaining(Argument::into_text)?;
        Ok(Self { names })
    }

    fn serialize_step(&self) -> Result<SerializedStep, Diagnostic> {
        let items: Value = self.names.iter().map(|name| quote_name(name)).collect();
        Ok(SerializedStep::new(items))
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
        let column_count = root.children.len();
        let name_count = self.names.len();
        if name_count != column_count {
            let message = format!(
                "the schema has {}, but the step has {}",
                format_count(column_count, "column"),
                format_count(name_count, "name")
            );
            let hint = hint!("to rename only some columns, use ", Setting::Step("rename"));
            context.report_error(Diagnostic::new(ErrorKind::Mismatch, message).with_hint(hint));
            return;
        }
        let mut renames = Vec::with_capacity(column_count);
        for (index, name) in self.names.iter().enumerate() {
            let old_path = quote_name(root.children[index].name()).into();
            context.record_positional_result(old_path, quote_name(name).into());
            renames.push((vec![index], name));
        }
        rename_fields(&renames, root, context);
    }
}
