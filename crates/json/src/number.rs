//! Classifies the text of JSON numbers.

/// Every integer up to this magnitude is exactly representable as an `f64`.
pub(crate) const MAX_EXACT_F64_INTEGER: u64 = 1 << 53;

/// Any decimal number with at most this many digits round-trips through a normal `f64`.
pub(crate) const MAX_SHORT_DIGITS: usize = 15;

/// The powers of ten by their exponent, up to [`MAX_SHORT_DIGITS`].
pub(crate) const POWERS_OF_TEN: [u64; MAX_SHORT_DIGITS + 1] = {
    let mut powers = [1; MAX_SHORT_DIGITS + 1];
    let mut exponent = 1;
    while exponent < powers.len() {
        powers[exponent] = 10 * powers[exponent - 1];
        exponent += 1;
    }
    powers
};

/// A number without an exponent, whose digits and point have at most [`MAX_SHORT_DIGITS`] bytes.
#[derive(Clone, Copy)]
pub(crate) struct ShortNumber {
    pub(crate) is_negative: bool,
    /// The value of all digits, without the point.
    pub(crate) mantissa: u64,
    /// The number of digits before the point. It is 0 for a magnitude below 1.
    pub(crate) integer_digits: usize,
    pub(crate) fraction_digits: usize,
}

impl ShortNumber {
    /// Returns the value of an integer literal.
    #[inline(always)]
    pub(crate) fn to_i64(self) -> Option<i64> {
        let sign = if self.is_negative { -1 } else { 1 };
        (self.fraction_digits == 0).then_some(sign * self.mantissa as i64)
    }

    /// Returns the nearest `f64`. Both operands are exact, so the quotient is rounded only once.
    #[inline(always)]
    pub(crate) fn to_f64(self) -> f64 {
        let divisor = POWERS_OF_TEN[self.fraction_digits] as i64 as f64;
        let magnitude = self.mantissa as i64 as f64 / divisor;
        f64::from_bits(magnitude.to_bits() | u64::from(self.is_negative) << 63)
    }
}

/// Parses `NaN`, `Infinity` or `-Infinity`, for which JSON has no number.
#[inline]
pub(crate) fn parse_non_finite(text: &[u8]) -> Option<f64> {
    match text {
        b"NaN" => Some(f64::NAN),
        b"Infinity" => Some(f64::INFINITY),
        b"-Infinity" => Some(f64::NEG_INFINITY),
        _ => None,
    }
}

/// Returns whether `number` has neither a decimal point nor an exponent.
#[inline]
pub(crate) fn is_integer_literal(number: &[u8]) -> bool {
    let magnitude = number.strip_prefix(b"-").unwrap_or(number);
    magnitude.iter().all(u8::is_ascii_digit)
}
