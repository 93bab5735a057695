//! Serializes a recipe as a document.
//!
//! Journals store the result and stamps hash it, so its text must not change.

use serde::ser::Error as _;
use serde::{Serialize, Serializer};
use serde_json::{Map, Value};

use super::IGNORE_CASE;
use crate::error::{Diagnostic, Error, ErrorKind};
use crate::hint::{Setting, hint};
use crate::recipe::Recipe;
use crate::step::list_steps;

const STEPS_KEY: &str = "steps";

impl Serialize for Recipe {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let document = self.build_stored_document().map_err(S::Error::custom)?;
        document.serialize(serializer)
    }
}

impl Recipe {
    /// Returns the text of a [recipe file](Self::from_toml), with each schema inline.
    ///
    /// # Errors
    ///
    /// If a step contains a naming function, a malformed path or an oversized schema.
    pub fn to_toml(&self) -> Result<String, Error> {
        toml::to_string(&self.build_stored_document()?)
            .map_err(|error| Diagnostic::syntax_error(error.to_string()).into())
    }

    /// Returns the serde form with a placeholder for each naming function, for comparing recipes.
    /// Returns null if a step cannot be serialized because of a malformed path or oversized schema.
    pub fn to_json_with_placeholders(&self) -> Value {
        self.build_document().map_or(Value::Null, Value::Object)
    }

    /// Removes from `document`, a recipe in serde form, the options that [only suppress
    /// errors](crate::OptionDefinition::only_suppresses_errors).
    pub fn remove_error_suppressing_options(document: &mut Value) {
        let Some(tables) = document.get_mut(STEPS_KEY).and_then(Value::as_array_mut) else {
            return;
        };
        for table in tables.iter_mut().filter_map(Value::as_object_mut) {
            let syntax = list_steps().find(|syntax| table.contains_key(syntax.name));
            for option in syntax.iter().flat_map(|syntax| syntax.options) {
                if option.only_suppresses_errors {
                    table.shift_remove(option.name);
                }
            }
        }
    }

    /// Like [`Self::build_document`], but fails for a naming function.
    fn build_stored_document(&self) -> Result<Map<String, Value>, Diagnostic> {
        let mut steps = self.enumerate_steps();
        if let Some((step_ref, ..)) = steps.find(|(_, step, _)| step.has_naming_function()) {
            let message = "a recipe that contains a naming function cannot be serialized";
            let hint = hint!("list the names, or use ", Setting::Step("rename-regex"));
            let diagnostic = Diagnostic::new(ErrorKind::Callback, message).with_hint(hint);
            return Err(diagnostic.with_step(step_ref));
        }
        self.build_document()
    }

    fn build_document(&self) -> Result<Map<String, Value>, Diagnostic> {
        let mut tables = Vec::new();
        for (step_ref, step, settings) in self.enumerate_steps() {
            let serialized = step
                .serialize_step()
                .map_err(|diagnostic| diagnostic.with_step(step_ref))?
                .with_option(IGNORE_CASE.name, settings.ignore_case);
            let mut table = Map::from_iter([(step.name().into(), serialized.value)]);
            table.extend(serialized.options);
            tables.push(table);
        }
        let mut document = Map::new();
        if self.ignore_case {
            document.insert(IGNORE_CASE.name.into(), true.into());
        }
        document.insert(STEPS_KEY.into(), tables.into());
        Ok(document)
    }
}
