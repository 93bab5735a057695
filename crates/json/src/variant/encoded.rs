//! Reads values in the Variant binary encoding, and validates each one as it is reached.

use arrow_schema::{
    ArrowError, DECIMAL32_MAX_PRECISION, DECIMAL64_MAX_PRECISION, DECIMAL128_MAX_PRECISION,
};
use parquet_variant::{
    MAX_NESTING_DEPTH, Variant, VariantBasicType, VariantListView, VariantMetadataView,
    VariantObjectView, VariantView,
};

use super::scalar::{Decimal, Scalar, TemporalType};
use super::storage::{build_depth_error, build_invalid_error};
use crate::error::Error;

/// A value whose header has been read.
#[derive(Clone, Copy)]
pub(super) enum Encoded<'a> {
    Scalar(Scalar<'a>),
    Object(EncodedObject<'a>),
    Array(EncodedArray<'a>),
}

impl<'a> Encoded<'a> {
    /// Reads the bytes `value`, whose object keys are in the dictionary `metadata`.
    pub(super) fn new(metadata: &'a [u8], value: &'a [u8]) -> Result<Self, Error> {
        let metadata = VariantMetadataView::try_new(metadata).map_err(convert_error)?;
        let view = VariantView::try_new(metadata, value).map_err(convert_error)?;
        Self::read_view(view, 0, &mut value.len())
    }

    /// Reads `view`, which is inside `depth` containers, and subtracts its size from
    /// `remaining_bytes`, which its siblings share.
    ///
    /// Offsets could make siblings overlap, so that a few bytes describe exponentially many values.
    /// With this check the work is linear in the size of the outermost value.
    #[inline]
    fn read_view(
        view: VariantView<'a, 'a>,
        depth: usize,
        remaining_bytes: &mut usize,
    ) -> Result<Self, Error> {
        let bytes = view.bytes().map_err(convert_error)?;
        *remaining_bytes = remaining_bytes
            .checked_sub(bytes.len())
            .ok_or_else(|| build_invalid_error("the values in an object or an array overlap"))?;
        let container = Container {
            depth,
            size: bytes.len(),
        };
        let encoded = match view.basic_type() {
            VariantBasicType::Primitive => return read_primitive(view, bytes).map(Self::Scalar),
            VariantBasicType::ShortString => {
                let text = str::from_utf8(&bytes[1..]);
                let text = text.map_err(|_| build_invalid_error("a string is not UTF-8"))?;
                return Ok(Self::Scalar(Scalar::String(text)));
            }
            _ if depth >= MAX_NESTING_DEPTH => return Err(build_depth_error()),
            VariantBasicType::Object => VariantObjectView::try_new(view.metadata(), bytes)
                .map(|view| Self::Object(EncodedObject { view, container })),
            VariantBasicType::Array => VariantListView::try_new(view.metadata(), bytes)
                .map(|view| Self::Array(EncodedArray { view, container })),
        };
        encoded.map_err(convert_error)
    }
}

/// The limits that an object or an array imposes on its children.
#[derive(Clone, Copy)]
struct Container {
    /// The number of enclosing containers.
    depth: usize,
    /// The size in bytes.
    size: usize,
}

#[derive(Clone, Copy)]
pub(super) struct EncodedObject<'a> {
    view: VariantObjectView<'a, 'a>,
    container: Container,
}

impl<'a> EncodedObject<'a> {
    /// Returns whether the keys are unique and in the byte order that the specification requires.
    /// Some writers use another order.
    pub(super) fn has_sorted_keys(&self) -> bool {
        let keys = (0..self.view.len()).map(|index| self.view.field_name(index).ok());
        keys.is_sorted_by(|left, right| left < right)
    }

    /// Returns the keys and values in their stored order.
    pub(super) fn iter_fields(self) -> impl Iterator<Item = Result<(&'a str, Encoded<'a>), Error>> {
        let Container { depth, mut size } = self.container;
        (0..self.view.len()).map(move |index| {
            let key = self.view.field_name(index).map_err(convert_error)?;
            let key = str::from_utf8(key).map_err(|_| build_invalid_error("a key is not UTF-8"))?;
            let view = self.view.field(index).map_err(convert_error);
            match view.and_then(|view| Encoded::read_view(view, depth + 1, &mut size)) {
                Ok(value) => Ok((key, value)),
                Err(error) => Err(error.with_parent_field(key)),
            }
        })
    }
}

#[derive(Clone, Copy)]
pub(super) struct EncodedArray<'a> {
    view: VariantListView<'a, 'a>,
    container: Container,
}

impl<'a> EncodedArray<'a> {
    pub(super) fn iter_elements(self) -> impl Iterator<Item = Result<Encoded<'a>, Error>> {
        let Container { depth, mut size } = self.container;
        (0..)
            .map_while(move |index| self.view.get(index).transpose())
            .map(move |view| Encoded::read_view(view.map_err(convert_error)?, depth + 1, &mut size))
    }
}

/// Reads the primitive `view`, whose encoding is exactly `bytes`.
#[inline]
fn read_primitive<'a>(view: VariantView<'a, 'a>, bytes: &[u8]) -> Result<Scalar<'a>, Error> {
    let read_temporal = |temporal_type| {
        Ok(Scalar::Temporal(
            temporal_type,
            read_integer(&bytes[1..]) as i64,
        ))
    };
    let read_decimal = |precision| {
        let decimal = Decimal {
            unscaled: read_integer(&bytes[2..]),
            precision,
            scale: bytes[1],
        };
        decimal.validate().map(|_| Scalar::Decimal(decimal))
    };
    // These type ids are read here because `parquet_variant` rejects some of their valid values:
    // those outside the range of `chrono`, and scales above the precision of the physical type.
    match bytes[0] >> 2 {
        8 => return read_decimal(DECIMAL32_MAX_PRECISION),
        9 => return read_decimal(DECIMAL64_MAX_PRECISION),
        10 => return read_decimal(DECIMAL128_MAX_PRECISION),
        11 => return read_temporal(TemporalType::Date),
        12 => return read_temporal(TemporalType::UtcMicros),
        13 => return read_temporal(TemporalType::Micros),
        17 => return read_temporal(TemporalType::Time),
        18 => return read_temporal(TemporalType::UtcNanos),
        19 => return read_temporal(TemporalType::Nanos),
        _ => {}
    }
    Ok(match view.try_to_variant().map_err(convert_error)? {
        Variant::Null => Scalar::Null,
        Variant::BooleanTrue => Scalar::Boolean(true),
        Variant::BooleanFalse => Scalar::Boolean(false),
        Variant::Int8(value) => Scalar::Integer(value.into()),
        Variant::Int16(value) => Scalar::Integer(value.into()),
        Variant::Int32(value) => Scalar::Integer(value.into()),
        Variant::Int64(value) => Scalar::Integer(value),
        Variant::Float(value) => Scalar::Float(value),
        Variant::Double(value) => Scalar::Double(value),
        Variant::Binary(value) => Scalar::Binary(value),
        Variant::String(value) => Scalar::String(value),
        Variant::Uuid(value) => Scalar::Uuid(value.into_bytes()),
        _ => {
            let reason = format!("unsupported primitive type id {}", bytes[0] >> 2);
            return Err(build_invalid_error(reason));
        }
    })
}

/// Returns the signed little-endian integer of 1 to 16 `bytes`.
fn read_integer(bytes: &[u8]) -> i128 {
    let mut high_bytes = [0; 16];
    let padding = high_bytes.len() - bytes.len();
    high_bytes[padding..].copy_from_slice(bytes);
    i128::from_le_bytes(high_bytes) >> (8 * padding)
}

#[cold]
fn convert_error(error: ArrowError) -> Error {
    match error {
        ArrowError::InvalidArgumentError(reason) => build_invalid_error(reason),
        error => build_invalid_error(error),
    }
}
