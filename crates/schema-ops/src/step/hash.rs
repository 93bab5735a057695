//! The `hash` step: replaces values with their keyed hashes.

use arrow_schema::DataType;
use serde_json::{Value, json};

use crate::context::{IfMissing, StepContext};
use crate::definition::items::{collect_strings, deserialize_list, parse_list, parse_path_item};
use crate::definition::{
    Argument, ArgumentError, Arguments, ColumnScope, OptionDefinition, OptionKind, OptionScope,
    ParseContext, SerializedStep, Step, StepDefinition, StepOptions, StepProperties, StepSyntax,
    ValueKind,
};
use crate::edit::conversion::replace_leaf_values;
use crate::error::{Diagnostic, Error, ErrorKind};
use crate::field_builder::{FieldBuilder, FieldKind};
use crate::hint::{Setting, hint};
use crate::plan::{Function, HashKey};
use crate::recipe::Recipe;
use crate::types::can_hash;

const HASH_KEY_ENV: OptionDefinition = OptionDefinition {
    name: "hash-key-env",
    help: "name of the environment variable that contains the key",
    kind: OptionKind::Text,
    scope: OptionScope::PrecedingStep,
    only_suppresses_errors: false,
};

/// The arguments of [`Recipe::hash`].
#[derive(Debug)]
pub(super) struct HashFields {
    paths: Vec<String>,
    /// The name of the environment variable that contains the key. Validation requires one.
    key_variable: Option<String>,
}

impl Recipe {
    /// Replaces each value of the fields at `paths` with its HMAC-SHA-256, as a string of 64
    /// lower-case hexadecimal digits. Nulls stay null, and a list is hashed element by element.
    ///
    /// The message is the bytes of a string or a binary value, or the decimal text of an integer.
    /// The key is the value that the environment variable `key_variable` has when the recipe is
    /// planned. The recipe contains only the name of the variable.
    ///
    /// Executing the plan requires the `hash` feature.
    pub fn hash(
        self,
        paths: impl IntoIterator<Item = impl Into<String>>,
        key_variable: impl Into<String>,
    ) -> Self {
        self.append_step(HashFields {
            paths: collect_strings(paths),
            key_variable: Some(key_variable.into()),
        })
    }

    /// Reads the key of each `hash` step from the environment, in step order.
    ///
    /// # Errors
    ///
    /// [`ErrorKind::Environment`] if a variable is unset or empty.
    pub fn read_hash_keys(&self) -> Result<Vec<HashKey>, Error> {
        let mut keys = Vec::new();
        for (step_ref, step, settings) in self.enumerate_steps() {
            if step.name() != HashFields::SYNTAX.name {
                continue;
            }
            let key = step.serialize_step().and_then(|serialized| {
                read_key(
                    serialized
                        .options
                        .get(HASH_KEY_ENV.name)
                        .and_then(Value::as_str),
                )
            });
            keys.push(key.map_err(|error| error.with_step(step_ref).with_line(settings.line))?);
        }
        Ok(keys)
    }
}

impl HashFields {
    fn from_paths(paths: Vec<String>, options: &StepOptions) -> Result<Self, Error> {
        Ok(Self {
            paths,
            key_variable: options.get_value(&HASH_KEY_ENV)?,
        })
    }
}

impl StepDefinition for HashFields {
    const SYNTAX: StepSyntax = StepSyntax {
        name: "hash",
        help: "Replace values with their HMAC-SHA-256 in hexadecimal",
        value_names: &["PATH,..."],
        value_kind: ValueKind::Text,
        example: r#"["user.email"]"#,
        options: &[HASH_KEY_ENV],
    };

    fn parse_flag(values: &[&str], context: &mut ParseContext<'_>) -> Result<Self, Error> {
        Self::from_paths(parse_list(values[0], parse_path_item)?, context.options)
    }

    fn deserialize_value(value: &Value, options: &StepOptions) -> Result<Self, Error> {
        Self::from_paths(deserialize_list(value, parse_path_item)?, options)
    }

    fn from_arguments(
        arguments: &mut Arguments,
        options: &StepOptions,
    ) -> Result<Self, ArgumentError> {
        let paths = arguments.take_remaining(Argument::into_text)?;
        Ok(Self::from_paths(paths, options)?)
    }

    fn serialize_step(&self) -> Result<SerializedStep, Diagnostic> {
        let step = SerializedStep::new(json!(self.paths));
        Ok(step.with_option(HASH_KEY_ENV.name, self.key_variable.clone()))
    }

    fn get_properties(&self) -> StepProperties<'_> {
        StepProperties {
            paths: self.paths.iter().collect(),
            scope: ColumnScope::Paths,
            // Hashed map keys are no longer sorted.
            can_restructure: true,
            selects_columns: false,
            specifies_types: false,
            dropped_paths: &self.paths,
            has_naming_function: false,
        }
    }

    fn to_optional_rename(&self) -> Option<Step> {
        None
    }

    fn validate_arguments(&self) -> Vec<Diagnostic> {
        let result = check_variable_name(self.key_variable.as_deref());
        result.err().into_iter().collect()
    }

    fn apply_step(&self, root: &mut FieldBuilder, context: &mut StepContext) {
        let Some(key) = context.ok_or_report(read_key(self.key_variable.as_deref())) else {
            return;
        };
        for index_path in context.resolve_sensitive_paths(root, &self.paths, IfMissing::Fail) {
            let path = root.format_path(&index_path);
            context.ok_or_report(hash_field(
                root.get_descendant_mut(&index_path),
                &key,
                &path,
            ));
        }
    }
}

/// Returns `name` if it is a portable name of an environment variable.
///
/// The error does not quote an invalid `name`, which may be the key itself, passed by mistake.
fn check_variable_name(name: Option<&str>) -> Result<&str, Diagnostic> {
    let is_name_char = |character: char| character.is_ascii_alphanumeric() || character == '_';
    let is_valid = |name: &str| {
        name.starts_with(|first: char| !first.is_ascii_digit()) && name.chars().all(is_name_char)
    };
    let message = match name {
        Some(name) if is_valid(name) => return Ok(name),
        Some(_) => {
            "the name of the key variable must consist of ASCII letters, digits and underscores, \
             and not start with a digit"
        }
        None => "a key is required",
    };
    Err(Diagnostic::syntax_error(message).with_hint(hint!(
        Setting::HashKeyEnv,
        " takes the name of an environment variable that contains the key, not the key itself"
    )))
}

/// Reads the key from the environment variable `name`.
fn read_key(name: Option<&str>) -> Result<HashKey, Diagnostic> {
    let name = check_variable_name(name)?;
    let state = match std::env::var_os(name) {
        Some(value) if let Some(key) = HashKey::new(value.as_encoded_bytes()) => return Ok(key),
        Some(_) => "empty",
        None => "not set",
    };
    let message = format!("the environment variable {name} is {state}");
    Err(Diagnostic::new(ErrorKind::Environment, message)
        .with_hint("set it to a secret key, such as the output of: openssl rand -hex 32"))
}

/// Hashes the leaf `field`, or the innermost elements of the list `field`, whose path is `path`.
fn hash_field(mut field: &mut FieldBuilder, key: &HashKey, path: &str) -> Result<(), Diagnostic> {
    while field.kind == FieldKind::List {
        field = &mut field.children[0];
    }
    if field.kind == FieldKind::Leaf && can_hash(field.field.data_type()) {
        let function = Function::Hash { key: key.clone() };
        return replace_leaf_values(field, function, DataType::Utf8, path);
    }
    let reason = format!(
        "its type is {}, expected a string, binary or integer type",
        field.describe_type()
    );
    let alternative = if field.kind == FieldKind::Leaf {
        "cast it to string first, or use "
    } else {
        "hash the fields inside it, or use "
    };
    Err(
        Diagnostic::for_operation(ErrorKind::Type, "hash", path, reason)
            .with_hint(hint!(alternative, Setting::Step("nullify"))),
    )
}
