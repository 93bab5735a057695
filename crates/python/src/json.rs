//! JSON text, in which reports, tasks and other structured values pass between Rust and Python.

use pyo3::prelude::*;
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::error::new_usage_error;

/// Serializes `value`. Raises `UsageError` if it has no JSON form.
pub(crate) fn to_json(value: &impl Serialize) -> PyResult<String> {
    serde_json::to_string(value).map_err(new_usage_error)
}

/// Deserializes `text`. Raises `UsageError` if it is not the JSON form of a `T`.
pub(crate) fn from_json<T: DeserializeOwned>(text: &str) -> PyResult<T> {
    serde_json::from_str(text).map_err(new_usage_error)
}
