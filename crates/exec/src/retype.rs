//! Replaces selected arrays of a batch, at any depth, by arrays of another type. The structure that
//! contains them is preserved.

use std::sync::Arc;

use arrow_array::{Array, ArrayRef, RecordBatch, RecordBatchOptions, make_array};
use arrow_buffer::{ArrowNativeType, NullBuffer, ScalarBuffer};
use arrow_cast::{CastOptions, cast_with_options};
use arrow_data::ArrayData;
use arrow_schema::{ArrowError, DataType, Field, FieldRef, Schema, SchemaRef};
use nestwright_schema_ops::plan::{Shape, with_children};
use nestwright_schema_ops::{Hint, quote_name};

/// Why an array could not be replaced.
#[derive(Debug, thiserror::Error)]
#[error("field {}: {message}", self.get_path())]
pub struct RetypeError {
    /// The field names from the array up to its top-level column.
    reversed_path: Vec<String>,
    /// What failed, with the value.
    pub message: String,
    /// A suggestion for correcting the error.
    pub hint: Option<Hint>,
}

impl RetypeError {
    /// Creates an error without a path. [`replace_arrays`] adds the path.
    pub fn new(message: impl Into<String>, hint: Option<Hint>) -> Self {
        Self {
            reversed_path: Vec::new(),
            message: message.into(),
            hint,
        }
    }

    /// Returns the path of the field.
    pub fn get_path(&self) -> String {
        let names = self.reversed_path.iter().rev();
        let segments: Vec<_> = names.map(|name| quote_name(name)).collect();
        segments.join(".")
    }

    /// Prepends the field `name` to the path.
    fn with_parent_field(mut self, name: &str) -> Self {
        self.reversed_path.push(name.to_owned());
        self
    }
}

impl From<ArrowError> for RetypeError {
    fn from(error: ArrowError) -> Self {
        Self::new(error.to_string(), None)
    }
}

/// Casts `array` to `target_type` with Arrow's kernel, but fails where that would return a null.
///
/// # Errors
///
/// If a value or the type cannot be cast.
pub fn cast_strictly(array: &dyn Array, target_type: &DataType) -> Result<ArrayRef, ArrowError> {
    let options = CastOptions {
        safe: false,
        ..CastOptions::default()
    };
    let array = cast_with_options(array, target_type, &options)?;
    if array.data_type() == target_type {
        return Ok(array);
    }
    // The kernel ignores the requested child fields of a run-end encoded type.
    let builder = array.to_data().into_builder();
    Ok(make_array(builder.data_type(target_type.clone()).build()?))
}

/// Returns the values of the primitive `array`, which must store them as `T`, regardless of its
/// data type.
pub fn get_native_values<T: ArrowNativeType>(array: &dyn Array) -> ScalarBuffer<T> {
    let data = array.to_data();
    ScalarBuffer::new(data.buffers()[0].clone(), data.offset(), data.len())
}

/// Returns the fields of the child arrays of `data_type`. A dictionary is treated as a leaf.
pub fn get_child_fields(data_type: &DataType) -> Vec<FieldRef> {
    match data_type {
        DataType::Union(fields, _) => fields.iter().map(|(_, field)| field.clone()).collect(),
        DataType::RunEndEncoded(run_ends, values) => vec![run_ends.clone(), values.clone()],
        other => Shape::from_data_type(other).children().to_vec(),
    }
}

/// Returns `data_type` with its [child fields](get_child_fields) replaced by `children`.
pub fn with_child_fields(data_type: &DataType, children: Vec<FieldRef>) -> DataType {
    match data_type {
        DataType::Union(fields, mode) => DataType::Union(
            fields.iter().map(|(id, _)| id).zip(children).collect(),
            *mode,
        ),
        DataType::RunEndEncoded(..) => {
            DataType::RunEndEncoded(children[0].clone(), children[1].clone())
        }
        other => with_children(other, children),
    }
}

/// Returns whether `data_type`, or a type inside it, satisfies `predicate`.
pub fn type_contains(data_type: &DataType, predicate: &dyn Fn(&DataType) -> bool) -> bool {
    predicate(data_type)
        || get_child_fields(data_type)
            .iter()
            .any(|child| type_contains(child.data_type(), predicate))
}

/// Returns whether `schema` has a type that satisfies `predicate` at any depth.
pub fn schema_contains_type(schema: &Schema, predicate: &dyn Fn(&DataType) -> bool) -> bool {
    schema
        .fields()
        .iter()
        .any(|field| type_contains(field.data_type(), predicate))
}

/// Returns `schema` with each type replaced for which `get_new_type` returns a new one. It is
/// called depth first, and not for the children of a replaced type.
pub fn retype_schema(
    schema: &Schema,
    get_new_type: &mut dyn FnMut(&DataType) -> Option<DataType>,
) -> SchemaRef {
    let fields: Vec<_> = schema
        .fields()
        .iter()
        .map(|field| retype_field(field, get_new_type))
        .collect();
    Arc::new(Schema::new_with_metadata(fields, schema.metadata().clone()))
}

/// Like [`retype_schema`], for one field.
pub fn retype_field(
    field: &Field,
    get_new_type: &mut dyn FnMut(&DataType) -> Option<DataType>,
) -> FieldRef {
    let old_type = field.data_type();
    let data_type = get_new_type(old_type).unwrap_or_else(|| {
        let children = get_child_fields(old_type)
            .iter()
            .map(|child| retype_field(child, get_new_type))
            .collect();
        with_child_fields(old_type, children)
    });
    Arc::new(field.clone().with_data_type(data_type))
}

/// Replaces single arrays for [`replace_arrays`].
pub trait ArrayReplacer {
    /// Returns whether to replace the arrays that have `data_type` before or after the replacement.
    fn should_replace(&self, data_type: &DataType) -> bool;

    /// Returns the replacement of `array`, with `target_type`. Slots that are null in
    /// `parent_nulls` are under a null struct, and may contain any value.
    ///
    /// # Errors
    ///
    /// If a value has no equivalent in `target_type`.
    fn replace_array(
        &mut self,
        array: ArrayRef,
        target_type: &DataType,
        parent_nulls: Option<&NullBuffer>,
    ) -> Result<ArrayRef, RetypeError>;
}

/// A selection predicate and a replacement function.
impl<P, F> ArrayReplacer for (P, F)
where
    P: Fn(&DataType) -> bool,
    F: FnMut(ArrayRef, &DataType) -> Result<ArrayRef, RetypeError>,
{
    fn should_replace(&self, data_type: &DataType) -> bool {
        let (predicate, _) = self;
        predicate(data_type)
    }

    fn replace_array(
        &mut self,
        array: ArrayRef,
        target_type: &DataType,
        _: Option<&NullBuffer>,
    ) -> Result<ArrayRef, RetypeError> {
        let (_, replace) = self;
        replace(array, target_type)
    }
}

/// Converts `batch` to `schema`, which must have the same structure. `replacer` is called depth
/// first for the arrays that it selects.
///
/// # Errors
///
/// Those of `replacer`, with the path of the field.
pub fn replace_arrays(
    batch: &RecordBatch,
    schema: &SchemaRef,
    replacer: &mut dyn ArrayReplacer,
) -> Result<RecordBatch, RetypeError> {
    let mut columns = Vec::with_capacity(batch.num_columns());
    for (column, field) in batch.columns().iter().zip(schema.fields()) {
        if is_unchanged(column.data_type(), field.data_type(), replacer) {
            columns.push(column.clone());
        } else {
            let data = replace_data(column.to_data(), field.data_type(), None, replacer);
            columns.push(make_array(
                data.map_err(|error| error.with_parent_field(field.name()))?,
            ));
        }
    }
    let options = RecordBatchOptions::new().with_row_count(Some(batch.num_rows()));
    Ok(RecordBatch::try_new_with_options(
        schema.clone(),
        columns,
        &options,
    )?)
}

/// Returns whether an array of `source_type` already has `target_type`, and contains no array that
/// `replacer` selects.
fn is_unchanged(
    source_type: &DataType,
    target_type: &DataType,
    replacer: &dyn ArrayReplacer,
) -> bool {
    source_type == target_type
        && !type_contains(source_type, &|data_type| replacer.should_replace(data_type))
}

/// Like [`replace_arrays`], for the array `data` and its `target_type`. `parent_nulls` are the
/// nulls of the structs that contain it.
///
/// # Errors
///
/// Those of `replacer`.
pub fn replace_data(
    data: ArrayData,
    target_type: &DataType,
    parent_nulls: Option<&NullBuffer>,
    replacer: &mut dyn ArrayReplacer,
) -> Result<ArrayData, RetypeError> {
    if replacer.should_replace(data.data_type()) || replacer.should_replace(target_type) {
        return Ok(replacer
            .replace_array(make_array(data), target_type, parent_nulls)?
            .to_data());
    }
    if is_unchanged(data.data_type(), target_type, replacer) {
        return Ok(data);
    }
    // With an offset, the slots of the children are not aligned with those of `data`.
    let nulls = if data.offset() == 0 {
        NullBuffer::union(parent_nulls, data.nulls())
    } else {
        None
    };
    let child_nulls = match (target_type, &nulls) {
        (DataType::Struct(_), _) => nulls.clone(),
        (DataType::FixedSizeList(_, length), Some(nulls)) => Some(nulls.expand(*length as usize)),
        _ => None,
    };
    let mut children = Vec::new();
    for (child, field) in data.child_data().iter().zip(get_child_fields(target_type)) {
        let child_nulls = child_nulls
            .as_ref()
            .filter(|nulls| nulls.len() == child.len());
        let result = replace_data(child.clone(), field.data_type(), child_nulls, replacer);
        children.push(result.map_err(|error| {
            if matches!(target_type, DataType::Struct(_)) {
                error.with_parent_field(field.name())
            } else {
                error
            }
        })?);
    }
    let mut builder = data.into_builder().data_type(target_type.clone());
    // A replacement may be null wherever an ancestor is, but Arrow allows a required child to be
    // null only where its direct parent is.
    if child_nulls.is_some() {
        builder = builder.nulls(nulls);
    }
    Ok(builder.child_data(children).build()?)
}

#[cfg(test)]
mod tests {
    use arrow_array::{FixedSizeListArray, Int32Array, StructArray};

    use super::*;
    use crate::nulls::add_nulls;

    /// Makes each integer null where an ancestor is.
    struct NullPropagator;

    impl ArrayReplacer for NullPropagator {
        fn should_replace(&self, data_type: &DataType) -> bool {
            *data_type == DataType::Int32
        }

        fn replace_array(
            &mut self,
            array: ArrayRef,
            _: &DataType,
            parent_nulls: Option<&NullBuffer>,
        ) -> Result<ArrayRef, RetypeError> {
            Ok(add_nulls(&array, parent_nulls.unwrap())?)
        }
    }

    #[test]
    fn required_replacement_may_be_null_under_a_null_grandparent() {
        let leaf: ArrayRef = Arc::new(Int32Array::from(vec![1, 2]));
        let parent = StructArray::try_from(vec![("leaf", leaf)]).unwrap();
        let item = Arc::new(Field::new_list_field(parent.data_type().clone(), true));
        let nulls = NullBuffer::from(vec![false, true]);
        let lists = FixedSizeListArray::new(item, 1, Arc::new(parent), Some(nulls));
        let output = replace_data(
            lists.to_data(),
            lists.data_type(),
            None,
            &mut NullPropagator,
        );
        assert_eq!(output.unwrap(), lists.to_data());
    }
}
