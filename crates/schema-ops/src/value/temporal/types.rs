//! The meaning of the integers that Arrow's temporal types store.

use arrow_schema::{DataType, TimeUnit};

use super::calendar::NANOS_PER_DAY;
use crate::value::Rounding;

/// The category of a [`TemporalType`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TemporalKind {
    /// `Date32` or `Date64`.
    Date,
    /// `Timestamp`, with or without a time zone.
    Timestamp,
    /// `Time32` or `Time64`.
    TimeOfDay,
    /// `Duration`.
    Duration,
}

impl TemporalKind {
    /// Returns the rounding mode of a conversion to this kind. If `lossy` is set, it selects the
    /// earlier time or the shorter duration.
    pub fn get_rounding(self, lossy: bool) -> Rounding {
        match self {
            Self::Duration => Rounding::TowardZero.if_lossy(lossy),
            Self::Date | Self::Timestamp | Self::TimeOfDay => Rounding::Floor.if_lossy(lossy),
        }
    }
}

/// The kind, unit and time zone of a temporal data type.
#[derive(Clone, Copy, Debug)]
pub struct TemporalType<'a> {
    /// The category of the type.
    pub kind: TemporalKind,
    /// The number of nanoseconds that the stored integer 1 represents.
    pub unit_nanos: i128,
    /// The time zone of a timestamp type, if it has one.
    pub zone_name: Option<&'a str>,
}

impl<'a> TemporalType<'a> {
    /// Describes a date, time, timestamp or duration type. Returns `None` for any other
    /// `data_type`, including intervals.
    pub fn from_data_type(data_type: &'a DataType) -> Option<Self> {
        let (kind, unit, zone_name) = match data_type {
            DataType::Date32 => {
                return Some(Self {
                    kind: TemporalKind::Date,
                    unit_nanos: NANOS_PER_DAY,
                    zone_name: None,
                });
            }
            DataType::Date64 => (TemporalKind::Date, TimeUnit::Millisecond, None),
            DataType::Timestamp(unit, zone_name) => {
                (TemporalKind::Timestamp, *unit, zone_name.as_deref())
            }
            DataType::Time32(unit @ (TimeUnit::Second | TimeUnit::Millisecond))
            | DataType::Time64(unit @ (TimeUnit::Microsecond | TimeUnit::Nanosecond)) => {
                (TemporalKind::TimeOfDay, *unit, None)
            }
            DataType::Duration(unit) => (TemporalKind::Duration, *unit, None),
            _ => return None,
        };
        Some(Self {
            kind,
            unit_nanos: get_unit_nanos(unit).into(),
            zone_name,
        })
    }

    /// Returns the number of nanoseconds between two consecutive valid values. It differs from
    /// `unit_nanos` only for `Date64`, which stores whole days as milliseconds.
    pub fn get_resolution_nanos(&self) -> i128 {
        if self.kind == TemporalKind::Date {
            NANOS_PER_DAY
        } else {
            self.unit_nanos
        }
    }

    /// Returns the stored value that DuckDB and PostgreSQL use for `infinity`, unless that value is
    /// a plausible date in this type.
    #[inline]
    pub(super) fn get_infinity(&self) -> Option<i64> {
        match self.kind {
            TemporalKind::Date if self.unit_nanos == NANOS_PER_DAY => Some(i32::MAX.into()),
            TemporalKind::Timestamp if self.unit_nanos > 1 => Some(i64::MAX),
            _ => None,
        }
    }
}

/// Returns the number of nanoseconds in `unit`.
#[inline]
pub fn get_unit_nanos(unit: TimeUnit) -> i64 {
    match unit {
        TimeUnit::Second => 1_000_000_000,
        TimeUnit::Millisecond => 1_000_000,
        TimeUnit::Microsecond => 1_000,
        TimeUnit::Nanosecond => 1,
    }
}
