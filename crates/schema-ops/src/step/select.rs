//! The `select` step: replaces the top-level columns with fields from any depth.

use serde_json::Value;

use crate::context::StepContext;
use crate::definition::items::{
    deserialize_list, format_item, iter_paths, parse_list, parse_named_path, parse_path_item,
    quote_patterns,
};
use crate::definition::{
    Argument, ArgumentError, Arguments, ColumnScope, ParseContext, SerializedStep, Step,
    StepDefinition, StepOptions, StepProperties, StepSyntax, ValueKind,
};
use crate::edit::extraction::{clear_duplicate_field_ids, extract_column};
use crate::error::{Diagnostic, Error};
use crate::field_builder::FieldBuilder;
use crate::hint::hint;
use crate::limits::LimitChecker;
use crate::path::split_once_unquoted;
use crate::recipe::Recipe;

/// The arguments of [`Recipe::select`].
#[derive(Debug)]
pub(super) struct Select {
    /// The path of each output column, and its name if that differs from the last path segment.
    columns: Vec<(String, Option<String>)>,
}

impl Recipe {
    /// Makes the fields at `paths` the only top-level columns, in this order. A path through a list
    /// produces a list.
    pub fn select(self, paths: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.select_as(paths.into_iter().map(|path| (path, None::<String>)))
    }

    /// Like [`select`](Self::select), where each of `columns` is a path and an optional new name.
    pub fn select_as(
        self,
        columns: impl IntoIterator<Item = (impl Into<String>, Option<impl Into<String>>)>,
    ) -> Self {
        let columns = columns
            .into_iter()
            .map(|(path, name)| (path.into(), name.map(Into::into)))
            .collect();
        self.append_step(Select { columns })
    }
}

impl StepDefinition for Select {
    const SYNTAX: StepSyntax = StepSyntax {
        name: "select",
        help: "Output exactly these fields, at the top level, in this order",
        value_names: &["PATH[=NAME],..."],
        value_kind: ValueKind::Text,
        example: r#"["id", "user.name=name"]"#,
        options: &[],
    };

    fn parse_flag(values: &[&str], _context: &mut ParseContext<'_>) -> Result<Self, Error> {
        let columns = parse_list(values[0], parse_column)?;
        Ok(Self { columns })
    }

    fn deserialize_value(value: &Value, _options: &StepOptions) -> Result<Self, Error> {
        let columns = deserialize_list(value, parse_column)?;
        Ok(Self { columns })
    }

    fn from_arguments(
        arguments: &mut Arguments,
        _options: &StepOptions,
    ) -> Result<Self, ArgumentError> {
        // Each argument is a path, or a mapping from paths to names.
        let groups = arguments.take_remaining(|argument| match argument {
            Argument::Map(_) => argument.into_entries(|name| name.into_text().map(Some)),
            path => Ok(vec![(path.into_text()?, None)]),
        })?;
        let columns = groups.concat();
        Ok(Self { columns })
    }

    fn serialize_step(&self) -> Result<SerializedStep, Diagnostic> {
        let items = self
            .columns
            .iter()
            .map(|(path, name)| format_item(path, name.as_deref()))
            .collect::<Result<Value, _>>()?;
        Ok(SerializedStep::new(items))
    }

    fn get_properties(&self) -> StepProperties<'_> {
        StepProperties {
            paths: iter_paths(&self.columns).collect(),
            scope: ColumnScope::All,
            can_restructure: true,
            selects_columns: true,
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
        let paths = self.columns.iter().map(|(path, new_name)| match new_name {
            Some(_) => quote_patterns(path),
            None => path.clone(),
        });
        let matches = context.resolve_paths(root, paths);
        let mut limit_checker = LimitChecker::default();
        let mut columns = Vec::new();
        let mut sources = Vec::new();
        for (fields, (_, new_name)) in matches.into_iter().zip(&self.columns) {
            for source in fields {
                let last_segment = root.collect_segments(&source).pop().unwrap_or_default();
                let name = new_name.as_deref().unwrap_or(last_segment);
                let Some(column) = context.ok_or_report(extract_column(root, &source, name)) else {
                    continue;
                };
                // Checking each column bounds the memory that the copies use.
                if let Err(diagnostic) = column.check_limits(&mut limit_checker, 0) {
                    context.report_error(diagnostic);
                    return;
                }
                columns.push(column);
                sources.push(source);
            }
        }
        context.check_unique_names(
            &columns,
            |_| true,
            |index| root.format_path(&sources[index]),
            || hint!("rename one of them, as in PATH=NAME"),
        );
        clear_duplicate_field_ids(&mut columns);
        root.children = columns;
    }
}

/// Parses the item `PATH[=NAME]`.
fn parse_column(item: &str) -> Result<(String, Option<String>), Diagnostic> {
    if split_once_unquoted(item, '=').is_none() {
        return Ok((parse_path_item(item)?, None));
    }
    let (path, name) = parse_named_path(item)?;
    Ok((path, Some(name)))
}
