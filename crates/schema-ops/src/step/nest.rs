//! The `nest` step: moves sibling fields into a new struct.

use serde_json::Value;

use crate::context::StepContext;
use crate::definition::items::{build_value_error, collect_strings, format_item, split_assignment};
use crate::definition::{
    Argument, ArgumentError, Arguments, ColumnScope, ParseContext, SerializedStep, Step,
    StepDefinition, StepOptions, StepProperties, StepSyntax, ValueKind,
};
use crate::error::{Diagnostic, Error, ErrorKind};
use crate::field_builder::{FieldBuilder, IndexPath};
use crate::hint::hint;
use crate::name::quote_name;
use crate::path::{append_name, parse_name, split_once_unquoted, split_unquoted};
use crate::recipe::Recipe;

/// The arguments of [`Recipe::nest`].
#[derive(Debug)]
pub(super) struct Nest {
    /// The name of the new struct.
    name: String,
    /// The siblings, in the order of the struct's fields.
    paths: Vec<String>,
}

impl Recipe {
    /// Moves the sibling fields at `paths` into a non-nullable struct called `name`, at the
    /// position of the first one.
    pub fn nest(
        self,
        name: impl Into<String>,
        paths: impl IntoIterator<Item = impl Into<String>>,
    ) -> Self {
        self.append_step(Nest {
            name: name.into(),
            paths: collect_strings(paths),
        })
    }
}

impl StepDefinition for Nest {
    const SYNTAX: StepSyntax = StepSyntax {
        name: "nest",
        help: "Move sibling fields into a new struct",
        value_names: &["NAME=PATH,..."],
        value_kind: ValueKind::Text,
        example: r#""geo=lat,lon""#,
        options: &[],
    };

    fn parse_flag(values: &[&str], _context: &mut ParseContext<'_>) -> Result<Self, Error> {
        let (name, paths) = split_assignment(values[0], "NAME=PATH,...")?;
        if split_once_unquoted(paths, '=').is_some() {
            let message = format!(
                "expected one NAME=PATH,..., found several in '{}'",
                values[0]
            );
            return Err(Diagnostic::syntax_error(message)
                .with_hint("repeat the step for each struct")
                .into());
        }
        Ok(Self {
            name: parse_name(name)?,
            paths: collect_strings(split_unquoted(paths, ',')),
        })
    }

    fn deserialize_value(value: &Value, _options: &StepOptions) -> Result<Self, Error> {
        Err(build_value_error("a string", value))
    }

    fn from_arguments(
        arguments: &mut Arguments,
        _options: &StepOptions,
    ) -> Result<Self, ArgumentError> {
        Ok(Self {
            name: arguments.take_next().into_text()?,
            paths: arguments.take_remaining(Argument::into_text)?,
        })
    }

    fn serialize_step(&self) -> Result<SerializedStep, Diagnostic> {
        let paths = self
            .paths
            .iter()
            .map(|path| format_item(path, None))
            .collect::<Result<Vec<_>, _>>()?;
        let text = format!("{}={}", quote_name(&self.name), paths.join(","));
        Ok(SerializedStep::new(text))
    }

    fn get_properties(&self) -> StepProperties<'_> {
        StepProperties {
            paths: self.paths.iter().collect(),
            scope: ColumnScope::PathsAndNames(vec![&self.name]),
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
        if self.paths.is_empty() {
            return vec![Diagnostic::syntax_error("expected at least one path")];
        }
        Vec::new()
    }

    fn apply_step(&self, root: &mut FieldBuilder, context: &mut StepContext) {
        let matches = context.resolve_paths(root, &self.paths);
        let members: Vec<_> = context
            .zip_unique_matches(root, matches, std::iter::repeat(()))
            .into_iter()
            .map(|(member, ())| member)
            .collect();
        let Some((&first_index, parent)) = members.first().and_then(|first| first.split_last())
        else {
            return;
        };
        if let Err(diagnostic) = check_siblings(root, parent, &members) {
            context.report_error(diagnostic);
            return;
        }

        let existing_path = append_name(&root.format_path(parent), &self.name);
        let member_indices = members.iter().map(|member| member[parent.len()]);
        let parent = root.get_descendant_mut(parent);
        let mut siblings: Vec<_> = parent.children.drain(..).map(Some).collect();
        let mut fields = Vec::new();
        for index in member_indices {
            fields.extend(siblings[index].take());
        }
        siblings[first_index] = Some(FieldBuilder::new_struct(&self.name, &parent.origin, fields));
        let struct_index = siblings[..first_index].iter().flatten().count();
        parent.children = siblings.into_iter().flatten().collect();
        let describe_source = |index| {
            if index == struct_index {
                "the new struct".into()
            } else {
                existing_path.clone()
            }
        };
        context.check_unique_names(
            &parent.children,
            |index| index == struct_index,
            describe_source,
            || hint!("choose another name"),
        );
    }
}

/// Checks that all `members` are fields of a struct at `parent`, the parent of the first.
fn check_siblings(
    root: &FieldBuilder,
    parent: &[usize],
    members: &[IndexPath],
) -> Result<(), Diagnostic> {
    let first_path = root.format_path(&members[0]);
    if root.is_map_key_or_value(&members[0]) {
        let reason = "it is the key or the value of a map";
        return Err(Diagnostic::for_operation(
            ErrorKind::Type,
            "nest",
            first_path,
            reason,
        ));
    }
    for member in members {
        if member[..member.len() - 1] != *parent {
            let problem = format!("is not a sibling of {first_path}");
            return Err(Diagnostic::for_field(
                ErrorKind::Mismatch,
                root.format_path(member),
                problem,
            )
            .with_hint("copy or flatten them to the same level first"));
        }
    }
    Ok(())
}
