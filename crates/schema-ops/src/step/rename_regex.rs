//! The `rename-regex` step: replaces a regular expression in every field name.

use std::sync::LazyLock;

use regex::Regex;
use serde_json::{Value, json};

use crate::context::StepContext;
use crate::definition::items::deserialize_from;
use crate::definition::{
    ArgumentError, Arguments, ColumnScope, ParseContext, SerializedStep, Step, StepDefinition,
    StepOptions, StepProperties, StepSyntax, ValueKind,
};
use crate::edit::collision::{ON_RENAME_COLLISION, OnCollision};
use crate::edit::renaming::{NameRules, rename_every_field};
use crate::error::{Diagnostic, Error};
use crate::field_builder::FieldBuilder;
use crate::recipe::Recipe;

/// Matches, in a replacement, `$$`, a group reference, or `\1`, which only resembles a reference.
static GROUP_REFERENCE: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"\$\$|\$\{([^}]*)\}|\$([0-9A-Za-z_]+)|\\[0-9]").expect("the pattern is valid")
});

/// The arguments of [`Recipe::rename_regex`].
#[derive(Clone, Debug)]
pub(super) struct RenameRegex {
    pattern: String,
    replacement: String,
    on_collision: OnCollision,
}

impl Recipe {
    /// Replaces each match of the regular expression `pattern` in every field name, at every depth.
    /// In `replacement`, `${1}` is the first capture group.
    pub fn rename_regex(self, pattern: impl Into<String>, replacement: impl Into<String>) -> Self {
        self.rename_regex_on_collision(pattern, replacement, OnCollision::Error)
    }

    /// Like [`rename_regex`](Self::rename_regex), where `on_collision` applies to duplicate names.
    pub fn rename_regex_on_collision(
        self,
        pattern: impl Into<String>,
        replacement: impl Into<String>,
        on_collision: OnCollision,
    ) -> Self {
        self.append_step(RenameRegex {
            pattern: pattern.into(),
            replacement: replacement.into(),
            on_collision,
        })
    }
}

impl StepDefinition for RenameRegex {
    const SYNTAX: StepSyntax = StepSyntax {
        name: "rename-regex",
        help: "Replace a pattern in every name; $1 in TO is its first group",
        value_names: &["PATTERN", "TO"],
        value_kind: ValueKind::Text,
        example: r#"["^old_", "new_"]"#,
        options: &[ON_RENAME_COLLISION],
    };

    fn parse_flag(values: &[&str], context: &mut ParseContext<'_>) -> Result<Self, Error> {
        Ok(Self {
            pattern: values[0].into(),
            replacement: values[1].into(),
            on_collision: context.options.get_choice(&ON_RENAME_COLLISION)?,
        })
    }

    fn deserialize_value(value: &Value, options: &StepOptions) -> Result<Self, Error> {
        let (pattern, replacement) = deserialize_from(value)?;
        Ok(Self {
            pattern,
            replacement,
            on_collision: options.get_choice(&ON_RENAME_COLLISION)?,
        })
    }

    fn from_arguments(
        arguments: &mut Arguments,
        options: &StepOptions,
    ) -> Result<Self, ArgumentError> {
        Ok(Self {
            pattern: arguments.take_next().into_text()?,
            replacement: arguments.take_next().into_text()?,
            on_collision: options.get_choice(&ON_RENAME_COLLISION)?,
        })
    }

    fn serialize_step(&self) -> Result<SerializedStep, Diagnostic> {
        Ok(SerializedStep::new(json!([self.pattern, self.replacement]))
            .with_choice(ON_RENAME_COLLISION.name, self.on_collision))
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
        Some(Step::new(self.clone()))
    }

    fn validate_arguments(&self) -> Vec<Diagnostic> {
        self.compile_pattern().err().into_iter().collect()
    }

    fn apply_step(&self, root: &mut FieldBuilder, context: &mut StepContext) {
        let Some(regex) = context.ok_or_report(self.compile_pattern()) else {
            return;
        };
        let compute_name = |segments: &[&str]| {
            let name = segments[segments.len() - 1];
            Ok(regex.replace_all(name, &self.replacement).into_owned())
        };
        let rules = NameRules {
            on_collision: Some(self.on_collision),
            is_sql: false,
        };
        rename_every_field(&compute_name, rules, root, context);
    }
}

impl RenameRegex {
    /// Compiles the pattern, and checks that it has every group that the replacement refers to.
    /// The `regex` crate would substitute an empty string for a missing group.
    fn compile_pattern(&self) -> Result<Regex, Diagnostic> {
        let regex = Regex::new(&self.pattern)
            .map_err(|error| Diagnostic::syntax_error(error.to_string()))?;
        let has_group = |group: &str| match group.parse::<usize>() {
            Ok(number) => number < regex.captures_len(),
            Err(_) => regex.capture_names().any(|name| name == Some(group)),
        };
        for captures in GROUP_REFERENCE.captures_iter(&self.replacement) {
            let reference = &captures[0];
            let is_valid = match captures.get(1).or(captures.get(2)) {
                Some(group) => has_group(group.as_str()),
                None => reference == "$$",
            };
            if !is_valid {
                let message =
                    format!("{reference} in the replacement is not a group of the pattern");
                return Err(Diagnostic::syntax_error(message)
                    .with_hint("write ${1} for the first group, and $$ for a dollar sign"));
            }
        }
        Ok(regex)
    }
}
