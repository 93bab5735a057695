//! Converts Rust errors to the exceptions that `nestwright._errors` defines.

use std::fmt::Display;
use std::io;

use arrow_schema::ArrowError;
use nestwright::text::ParseError;
use nestwright::{BatchError, ErrorKind, Hint, PlanError, ResolveError};
use pyo3::prelude::*;
use serde_json::{Value, json};

use crate::hint::{format_setting, render_hint};

/// Returns an exception of the class `class_name`, with the members of the JSON object `attributes`
/// as its attributes.
///
/// `hint` becomes an attribute too. It is also appended to `message`, unless `message` already
/// contains it, as the message of a plan error does.
fn new_exception(
    class_name: &str,
    mut message: String,
    hint: Option<Hint>,
    mut attributes: Value,
) -> PyErr {
    if let Some(hint) = hint.as_ref().map(render_hint) {
        if !message.contains(&hint) {
            message += &format!("\n  hint: {hint}");
        }
        attributes["hint"] = hint.into();
    }
    Python::attach(|py| {
        let arguments = (class_name, message, attributes.to_string());
        let exception = py
            .import("nestwright._errors")
            .and_then(|module| module.call_method1("build_exception", arguments));
        match exception {
            Ok(exception) => PyErr::from_value(exception),
            Err(error) => error,
        }
    })
}

/// Returns a `UsageError` with `message`.
pub(crate) fn new_usage_error(message: impl Display) -> PyErr {
    new_exception("UsageError", message.to_string(), None, json!({}))
}

/// Converts a syntax error in schema text to a `PlanError`.
pub(crate) fn convert_parse_error(error: ParseError) -> PyErr {
    new_exception("PlanError", error.to_string(), None, json!({}))
}

/// Converts `error` to a `PlanError` with the path and step of its first diagnostic.
pub(crate) fn convert_plan_error(error: PlanError) -> PyErr {
    let attributes = json!({
        "path": error.path(),
        "step": error.step().map(|step| step.to_string()),
        "mistakes": serialize_diagnostics(&error),
    });
    let message = error.render(&format_setting);
    new_exception("PlanError", message, error.hint(), attributes)
}

/// Returns the diagnostics of `error` as a JSON array, with their hints in the Python spelling.
fn serialize_diagnostics(error: &PlanError) -> Value {
    let mut diagnostics = Vec::new();
    for diagnostic in error.mistakes() {
        let mut object = json!(diagnostic);
        object["hint"] = diagnostic.hint.as_ref().map(render_hint).into();
        diagnostics.push(object);
    }
    diagnostics.into()
}

/// Converts `error` to a `DataError` with its path and row.
pub(crate) fn convert_batch_error(error: &BatchError) -> PyErr {
    let attributes = json!({"path": error.path(), "row": error.row()});
    new_exception("DataError", error.to_string(), error.hint(), attributes)
}

/// Converts `error` to a `DataError`, with the path and row of a [`BatchError`] that it wraps.
pub(crate) fn convert_arrow_error(error: ArrowError) -> PyErr {
    match &error {
        ArrowError::ExternalError(cause) if let Some(cause) = cause.downcast_ref() => {
            convert_batch_error(cause)
        }
        _ => new_exception("DataError", error.to_string(), None, json!({})),
    }
}

/// Converts `error` to a `PlanError` or a `DataError`.
pub(crate) fn convert_resolve_error(error: ResolveError) -> PyErr {
    match error {
        ResolveError::Plan(error) => convert_plan_error(error),
        error => convert_arrow_error(error.into()),
    }
}

/// Converts the error of an operation on files to the exception class for its kind.
pub(crate) fn convert_file_error(error: nestwright::Error) -> PyErr {
    let mut attributes = json!({
        "path": error.path(),
        "step": error.step().map(|step| step.to_string()),
        "file": error.file(),
    });
    let class_name = match error.kind() {
        ErrorKind::Plan(cause) => {
            attributes["mistakes"] = serialize_diagnostics(cause);
            "PlanError"
        }
        ErrorKind::Plans(_) => "PlanError",
        ErrorKind::Batch(cause) => {
            attributes["row"] = json!(cause.row());
            "DataError"
        }
        ErrorKind::Incomplete(report) => {
            attributes["report"] = json!(report.render(&format_setting));
            "IncompleteError"
        }
        ErrorKind::Io(cause) if cause.kind() == io::ErrorKind::NotFound => "NotFoundError",
        ErrorKind::Io(_) | ErrorKind::Changed => "StorageError",
        ErrorKind::Exists => "ExistsError",
        ErrorKind::Rejected(_) => "RefusedError",
        ErrorKind::Usage(_) => "UsageError",
        _ => "DataError",
    };
    let message = error.render(&format_setting);
    new_exception(class_name, message, error.hint(), attributes)
}
