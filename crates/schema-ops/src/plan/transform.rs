//! The stage that replaces fields with values of another structure.

use std::sync::Arc;

use arrow_schema::{FieldRef, Fields, Metadata, Schema, SchemaRef};

use super::schema_index::{FieldIndex, SchemaIndex};
use crate::types::with_children;

/// A stage that replaces some fields with the result of a function, and passes all other fields
/// through. Each input row becomes one output row.
#[derive(Clone, Debug)]
pub struct Transform {
    /// The input schema, which `calls` refer to.
    pub inputs: SchemaIndex,
    /// The replaced fields, in depth-first order. None is inside another, or in the key of a map.
    /// Projection pushdown removes a call whose result is not read, so there may be none.
    pub calls: Vec<TransformCall>,
    /// The output schema: the input schema with each argument replaced by its result.
    pub output: SchemaRef,
}

/// One field that a [`Transform`] replaces.
#[derive(Clone, Debug, PartialEq)]
pub struct TransformCall {
    /// The argument, at any depth, also inside lists. A value under a null ancestor is ignored.
    ///
    /// Each Variant at or inside it has the extension type
    /// [`VARIANT_EXTENSION`](crate::annotation::VARIANT_EXTENSION).
    pub argument: FieldIndex,
    /// The function that is applied to each value of `argument`.
    pub function: TransformFunction,
    /// The field that replaces `argument`. It has the same name, and is null where that is null.
    /// Projection pushdown never removes a part of it.
    pub result: FieldRef,
}

/// Identifies the function of a [`TransformCall`]. `nestwright-exec` has the implementations.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum TransformFunction {
    /// Parses JSON text as the type of the result, which is nullable. The argument is a string or a
    /// binary value in any layout, including a dictionary.
    ParseJson(ParseOptions),
    /// Converts a Variant, shredded or not, to the type of the result, which is nullable.
    ParseVariant(ParseOptions),
    /// Formats any value as JSON. The result is `Utf8` with the JSON extension type.
    ToJson,
    /// Converts a map, or any kind of list of structs, to a struct with one field for each key.
    ///
    /// The entries have exactly two fields: first the key, which is a string in any layout, and then
    /// the value. Each field of the result is named by its key, is nullable, and has the value's
    /// data type. A null key, a null entry, and a result key that one list repeats are errors.
    Pivot {
        /// Whether an entry whose key the result lacks is ignored. Otherwise it is an error.
        drop_extra: bool,
    },
}

/// How [`TransformFunction::ParseJson`] and [`TransformFunction::ParseVariant`] treat values that
/// do not match the type of the result.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct ParseOptions {
    /// Whether a key that the type lacks is ignored. Otherwise it is an error, also with
    /// `null_invalid`.
    pub drop_extra: bool,
    /// Whether the whole result is null for a value that is malformed or does not fit the type.
    /// Otherwise such a value is an error.
    pub null_invalid: bool,
}

impl TransformCall {
    /// Returns the value field of the argument's entries in `inputs`, if the function is a pivot.
    pub fn find_pivot_value(&self, inputs: &SchemaIndex) -> Option<FieldIndex> {
        let TransformFunction::Pivot { .. } = self.function else {
            return None;
        };
        inputs
            .children(inputs.children(self.argument).next()?)
            .nth(1)
    }
}

impl Transform {
    /// Creates a stage that applies `calls` to `inputs`, with `metadata` on its output schema.
    pub fn new(inputs: SchemaIndex, mut calls: Vec<TransformCall>, metadata: Metadata) -> Self {
        calls.sort_by_key(|call| call.argument);
        let fields = build_output_fields(&inputs, FieldIndex::ROW, &calls);
        Self {
            inputs,
            calls,
            output: Arc::new(Schema::new_with_metadata(fields, metadata)),
        }
    }

    /// Returns the call whose argument is the input field `index`.
    pub fn find_call(&self, index: FieldIndex) -> Option<&TransformCall> {
        self.get_calls_within(index)
            .first()
            .filter(|call| call.argument == index)
    }

    /// Returns the calls whose arguments are the input field `index` or are inside it. If there are
    /// none, the stage passes that field through.
    pub fn get_calls_within(&self, index: FieldIndex) -> &[TransformCall] {
        select_calls_within(&self.inputs, index, &self.calls)
    }
}

fn select_calls_within<'a>(
    inputs: &SchemaIndex,
    index: FieldIndex,
    calls: &'a [TransformCall],
) -> &'a [TransformCall] {
    let calls = &calls[calls.partition_point(|call| call.argument < index)..];
    &calls[..calls.partition_point(|call| inputs.contains(index, call.argument))]
}

/// Returns the children of the field `parent` of `inputs` after `calls`.
fn build_output_fields(
    inputs: &SchemaIndex,
    parent: FieldIndex,
    calls: &[TransformCall],
) -> Fields {
    let build_field = |index| {
        let field = inputs.field(index);
        match select_calls_within(inputs, index, calls) {
            [] => field.clone(),
            [call, ..] if call.argument == index => call.result.clone(),
            calls => {
                let children = build_output_fields(inputs, index, calls);
                let data_type = with_children(field.data_type(), children.iter().cloned());
                Arc::new(field.as_ref().clone().with_data_type(data_type))
            }
        }
    };
    inputs.children(parent).map(build_field).collect()
}
