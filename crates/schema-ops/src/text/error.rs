//! The error of the schema and type parsers.

use std::fmt;

use crate::types::MAX_DEPTH;

/// The text is not a valid schema or type.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub struct ParseError {
    /// What is invalid. For well-formed JSON that is not a schema, it includes the field's path.
    pub message: String,
    /// The line and the column, both counted from 1.
    pub position: Option<(usize, usize)>,
}

impl fmt::Display for ParseError {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.message)?;
        if let Some((line, column)) = self.position {
            write!(formatter, " at line {line}, column {column}")?;
        }
        Ok(())
    }
}

/// Returns the message for types that nest deeper than [`MAX_DEPTH`].
pub(super) fn format_depth_error() -> String {
    format!("types nest more than {MAX_DEPTH} levels deep")
}
