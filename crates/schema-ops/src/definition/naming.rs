//! Functions that compute field names during planning.

use std::fmt;
use std::sync::Arc;

use crate::error::{Diagnostic, ErrorKind};
use crate::path::join_names;

/// The text that replaces a [`NameFn`] in the serialized and the debug form of a step.
pub(crate) const FUNCTION_PLACEHOLDER: &str = "<function>";

type DynNameFn = dyn Fn(&[&str]) -> Result<String, String> + Send + Sync;

/// A function that takes the segments of a field's path and returns the field's new name.
#[derive(Clone)]
pub struct NameFn {
    function: Arc<DynNameFn>,
}

impl NameFn {
    /// Wraps `function`. Its errors are reported as text, with the kind [`ErrorKind::Callback`].
    pub fn new<E: fmt::Display>(
        function: impl Fn(&[&str]) -> Result<String, E> + Send + Sync + 'static,
    ) -> Self {
        Self {
            function: Arc::new(move |path| function(path).map_err(|error| error.to_string())),
        }
    }

    /// Returns the new name of the field whose path has `segments`.
    pub(crate) fn compute_name(&self, segments: &[&str]) -> Result<String, Diagnostic> {
        (self.function)(segments).map_err(|error| {
            let path = join_names(segments.iter().copied());
            let message = format!("the naming function failed for {path}: {error}");
            Diagnostic::new(ErrorKind::Callback, message).with_path(path)
        })
    }
}

impl fmt::Debug for NameFn {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(FUNCTION_PLACEHOLDER)
    }
}
