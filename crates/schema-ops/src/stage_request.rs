//! What a step that ends a stage asks the planner to append.

use arrow_schema::Field;

use crate::error::{Diagnostic, ErrorKind, StepRef};
use crate::field_builder::IndexPath;
use crate::plan::{ScanKind, TransformFunction};

/// The stage that follows the current field tree. Index paths refer to that tree.
pub(crate) enum StageRequest {
    /// The elements of lists become rows.
    Explode(ExplodeRequest),
    /// Fields are replaced with the results of a function.
    Transform(TransformRequest),
    /// The step's output depends on the values of these fields.
    Scan(ScanKind, Vec<IndexPath>),
}

/// Lists or maps whose elements become the rows of the next stage.
pub(crate) struct ExplodeRequest {
    /// The lists or maps. All their ancestors are structs.
    pub(crate) lists: Vec<IndexPath>,
    /// Whether the row of a null or empty list is dropped.
    pub(crate) drop_empty: bool,
    /// The name of the column for the position of the element.
    pub(crate) index_name: Option<String>,
}

/// Fields that are replaced with the results of `function`.
pub(crate) struct TransformRequest {
    pub(crate) function: TransformFunction,
    /// Each argument, and the field that replaces it. No argument is inside another.
    pub(crate) calls: Vec<(IndexPath, Field)>,
}

/// The fields that an unresolved step needs a scan of.
pub(crate) struct ScanRequest {
    pub(crate) step: StepRef,
    /// The one-based line number of the step in its recipe file.
    pub(crate) line: Option<usize>,
    pub(crate) kind: ScanKind,
    /// The index path and the path of each field.
    pub(crate) fields: Vec<(IndexPath, String)>,
}

impl ScanRequest {
    /// Returns the error for planning the step without the scan.
    pub(crate) fn into_error(self) -> Diagnostic {
        let subject = match self.kind {
            ScanKind::PivotKeys => "keys",
            ScanKind::JsonType { .. } | ScanKind::VariantType { .. } => "type",
        };
        let path = self.fields.into_iter().next().unwrap_or_default().1;
        let message = format!("the {subject} of {path} must be inferred from the data");
        Diagnostic::new(ErrorKind::Unresolved, message)
            .with_path(path)
            .with_hint(format!(
                "give the {subject}, or resolve the recipe against the data first"
            ))
            .with_step(self.step)
            .with_line(self.line)
    }
}
