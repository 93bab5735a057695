//! The `rename-all` step: converts every field name to one naming convention.

use heck::{ToLowerCamelCase, ToSnakeCase, ToUpperCamelCase};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use strum::{EnumString, VariantNames};

use crate::context::StepContext;
use crate::definition::items::build_value_error;
use crate::definition::{
    ArgumentError, Arguments, ColumnScope, ParseContext, SerializedStep, Step, StepDefinition,
    StepOptions, StepProperties, StepSyntax, ValueKind, build_choice_error,
};
use crate::edit::collision::{ON_RENAME_COLLISION, OnCollision};
use crate::edit::renaming::{NameRules, rename_every_field};
use crate::edit::sql_name::to_sql_name;
use crate::error::{Diagnostic, Error};
use crate::field_builder::FieldBuilder;
use crate::recipe::Recipe;

/// A naming convention, for [`Recipe::rename_all`].
#[derive(
    Clone,
    Copy,
    Debug,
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
pub enum Style {
    /// `user_id`
    Snake,
    /// `userId`
    Camel,
    /// `UserId`
    Pascal,
    /// Every letter in lower case.
    Lower,
    /// Every letter in upper case.
    Upper,
    /// `_` replaces each character other than a letter or a digit, and precedes a leading digit.
    Safe,
    /// Lower snake case in ASCII, without a leading digit, and at most 63 bytes long. `+1` becomes
    /// `plus_1`, and a shortened name ends in a checksum of the whole name.
    Sql,
}

/// The arguments of [`Recipe::rename_all`].
#[derive(Clone, Debug)]
pub(super) struct RenameAll {
    style: Style,
    on_collision: OnCollision,
}

impl Recipe {
    /// Converts every field name, at every depth, to `style`.
    pub fn rename_all(self, style: Style) -> Self {
        self.rename_all_on_collision(style, OnCollision::Error)
    }

    /// Like [`rename_all`](Self::rename_all), where `on_collision` applies to duplicate names.
    pub fn rename_all_on_collision(self, style: Style, on_collision: OnCollision) -> Self {
        self.append_step(RenameAll {
            style,
            on_collision,
        })
    }
}

impl StepDefinition for RenameAll {
    const SYNTAX: StepSyntax = StepSyntax {
        name: "rename-all",
        help: "Convert every name to one style",
        value_names: &["STYLE"],
        value_kind: ValueKind::Choice(Style::VARIANTS),
        example: r#""snake""#,
        options: &[ON_RENAME_COLLISION],
    };

    fn parse_flag(values: &[&str], context: &mut ParseContext<'_>) -> Result<Self, Error> {
        let style = values[0].parse()?;
        let on_collision = context.options.get_choice(&ON_RENAME_COLLISION)?;
        Ok(Self {
            style,
            on_collision,
        })
    }

    fn deserialize_value(value: &Value, _options: &StepOptions) -> Result<Self, Error> {
        Err(build_value_error("a string", value))
    }

    fn from_arguments(
        arguments: &mut Arguments,
        options: &StepOptions,
    ) -> Result<Self, ArgumentError> {
        let style = arguments.take_next().into_text()?.parse()?;
        let on_collision = options.get_choice(&ON_RENAME_COLLISION)?;
        Ok(Self {
            style,
            on_collision,
        })
    }

    fn serialize_step(&self) -> Result<SerializedStep, Diagnostic> {
        Ok(SerializedStep::new(self.style.to_string())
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
        Vec::new()
    }

    fn apply_step(&self, root: &mut FieldBuilder, context: &mut StepContext) {
        let compute_name =
            |segments: &[&str]| Ok(convert_name(segments[segments.len() - 1], self.style));
        let rules = NameRules {
            on_collision: Some(self.on_collision),
            is_sql: self.style == Style::Sql,
        };
        rename_every_field(&compute_name, rules, root, context);
    }
}

/// Returns `name` in `style`.
fn convert_name(name: &str, style: Style) -> String {
    match style {
        Style::Snake => convert_words(name, str::to_snake_case),
        Style::Camel => convert_words(name, str::to_lower_camel_case),
        Style::Pascal => convert_words(name, str::to_upper_camel_case),
        Style::Lower => name.to_lowercase(),
        Style::Upper => name.to_uppercase(),
        Style::Sql => to_sql_name(name),
        Style::Safe => {
            let mut safe_name = name.replace(|character: char| !character.is_alphanumeric(), "_");
            if name.chars().next().is_none_or(char::is_numeric) {
                safe_name.insert(0, '_');
            }
            safe_name
        }
    }
}

/// Applies `convert` to `name`, and keeps leading underscores, which are significant, as in `_id`.
/// A name without words is returned unchanged.
fn convert_words(name: &str, convert: fn(&str) -> String) -> String {
    let words = convert(name);
    if words.is_empty() {
        return name.to_owned();
    }
    let underscores = name.chars().take_while(|&character| character == '_');
    underscores.chain(words.chars()).collect()
}
