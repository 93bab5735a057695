//! The pass over the data that a step needs before its output schema is known.

use std::fmt;
use std::sync::Arc;

use arrow_schema::Field;

use super::projection::Projection;
use super::schema_index::{FieldIndex, SchemaIndex};
use super::stage::Plan;
use crate::error::StepRef;

/// The maximum number of keys that `pivot` takes from the data.
pub const MAX_PIVOT_KEYS: usize = 10_000;

/// The result of [`Recipe::build_key_filter`](crate::Recipe::build_key_filter).
pub type KeyFilter = Arc<dyn Fn(&str) -> bool + Send + Sync>;

/// The fields of one input schema whose values determine the output schema of a step.
///
/// [`Recipe::plan_next_scan`](crate::Recipe::plan_next_scan) returns it.
#[derive(Clone)]
pub struct Scan {
    /// The step that needs the scan.
    pub step: StepRef,
    /// What to collect from each of `fields`. It is the same for every input schema.
    pub kind: ScanKind,
    /// The steps before `step`, with the output projected to `fields` and their ancestors.
    pub plan: Plan,
    /// The output schema of `plan`, which `fields` refer to.
    pub outputs: SchemaIndex,
    /// The fields, in depth-first order. There may be none.
    pub fields: Vec<ScanField>,
    /// Selects the keys that the inference of a type must record as hidden keys.
    pub key_filter: Option<KeyFilter>,
}

impl Scan {
    /// Creates the scan of `fields` in the output of `plan`, each given by its child positions and
    /// its path, in depth-first order.
    pub(crate) fn new(
        step: StepRef,
        kind: ScanKind,
        plan: &Plan,
        fields: &[(Vec<usize>, String)],
        key_filter: Option<KeyFilter>,
    ) -> Self {
        let all_outputs = SchemaIndex::new(plan.output().clone());
        let arguments: Vec<_> = fields
            .iter()
            .filter_map(|(positions, path)| Some((all_outputs.find_descendant(positions)?, path)))
            .collect();
        let mut projection = Projection::EMPTY;
        for &(argument, _) in &arguments {
            let mut scanned = argument;
            if kind == ScanKind::PivotKeys {
                let entries = all_outputs.children(argument);
                let mut entry_fields = entries.flat_map(|entries| all_outputs.children(entries));
                scanned = entry_fields.next().unwrap_or(argument);
            }
            if let Some(selected) = projection.select_field(&all_outputs, scanned) {
                *selected = Projection::All;
            }
        }
        let plan = plan.project_valid_output(&all_outputs, &mut projection);
        let (_, new_indices) = projection.project_schema(&all_outputs);
        let fields = arguments.into_iter().map(|(argument, path)| ScanField {
            path: path.clone(),
            argument: new_indices[argument.index()],
        });
        Self {
            step,
            kind,
            outputs: SchemaIndex::new(plan.output().clone()),
            plan,
            fields: fields.collect(),
            key_filter,
        }
    }
}

impl fmt::Debug for Scan {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter
            .debug_struct("Scan")
            .field("step", &self.step)
            .field("kind", &self.kind)
            .field("plan", &self.plan)
            .field("fields", &self.fields)
            .finish_non_exhaustive()
    }
}

/// One field of a [`Scan`].
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ScanField {
    /// The path of the field before the step. It identifies the field across input schemas.
    pub path: String,
    /// The field, which has the form of a [`TransformCall::argument`](super::TransformCall). For
    /// [`ScanKind::PivotKeys`], the entries may lack the value or a part of it.
    pub argument: FieldIndex,
}

/// What a [`Scan`] collects from each field.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ScanKind {
    /// The [`Resolution::Type`] of JSON text.
    JsonType {
        /// Whether malformed text is skipped. Otherwise it is an error.
        skip_invalid: bool,
    },
    /// The [`Resolution::Type`] of a Variant.
    VariantType {
        /// Whether a malformed Variant is skipped. Otherwise it is an error.
        skip_invalid: bool,
    },
    /// The [`Resolution::Keys`] of a map or a list of entries, at most [`MAX_PIVOT_KEYS`].
    PivotKeys,
}

/// The result of a [`Scan`] for one field, from all rows of all inputs.
#[derive(Clone, Debug, PartialEq)]
pub enum Resolution {
    /// The data type and the metadata of the parsed values. The name and nullability are ignored.
    Type(Field),
    /// The distinct keys, in any order. The recipe sorts them.
    Keys(Vec<String>),
}
