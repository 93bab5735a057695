//! Builds an unshredded Variant array from JSON text.

use std::collections::HashSet;
use std::sync::Arc;

use arrow_array::{ArrayRef, BinaryArray, StructArray};
use arrow_buffer::{NullBuffer, OffsetBuffer};
use arrow_schema::{ArrowError, DataType, Fields};
use jiter::{Jiter, Peek};
use nestwright_schema_ops::plan::Shape;
use parquet_variant::{
    MAX_NESTING_DEPTH, ObjectFieldBuilder, Variant, VariantBuilder, VariantBuilderExt,
    VariantDecimal4, VariantDecimal8, VariantDecimal16,
};

use super::storage::{METADATA_NAME, VALUE_NAME, build_depth_error};
use crate::error::{Error, ErrorKind};
use crate::number::is_integer_literal;

/// Builds the `metadata` and `value` arrays of one Variant field.
pub(crate) struct VariantColumnBuilder {
    fields: Fields,
    metadata: BinaryValues,
    values: BinaryValues,
}

impl VariantColumnBuilder {
    /// Creates the builder of `storage_type`. Fails unless that is an unshredded Variant.
    pub(crate) fn new(storage_type: &DataType) -> Result<Self, Error> {
        let fields = Fields::from(Shape::from_data_type(storage_type).children());
        let has_field = |name| fields.find(name).is_some();
        if fields.len() != 2 || !has_field(METADATA_NAME) || !has_field(VALUE_NAME) {
            return Err(ErrorKind::UnsupportedType(storage_type.clone()).into());
        }
        Ok(Self {
            fields,
            metadata: BinaryValues::new(),
            values: BinaryValues::new(),
        })
    }

    /// Appends the value whose text is `json`. After an error, nothing has been appended.
    pub(crate) fn append_json(&mut self, json: &[u8]) -> Result<(), Error> {
        let mut builder = VariantBuilder::new();
        let mut parser = Jiter::new(json).with_allow_inf_nan();
        let peek = parser.peek()?;
        append_value(&mut parser, peek, &mut builder, 0)?;
        let (metadata, value) = builder.try_finish()?;
        self.metadata.push(&metadata);
        self.values.push(&value);
        Ok(())
    }

    /// Truncates the column to `length` values, or pads it with the placeholders of nulls.
    pub(crate) fn resize(&mut self, length: usize) {
        self.metadata.resize(length);
        self.values.resize(length);
    }

    /// Returns the array of the storage type, with `nulls`.
    pub(crate) fn build_array(self, nulls: Option<NullBuffer>) -> Result<ArrayRef, Error> {
        let metadata = self.metadata.build_array()?;
        let values = self.values.build_array()?;
        let columns = self.fields.iter().map(|field| {
            let is_metadata = field.name() == METADATA_NAME;
            arrow_cast::cast(
                if is_metadata { &metadata } else { &values },
                field.data_type(),
            )
        });
        let columns = columns.collect::<Result<_, _>>()?;
        Ok(Arc::new(StructArray::try_new(self.fields, columns, nulls)?))
    }
}

struct BinaryValues {
    bytes: Vec<u8>,
    /// The start of each value, and then the end of the last.
    offsets: Vec<i32>,
}

impl BinaryValues {
    fn new() -> Self {
        Self {
            bytes: Vec::new(),
            offsets: vec![0],
        }
    }

    /// Returns the end of the last value. [`Self::build_array`] fails if it has saturated.
    fn get_end_offset(&self) -> i32 {
        self.bytes.len().try_into().unwrap_or(i32::MAX)
    }

    fn push(&mut self, value: &[u8]) {
        self.bytes.extend_from_slice(value);
        self.offsets.push(self.get_end_offset());
    }

    fn resize(&mut self, length: usize) {
        self.offsets.resize(length + 1, self.get_end_offset());
        self.bytes.truncate(self.offsets[length] as usize);
    }

    fn build_array(self) -> Result<BinaryArray, ArrowError> {
        if self.get_end_offset() == i32::MAX {
            return Err(ArrowError::OffsetOverflowError(self.bytes.len()));
        }
        BinaryArray::try_new(
            OffsetBuffer::new(self.offsets.into()),
            self.bytes.into(),
            None,
        )
    }
}

/// Parses the value that starts with `peek` and is inside `depth` containers into `builder`.
fn append_value(
    parser: &mut Jiter,
    peek: Peek,
    builder: &mut impl VariantBuilderExt,
    depth: usize,
) -> Result<(), Error> {
    match peek {
        Peek::Null => builder.append_value(parser.known_null()?),
        Peek::True | Peek::False => builder.append_value(parser.known_bool(peek)?),
        Peek::String => builder.append_value(parser.known_str()?),
        Peek::Array | Peek::Object if depth >= MAX_NESTING_DEPTH => {
            return Err(build_depth_error());
        }
        Peek::Array => {
            let mut list = builder.try_new_list()?;
            let mut next_peek = parser.known_array()?;
            while let Some(peek) = next_peek {
                append_value(parser, peek, &mut list, depth + 1)?;
                next_peek = parser.array_step()?;
            }
            list.finish();
        }
        Peek::Object => {
            let mut object = builder.try_new_object()?;
            let mut keys = HashSet::new();
            let mut next_key = parser.known_object()?.map(str::to_owned);
            while let Some(key) = next_key {
                let peek = parser.peek()?;
                let mut field = ObjectFieldBuilder::new(&key, &mut object);
                append_value(parser, peek, &mut field, depth + 1)
                    .map_err(|error| error.with_parent_field(&key))?;
                if let Some(key) = keys.replace(key) {
                    return Err(Error::from(ErrorKind::DuplicateKey).with_parent_field(&key));
                }
                next_key = parser.next_key()?.map(str::to_owned);
            }
            object.finish();
        }
        _ => {
            let start = parser.current_index();
            parser.known_skip(peek)?;
            let text = String::from_utf8_lossy(parser.slice_to_current(start));
            let number = parse_number(&text);
            builder.append_value(
                number.ok_or_else(|| Error::from_type_mismatch(&text, &DataType::Float64))?,
            );
        }
    }
    Ok(())
}

/// Returns the JSON number `text` as the narrowest integer or decimal. With an exponent or a fraction
/// of too many digits it is a double. Returns `None` if it is out of range.
fn parse_number(text: &str) -> Option<Variant<'static, 'static>> {
    if let Ok(integer) = text.parse::<i64>() {
        return (i8::try_from(integer).map(Variant::from))
            .or_else(|_| i16::try_from(integer).map(Variant::from))
            .or_else(|_| i32::try_from(integer).map(Variant::from))
            .ok()
            .or(Some(integer.into()));
    }
    parse_decimal(text).or_else(|| {
        let double: f64 = text.parse().ok()?;
        let is_overflow = double.is_infinite() && !text.ends_with("Infinity");
        (!is_overflow && !is_integer_literal(text.as_bytes())).then(|| double.into())
    })
}

fn parse_decimal(text: &str) -> Option<Variant<'static, 'static>> {
    let (integer_digits, fraction_digits) = text.split_once('.').unwrap_or((text, ""));
    let unscaled: i128 = [integer_digits, fraction_digits].concat().parse().ok()?;
    let scale = u8::try_from(fraction_digits.len()).ok()?;
    let decimal4 = || {
        Some(
            VariantDecimal4::try_new(unscaled.try_into().ok()?, scale)
                .ok()?
                .into(),
        )
    };
    let decimal8 = || {
        Some(
            VariantDecimal8::try_new(unscaled.try_into().ok()?, scale)
                .ok()?
                .into(),
        )
    };
    let decimal16 = || Some(VariantDecimal16::try_new(unscaled, scale).ok()?.into());
    decimal4().or_else(decimal8).or_else(decimal16)
}
