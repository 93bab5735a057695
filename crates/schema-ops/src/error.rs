//! The errors of parsing and planning a recipe.

use std::fmt;

use crate::hint::{Hint, Setting};

/// The number of diagnostics that an [`Error`] prints. Later ones get no name suggestions either.
pub(crate) const MAX_DISPLAYED_DIAGNOSTICS: usize = 20;

/// A failure to parse or plan a recipe: one or more [`Diagnostic`]s, in step order.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub struct Error {
    diagnostics: Vec<Diagnostic>,
}

impl Error {
    /// Returns an error that contains `diagnostics`, or `Ok` if there are none.
    pub(crate) fn check_empty(diagnostics: Vec<Diagnostic>) -> Result<(), Self> {
        if diagnostics.is_empty() {
            Ok(())
        } else {
            Err(Self { diagnostics })
        }
    }

    /// Returns the error after calling `update` on each diagnostic.
    pub(crate) fn update_diagnostics(mut self, mut update: impl FnMut(&mut Diagnostic)) -> Self {
        for diagnostic in &mut self.diagnostics {
            update(diagnostic);
        }
        self
    }

    /// Returns the error with `prefix` before the message of each diagnostic.
    #[must_use]
    pub fn with_message_prefix(self, prefix: &str) -> Self {
        self.update_diagnostics(|diagnostic| diagnostic.message.insert_str(0, prefix))
    }

    /// Returns all diagnostics. There is at least one.
    pub fn mistakes(&self) -> &[Diagnostic] {
        &self.diagnostics
    }

    /// Returns the kind of the first diagnostic.
    pub fn kind(&self) -> ErrorKind {
        self.diagnostics[0].kind
    }

    /// Returns the step of the first diagnostic.
    pub fn step(&self) -> Option<StepRef> {
        self.diagnostics[0].step
    }

    /// Returns the field path of the first diagnostic.
    pub fn path(&self) -> Option<&str> {
        self.diagnostics[0].path.as_deref()
    }

    /// Returns the hint of the first diagnostic.
    pub fn hint(&self) -> Option<Hint> {
        self.diagnostics[0].hint.clone()
    }

    /// Returns the text of the error, with the settings in its hints spelled by `format_setting`.
    pub fn render(&self, format_setting: &dyn Fn(Setting) -> String) -> String {
        let mut lines: Vec<_> = self
            .diagnostics
            .iter()
            .take(MAX_DISPLAYED_DIAGNOSTICS)
            .map(|diagnostic| diagnostic.render(format_setting))
            .collect();
        let omitted_count = self.diagnostics.len() - lines.len();
        if omitted_count > 0 {
            lines.push(format!("and {omitted_count} more"));
        }
        lines.join("\n")
    }
}

impl From<Diagnostic> for Error {
    fn from(diagnostic: Diagnostic) -> Self {
        Self {
            diagnostics: vec![diagnostic],
        }
    }
}

impl fmt::Display for Error {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.render(&|setting| setting.to_string()))
    }
}

/// One error in a recipe, or in its application to a schema.
#[derive(Clone, Debug, PartialEq, Eq, serde::Serialize)]
#[non_exhaustive]
pub struct Diagnostic {
    /// The category of the error.
    pub kind: ErrorKind,
    /// A description of what failed, which names the field.
    pub message: String,
    /// The step that failed. `None` if the error is in the schema or outside every step.
    pub step: Option<StepRef>,
    /// The path of the affected field.
    pub path: Option<String>,
    /// A suggested correction.
    pub hint: Option<Hint>,
    /// The one-based line number in the recipe file.
    pub line: Option<usize>,
}

impl Diagnostic {
    /// Creates a diagnostic without a step, path, hint or line.
    pub(crate) fn new(kind: ErrorKind, message: impl Into<String>) -> Self {
        Self {
            kind,
            message: message.into(),
            step: None,
            path: None,
            hint: None,
            line: None,
        }
    }

    /// Creates a diagnostic of the kind [`ErrorKind::Syntax`].
    pub(crate) fn syntax_error(message: impl Into<String>) -> Self {
        Self::new(ErrorKind::Syntax, message)
    }

    /// Creates a diagnostic for the field at `path`. The message is `path` followed by `problem`.
    pub(crate) fn for_field(
        kind: ErrorKind,
        path: impl Into<String>,
        problem: impl fmt::Display,
    ) -> Self {
        let path = path.into();
        Self::new(kind, format!("{path} {problem}")).with_path(path)
    }

    /// Creates a diagnostic for the field at `path`, with the message `cannot VERB PATH: REASON`.
    pub(crate) fn for_operation(
        kind: ErrorKind,
        verb: &str,
        path: impl Into<String>,
        reason: impl fmt::Display,
    ) -> Self {
        let path = path.into();
        Self::new(kind, format!("cannot {verb} {path}: {reason}")).with_path(path)
    }

    pub(crate) fn with_path(mut self, path: impl Into<String>) -> Self {
        self.path = Some(path.into());
        self
    }

    pub(crate) fn with_hint(mut self, hint: impl Into<Hint>) -> Self {
        self.hint = Some(hint.into());
        self
    }

    pub(crate) fn with_step(mut self, step: StepRef) -> Self {
        self.step = Some(step);
        self
    }

    pub(crate) fn with_line(mut self, line: Option<usize>) -> Self {
        self.line = line;
        self
    }

    /// Returns the line number, step, message and hint as text. `format_setting` spells the
    /// settings in the hint.
    pub fn render(&self, format_setting: &dyn Fn(Setting) -> String) -> String {
        let mut text = String::new();
        if let Some(line) = self.line {
            text += &format!("line {line}: ");
        }
        if let Some(step) = self.step {
            text += &format!("{step}: ");
        }
        text += &self.message;
        if let Some(hint) = &self.hint {
            text += &format!("\n  hint: {}", hint.render(format_setting));
        }
        text
    }
}

impl fmt::Display for Diagnostic {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.render(&|setting| setting.to_string()))
    }
}

/// Identifies a step of a recipe.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize)]
pub struct StepRef {
    /// The one-based position of the step in the recipe.
    pub number: usize,
    /// The name of the step, such as `rename`.
    pub name: &'static str,
}

impl fmt::Display for StepRef {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "step {} ({})", self.number, self.name)
    }
}

/// The category of a [`Diagnostic`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum ErrorKind {
    /// A path, type, value, option or recipe is malformed, independently of the schema.
    Syntax,
    /// A path matches no field.
    NotFound,
    /// A path matches several fields, or several paths match one field.
    Ambiguous,
    /// Two sibling fields would have the same name, or two fields the same field id.
    Collision,
    /// The step does not support the type of a field.
    Type,
    /// The schema is incompatible with the target of the step.
    Mismatch,
    /// A schema exceeds the maximum depth or leaf count.
    Limit,
    /// A schema file that the recipe refers to could not be read.
    Load,
    /// A naming function returned an error.
    Callback,
    /// A positional step has different results for two schemas.
    Disagreement,
    /// An environment variable that a step reads is unset or empty.
    Environment,
    /// The output schema of a step depends on the data, and the recipe was not resolved.
    Unresolved,
}

/// Returns `count` followed by `noun` in the singular or the plural, for a message.
pub(crate) fn format_count(count: usize, noun: &str) -> String {
    let suffix = if count == 1 { "" } else { "s" };
    format!("{count} {noun}{suffix}")
}
