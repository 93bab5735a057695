//! The primitive values of a Variant, and the Arrow arrays that store them when they are shredded.

use std::sync::LazyLock;

use arrow_array::cast::AsArray;
use arrow_array::types::{
    Date32Type, Decimal32Type, Decimal64Type, Decimal128Type, Decimal256Type, Float32Type,
    Float64Type, Int8Type, Int16Type, Int32Type, Int64Type, Time64MicrosecondType,
    TimestampMicrosecondType, TimestampNanosecondType, UInt8Type, UInt16Type, UInt32Type,
};
use arrow_array::{Array, ArrayAccessor, ArrowPrimitiveType};
use arrow_schema::{DECIMAL128_MAX_PRECISION, DataType, TimeUnit};
use parquet_variant::VariantDecimal16;

use super::storage::build_invalid_error;
use crate::array_view::ArrayView;
use crate::error::Error;

/// A Variant value that is neither an object nor an array.
#[derive(Clone, Copy, Debug)]
pub(super) enum Scalar<'a> {
    Null,
    Boolean(bool),
    Integer(i64),
    Float(f32),
    Double(f64),
    Decimal(Decimal),
    Temporal(TemporalType, i64),
    Binary(&'a [u8]),
    String(&'a str),
    Uuid([u8; 16]),
}

/// A decimal value, with the precision of the type that stores it.
#[derive(Clone, Copy, Debug)]
pub(super) struct Decimal {
    pub(super) unscaled: i128,
    pub(super) precision: u8,
    pub(super) scale: u8,
}

impl Decimal {
    /// Returns the value in a form that displays without trailing zeros. Fails if the value or the
    /// scale exceeds 38 digits.
    pub(super) fn validate(self) -> Result<VariantDecimal16, Error> {
        VariantDecimal16::try_new(self.unscaled, self.scale).map_err(|_| {
            build_invalid_error(format_args!(
                "the decimal {}e-{} exceeds {DECIMAL128_MAX_PRECISION} digits",
                self.unscaled, self.scale
            ))
        })
    }
}

/// The date, time and timestamp types of a Variant.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum TemporalType {
    Date,
    Time,
    Micros,
    Nanos,
    UtcMicros,
    UtcNanos,
}

impl TemporalType {
    /// Fails if `value` is a time of day outside 00:00:00 to 24:00:00.
    #[inline]
    pub(super) fn check_range(self, value: i64) -> Result<(), Error> {
        const MICROS_PER_DAY: i64 = 86_400_000_000;
        if self == Self::Time && !(0..=MICROS_PER_DAY).contains(&value) {
            return Err(build_invalid_error(format_args!(
                "the time of day {value} is outside 0 to {MICROS_PER_DAY} microseconds"
            )));
        }
        Ok(())
    }

    /// Returns the Arrow type that stores the same integers.
    pub(super) fn to_data_type(self) -> &'static DataType {
        static DATA_TYPES: LazyLock<[DataType; 6]> = LazyLock::new(|| {
            [
                DataType::Date32,
                DataType::Time64(TimeUnit::Microsecond),
                DataType::Timestamp(TimeUnit::Microsecond, None),
                DataType::Timestamp(TimeUnit::Nanosecond, None),
                DataType::Timestamp(TimeUnit::Microsecond, Some("UTC".into())),
                DataType::Timestamp(TimeUnit::Nanosecond, Some("UTC".into())),
            ]
        });
        &DATA_TYPES[self as usize]
    }
}

/// Returns the value at a non-null index of the array that the function has captured.
pub(super) type ReadScalarFn<'a> = Box<dyn Fn(usize) -> Scalar<'a> + 'a>;

/// Returns the reader of `array`, or `None` if no Variant type corresponds to its type.
pub(super) fn build_scalar_reader(array: &dyn Array) -> Option<ReadScalarFn<'_>> {
    use DataType::*;
    use TimeUnit::{Microsecond, Nanosecond};
    Some(match array.data_type() {
        Null => Box::new(|_| Scalar::Null),
        Boolean => map_values(array.as_boolean(), Scalar::Boolean),
        Int8 => build_integer_reader::<Int8Type>(array),
        Int16 => build_integer_reader::<Int16Type>(array),
        Int32 => build_integer_reader::<Int32Type>(array),
        Int64 => build_integer_reader::<Int64Type>(array),
        UInt8 => build_integer_reader::<UInt8Type>(array),
        UInt16 => build_integer_reader::<UInt16Type>(array),
        UInt32 => build_integer_reader::<UInt32Type>(array),
        Float32 => map_values(array.as_primitive::<Float32Type>(), Scalar::Float),
        Float64 => map_values(array.as_primitive::<Float64Type>(), Scalar::Double),
        Decimal32(precision, scale) => {
            build_decimal_reader::<Decimal32Type>(array, *precision, *scale, i128::from)?
        }
        Decimal64(precision, scale) => {
            build_decimal_reader::<Decimal64Type>(array, *precision, *scale, i128::from)?
        }
        Decimal128(precision, scale) => {
            build_decimal_reader::<Decimal128Type>(array, *precision, *scale, i128::from)?
        }
        Decimal256(precision, scale) => {
            // `Decimal::validate` rejects the saturated value.
            build_decimal_reader::<Decimal256Type>(array, *precision, *scale, |unscaled| {
                unscaled.to_i128().unwrap_or(i128::MAX)
            })?
        }
        Date32 => build_temporal_reader::<Date32Type>(array, TemporalType::Date),
        Time64(Microsecond) => {
            build_temporal_reader::<Time64MicrosecondType>(array, TemporalType::Time)
        }
        Timestamp(Microsecond, None) => {
            build_temporal_reader::<TimestampMicrosecondType>(array, TemporalType::Micros)
        }
        Timestamp(Microsecond, Some(_)) => {
            build_temporal_reader::<TimestampMicrosecondType>(array, TemporalType::UtcMicros)
        }
        Timestamp(Nanosecond, None) => {
            build_temporal_reader::<TimestampNanosecondType>(array, TemporalType::Nanos)
        }
        Timestamp(Nanosecond, Some(_)) => {
            build_temporal_reader::<TimestampNanosecondType>(array, TemporalType::UtcNanos)
        }
        Binary => map_values(array.as_binary::<i32>(), Scalar::Binary),
        LargeBinary => map_values(array.as_binary::<i64>(), Scalar::Binary),
        BinaryView => map_values(array.as_binary_view(), Scalar::Binary),
        Utf8 => map_values(array.as_string::<i32>(), Scalar::String),
        LargeUtf8 => map_values(array.as_string::<i64>(), Scalar::String),
        Utf8View => map_values(array.as_string_view(), Scalar::String),
        FixedSizeBinary(16) => {
            let (values, _) = array.as_fixed_size_binary().value_data().as_chunks();
            Box::new(|index| Scalar::Uuid(values[index]))
        }
        _ => {
            let ArrayView::Encoded { values, get_index } = ArrayView::new(array) else {
                return None;
            };
            let read_scalar = build_scalar_reader(values)?;
            Box::new(move |index| read_scalar(get_index(index)))
        }
    })
}

fn map_values<'a, A: ArrayAccessor + 'a>(
    array: A,
    to_scalar: impl Fn(A::Item) -> Scalar<'a> + 'a,
) -> ReadScalarFn<'a> {
    Box::new(move |index| to_scalar(array.value(index)))
}

fn build_integer_reader<T: ArrowPrimitiveType<Native: Into<i64>>>(
    array: &dyn Array,
) -> ReadScalarFn<'_> {
    map_values(array.as_primitive::<T>(), |value| {
        Scalar::Integer(value.into())
    })
}

fn build_temporal_reader<T: ArrowPrimitiveType<Native: Into<i64>>>(
    array: &dyn Array,
    temporal_type: TemporalType,
) -> ReadScalarFn<'_> {
    map_values(array.as_primitive::<T>(), move |value| {
        Scalar::Temporal(temporal_type, value.into())
    })
}

/// Returns `None` if `scale` is negative or `precision` exceeds that of every Variant type.
fn build_decimal_reader<T: ArrowPrimitiveType>(
    array: &dyn Array,
    precision: u8,
    scale: i8,
    widen: fn(T::Native) -> i128,
) -> Option<ReadScalarFn<'_>> {
    let scale = u8::try_from(scale).ok()?;
    (precision <= DECIMAL128_MAX_PRECISION).then(|| {
        map_values(array.as_primitive::<T>(), move |unscaled| {
            Scalar::Decimal(Decimal {
                unscaled: widen(unscaled),
                precision,
                scale,
            })
        })
    })
}
