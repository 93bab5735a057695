//! Converts keyword arguments that several classes take.

use std::fmt::Display;
use std::num::NonZeroU64;
use std::str::FromStr;

use pyo3::prelude::*;

use crate::error::new_usage_error;

/// Parses an optional argument, such as a format or a codec. Raises `UsageError` if `text` is not
/// a valid `T`.
pub(crate) fn parse_optional<T: FromStr<Err: Display>>(text: Option<&str>) -> PyResult<Option<T>> {
    text.map(str::parse).transpose().map_err(new_usage_error)
}

/// Converts `size`, a number of bytes or a text such as `128MiB`. Raises `UsageError` unless it is
/// positive.
pub(crate) fn parse_size(size: &Bound<'_, PyAny>) -> PyResult<NonZeroU64> {
    nestwright_cli::parse_byte_count(&size.str()?.to_cow()?).map_err(new_usage_error)
}

/// Raises `UsageError` unless `row_count` is positive.
pub(crate) fn parse_row_count(row_count: i64) -> PyResult<NonZeroU64> {
    let positive_count = u64::try_from(row_count).ok().and_then(NonZeroU64::new);
    positive_count.ok_or_else(|| {
        new_usage_error(format!(
            "expected a positive number of rows, found {row_count}"
        ))
    })
}
