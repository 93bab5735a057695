//! Parses numbers to decimal digits, which represent every value of every numeric type exactly.

use std::fmt::LowerExp;
use std::ops::{Add, Mul, Neg};

use arrow_schema::DECIMAL128_MAX_PRECISION;

use super::{CastErrorKind, Rounding};

/// The number of significant digits in the longest exact decimal expansion of an `f64`.
const MAX_FLOAT_DIGITS: usize = 767;

/// Exponents saturate at this magnitude, which is outside the range of every type.
const MAX_EXPONENT: i64 = 1 << 50;

/// A signed integer type that stores the unscaled value of a decimal, such as `i128` or `i256`.
pub trait UnscaledInteger:
    From<i8> + Add<Output = Self> + Mul<Output = Self> + Neg<Output = Self>
{
}

impl<T: From<i8> + Add<Output = T> + Mul<Output = T> + Neg<Output = T>> UnscaledInteger for T {}

/// Parses `text` as an integer of at most 38 digits. `12.0` and `1.2e1` are accepted too.
///
/// # Errors
///
/// Those of [`DecimalDigits::parse`] and [`DecimalDigits::to_unscaled`].
#[inline]
pub fn parse_integer(text: &str, rounding: Rounding) -> Result<i128, CastErrorKind> {
    match text.parse::<i64>() {
        Ok(value) => Ok(value.into()),
        Err(_) => DecimalDigits::parse(text)?.to_unscaled(0, DECIMAL128_MAX_PRECISION, rounding),
    }
}

/// A finite number of any precision, borrowed from its text: `±0.DIGITS × 10^exponent`.
///
/// ```
/// use nestwright_schema_ops::value::{DecimalDigits, Rounding};
///
/// let digits = DecimalDigits::parse("-12.50")?;
/// assert_eq!((digits.digit_count(), digits.scale()), (3, 1));
/// assert_eq!(digits.to_unscaled::<i128>(2, 38, Rounding::Exact)?, -1250);
/// # Ok::<(), nestwright_schema_ops::value::CastErrorKind>(())
/// ```
#[derive(Clone, Copy, Debug)]
pub struct DecimalDigits<'a> {
    is_negative: bool,
    /// The significant ASCII digits before the decimal point of the text.
    integer_part: &'a [u8],
    /// The significant ASCII digits after it. The two parts together have no zero at either end.
    fraction_part: &'a [u8],
    exponent: i64,
}

impl<'a> DecimalDigits<'a> {
    /// Parses an optional sign, digits with an optional decimal point, and an optional exponent,
    /// such as `-12.5e3`.
    ///
    /// # Errors
    ///
    /// [`CastErrorKind::Invalid`] for any other `text`, including white space, `inf` and `NaN`.
    #[inline]
    pub fn parse(text: &'a (impl AsRef<[u8]> + ?Sized)) -> Result<Self, CastErrorKind> {
        let (is_negative, remaining) = split_sign(text.as_ref());
        let (integer_part, remaining) = split_digits(remaining);
        let (fraction_part, remaining) = match remaining {
            [b'.', remaining @ ..] => split_digits(remaining),
            _ => (&[][..], remaining),
        };
        let written_exponent = match remaining {
            [] => 0,
            [b'e' | b'E', exponent @ ..] => parse_exponent(exponent)?,
            _ => return Err(CastErrorKind::Invalid),
        };
        if integer_part.is_empty() && fraction_part.is_empty() {
            return Err(CastErrorKind::Invalid);
        }

        let mut integer_part = trim_leading_zeros(integer_part);
        let mut fraction_part = trim_trailing_zeros(fraction_part);
        let mut exponent = written_exponent + integer_part.len() as i64;
        if integer_part.is_empty() && fraction_part.is_empty() {
            exponent = 0;
        } else if integer_part.is_empty() {
            let significant_digits = trim_leading_zeros(fraction_part);
            exponent -= (fraction_part.len() - significant_digits.len()) as i64;
            fraction_part = significant_digits;
        } else if fraction_part.is_empty() {
            integer_part = trim_trailing_zeros(integer_part);
        }
        Ok(Self {
            is_negative,
            integer_part,
            fraction_part,
            exponent,
        })
    }

    /// Returns the number of digits from the first to the last that is not zero. It is 0 for zero.
    #[inline]
    pub fn digit_count(&self) -> usize {
        self.integer_part.len() + self.fraction_part.len()
    }

    /// Returns the number of digits before the decimal point: 3 for `300`, and -1 for `0.05`.
    #[inline]
    pub fn integer_digit_count(&self) -> i64 {
        self.exponent
    }

    /// Returns the smallest scale that represents the number: 2 for `1.250`, and -2 for `300`.
    #[inline]
    pub fn scale(&self) -> i64 {
        self.digit_count() as i64 - self.exponent
    }

    /// Returns whether `float` formats as these digits, either in its shortest form or rounded to
    /// the same number of digits. Signs are not compared.
    pub fn round_trips_as(&self, float: impl LowerExp) -> bool {
        let has_same_magnitude = |text: String| {
            DecimalDigits::parse(&text).is_ok_and(|other| {
                self.exponent == other.exponent && self.iter_digits().eq(other.iter_digits())
            })
        };
        let decimal_count = self.digit_count().clamp(1, MAX_FLOAT_DIGITS) - 1;
        has_same_magnitude(format!("{float:e}"))
            || has_same_magnitude(format!("{float:.decimal_count$e}"))
    }

    /// Returns the number times `10^scale`, rounded to an integer by `rounding`.
    ///
    /// `T` must be able to represent `10^precision`, which rounding up can return.
    ///
    /// # Errors
    ///
    /// [`CastErrorKind::Overflow`] if the product has more than `precision` integer digits, and
    /// [`CastErrorKind::Inexact`] if it has a fraction and `rounding` is [`Rounding::Exact`].
    #[inline]
    pub fn to_unscaled<T: UnscaledInteger>(
        &self,
        scale: i8,
        precision: u8,
        rounding: Rounding,
    ) -> Result<T, CastErrorKind> {
        let unscaled_digit_count = self.count_unscaled_digits(scale);
        if unscaled_digit_count > i64::from(precision) {
            return Err(CastErrorKind::Overflow);
        }
        let mut digits = self.iter_digits();
        let mut magnitude = T::from(0);
        for _ in 0..unscaled_digit_count {
            magnitude = magnitude * T::from(10) + T::from(digits.next().unwrap_or(0));
        }
        if unscaled_digit_count < self.digit_count() as i64 {
            let rounds_up = match rounding {
                Rounding::Exact => return Err(CastErrorKind::Inexact),
                Rounding::TowardZero => false,
                Rounding::Floor => self.is_negative,
                Rounding::HalfUp => unscaled_digit_count >= 0 && digits.next().unwrap_or(0) >= 5,
            };
            magnitude = magnitude + T::from(i8::from(rounds_up));
        }
        Ok(if self.is_negative {
            -magnitude
        } else {
            magnitude
        })
    }

    /// Returns the number times `10^scale`, if that is an integer in the range of `i128`. Unlike
    /// [`Self::to_unscaled`], this covers the 39-digit values of that type.
    pub(crate) fn to_exact_i128(self, scale: i8) -> Option<i128> {
        let unscaled_digit_count = self.count_unscaled_digits(scale);
        if unscaled_digit_count < self.digit_count() as i64 {
            return None;
        }
        let sign = if self.is_negative { -1 } else { 1 };
        let mut digits = self.iter_digits();
        let mut value = 0_i128;
        for _ in 0..unscaled_digit_count {
            let digit = i128::from(digits.next().unwrap_or(0));
            value = value.checked_mul(10)?.checked_add(sign * digit)?;
        }
        Some(value)
    }

    /// Returns the number of integer digits of the number times `10^scale`.
    #[inline]
    fn count_unscaled_digits(&self, scale: i8) -> i64 {
        if self.digit_count() == 0 {
            0
        } else {
            self.exponent + i64::from(scale)
        }
    }

    /// Returns the values of the significant digits, most significant first.
    #[inline]
    fn iter_digits(&self) -> impl Iterator<Item = i8> {
        let digits = self.integer_part.iter().chain(self.fraction_part);
        digits.map(|digit| (digit - b'0') as i8)
    }
}

/// Returns whether `text` starts with a minus sign, and the text after any sign.
#[inline]
fn split_sign(text: &[u8]) -> (bool, &[u8]) {
    match text {
        [sign @ (b'-' | b'+'), remaining @ ..] => (*sign == b'-', remaining),
        _ => (false, text),
    }
}

/// Splits `text` after its leading ASCII digits.
#[inline]
pub(super) fn split_digits(text: &[u8]) -> (&[u8], &[u8]) {
    text.split_at(text.iter().take_while(|byte| byte.is_ascii_digit()).count())
}

/// Parses the signed digits after an `e`. The result saturates at [`MAX_EXPONENT`].
fn parse_exponent(text: &[u8]) -> Result<i64, CastErrorKind> {
    let (is_negative, remaining) = split_sign(text);
    let (digits @ [_, ..], []) = split_digits(remaining) else {
        return Err(CastErrorKind::Invalid);
    };
    let magnitude = digits.iter().fold(0, |magnitude, digit| {
        (magnitude * 10 + i64::from(digit - b'0')).min(MAX_EXPONENT)
    });
    Ok(if is_negative { -magnitude } else { magnitude })
}

#[inline]
fn trim_leading_zeros(digits: &[u8]) -> &[u8] {
    &digits[digits.iter().take_while(|&&digit| digit == b'0').count()..]
}

#[inline]
fn trim_trailing_zeros(digits: &[u8]) -> &[u8] {
    let last_nonzero_index = digits.iter().rposition(|&digit| digit != b'0');
    &digits[..last_nonzero_index.map_or(0, |index| index + 1)]
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn parse_counts_significant_digits() {
        for (text, digit_count, integer_digit_count, scale) in [
            ("0", 0, 0, 0),
            ("-0.00e7", 0, 0, 0),
            ("300", 1, 3, -2),
            ("1.250", 3, 1, 2),
            ("+.05", 1, -1, 2),
            ("010.01E-3", 4, -1, 5),
        ] {
            let digits = DecimalDigits::parse(text).unwrap();
            assert_eq!(digits.digit_count(), digit_count, "{text}");
            assert_eq!(digits.integer_digit_count(), integer_digit_count, "{text}");
            assert_eq!(digits.scale(), scale, "{text}");
        }
    }

    #[test]
    fn parse_rejects_other_text() {
        for text in ["", "-", ".", "1e", "1e+", "e5", " 1", "1 ", "1.2.3", "inf"] {
            let error = DecimalDigits::parse(text).unwrap_err();
            assert_eq!(error, CastErrorKind::Invalid, "{text:?}");
        }
    }

    #[test]
    fn parse_integer_applies_rounding_mode() {
        assert_eq!(parse_integer("1.2e1", Rounding::Exact), Ok(12));
        assert_eq!(
            parse_integer("-2.5", Rounding::Exact),
            Err(CastErrorKind::Inexact)
        );
        assert_eq!(parse_integer("-2.5", Rounding::TowardZero), Ok(-2));
        assert_eq!(parse_integer("-2.1", Rounding::Floor), Ok(-3));
        assert_eq!(parse_integer("-2.5", Rounding::HalfUp), Ok(-3));
        assert_eq!(parse_integer("0.05", Rounding::HalfUp), Ok(0));
        assert_eq!(
            parse_integer("1e38", Rounding::Exact),
            Err(CastErrorKind::Overflow)
        );
    }

    #[test]
    fn to_exact_i128_covers_full_range() {
        let convert = |text: &str| DecimalDigits::parse(text).unwrap().to_exact_i128(0);
        assert_eq!(convert(&i128::MAX.to_string()), Some(i128::MAX));
        assert_eq!(convert(&i128::MIN.to_string()), Some(i128::MIN));
        assert_eq!(convert(&i128::MIN.unsigned_abs().to_string()), None);
        assert_eq!(convert("1.5"), None);
    }

    #[test]
    fn round_trip_accepts_shortest_and_rounded_forms() {
        let round_trips = |text: &str| {
            let float: f64 = text.parse().unwrap();
            DecimalDigits::parse(text).unwrap().round_trips_as(float)
        };
        assert!(round_trips("0.1"));
        assert!(round_trips("0.10000000000000001"));
        assert!(!round_trips("0.10000000000000002001"));
        assert!(!round_trips("9007199254740993"));
    }
}
