//! Parses a recipe document from TOML text or from a serde deserializer.

use std::collections::BTreeMap;
use std::fmt::Display;
use std::ops::Range;

use arrow_schema::SchemaRef;
use serde::de::Error as _;
use serde::{Deserialize, Deserializer};
use serde_json::{Map, Value};
use toml::Spanned;

use super::IGNORE_CASE;
use crate::definition::{
    ParseContext, SchemaLoader, Step, StepOptions, StepSyntax, adapt_schema_loader,
};
use crate::error::{Diagnostic, Error, StepRef};
use crate::recipe::{Recipe, StepSettings};
use crate::resolver::find_similar_names;
use crate::step::{RegisteredStep, find_text_step, list_steps};

/// The top level of a document whose steps are of type `T`.
#[derive(Deserialize)]
#[serde(deny_unknown_fields, rename_all = "kebab-case", expecting = "a recipe")]
struct Document<T> {
    #[serde(default)]
    ignore_case: bool,
    steps: Vec<T>,
}

/// One element of `steps`, not yet interpreted. Line numbers are one-based, and only TOML has them.
struct StepTable {
    line: Option<usize>,
    entries: Vec<TableEntry>,
}

struct TableEntry {
    key: String,
    value: Value,
    line: Option<usize>,
}

impl Recipe {
    /// Parses the TOML recipe file `text`.
    ///
    /// `load_schema` is called with the name of each schema file that a step refers to, so the
    /// returned recipe needs no files.
    ///
    /// ```
    /// let text = r#"
    ///     [[steps]]
    ///     rename = ["dob=born"]
    ///
    ///     [[steps]]
    ///     flatten = true
    ///     separator = "__"
    /// "#;
    /// let recipe = nestwright_schema_ops::Recipe::from_toml(text, |_| Err("no files"))?;
    /// assert_eq!(recipe.steps().len(), 2);
    /// # Ok::<(), nestwright_schema_ops::Error>(())
    /// ```
    pub fn from_toml<E: Display>(
        text: &str,
        load_schema: impl FnMut(&str) -> Result<SchemaRef, E>,
    ) -> Result<Self, Error> {
        let line_ends: Vec<_> = text.match_indices('\n').map(|(offset, _)| offset).collect();
        let find_line =
            |span: Range<usize>| Some(line_ends.partition_point(|&end| end < span.start) + 1);
        let document: Document<Spanned<BTreeMap<Spanned<String>, Value>>> = toml::from_str(text)
            .map_err(|error| {
                convert_toml_error(text, &error).with_line(error.span().and_then(find_line))
            })?;
        let tables = document.steps.into_iter().map(|table| {
            let line = find_line(table.span());
            let mut entries = Vec::new();
            for (key, value) in table.into_inner() {
                entries.push(TableEntry {
                    line: find_line(key.span()),
                    key: key.into_inner(),
                    value,
                });
            }
            entries.sort_by_key(|entry| entry.line);
            StepTable { line, entries }
        });
        let recipe = parse_steps(tables, &mut adapt_schema_loader(load_schema))?;
        Ok(recipe.ignore_case(document.ignore_case))
    }
}

impl<'de> Deserialize<'de> for Recipe {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let document = Document::<Map<String, Value>>::deserialize(deserializer)?;
        let tables = document.steps.into_iter().map(|table| {
            let entries = table.into_iter().map(|(key, value)| TableEntry {
                key,
                value,
                line: None,
            });
            StepTable {
                line: None,
                entries: entries.collect(),
            }
        });
        let mut reject_schema_file = adapt_schema_loader(|file_name| {
            Err(format!(
                "cannot load {file_name}: only a recipe file can refer to a schema file"
            ))
        });
        let recipe = parse_steps(tables, &mut reject_schema_file).map_err(D::Error::custom)?;
        Ok(recipe.ignore_case(document.ignore_case))
    }
}

/// Converts the `error` of parsing `text` to a diagnostic with a hint.
///
/// Pasted text often contains curly quotes or no-break spaces, which look correct and which the
/// parser does not mention.
fn convert_toml_error(text: &str, error: &toml::de::Error) -> Diagnostic {
    const BYTE_ORDER_MARK: char = '\u{feff}';
    let diagnostic = Diagnostic::syntax_error(error.message().trim_end());
    if let Some(span) = error.span()
        && let Some(character) = text.get(span.start..).and_then(|text| text.chars().next())
        && !(character.is_ascii() || character.is_alphanumeric() || character == BYTE_ORDER_MARK)
    {
        return diagnostic.with_hint(format!(
            "TOML requires ASCII quotes and spaces, but this line contains U+{:04X}",
            u32::from(character)
        ));
    }
    diagnostic.with_hint(
        r#"a recipe is TOML: each step is a line [[steps]], then one such as drop = ["a.b"]"#,
    )
}

/// Parses each of `tables` as a step. The error contains the diagnostics of all of them.
fn parse_steps(
    tables: impl Iterator<Item = StepTable>,
    load_schema: &mut SchemaLoader<'_>,
) -> Result<Recipe, Error> {
    let mut recipe = Recipe::new();
    let mut diagnostics = Vec::new();
    for (table, step_number) in tables.zip(1..) {
        match table.parse_step(step_number, load_schema) {
            Ok((step, settings)) => recipe.push_step(step, settings),
            Err(error) => diagnostics.extend_from_slice(error.mistakes()),
        }
    }
    Error::check_empty(diagnostics)?;
    Ok(recipe)
}

impl StepTable {
    /// Parses the table, which is the step with the one-based `number`.
    fn parse_step(
        &self,
        number: usize,
        load_schema: &mut SchemaLoader<'_>,
    ) -> Result<(Step, StepSettings), Error> {
        let (registered, entry) = self.find_step_entry()?;
        let StepSyntax { name, example, .. } = *registered.syntax;
        let result = self.collect_options(registered.syntax).and_then(|options| {
            let settings = StepSettings {
                ignore_case: options.is_enabled(&IGNORE_CASE)?,
                line: entry.line,
            };
            let mut context = ParseContext {
                options: &options,
                load_schema,
            };
            let step = registered.parse_document_value(&entry.value, &mut context)?;
            Ok((step, settings))
        });
        result.map_err(|error| {
            error.update_diagnostics(|diagnostic| {
                diagnostic.step = Some(StepRef { number, name });
                diagnostic.line = diagnostic.line.or(entry.line);
                diagnostic
                    .hint
                    .get_or_insert_with(|| format!("for example: {name} = {example}").into());
            })
        })
    }

    /// Returns the one entry whose key is the name of a step, and that step.
    fn find_step_entry(&self) -> Result<(&'static RegisteredStep, &TableEntry), Diagnostic> {
        let mut step_entries = self
            .entries
            .iter()
            .filter_map(|entry| Some((find_text_step(&entry.key)?, entry)));
        let Some((registered, entry)) = step_entries.next() else {
            return Err(self.build_missing_step_error());
        };
        if let Some((_, second)) = step_entries.next() {
            let message = format!("one table has two steps: {} and {}", entry.key, second.key);
            return Err(Diagnostic::syntax_error(message)
                .with_hint("put a line [[steps]] before each")
                .with_line(second.line));
        }
        Ok((registered, entry))
    }

    fn build_missing_step_error(&self) -> Diagnostic {
        let step_names: Vec<_> = list_steps()
            .filter(|syntax| syntax.has_text_form())
            .map(|syntax| syntax.name)
            .collect();
        let valid_keys = format!("a step has one of the keys {}", step_names.join(", "));
        let is_option =
            |key: &str| key == IGNORE_CASE.name || list_steps().any(|step| step.has_option(key));
        match self.entries.iter().find(|entry| !is_option(&entry.key)) {
            Some(entry) => Diagnostic::syntax_error(format!("unknown step '{}'", entry.key))
                .with_hint(suggest_key(&entry.key, &step_names).unwrap_or(valid_keys))
                .with_line(entry.line),
            None => Diagnostic::syntax_error("the table has no key that names a step")
                .with_hint(valid_keys)
                .with_line(self.line),
        }
    }

    /// Returns the options in the table. Each key that is not valid for `syntax` is an error.
    fn collect_options(&self, syntax: &StepSyntax) -> Result<StepOptions, Error> {
        let mut option_names: Vec<_> = syntax.options.iter().map(|option| option.name).collect();
        option_names.push(IGNORE_CASE.name);
        let mut options = StepOptions::new();
        let mut diagnostics = Vec::new();
        for TableEntry { key, value, line } in &self.entries {
            if option_names.contains(&key.as_str()) {
                options.set_value_with_line(key, value.clone(), *line);
            } else if key != syntax.name {
                let hint = suggest_key(key, &option_names).unwrap_or_else(|| {
                    format!("{} takes {}", syntax.name, option_names.join(", "))
                });
                let diagnostic = Diagnostic::syntax_error(format!("unknown option '{key}'"));
                diagnostics.push(diagnostic.with_hint(hint).with_line(*line));
            }
        }
        Error::check_empty(diagnostics)?;
        Ok(options)
    }
}

/// Returns a hint with the one of `valid_keys` that is most similar to `key`, if any is similar.
fn suggest_key(key: &str, valid_keys: &[&str]) -> Option<String> {
    let similar_keys = find_similar_names(key, valid_keys.iter().copied());
    Some(format!("did you mean {}?", similar_keys.first()?))
}
