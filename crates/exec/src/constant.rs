//! Builds the arrays of constant nodes.

use std::sync::Arc;

use arrow_array::{
    Array, ArrayRef, BinaryArray, BooleanArray, Float64Array, Int64Array, StringArray, UInt8Array,
    make_array,
};
use arrow_buffer::{ArrowNativeType, Buffer, i256};
use arrow_cast::{CastOptions, cast_with_options};
use arrow_data::ArrayData;
use arrow_schema::{ArrowError, DataType};
use arrow_select::take::take;
use nestwright_schema_ops::get_plain_type;
use nestwright_schema_ops::plan::Literal;

use crate::nulls::try_new_null_array;

/// A [`Literal`] or a null that was converted to the type of its node.
#[derive(Debug)]
pub(crate) enum Constant {
    Null(DataType),
    /// An array of length 1.
    Value(ArrayRef),
    /// The 64-bit integer `start + step * row_index`.
    Sequence {
        start: i64,
        step: i64,
    },
}

impl Constant {
    /// Converts `literal`, where `None` is null. Returns `None` if it is not a value of
    /// `data_type`, which is always the case for a parameter.
    pub(crate) fn new(literal: Option<&Literal>, data_type: &DataType) -> Option<Self> {
        let Some(literal) = literal else {
            return Some(Self::Null(data_type.clone()));
        };
        let plain_type = get_plain_type(data_type);
        let array: ArrayRef = match literal {
            Literal::Parameter(_) => return None,
            &Literal::Sequence { start, step } => {
                return (*data_type == DataType::Int64).then_some(Self::Sequence { start, step });
            }
            Literal::Integer(value) if plain_type.is_floating() => {
                Arc::new(Float64Array::from(vec![*value as f64]))
            }
            Literal::Integer(value) => build_integer_array(*value, plain_type)?,
            Literal::Float(value) => Arc::new(Float64Array::from(vec![*value])),
            Literal::Boolean(value) => Arc::new(BooleanArray::from(vec![*value])),
            Literal::Text(value) => Arc::new(StringArray::from(vec![value.as_str()])),
            Literal::Bytes(value) => Arc::new(BinaryArray::from(vec![value.as_slice()])),
        };
        let options = CastOptions {
            safe: false,
            ..CastOptions::default()
        };
        let plain_array = cast_with_options(&array, plain_type, &options).ok()?;
        let array = cast_with_options(&plain_array, data_type, &options).ok()?;
        (array.data_type() == data_type).then_some(Self::Value(array))
    }

    /// Returns the values of `len` rows, of which the first has the index `first_row` in the input.
    pub(crate) fn build_array(&self, first_row: u64, len: usize) -> Result<ArrayRef, ArrowError> {
        match self {
            Self::Null(data_type) => try_new_null_array(data_type, len),
            Self::Value(value) => take(value, &UInt8Array::from_value(0, len), None),
            Self::Sequence { start, step } => {
                let values = (first_row as i64..)
                    .take(len)
                    .map(|row| start.wrapping_add(step.wrapping_mul(row)));
                Ok(Arc::new(Int64Array::from_iter_values(values)))
            }
        }
    }
}

/// Returns an array of `data_type`, which is stored as integers, with the stored integer `value`.
/// Returns `None` if `value` is out of range.
fn build_integer_array(value: i128, data_type: &DataType) -> Option<ArrayRef> {
    let buffer = match (data_type, data_type.primitive_width()?) {
        (DataType::UInt8, _) => to_buffer::<u8>(value)?,
        (DataType::UInt16, _) => to_buffer::<u16>(value)?,
        (DataType::UInt32, _) => to_buffer::<u32>(value)?,
        (DataType::UInt64, _) => to_buffer::<u64>(value)?,
        (_, 1) => to_buffer::<i8>(value)?,
        (_, 2) => to_buffer::<i16>(value)?,
        (_, 4) => to_buffer::<i32>(value)?,
        (_, 8) => to_buffer::<i64>(value)?,
        (_, 16) => to_buffer::<i128>(value)?,
        _ => Buffer::from_slice_ref([i256::from_i128(value)]),
    };
    let builder = ArrayData::builder(data_type.clone()).len(1);
    builder.add_buffer(buffer).build().ok().map(make_array)
}

fn to_buffer<T: ArrowNativeType + TryFrom<i128>>(value: i128) -> Option<Buffer> {
    Some(Buffer::from_slice_ref([T::try_from(value).ok()?]))
}
