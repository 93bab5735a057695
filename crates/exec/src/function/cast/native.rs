//! The native types that store numbers, and dispatch from a data type to its native type.

use std::fmt::LowerExp;
use std::str::FromStr;

use arrow_buffer::ArrowNativeType;
use arrow_schema::{DECIMAL128_MAX_PRECISION, DECIMAL256_MAX_PRECISION, DataType};
use half::f16;

/// The powers of ten that an `f64` represents exactly, by exponent.
pub(super) const POWERS_OF_TEN: [f64; 23] = {
    let mut powers = [1.0; 23];
    let mut exponent = 1;
    while exponent < powers.len() {
        powers[exponent] = powers[exponent - 1] * 10.0;
        exponent += 1;
    }
    powers
};

/// A type that stores an integer, a temporal value, or a decimal of up to 128 bits.
pub(super) trait NativeInteger: ArrowNativeType + Into<i128> + TryFrom<i128> {}

impl<T: ArrowNativeType + Into<i128> + TryFrom<i128>> NativeInteger for T {}

/// A floating-point type. Its [`LowerExp`] form has the fewest digits that round-trip.
pub(super) trait NativeFloat: ArrowNativeType + FromStr + LowerExp {
    /// Any number in the normal range with at most this many decimal digits round-trips.
    const DIGITS: u32;
    /// Any integer of at most this many bits is exact.
    const MANTISSA_DIGITS: u32;
    /// The smallest positive normal value.
    const MIN_NORMAL: f64;

    /// Converts exactly.
    fn to_f64(self) -> f64;
    /// Returns the value that is nearest to `value`.
    fn from_f64(value: f64) -> Self;
    /// Returns the value that is nearest to `value`.
    fn from_i128(value: i128) -> Self;
}

macro_rules! impl_native_float {
    ($type:ty, $from_f64:expr, $from_i128:expr) => {
        impl NativeFloat for $type {
            const DIGITS: u32 = <$type>::DIGITS;
            const MANTISSA_DIGITS: u32 = <$type>::MANTISSA_DIGITS;
            const MIN_NORMAL: f64 = f64::from_bits(((1022 + <$type>::MIN_EXP) as u64) << 52);

            #[inline]
            fn to_f64(self) -> f64 {
                self.into()
            }

            #[inline]
            fn from_f64(value: f64) -> Self {
                $from_f64(value)
            }

            #[inline]
            fn from_i128(value: i128) -> Self {
                $from_i128(value)
            }
        }
    };
}

impl_native_float!(f16, f16::from_f64, |value| f16::from_f32(value as f32));
impl_native_float!(f32, |value| value as f32, |value| value as f32);
impl_native_float!(f64, |value| value, |value| value as f64);

/// Evaluates `$body` with `$T` as the [`NativeInteger`] that stores the integer or decimal type
/// `$data_type`. For any other type, including `Decimal256`, it evaluates `$fallback`.
macro_rules! with_native_integer {
    ($data_type:expr, $T:ident => $body:expr, _ => $fallback:expr $(,)?) => {
        with_native_integer!(
            @match $data_type, $T, $body, $fallback,
            Int8: i8, Int16: i16, Int32: i32, Int64: i64,
            UInt8: u8, UInt16: u16, UInt32: u32, UInt64: u64,
            Decimal32: i32, Decimal64: i64, Decimal128: i128
        )
    };
    (
        @match $data_type:expr, $T:ident, $body:expr, $fallback:expr,
        $($name:ident: $native:ty),*
    ) => {
        match $data_type {
            $(arrow_schema::DataType::$name { .. } => {
                type $T = $native;
                $body
            })*
            _ => $fallback,
        }
    };
}
pub(super) use with_native_integer;

/// Evaluates `$body` with `$T` as the [`NativeFloat`] that stores the floating-point `$data_type`.
macro_rules! with_native_float {
    ($data_type:expr, $T:ident => $body:expr) => {
        match $data_type {
            arrow_schema::DataType::Float16 => {
                type $T = half::f16;
                $body
            }
            arrow_schema::DataType::Float32 => {
                type $T = f32;
                $body
            }
            _ => {
                type $T = f64;
                $body
            }
        }
    };
}
pub(super) use with_native_float;

/// The precision and the scale of a decimal type.
#[derive(Clone, Copy)]
pub(super) struct DecimalType {
    pub(super) precision: u8,
    pub(super) scale: i8,
}

impl DecimalType {
    /// The decimal type that contains the values of every integer type.
    pub(super) const INTEGER: Self = Self {
        precision: DECIMAL128_MAX_PRECISION,
        scale: 0,
    };

    /// Returns `None` if `data_type` is not a decimal. An invalid precision is clamped.
    pub(super) fn from_data_type(data_type: &DataType) -> Option<Self> {
        match *data_type {
            DataType::Decimal32(precision, scale)
            | DataType::Decimal64(precision, scale)
            | DataType::Decimal128(precision, scale) => Some(Self {
                precision: precision.min(DECIMAL128_MAX_PRECISION),
                scale,
            }),
            DataType::Decimal256(precision, scale) => Some(Self {
                precision: precision.min(DECIMAL256_MAX_PRECISION),
                scale,
            }),
            _ => None,
        }
    }
}

/// Returns the scale of a decimal `data_type`, and 0 for any other type.
pub(super) fn get_scale(data_type: &DataType) -> i8 {
    DecimalType::from_data_type(data_type).map_or(0, |decimal_type| decimal_type.scale)
}
