//! Spark's legacy calendar: Julian before 1582-10-15, with the time zone rules of
//! `java.util.TimeZone`.
//!
//! Arrow, like Spark 3 and later, uses the proleptic Gregorian calendar. A value is *rebased*
//! between the two so that its year, month, day and clock time stay the same.

use arrow_schema::DataType;
use nestwright_schema_ops::value::{NANOS_PER_DAY, NANOS_PER_SECOND, Zone};

const VERSION_KEY: &str = "org.apache.spark.version";
const LEGACY_DATE_TIME_KEY: &str = "org.apache.spark.legacyDateTime";
const LEGACY_INT96_KEY: &str = "org.apache.spark.legacyINT96";
const ZONE_KEY: &str = "org.apache.spark.timeZone";

/// 1582-10-15, in days since the epoch.
const FIRST_GREGORIAN_DAY: i64 = -141_427;
/// The number of dates that the calendar reform skipped.
const SKIPPED_DAY_COUNT: i64 = 10;
/// 1900-01-01T00:00:00Z. `java.util.TimeZone` has no earlier transitions, and later instants need
/// no rebase.
const FIRST_MODERN_NANOS: i128 = -25_567 * NANOS_PER_DAY;

/// Which values of a file are in the legacy calendar.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Calendar {
    /// Whether dates, and INT64 timestamps that are adjusted to UTC, are in the legacy calendar.
    pub is_legacy: bool,
    /// Whether INT96 timestamps are in the legacy calendar.
    pub is_legacy_int96: bool,
    /// The writer's session time zone, which Spark records since 3.2.
    zone_name: Option<String>,
}

impl Calendar {
    /// Derives the calendar as Spark does. `get_value` looks up a key in the key-value metadata.
    pub(crate) fn from_lookup<'a>(get_value: impl Fn(&str) -> Option<&'a str>) -> Self {
        let Some(version) = get_value(VERSION_KEY) else {
            return Self::default();
        };
        let version: Vec<u32> = version
            .split('.')
            .map_while(|part| part.parse().ok())
            .collect();
        let is_before =
            |major: u32, minor: u32| !version.is_empty() && version[..] < [major, minor][..];
        Self {
            is_legacy: is_before(3, 0) || get_value(LEGACY_DATE_TIME_KEY).is_some(),
            is_legacy_int96: is_before(3, 1) || get_value(LEGACY_INT96_KEY).is_some(),
            zone_name: get_value(ZONE_KEY).map(str::to_owned),
        }
    }

    /// Returns whether this is a legacy calendar and `key` is one of the metadata keys that declare
    /// it. These keys must not accompany rebased values.
    pub(crate) fn is_declared_by(&self, key: &[u8]) -> bool {
        (self.is_legacy || self.is_legacy_int96)
            && [
                VERSION_KEY,
                LEGACY_DATE_TIME_KEY,
                LEGACY_INT96_KEY,
                ZONE_KEY,
            ]
            .iter()
            .any(|name| name.as_bytes() == key)
    }

    /// Returns whether values of `data_type` are stored in the legacy calendar. The result does not
    /// apply to INT96 values.
    pub(crate) fn needs_rebase(&self, data_type: &DataType) -> bool {
        self.is_legacy
            && matches!(
                data_type,
                DataType::Date32 | DataType::Timestamp(_, Some(_))
            )
    }

    /// Returns a rebaser for the time zone of the writer.
    pub(super) fn create_timestamp_rebaser(&self) -> TimestampRebaser<'_> {
        let zone = self
            .zone_name
            .as_deref()
            .and_then(|name| Zone::parse(name).ok());
        TimestampRebaser {
            zone: zone.map(|zone| (zone, get_standard_offset_nanos(zone))),
            zone_name: self.zone_name.as_deref(),
        }
    }
}

/// Returns the current standard offset of `zone`, which `java.util.TimeZone` applies to every
/// instant before 1900.
fn get_standard_offset_nanos(zone: Zone) -> i128 {
    // One of 2095-01-15 and 2095-07-15 is outside daylight saving time in either hemisphere.
    let january_offset = zone.get_offset_at_instant(45_670 * NANOS_PER_DAY);
    let july_offset = zone.get_offset_at_instant(45_851 * NANOS_PER_DAY);
    i128::from(january_offset.min(july_offset)) * NANOS_PER_SECOND
}

/// Returns the number of days by which a Gregorian date follows the same Julian date in `year`,
/// where years start on 1 March.
fn get_calendar_difference(year: i64) -> i64 {
    2 - year.div_euclid(100) + year.div_euclid(400)
}

/// Converts `days` since the epoch from the legacy calendar to the Gregorian one. A 29 February
/// that only the legacy calendar has becomes 1 March.
pub(super) fn rebase_days_to_gregorian(days: i64) -> i64 {
    if days >= FIRST_GREGORIAN_DAY {
        return days;
    }
    // Julian 0000-03-01 is day -719,470.
    days + get_calendar_difference((4 * (days + 719_470) + 3).div_euclid(1461))
}

/// Converts `days` since the epoch from the Gregorian calendar to the legacy one. Returns an error
/// message for a date that the calendar reform skipped.
pub(super) fn rebase_days_to_legacy(days: i64) -> Result<i64, String> {
    if days >= FIRST_GREGORIAN_DAY {
        return Ok(days);
    }
    if days >= FIRST_GREGORIAN_DAY - SKIPPED_DAY_COUNT {
        let day_of_month = 15 + days - FIRST_GREGORIAN_DAY;
        return Err(format!(
            "cannot store the date 1582-10-{day_of_month:02}: the file uses Spark's legacy \
             calendar, which has no dates from 1582-10-05 to 1582-10-14"
        ));
    }
    // Gregorian 0000-03-01 is day -719,468. The difference changes only between centuries.
    let century = (4 * (days + 719_468) + 3).div_euclid(146_097);
    Ok(days - get_calendar_difference(100 * century))
}

/// Rebases instants, in nanoseconds since the epoch.
pub(super) struct TimestampRebaser<'a> {
    /// The writer's time zone and its standard offset in nanoseconds, if the zone is known.
    zone: Option<(Zone, i128)>,
    zone_name: Option<&'a str>,
}

impl TimestampRebaser<'_> {
    /// Converts `nanos` from the legacy calendar to the Gregorian one. Returns an error message if
    /// that needs the writer's time zone, and it is unknown.
    #[inline]
    pub(super) fn to_gregorian(&self, nanos: i128) -> Result<i128, String> {
        if nanos >= FIRST_MODERN_NANOS {
            return Ok(nanos);
        }
        let (zone, standard_offset) = self.get_zone()?;
        let local_nanos = rebase_local_time(nanos + standard_offset, |days| {
            Ok(rebase_days_to_gregorian(days))
        })?;
        // Like `java.time`, resolve a skipped clock time with the offset before the transition.
        let offset = zone.get_offset_at_local_time(local_nanos).earliest();
        let offset =
            offset.unwrap_or_else(|| zone.get_offset_at_instant(local_nanos - 2 * NANOS_PER_DAY));
        Ok(local_nanos - i128::from(offset) * NANOS_PER_SECOND)
    }

    /// The inverse of [`Self::to_gregorian`]. Also returns an error message if the result would not
    /// convert back to `nanos`.
    #[inline]
    pub(super) fn to_legacy(&self, nanos: i128) -> Result<i128, String> {
        if nanos >= FIRST_MODERN_NANOS {
            return Ok(nanos);
        }
        let (zone, standard_offset) = self.get_zone()?;
        let legacy_nanos =
            rebase_local_time(zone.to_local_time(nanos), rebase_days_to_legacy)? - standard_offset;
        if self.to_gregorian(legacy_nanos)? != nanos {
            return Err(format!(
                "cannot store the timestamp {nanos} ns after 1970: the file uses Spark's legacy \
                 calendar, which cannot represent it"
            ));
        }
        Ok(legacy_nanos)
    }

    /// Returns the writer's time zone and its standard offset in nanoseconds.
    fn get_zone(&self) -> Result<(Zone, i128), String> {
        self.zone.ok_or_else(|| {
            let cause = match self.zone_name {
                Some(name) => format!("{ZONE_KEY} is {name:?}, which is not a known zone"),
                None => format!("the footer has no {ZONE_KEY}"),
            };
            format!(
                "a timestamp before 1900 in Spark's legacy calendar depends on the writer's time \
                 zone, and {cause}"
            )
        })
    }
}

/// Applies `rebase_days` to the date of the local time `nanos`, and keeps its time of day.
fn rebase_local_time(
    nanos: i128,
    rebase_days: impl Fn(i64) -> Result<i64, String>,
) -> Result<i128, String> {
    let days = rebase_days(nanos.div_euclid(NANOS_PER_DAY) as i64)?;
    Ok(i128::from(days) * NANOS_PER_DAY + nanos.rem_euclid(NANOS_PER_DAY))
}
