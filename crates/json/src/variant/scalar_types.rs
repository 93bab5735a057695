//! Selects the Arrow type for the Variant scalars at one path.

use arrow_schema::{DECIMAL128_MAX_PRECISION, DECIMAL256_MAX_PRECISION, DataType};
use nestwright_schema_ops::value::DecimalDigits;

use super::scalar::{Decimal, Scalar, TemporalType};
use crate::error::Error;
use crate::number::MAX_EXACT_F64_INTEGER;

/// Every decimal with an unscaled value below this round-trips as an `f64`.
const F64_DECIMAL_LIMIT: u128 = 10_u128.pow(f64::DIGITS);
/// The number of digits of `i64::MAX`.
const INT64_DIGITS: u8 = 19;
/// The largest number of microseconds that fits an `i64` as nanoseconds.
const MAX_NANOSECOND_MICROS: u64 = i64::MAX as u64 / 1_000;

/// The type of a scalar, or a type that stores several of them.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
enum Kind {
    #[default]
    Null,
    Boolean,
    Integer,
    /// Decimals, and possibly integers.
    Decimal,
    Float,
    /// Doubles, or floats beside other numbers.
    Double,
    Temporal(TemporalType),
    Binary,
    Uuid,
    String,
    /// Scalars of kinds that have no common type.
    Mixed,
}

impl Kind {
    /// Returns the narrowest kind that includes `self` and `other`.
    #[inline]
    fn widen(self, other: Self) -> Self {
        use Kind::*;
        use TemporalType::{Micros, Nanos, UtcMicros, UtcNanos};
        match (self, other) {
            _ if self == other => self,
            (Null, kind) | (kind, Null) => kind,
            (Integer | Decimal, Integer | Decimal) => Decimal,
            (Integer | Decimal | Float | Double, Integer | Decimal | Float | Double) => Double,
            (Temporal(Micros | Nanos), Temporal(Micros | Nanos)) => Temporal(Nanos),
            (Temporal(UtcMicros | UtcNanos), Temporal(UtcMicros | UtcNanos)) => Temporal(UtcNanos),
            _ => Mixed,
        }
    }
}

/// The kinds of the scalars at one path, and the ranges that decide whether they can be widened.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct ScalarTypes {
    kind: Kind,
    /// The most digits before the decimal point that the type of an integer or a decimal allows.
    declared_digits: u8,
    /// The most digits before the decimal point that such a value has.
    actual_digits: u8,
    max_scale: u8,
    /// Whether an integer or a decimal does not round-trip as an `f64`.
    exceeds_f64_precision: bool,
    /// Whether a timestamp in microseconds is out of range in nanoseconds.
    exceeds_nanosecond_range: bool,
}

impl ScalarTypes {
    /// Records `scalar`. Fails if it is a decimal or a time that is out of range.
    #[inline]
    pub(super) fn add_scalar(&mut self, scalar: Scalar) -> Result<(), Error> {
        let kind = match scalar {
            Scalar::Null => Kind::Null,
            Scalar::Boolean(_) => Kind::Boolean,
            Scalar::Integer(value) => {
                let magnitude = value.unsigned_abs();
                self.add_digits(magnitude.checked_ilog10(), INT64_DIGITS, 0);
                self.exceeds_f64_precision |= magnitude > MAX_EXACT_F64_INTEGER;
                Kind::Integer
            }
            Scalar::Decimal(decimal) => {
                self.add_decimal(decimal)?;
                Kind::Decimal
            }
            Scalar::Float(_) => Kind::Float,
            Scalar::Double(_) => Kind::Double,
            Scalar::Temporal(temporal_type, value) => {
                temporal_type.check_range(value)?;
                self.exceeds_nanosecond_range |= is_in_microseconds(temporal_type)
                    && value.unsigned_abs() > MAX_NANOSECOND_MICROS;
                Kind::Temporal(temporal_type)
            }
            Scalar::Binary(_) => Kind::Binary,
            Scalar::String(_) => Kind::String,
            Scalar::Uuid(_) => Kind::Uuid,
        };
        self.kind = self.kind.widen(kind);
        Ok(())
    }

    fn add_decimal(&mut self, decimal: Decimal) -> Result<(), Error> {
        let value = decimal.validate()?;
        let magnitude = decimal.unscaled.unsigned_abs();
        self.add_digits(magnitude.checked_ilog10(), decimal.precision, decimal.scale);
        if magnitude >= F64_DECIMAL_LIMIT && !self.exceeds_f64_precision {
            let text = value.to_string();
            self.exceeds_f64_precision = !matches!(
                (DecimalDigits::parse(&text), text.parse::<f64>()),
                (Ok(digits), Ok(float)) if digits.round_trips_as(float)
            );
        }
        Ok(())
    }

    /// Records a number whose unscaled value has the base-10 `logarithm`, which is `None` for zero.
    #[inline]
    fn add_digits(&mut self, logarithm: Option<u32>, precision: u8, scale: u8) {
        let digit_count = logarithm.map_or(0, |logarithm| logarithm as u8 + 1);
        self.actual_digits = self.actual_digits.max(digit_count.saturating_sub(scale));
        self.declared_digits = self.declared_digits.max(precision.saturating_sub(scale));
        self.max_scale = self.max_scale.max(scale);
    }

    /// Records values of the same type as `example`, whose stored integers have at most
    /// `max_magnitude`. Returns `false` if the effect on the type depends on more than that.
    pub(super) fn add_range(&mut self, example: Scalar, max_magnitude: Option<u64>) -> bool {
        let largest_integer = max_magnitude.map(|value| value.try_into().unwrap_or(i64::MAX));
        let largest = match example {
            Scalar::Integer(_) => largest_integer.map(Scalar::Integer),
            Scalar::Decimal(decimal) => largest_integer
                .map(i128::from)
                .filter(|unscaled| unscaled.unsigned_abs() < F64_DECIMAL_LIMIT)
                .map(|unscaled| {
                    Scalar::Decimal(Decimal {
                        unscaled,
                        ..decimal
                    })
                }),
            Scalar::Temporal(temporal_type, _) if is_in_microseconds(temporal_type) => {
                largest_integer.map(|value| Scalar::Temporal(temporal_type, value))
            }
            _ => Some(example),
        };
        largest.is_some_and(|scalar| self.add_scalar(scalar).is_ok())
    }

    /// Records all scalars that `other` has recorded.
    pub(super) fn merge(&mut self, other: Self) {
        self.kind = self.kind.widen(other.kind);
        self.declared_digits = self.declared_digits.max(other.declared_digits);
        self.actual_digits = self.actual_digits.max(other.actual_digits);
        self.max_scale = self.max_scale.max(other.max_scale);
        self.exceeds_f64_precision |= other.exceeds_f64_precision;
        self.exceeds_nanosecond_range |= other.exceeds_nanosecond_range;
    }

    /// Returns whether the scalars have kinds that no type other than a string stores together.
    pub(super) fn is_mixed(&self) -> bool {
        self.kind == Kind::Mixed
    }

    pub(super) fn is_uuid(&self) -> bool {
        self.kind == Kind::Uuid
    }

    /// Returns the type that stores every scalar without loss. `Utf8` stores any scalar as text.
    pub(super) fn select_data_type(&self) -> DataType {
        match self.kind {
            Kind::Null => DataType::Null,
            Kind::Boolean => DataType::Boolean,
            Kind::Integer => DataType::Int64,
            Kind::Decimal if self.actual_digits + self.max_scale > DECIMAL128_MAX_PRECISION => {
                DataType::Decimal256(DECIMAL256_MAX_PRECISION, self.max_scale as i8)
            }
            Kind::Decimal => {
                let precision = self.declared_digits.max(self.actual_digits) + self.max_scale;
                DataType::Decimal128(
                    precision.min(DECIMAL128_MAX_PRECISION),
                    self.max_scale as i8,
                )
            }
            Kind::Float => DataType::Float32,
            Kind::Double if self.exceeds_f64_precision => DataType::Utf8,
            Kind::Double => DataType::Float64,
            Kind::Temporal(TemporalType::Nanos | TemporalType::UtcNanos)
                if self.exceeds_nanosecond_range =>
            {
                DataType::Utf8
            }
            Kind::Temporal(temporal_type) => temporal_type.to_data_type().clone(),
            Kind::Binary => DataType::Binary,
            Kind::Uuid => DataType::FixedSizeBinary(16),
            Kind::String | Kind::Mixed => DataType::Utf8,
        }
    }
}

fn is_in_microseconds(temporal_type: TemporalType) -> bool {
    matches!(
        temporal_type,
        TemporalType::Micros | TemporalType::UtcMicros
    )
}
