//! Reconstructs Variant values from their `metadata`, `value` and `typed_value` arrays.

use std::ops::Range;

use arrow_array::cast::AsArray;
use arrow_array::{Array, StructArray};
use arrow_buffer::NullBuffer;
use arrow_schema::DataType;
use nestwright_schema_ops::text::format_type;

use super::encoded::{Encoded, EncodedArray, EncodedObject};
use super::scalar::{ReadScalarFn, Scalar, build_scalar_reader};
use super::storage::{
    METADATA_NAME, NULL_BYTES, TYPED_VALUE_NAME, VALUE_NAME, build_invalid_error,
};
use crate::array_view::{ArrayView, ElementRangeFn};
use crate::error::Error;

/// Reads the values of one Variant array, in any order.
pub(super) struct VariantReader<'a> {
    metadata: BinaryColumn<'a>,
    root: ValueGroup<'a>,
}

impl<'a> VariantReader<'a> {
    /// Creates the reader of `array`. Fails if its type is not the storage type of a Variant.
    pub(super) fn new(array: &'a dyn Array) -> Result<Self, Error> {
        let root = ValueGroup::new(array)?;
        let metadata = BinaryColumn::find(array.as_struct(), METADATA_NAME)?
            .ok_or_else(|| build_invalid_error("the field `metadata` is missing"))?;
        Ok(Self { metadata, root })
    }

    /// Returns the value at `index`, or `None` if the array is null there.
    #[inline]
    pub(super) fn read_value(&self, index: usize) -> Result<Option<Value<'_, 'a>>, Error> {
        if is_null(&self.root.nulls, index) {
            return Ok(None);
        }
        let metadata = self.metadata.get_bytes(index).unwrap_or_default();
        self.root.read_required_value(index, metadata).map(Some)
    }
}

/// A Variant value. `'r` is the lifetime of its reader, and `'a` that of the array.
pub(super) enum Value<'r, 'a> {
    Scalar(Scalar<'a>),
    Object(Object<'r, 'a>),
    Array(Elements<'r, 'a>),
}

impl<'a> From<Encoded<'a>> for Value<'_, 'a> {
    #[inline]
    fn from(encoded: Encoded<'a>) -> Self {
        match encoded {
            Encoded::Scalar(scalar) => Self::Scalar(scalar),
            Encoded::Object(object) => Self::Object(Object::Encoded(object)),
            Encoded::Array(array) => Self::Array(Elements::Encoded(array)),
        }
    }
}

pub(super) enum Object<'r, 'a> {
    Encoded(EncodedObject<'a>),
    Shredded {
        /// The shredded fields, sorted by key.
        fields: &'r [(&'a str, ValueGroup<'a>)],
        index: usize,
        metadata: &'a [u8],
        /// The encoding of an object with the other fields.
        remainder: Option<&'a [u8]>,
    },
}

impl<'r, 'a> Object<'r, 'a> {
    /// Calls `visit` with each key and its value, in the order of the keys. Adds the key to the
    /// path of an error.
    pub(super) fn visit_fields(
        self,
        mut visit: impl FnMut(&'a str, Value<'r, 'a>) -> Result<(), Error>,
    ) -> Result<(), Error> {
        let mut visit =
            |key, value| visit(key, value).map_err(|error| error.with_parent_field(key));
        match self {
            Self::Encoded(object) if object.has_sorted_keys() => {
                object.iter_fields().try_for_each(|field| {
                    let (key, value) = field?;
                    visit(key, value.into())
                })
            }
            Self::Shredded {
                fields,
                index,
                metadata,
                remainder: None,
            } => visit_shredded_fields(fields, index, metadata, visit),
            _ => (self.collect_sorted_fields()?.into_iter())
                .try_for_each(|(key, value)| visit(key, value)),
        }
    }

    fn collect_sorted_fields(self) -> Result<Vec<(&'a str, Value<'r, 'a>)>, Error> {
        let mut sorted_fields = Vec::new();
        let (encoded_object, shredded_fields) = match self {
            Self::Encoded(object) => (object, &[][..]),
            Self::Shredded {
                fields,
                index,
                metadata,
                remainder,
            } => {
                visit_shredded_fields(fields, index, metadata, |key, value| {
                    sorted_fields.push((key, value));
                    Ok(())
                })?;
                match Encoded::new(metadata, remainder.unwrap_or_default())? {
                    Encoded::Object(object) => (object, fields),
                    _ => {
                        let reason = "`typed_value` is an object, but `value` is not";
                        return Err(build_invalid_error(reason));
                    }
                }
            }
        };
        for field in encoded_object.iter_fields() {
            let (key, value) = field?;
            if shredded_fields
                .binary_search_by_key(&key, |(key, _)| key)
                .is_ok()
            {
                let reason = "`value` has this key, although it is shredded";
                return Err(build_invalid_error(reason).with_parent_field(key));
            }
            sorted_fields.push((key, value.into()));
        }
        sorted_fields.sort_by_key(|(key, _)| *key);
        check_unique_keys(&sorted_fields)?;
        Ok(sorted_fields)
    }
}

/// Calls `visit` for each of `fields` that is present at `index`.
#[inline]
fn visit_shredded_fields<'r, 'a>(
    fields: &'r [(&'a str, ValueGroup<'a>)],
    index: usize,
    metadata: &'a [u8],
    mut visit: impl FnMut(&'a str, Value<'r, 'a>) -> Result<(), Error>,
) -> Result<(), Error> {
    for (key, group) in fields {
        let value = group.read_value(index, metadata);
        if let Some(value) = value.map_err(|error| error.with_parent_field(key))? {
            visit(key, value)?;
        }
    }
    Ok(())
}

fn check_unique_keys<T>(sorted_fields: &[(&str, T)]) -> Result<(), Error> {
    match sorted_fields.windows(2).find(|pair| pair[0].0 == pair[1].0) {
        Some(pair) => {
            Err(build_invalid_error("an object has this key twice").with_parent_field(pair[0].0))
        }
        None => Ok(()),
    }
}

/// The elements of an array.
pub(super) enum Elements<'r, 'a> {
    Encoded(EncodedArray<'a>),
    Shredded {
        group: &'r ValueGroup<'a>,
        range: Range<usize>,
        metadata: &'a [u8],
    },
}

impl<'r, 'a> Elements<'r, 'a> {
    /// Calls `visit` with each element, in order.
    pub(super) fn visit_elements(
        self,
        mut visit: impl FnMut(Value<'r, 'a>) -> Result<(), Error>,
    ) -> Result<(), Error> {
        match self {
            Self::Encoded(array) => array
                .iter_elements()
                .try_for_each(|element| visit(element?.into())),
            Self::Shredded {
                group,
                mut range,
                metadata,
            } => range.try_for_each(|index| visit(group.read_required_value(index, metadata)?)),
        }
    }
}

/// A struct of `value` and `typed_value`, either of which may be absent.
pub(super) struct ValueGroup<'a> {
    nulls: Option<NullBuffer>,
    value: Option<BinaryColumn<'a>>,
    typed_value: Option<(Option<NullBuffer>, TypedColumn<'a>)>,
}

enum TypedColumn<'a> {
    Scalar(ReadScalarFn<'a>),
    /// The fields, sorted by key.
    Object(Vec<(&'a str, ValueGroup<'a>)>),
    Array(ElementRangeFn<'a>, Box<ValueGroup<'a>>),
}

impl<'a> ValueGroup<'a> {
    fn new(array: &'a dyn Array) -> Result<Self, Error> {
        let Some(group) = array.as_struct_opt() else {
            return Err(build_type_error("the storage", array, "a struct"));
        };
        let value = BinaryColumn::find(group, VALUE_NAME)?;
        let typed_value = match group.column_by_name(TYPED_VALUE_NAME) {
            Some(array) => Some((array.logical_nulls(), TypedColumn::new(array)?)),
            None if value.is_some() => None,
            None => {
                let reason = "the fields `value` and `typed_value` are both missing";
                return Err(build_invalid_error(reason));
            }
        };
        Ok(Self {
            nulls: group.nulls().cloned(),
            value,
            typed_value,
        })
    }

    /// Returns the value at `index`, or `None` if it is missing.
    #[inline]
    fn read_value(&self, index: usize, metadata: &'a [u8]) -> Result<Option<Value<'_, 'a>>, Error> {
        if is_null(&self.nulls, index) {
            return Ok(None);
        }
        let bytes = self.value.as_ref().and_then(|value| value.get_bytes(index));
        let typed_column = match (&self.typed_value, bytes) {
            (Some((nulls, column)), _) if !is_null(nulls, index) => column,
            (_, None) => return Ok(None),
            (_, Some(NULL_BYTES)) => return Ok(Some(Value::Scalar(Scalar::Null))),
            (_, Some(bytes)) => return Ok(Some(Encoded::new(metadata, bytes)?.into())),
        };
        // A Variant null beside a typed value is ignored, as on the route that decodes neither.
        let remainder = bytes.filter(|&bytes| bytes != NULL_BYTES);
        Ok(Some(match typed_column {
            TypedColumn::Object(fields) => Value::Object(Object::Shredded {
                fields,
                index,
                metadata,
                remainder,
            }),
            _ if remainder.is_some() => {
                let reason = "`value` and `typed_value` are both set, but not to an object";
                return Err(build_invalid_error(reason));
            }
            TypedColumn::Scalar(read_scalar) => Value::Scalar(read_scalar(index)),
            TypedColumn::Array(get_range, group) => Value::Array(Elements::Shredded {
                group,
                range: get_range(index),
                metadata,
            }),
        }))
    }

    /// Returns the value at `index`, or a Variant null if it is missing.
    #[inline]
    fn read_required_value(
        &self,
        index: usize,
        metadata: &'a [u8],
    ) -> Result<Value<'_, 'a>, Error> {
        let value = self.read_value(index, metadata)?;
        Ok(value.unwrap_or(Value::Scalar(Scalar::Null)))
    }
}

impl<'a> TypedColumn<'a> {
    fn new(array: &'a dyn Array) -> Result<Self, Error> {
        match ArrayView::new(array) {
            ArrayView::Struct(object) => {
                let mut fields = Vec::new();
                for (field, column) in object.fields().iter().zip(object.columns()) {
                    let key = field.name().as_str();
                    let group = ValueGroup::new(column);
                    fields.push((key, group.map_err(|error| error.with_parent_field(key))?));
                }
                fields.sort_by_key(|(key, _)| *key);
                check_unique_keys(&fields)?;
                Ok(Self::Object(fields))
            }
            ArrayView::List {
                elements,
                get_range,
            } if !matches!(array.data_type(), DataType::Map(..)) => {
                Ok(Self::Array(get_range, Box::new(ValueGroup::new(elements)?)))
            }
            _ => build_scalar_reader(array)
                .map(Self::Scalar)
                .ok_or_else(|| build_type_error("`typed_value`", array, "a Variant type")),
        }
    }
}

/// A `metadata` or `value` array, in any binary layout.
struct BinaryColumn<'a> {
    nulls: Option<NullBuffer>,
    read_scalar: ReadScalarFn<'a>,
}

impl<'a> BinaryColumn<'a> {
    /// Returns the column `name` of `group`, or `None` if there is none.
    fn find(group: &'a StructArray, name: &str) -> Result<Option<Self>, Error> {
        let Some(array) = group.column_by_name(name) else {
            return Ok(None);
        };
        let value_type = match ArrayView::new(array) {
            ArrayView::Encoded { values, .. } => values.data_type(),
            _ => array.data_type(),
        };
        use DataType::{Binary, BinaryView, LargeBinary, Null};
        let read_scalar = build_scalar_reader(array)
            .filter(|_| matches!(value_type, Binary | LargeBinary | BinaryView | Null))
            .ok_or_else(|| build_type_error(&format!("`{name}`"), array, "binary"))?;
        let nulls = array.logical_nulls();
        Ok(Some(Self { nulls, read_scalar }))
    }

    #[inline]
    fn get_bytes(&self, index: usize) -> Option<&'a [u8]> {
        match (!is_null(&self.nulls, index)).then(|| (self.read_scalar)(index)) {
            Some(Scalar::Binary(bytes)) => Some(bytes),
            _ => None,
        }
    }
}

#[inline]
fn is_null(nulls: &Option<NullBuffer>, index: usize) -> bool {
    nulls.as_ref().is_some_and(|nulls| nulls.is_null(index))
}

fn build_type_error(subject: &str, array: &dyn Array, expected: &str) -> Error {
    let actual = format_type(array.data_type());
    build_invalid_error(format!(
        "{subject} has the type {actual}, expected {expected}"
    ))
}
