//! Selects the Arrow type for the numbers of one field.

use arrow_schema::{DECIMAL128_MAX_PRECISION, DECIMAL256_MAX_PRECISION, DataType};
use nestwright_schema_ops::value::DecimalDigits;

use crate::number::{MAX_EXACT_F64_INTEGER, MAX_SHORT_DIGITS, ShortNumber, is_integer_literal};

/// The range and the precision of the numbers of one field.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct NumericTypeStats {
    max_integer_digits: u8,
    max_scale: u8,
    /// Whether any integer literal is negative, and whether any is outside the range of each type.
    has_negative_integer: bool,
    exceeds_i64: bool,
    exceeds_u64: bool,
    exceeds_exact_f64_range: bool,
    /// Whether any number is not an integer literal.
    has_float: bool,
    /// Whether any such number does not round-trip as an `f64`.
    exceeds_f64_precision: bool,
    has_non_finite: bool,
}

impl NumericTypeStats {
    /// Returns whether recording `number` would change nothing.
    #[inline(always)]
    pub(super) fn covers_number(&self, number: ShortNumber) -> bool {
        let has_kind = if number.fraction_digits == 0 {
            self.has_negative_integer | !number.is_negative
        } else {
            self.has_float
        };
        has_kind
            & (number.integer_digits <= self.max_integer_digits.into())
            & (number.fraction_digits <= self.max_scale.into())
    }

    /// Records the number whose JSON text is `number`.
    pub(super) fn add_number(&mut self, number: &[u8]) {
        // The parser has validated the text, so it is either finite or a non-finite literal.
        let Ok(digits) = DecimalDigits::parse(number) else {
            return self.add_non_finite();
        };
        let saturate = |count: i64| count.clamp(0, u8::MAX.into()) as u8;
        let integer_digits = saturate(digits.integer_digit_count());
        self.max_integer_digits = self.max_integer_digits.max(integer_digits);
        self.max_scale = self.max_scale.max(saturate(digits.scale()));
        if is_integer_literal(number) {
            let integer = String::from_utf8_lossy(number).parse().unwrap_or(i128::MAX);
            self.has_negative_integer |= number.starts_with(b"-");
            self.exceeds_i64 |= i64::try_from(integer).is_err();
            self.exceeds_u64 |= integer > u64::MAX.into();
            self.exceeds_exact_f64_range |= integer.unsigned_abs() > MAX_EXACT_F64_INTEGER.into();
        } else {
            self.has_float = true;
            self.exceeds_f64_precision = self.exceeds_f64_precision || !fits_f64(number, &digits);
        }
    }

    /// Records a NaN or an infinity.
    pub(super) fn add_non_finite(&mut self) {
        self.has_float = true;
        self.has_non_finite = true;
    }

    /// Records all numbers that `other` has recorded.
    pub(super) fn merge_stats(&mut self, other: Self) {
        *self = Self {
            max_integer_digits: self.max_integer_digits.max(other.max_integer_digits),
            max_scale: self.max_scale.max(other.max_scale),
            has_negative_integer: self.has_negative_integer | other.has_negative_integer,
            exceeds_i64: self.exceeds_i64 | other.exceeds_i64,
            exceeds_u64: self.exceeds_u64 | other.exceeds_u64,
            exceeds_exact_f64_range: self.exceeds_exact_f64_range | other.exceeds_exact_f64_range,
            has_float: self.has_float | other.has_float,
            exceeds_f64_precision: self.exceeds_f64_precision | other.exceeds_f64_precision,
            has_non_finite: self.has_non_finite | other.has_non_finite,
        };
    }

    /// Returns the first numeric type that stores every number without loss. If there is none, it
    /// returns `Utf8`, which stores the numbers as written.
    pub(super) fn select_data_type(&self) -> DataType {
        let digit_count = self.max_integer_digits.saturating_add(self.max_scale);
        let fits_decimal = |precision| !self.has_non_finite && digit_count <= precision;
        if !self.has_float && !self.exceeds_i64 {
            DataType::Int64
        } else if !self.has_float && !self.has_negative_integer && !self.exceeds_u64 {
            DataType::UInt64
        } else if !self.exceeds_f64_precision && !self.exceeds_exact_f64_range {
            DataType::Float64
        } else if fits_decimal(DECIMAL128_MAX_PRECISION) {
            DataType::Decimal128(DECIMAL128_MAX_PRECISION, self.max_scale as i8)
        } else if fits_decimal(DECIMAL256_MAX_PRECISION) {
            DataType::Decimal256(DECIMAL256_MAX_PRECISION, self.max_scale as i8)
        } else {
            DataType::Utf8
        }
    }
}

/// Returns whether `number`, whose parsed form is `digits`, round-trips as an `f64`.
fn fits_f64(number: &[u8], digits: &DecimalDigits) -> bool {
    (digits.digit_count() <= MAX_SHORT_DIGITS && digits.integer_digit_count().abs() < 300)
        || String::from_utf8_lossy(number)
            .parse::<f64>()
            .is_ok_and(|float| digits.round_trips_as(float))
}
