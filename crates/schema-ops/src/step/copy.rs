//! The `copy` step: copies fields from any depth to top-level columns.

use std::collections::HashSet;

use serde_json::Value;

use crate::context::StepContext;
use crate::definition::items::{
    collect_pairs, deserialize_list, iter_names, iter_paths, iter_quoted_paths, parse_list,
    parse_named_path, serialize_named_paths,
};
use crate::definition::{
    ArgumentError, Arguments, ColumnScope, ParseContext, SerializedStep, Step, StepDefinition,
    StepOptions, StepProperties, StepSyntax, ValueKind,
};
use crate::edit::extraction::extract_column;
use crate::error::{Diagnostic, Error, ErrorKind};
use crate::field_builder::FieldBuilder;
use crate::hint::hint;
use crate::limits::LimitChecker;
use crate::name::quote_name;
use crate::recipe::Recipe;
use crate::resolver::NameIndex;

/// The arguments of [`Recipe::copy`].
#[derive(Debug)]
pub(super) struct CopyFields {
    /// Pairs of a path and the name of its copy.
    copies: Vec<(String, String)>,
}

impl Recipe {
    /// Copies the field at each path to a top-level column. Each item is a path and a column name.
    ///
    /// The copy replaces an existing column of that name, and is otherwise appended.
    pub fn copy(
        self,
        copies: impl IntoIterator<Item = (impl Into<String>, impl Into<String>)>,
    ) -> Self {
        let copies = collect_pairs(copies);
        self.append_step(CopyFields { copies })
    }

    /// Spark's `withColumn`, with its argument order: [`copy`](Self::copy) for one field.
    pub fn with_column(self, name: impl Into<String>, path: impl Into<String>) -> Self {
        self.copy([(path, name)])
    }
}

impl StepDefinition for CopyFields {
    const SYNTAX: StepSyntax = StepSyntax {
        name: "copy",
        help: "Append a field as a top-level column, or replace the column of that name",
        value_names: &["PATH=NAME,..."],
        value_kind: ValueKind::Text,
        example: r#"["user.id=user_id"]"#,
        options: &[],
    };

    fn parse_flag(values: &[&str], _context: &mut ParseContext<'_>) -> Result<Self, Error> {
        let copies = parse_list(values[0], parse_named_path)?;
        Ok(Self { copies })
    }

    fn deserialize_value(value: &Value, _options: &StepOptions) -> Result<Self, Error> {
        let copies = deserialize_list(value, parse_named_path)?;
        Ok(Self { copies })
    }

    fn from_arguments(
        arguments: &mut Arguments,
        _options: &StepOptions,
    ) -> Result<Self, ArgumentError> {
        let copies = arguments.take_next().into_text_entries()?;
        Ok(Self { copies })
    }

    fn serialize_step(&self) -> Result<SerializedStep, Diagnostic> {
        serialize_named_paths(&self.copies).map(SerializedStep::new)
    }

    fn get_properties(&self) -> StepProperties<'_> {
        StepProperties {
            paths: iter_paths(&self.copies).collect(),
            scope: ColumnScope::PathsAndNames(iter_names(&self.copies).collect()),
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
        Vec::new()
    }

    fn apply_step(&self, root: &mut FieldBuilder, context: &mut StepContext) {
        let matches = context.resolve_paths(root, iter_quoted_paths(&self.copies));
        let column_names = NameIndex::new(root);
        let mut limit_checker = LimitChecker::default();
        let mut copies = Vec::new();
        let mut sources = Vec::new();
        let mut replaced_indices = Vec::new();
        for (fields, name) in matches.into_iter().zip(iter_names(&self.copies)) {
            let existing_columns = column_names.find_matches(name, context.ignore_case);
            if existing_columns.len() > 1 {
                let problem = format!("is the name of {} columns", existing_columns.len());
                context.report_error(Diagnostic::for_field(
                    ErrorKind::Ambiguous,
                    quote_name(name),
                    problem,
                ));
            }
            for source in fields {
                let Some(mut copy) = context.ok_or_report(extract_column(root, &source, name))
                else {
                    continue;
                };
                // Checking each copy bounds the memory that the copies use.
                if let Err(diagnostic) = copy.check_limits(&mut limit_checker, 0) {
                    context.report_error(diagnostic);
                    return;
                }
                // Only a column that replaces itself keeps its field ids.
                if source != existing_columns {
                    copy.visit_mut(&mut FieldBuilder::clear_field_id);
                }
                copies.push(copy);
                sources.push(source);
                replaced_indices.push(existing_columns.first().copied());
            }
        }
        context.check_unique_names(
            &copies,
            |_| true,
            |index| root.format_path(&sources[index]),
            || hint!("use a different name for each copy"),
        );
        let mut already_replaced = HashSet::new();
        for (copy, replaced_index) in copies.into_iter().zip(replaced_indices) {
            match replaced_index {
                Some(index) if already_replaced.insert(index) => root.children[index] = copy,
                _ => root.children.push(copy),
            }
        }
    }
}
