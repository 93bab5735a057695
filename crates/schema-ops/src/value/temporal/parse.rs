//! Parses text to the stored integers of a temporal type.

use arrow_schema::{ArrowError, DataType};

use super::syntax::{
    has_subnanosecond_digits, parse_canonical_date_time, parse_duration, parse_local_date_time,
    parse_time_of_day, split_zone,
};
use super::types::{TemporalKind, TemporalType};
use super::zone::Zone;
use crate::value::{CastErrorKind, Rounding};

/// Parses ISO 8601 text to the stored integers of one date, time, timestamp or duration type.
///
/// A timestamp without an offset is in the type's time zone. For a type without a time zone, an
/// offset is ignored and the local time is stored as written.
#[derive(Clone, Copy, Debug)]
pub struct TemporalParser {
    kind: TemporalKind,
    /// The number of nanoseconds between two consecutive valid values.
    resolution_nanos: i128,
    /// The difference between the stored integers of two consecutive valid values.
    resolution_units: i128,
    infinity: Option<i64>,
    zone: Option<Zone>,
    rounding: Rounding,
}

impl TemporalParser {
    /// Creates a parser for `data_type`. Text that is more precise than the type's unit is
    /// truncated if `lossy` is set, and is an error otherwise.
    ///
    /// # Errors
    ///
    /// If `data_type` is not a date, time, timestamp or duration, or its time zone is unknown.
    pub fn new(data_type: &DataType, lossy: bool) -> Result<Self, ArrowError> {
        let temporal_type = TemporalType::from_data_type(data_type).ok_or_else(|| {
            ArrowError::CastError(format!(
                "{data_type} is not a date, time, timestamp or duration"
            ))
        })?;
        let resolution_nanos = temporal_type.get_resolution_nanos();
        Ok(Self {
            kind: temporal_type.kind,
            resolution_nanos,
            resolution_units: resolution_nanos / temporal_type.unit_nanos,
            infinity: temporal_type.get_infinity(),
            zone: temporal_type.zone_name.map(Zone::parse).transpose()?,
            rounding: temporal_type.kind.get_rounding(lossy),
        })
    }

    /// Returns the stored integer for `text`.
    ///
    /// # Errors
    ///
    /// The reason why `text` has no value of the type.
    pub fn parse(&self, text: &str) -> Result<i64, CastErrorKind> {
        if matches!(self.kind, TemporalKind::Date | TemporalKind::Timestamp)
            && let Some((local_nanos, zone_text)) = parse_canonical_date_time(text)
        {
            return self.to_stored_value(self.apply_zone(local_nanos, zone_text)?);
        }
        match (self.infinity, text) {
            (Some(infinity), "infinity") => return Ok(infinity),
            (Some(infinity), "-infinity") => return Ok(-infinity),
            _ => {}
        }
        let nanos = match self.kind {
            TemporalKind::Duration => parse_duration(text, self.rounding)?,
            TemporalKind::TimeOfDay => parse_time_of_day(text).ok_or(CastErrorKind::Invalid)?,
            TemporalKind::Date | TemporalKind::Timestamp => {
                let (local_text, zone_text) = split_zone(text);
                let local_nanos =
                    parse_local_date_time(local_text).ok_or(CastErrorKind::Invalid)?;
                self.apply_zone(local_nanos, zone_text)?
            }
        };
        if self.rounding == Rounding::Exact && has_subnanosecond_digits(text) {
            return Err(CastErrorKind::Inexact);
        }
        self.to_stored_value(nanos)
    }

    #[inline]
    fn to_stored_value(self, nanos: i128) -> Result<i64, CastErrorKind> {
        let value = self.rounding.divide(nanos, self.resolution_nanos)? * self.resolution_units;
        i64::try_from(value).map_err(|_| CastErrorKind::Overflow)
    }

    /// Converts `local_nanos`, which `zone_text` followed, to the nanoseconds that the type counts:
    /// an instant if the type has a time zone, and the local time otherwise.
    #[inline]
    fn apply_zone(&self, local_nanos: i128, zone_text: &str) -> Result<i128, CastErrorKind> {
        let written_zone = match zone_text.trim_ascii_start() {
            "" => None,
            "Z" => Some(Zone::UTC),
            name => Some(Zone::parse(name).map_err(|_| CastErrorKind::Invalid)?),
        };
        match self.zone {
            Some(type_zone) => written_zone
                .unwrap_or(type_zone)
                .to_instant(local_nanos, self.rounding),
            None => Ok(local_nanos),
        }
    }
}
