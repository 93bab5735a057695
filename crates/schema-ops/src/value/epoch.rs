//! The units of numbers that count time since 1970-01-01 00:00:00 UTC.

use super::temporal::{NANOS_PER_DAY, NANOS_PER_SECOND};

/// The unit of the numbers in a cast to or from a timestamp or a date.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, strum::Display, strum::EnumString, strum::VariantNames,
)]
pub enum EpochUnit {
    /// Seconds, as in Unix time.
    #[strum(serialize = "s")]
    Second,
    /// Milliseconds, as in JavaScript and Java.
    #[strum(serialize = "ms")]
    Millisecond,
    /// Microseconds.
    #[strum(serialize = "us")]
    Microsecond,
    /// Nanoseconds.
    #[strum(serialize = "ns")]
    Nanosecond,
    /// Days of 86,400 seconds.
    #[strum(serialize = "day")]
    Day,
}

impl EpochUnit {
    /// Returns the number of nanoseconds in this unit.
    pub fn to_nanos(self) -> i128 {
        match self {
            Self::Second => NANOS_PER_SECOND,
            Self::Millisecond => 1_000_000,
            Self::Microsecond => 1_000,
            Self::Nanosecond => 1,
            Self::Day => NANOS_PER_DAY,
        }
    }
}
