//! Formats temporal values as ISO 8601 text, for every value that their types can store.

use std::fmt::{self, Write};

use arrow_schema::{ArrowError, DataType};
use chrono::Datelike;

use super::calendar::{CYCLE_YEARS, NANOS_PER_DAY, NANOS_PER_SECOND, split_cycles};
use super::types::{TemporalKind, TemporalType};
use super::zone::Zone;

/// Formats the stored integers of one date, time or timestamp type.
#[derive(Clone, Copy, Debug)]
pub struct TemporalFormatter<'a> {
    temporal_type: TemporalType<'a>,
    /// The zone whose offsets are written. Present for a timestamp type with a time zone.
    zone: Option<Zone>,
}

impl<'a> TemporalFormatter<'a> {
    /// Creates a formatter that writes timestamps with a time zone in UTC. Returns `None` unless
    /// `data_type` is a date, time or timestamp type.
    pub fn new(data_type: &'a DataType) -> Option<Self> {
        let temporal_type = TemporalType::from_data_type(data_type)?;
        if temporal_type.kind == TemporalKind::Duration {
            return None;
        }
        Some(Self {
            temporal_type,
            zone: temporal_type.zone_name.map(|_| Zone::UTC),
        })
    }

    /// Writes timestamps with the offsets of the type's time zone, or in UTC if that is unknown.
    #[must_use]
    pub fn with_local_offsets(self) -> Self {
        let zone_name = self.temporal_type.zone_name;
        Self {
            zone: zone_name.map(|name| Zone::parse(name).unwrap_or(Zone::UTC)),
            ..self
        }
    }

    /// Appends the text of the stored integer `value` to `output`.
    ///
    /// # Errors
    ///
    /// If `value` is a time of day outside 00:00:00 to 24:00:00, or `output` fails.
    #[inline]
    pub fn write(&self, value: i64, output: &mut dyn Write) -> Result<(), ArrowError> {
        let nanos = i128::from(value) * self.temporal_type.unit_nanos;
        if self.temporal_type.kind == TemporalKind::TimeOfDay
            && !(0..=NANOS_PER_DAY).contains(&nanos)
        {
            return Err(ArrowError::CastError(format!(
                "the time of day {value} is outside 00:00:00 to 24:00:00"
            )));
        }
        self.write_valid_value(value, nanos, output)
            .map_err(|error| ArrowError::ExternalError(error.into()))
    }

    fn write_valid_value(&self, value: i64, nanos: i128, output: &mut dyn Write) -> fmt::Result {
        if let Some(infinity) = self.temporal_type.get_infinity()
            && (value == infinity || value == -infinity)
        {
            return output.write_str(if value < 0 { "-infinity" } else { "infinity" });
        }
        let offset_seconds = self.zone.map(|zone| zone.get_offset_at_instant(nanos));
        let local_nanos = nanos + i128::from(offset_seconds.unwrap_or(0)) * NANOS_PER_SECOND;
        let (cycle_count, date_time) = split_cycles(local_nanos);
        match self.temporal_type.kind {
            TemporalKind::TimeOfDay if nanos == NANOS_PER_DAY => {
                return output.write_str("24:00:00");
            }
            TemporalKind::TimeOfDay => return write!(output, "{:?}", date_time.time()),
            _ if cycle_count == 0 => write!(output, "{:?}", date_time.date())?,
            _ => {
                let year = i128::from(date_time.year()) + cycle_count * CYCLE_YEARS;
                let month = date_time.month();
                let day = date_time.day();
                write!(output, "{year:+05}-{month:02}-{day:02}")?;
            }
        }
        if self.temporal_type.unit_nanos != NANOS_PER_DAY {
            write!(output, "T{:?}", date_time.time())?;
        }
        offset_seconds.map_or(Ok(()), |seconds| write_offset(seconds, output))
    }
}

/// Writes an offset of `seconds` east of UTC as `Z` or `±hh:mm`. The local mean times that zones
/// had before standard time also need `:ss`.
fn write_offset(seconds: i32, output: &mut dyn Write) -> fmt::Result {
    if seconds == 0 {
        return output.write_char('Z');
    }
    let sign = if seconds < 0 { '-' } else { '+' };
    let magnitude = seconds.unsigned_abs();
    let hours = magnitude / 3600;
    let minutes = magnitude / 60 % 60;
    write!(output, "{sign}{hours:02}:{minutes:02}")?;
    if !magnitude.is_multiple_of(60) {
        write!(output, ":{:02}", magnitude % 60)?;
    }
    Ok(())
}
