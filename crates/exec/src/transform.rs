//! The transform stage: replaces some fields with the results of functions, and builds new parent
//! arrays around them and their unchanged siblings.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicU64, Ordering};

use arrow_array::cast::AsArray;
use arrow_array::{Array, ArrayRef, RecordBatch, RecordBatchOptions};
use arrow_schema::{ArrowError, DataType, Field, FieldRef, Fields, SchemaRef};
use nestwright_schema_ops::plan::{FieldIndex, Shape, Transform, TransformCall, TransformFunction};

use crate::array_transform::ArrayTransform;
use crate::error::{CompileError, Error};
use crate::function::FunctionOutput;
use crate::list::{ListParts, is_valid_map_entries};
use crate::nulls::{get_logical_nulls, remove_nulls};
#[cfg(feature = "json")]
use crate::parse::{JsonParser, VariantParser};
use crate::pivot::Pivoter;
use crate::take::build_struct;
#[cfg(feature = "json")]
use crate::to_json::JsonFormatter;
use crate::visibility::ParentArray;

/// The number of slots in the leaves of the results above which a bounded batch is split. A null
/// takes as much memory as a value, so the size of the input does not bound that of the results.
const MAX_BATCH_SLOTS: usize = 1 << 22;

/// A compiled transform stage.
#[derive(Debug)]
pub(crate) struct Transformer {
    columns: Vec<FieldEdit>,
    output_schema: SchemaRef,
    max_batch_rows: usize,
}

/// The change to one field that is, or contains, the argument of a call.
#[derive(Debug)]
struct FieldEdit {
    /// The position of the field among its siblings.
    position: usize,
    /// The path of the field, for errors and counts.
    path: String,
    output_field: FieldRef,
    kind: EditKind,
}

#[derive(Debug)]
enum EditKind {
    Call {
        function: Box<dyn ArrayTransform>,
        /// The number of invalid values that have become null.
        invalid_count: AtomicU64,
    },
    Struct(Fields, Vec<FieldEdit>),
    List(Box<FieldEdit>),
}

impl Transformer {
    /// Compiles `stage`, or returns the first invariant that it violates.
    pub(crate) fn new(stage: &Transform) -> Result<Self, CompileError> {
        let calls = &stage.calls;
        let field_count = stage.inputs.field_count();
        let is_argument = |call: &TransformCall| (1..field_count).contains(&call.argument.index());
        if !calls.iter().all(is_argument)
            || !calls.is_sorted_by(|left, right| {
                left.argument < right.argument
                    && !stage.inputs.contains(left.argument, right.argument)
            })
            || Transform::new(stage.inputs.clone(), calls.clone(), Default::default())
                .output
                .fields()
                != stage.output.fields()
        {
            return Err(CompileError::InvalidPlan(
                "the calls of a transform stage do not map its input schema to its output schema"
                    .into(),
            ));
        }
        let leaf_count: usize = calls.iter().map(|call| count_leaves(&call.result)).sum();
        Ok(Self {
            columns: compile_edits(stage, FieldIndex::ROW, stage.output.fields())?,
            output_schema: stage.output.clone(),
            max_batch_rows: MAX_BATCH_SLOTS.div_ceil(leaf_count.max(1)),
        })
    }

    /// Returns the maximum number of rows of a bounded batch.
    pub(crate) fn max_batch_rows(&self) -> usize {
        self.max_batch_rows
    }

    /// Applies the calls to `batch`, which must have the stage's input types.
    pub(crate) fn transform_batch(&self, batch: &RecordBatch) -> Result<RecordBatch, Error> {
        let columns = apply_edits(&self.columns, batch.columns(), &ParentArray::ROW)?;
        let options = RecordBatchOptions::new().with_row_count(Some(batch.num_rows()));
        RecordBatch::try_new_with_options(self.output_schema.clone(), columns, &options).map_err(
            |error| Error::InvalidPlan {
                reason: error.to_string(),
            },
        )
    }

    /// Adds the number of invalid values of each call that had any to `counts`, by path.
    pub(crate) fn add_invalid_value_counts(&self, counts: &mut BTreeMap<String, u64>) {
        let mut pending_edits: Vec<_> = self.columns.iter().collect();
        while let Some(edit) = pending_edits.pop() {
            match &edit.kind {
                EditKind::Call { invalid_count, .. } => {
                    if let count @ 1.. = invalid_count.load(Ordering::Relaxed) {
                        *counts.entry(edit.path.clone()).or_default() += count;
                    }
                }
                EditKind::Struct(_, children) => pending_edits.extend(children),
                EditKind::List(item) => pending_edits.push(item),
            }
        }
    }
}

fn count_leaves(field: &Field) -> usize {
    let children = Shape::from_data_type(field.data_type()).children();
    children
        .iter()
        .map(|child| count_leaves(child))
        .sum::<usize>()
        .max(1)
}

/// Compiles the changes to the children of the input field `parent`, which become `output_fields`.
fn compile_edits(
    stage: &Transform,
    parent: FieldIndex,
    output_fields: &[FieldRef],
) -> Result<Vec<FieldEdit>, CompileError> {
    let inputs = &stage.inputs;
    let mut edits = Vec::new();
    for (position, (index, output_field)) in inputs.children(parent).zip(output_fields).enumerate()
    {
        if stage.get_calls_within(index).is_empty() {
            continue;
        }
        let path = inputs.format_path(index);
        let build_error =
            |reason| CompileError::InvalidPlan(format!("cannot transform {path}: {reason}"));
        let kind = match (stage.find_call(index), output_field.data_type()) {
            (Some(call), _) => EditKind::Call {
                function: resolve_transform(inputs.field(index), call).map_err(build_error)?,
                invalid_count: AtomicU64::new(0),
            },
            (None, DataType::Struct(fields)) => {
                EditKind::Struct(fields.clone(), compile_edits(stage, index, fields)?)
            }
            (None, DataType::Map(entries, _)) if !is_valid_map_entries(entries) => {
                return Err(build_error(
                    "its entries lack a required key or a value".into(),
                ));
            }
            (None, list_type) => {
                let items =
                    compile_edits(stage, index, Shape::from_data_type(list_type).children())?;
                let item = items
                    .into_iter()
                    .next()
                    .expect("the list contains an argument");
                EditKind::List(Box::new(item))
            }
        };
        edits.push(FieldEdit {
            position,
            path,
            output_field: output_field.clone(),
            kind,
        });
    }
    Ok(edits)
}

/// Returns the implementation of `call` for the field `argument`, or the reason that there is none.
#[cfg_attr(not(feature = "json"), allow(unused_variables))]
fn resolve_transform(
    argument: &FieldRef,
    call: &TransformCall,
) -> Result<Box<dyn ArrayTransform>, String> {
    let result = &call.result;
    Ok(match call.function {
        TransformFunction::Pivot { drop_extra } => Box::new(Pivoter::new(result, drop_extra)?),
        #[cfg(feature = "json")]
        TransformFunction::ParseJson(options) => Box::new(JsonParser::new(result, options)?),
        #[cfg(feature = "json")]
        TransformFunction::ParseVariant(options) => Box::new(VariantParser::new(result, options)?),
        #[cfg(feature = "json")]
        TransformFunction::ToJson => Box::new(JsonFormatter::new(argument, result)),
        #[cfg(not(feature = "json"))]
        _ => return Err("that requires the Cargo feature `json`".into()),
    })
}

/// Returns `arrays`, the children of `parent`, after `edits`.
fn apply_edits(
    edits: &[FieldEdit],
    arrays: &[ArrayRef],
    parent: &ParentArray,
) -> Result<Vec<ArrayRef>, Error> {
    let mut arrays = arrays.to_vec();
    for edit in edits {
        arrays[edit.position] = edit.apply_to_array(&arrays[edit.position], parent)?;
    }
    Ok(arrays)
}

impl FieldEdit {
    /// Returns the array of the output field for `array`, which is a child of `parent`.
    fn apply_to_array(&self, array: &ArrayRef, parent: &ParentArray) -> Result<ArrayRef, Error> {
        let nulls = array.nulls();
        let mut this_array = ParentArray {
            nulls,
            lists: None,
            parent: Some(parent),
        };
        let result = match &self.kind {
            EditKind::Call {
                function,
                invalid_count,
            } => {
                let output = parent.visit_child(array, &self.path, |argument| {
                    function.transform_array(argument)
                })?;
                invalid_count.fetch_add(output.invalid_count, Ordering::Relaxed);
                self.adapt_result(output.values, array.len())
            }
            EditKind::Struct(fields, edits) => {
                let children = apply_edits(edits, array.as_struct().columns(), &this_array)?;
                build_struct(fields, children, nulls.cloned(), array.len())
            }
            EditKind::List(item) => {
                let lists = ListParts::from_array(array).expect("the input field is a list");
                let lists = lists.trim_values();
                this_array.lists = Some(&lists);
                let values = item.apply_to_array(lists.values(), &this_array)?;
                let item_field = item.output_field.clone();
                // SAFETY: every edit outputs the type of its field, and compilation checked that
                // this is valid for the entries of a map.
                Ok(unsafe { lists.into_array_with_values(item_field, values, nulls.cloned()) })
            }
        };
        result.map_err(|cause| Error::Arrow {
            path: self.path.clone(),
            cause,
        })
    }

    /// Checks that `values`, the result of a function, has the type of the output field and
    /// `expected_len`. For a required field it removes the nulls, which are not visible.
    fn adapt_result(&self, values: ArrayRef, expected_len: usize) -> Result<ArrayRef, ArrowError> {
        let output = FunctionOutput {
            values,
            failures: None,
        };
        output.check_shape(self.output_field.data_type(), expected_len)?;
        if !self.output_field.is_nullable() && get_logical_nulls(&output.values).is_some() {
            return remove_nulls(&output.values);
        }
        Ok(output.values)
    }
}
