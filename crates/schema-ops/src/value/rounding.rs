//! Rounding modes, and integer division with them.

use super::CastErrorKind;

/// How a value between two representable values is converted.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Rounding {
    /// The conversion fails with [`CastErrorKind::Inexact`].
    Exact,
    /// Truncates toward zero.
    TowardZero,
    /// Rounds toward negative infinity.
    Floor,
    /// Rounds to the nearest value, and ties away from zero.
    HalfUp,
}

impl Rounding {
    /// Returns this mode if `lossy` is set, and [`Rounding::Exact`] otherwise.
    #[inline]
    #[must_use]
    pub fn if_lossy(self, lossy: bool) -> Self {
        if lossy { self } else { Self::Exact }
    }

    /// Returns `dividend / divisor`, rounded by this mode. `divisor` must be positive.
    ///
    /// # Errors
    ///
    /// [`CastErrorKind::Inexact`] if the mode is [`Rounding::Exact`] and there is a remainder.
    #[inline]
    pub fn divide(self, dividend: i128, divisor: i128) -> Result<i128, CastErrorKind> {
        // 64-bit division is several times faster.
        let quotient = match (i64::try_from(dividend), i64::try_from(divisor)) {
            (Ok(dividend), Ok(divisor)) => i128::from(dividend / divisor),
            _ => dividend / divisor,
        };
        let remainder = dividend - quotient * divisor;
        Ok(match self {
            Self::Exact if remainder != 0 => return Err(CastErrorKind::Inexact),
            Self::Floor if remainder < 0 => quotient - 1,
            Self::HalfUp if remainder.abs() >= divisor - remainder.abs() => {
                quotient + remainder.signum()
            }
            _ => quotient,
        })
    }
}
