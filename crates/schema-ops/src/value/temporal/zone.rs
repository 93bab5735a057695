//! Time zones, with offsets for every year.

use arrow_schema::ArrowError;
use chrono::{DateTime, Datelike, MappedLocalTime, NaiveDate, NaiveDateTime, Offset, TimeZone};
use chrono_tz::Tz;

use super::calendar::{NANOS_PER_SECOND, split_cycles};
use super::syntax::parse_digits;
use crate::value::{CastErrorKind, Rounding};

/// The last year for which the time zone database lists transitions.
const LAST_LISTED_YEAR: i32 = 2099;

/// A time zone: a fixed offset, or a zone of the IANA database.
#[derive(Clone, Copy, Debug)]
pub struct Zone {
    rules: ZoneRules,
}

#[derive(Clone, Copy, Debug)]
enum ZoneRules {
    /// The offset in seconds east of UTC.
    Fixed(i32),
    Named(Tz),
}

impl Zone {
    /// Coordinated Universal Time.
    pub const UTC: Self = Self {
        rules: ZoneRules::Fixed(0),
    };

    /// Parses an IANA name, `Z`, or an offset such as `+03:00`, `-0330`, `+00:09:21` or `UTC+3`.
    ///
    /// # Errors
    ///
    /// If `name` is none of these.
    pub fn parse(name: &str) -> Result<Self, ArrowError> {
        let offset_text = ["UTC", "GMT"]
            .iter()
            .find_map(|prefix| name.strip_prefix(prefix))
            .unwrap_or(name);
        if ["", "Z", "z"].contains(&offset_text) {
            return Ok(Self::UTC);
        }
        let has_prefix = offset_text.len() < name.len();
        let rules = match parse_offset(offset_text.as_bytes(), has_prefix) {
            Some(seconds) => ZoneRules::Fixed(seconds),
            None => ZoneRules::Named(name.parse().map_err(|_| {
                ArrowError::ParseError(format!(
                    "invalid time zone {name:?}: expected an IANA name or an offset such as +03:00"
                ))
            })?),
        };
        Ok(Self { rules })
    }

    /// Returns whether this zone is the fixed offset zero.
    #[inline]
    pub fn is_utc(self) -> bool {
        matches!(self.rules, ZoneRules::Fixed(0))
    }

    /// Returns the offset in seconds east of UTC at the instant `utc_nanos`.
    #[inline]
    pub fn get_offset_at_instant(self, utc_nanos: i128) -> i32 {
        match self.rules {
            ZoneRules::Fixed(seconds) => seconds,
            ZoneRules::Named(zone) => zone
                .offset_from_utc_datetime(&to_listed_year(utc_nanos))
                .fix()
                .local_minus_utc(),
        }
    }

    /// Returns the offset in seconds east of UTC at the local time `local_nanos`. Around a
    /// transition there may be two offsets, or none.
    #[inline]
    pub fn get_offset_at_local_time(self, local_nanos: i128) -> MappedLocalTime<i32> {
        match self.rules {
            ZoneRules::Fixed(seconds) => MappedLocalTime::Single(seconds),
            ZoneRules::Named(zone) => zone
                .offset_from_local_datetime(&to_listed_year(local_nanos))
                .map(|offset| offset.fix().local_minus_utc()),
        }
    }

    /// Converts the instant `utc_nanos` to local time.
    #[inline]
    pub fn to_local_time(self, utc_nanos: i128) -> i128 {
        utc_nanos + i128::from(self.get_offset_at_instant(utc_nanos)) * NANOS_PER_SECOND
    }

    /// Converts the local time `local_nanos` to an instant, the earlier one if it is ambiguous.
    ///
    /// # Errors
    ///
    /// [`CastErrorKind::Zone`] if the local time does not exist, or if it is ambiguous and
    /// `rounding` is [`Rounding::Exact`].
    #[inline]
    pub fn to_instant(self, local_nanos: i128, rounding: Rounding) -> Result<i128, CastErrorKind> {
        let offset_seconds = match self.get_offset_at_local_time(local_nanos) {
            MappedLocalTime::Single(seconds) => seconds,
            MappedLocalTime::Ambiguous(earlier, _) if rounding != Rounding::Exact => earlier,
            _ => return Err(CastErrorKind::Zone),
        };
        Ok(local_nanos - i128::from(offset_seconds) * NANOS_PER_SECOND)
    }
}

/// Parses `±h`, `±hh`, `±hhmm`, `±h:mm`, `±hh:mm` or one of the last two with `:ss` to seconds.
/// `has_prefix` is whether `UTC` or `GMT` preceded `text`.
fn parse_offset(text: &[u8], has_prefix: bool) -> Option<i32> {
    let (sign, digits) = match text {
        [b'+', digits @ ..] => (1, digits),
        [b'-', digits @ ..] => (-1, digits),
        _ => return None,
    };
    let (hour_digits, after_hours) = match digits {
        [_] | [_, b':', ..] => digits.split_at(1),
        _ => digits.split_at_checked(2)?,
    };
    let (minutes, seconds) = match *after_hours {
        [] => (0, 0),
        [m1, m2] | [b':', m1, m2] => (parse_digits(&[m1, m2])?, 0),
        [b':', m1, m2, b':', s1, s2] => (parse_digits(&[m1, m2])?, parse_digits(&[s1, s2])?),
        _ => return None,
    };
    // Arrow does not limit the minutes of `±hhmm` and `±hh:mm`, so they are valid in a data type.
    let is_arrow_offset = !has_prefix && hour_digits.len() == 2 && after_hours.len() <= 3;
    let total_seconds = parse_digits(hour_digits)? * 3600 + minutes * 60 + seconds;
    if total_seconds >= 86_400 || seconds >= 60 || (minutes >= 60 && !is_arrow_offset) {
        return None;
    }
    Some(sign * total_seconds as i32)
}

/// Returns a date and time up to [`LAST_LISTED_YEAR`] at which every zone has the offset that it
/// has at `nanos`.
///
/// Transition rules name a month and a weekday, so any listed year in which the date has the same
/// weekday is equivalent.
fn to_listed_year(nanos: i128) -> NaiveDateTime {
    let (cycle_count, date_time) = split_cycles(nanos);
    if cycle_count < 0 {
        // Every zone has one offset before its first transition.
        return DateTime::from_timestamp_nanos(i64::MIN).naive_utc();
    }
    if cycle_count == 0 && date_time.year() <= LAST_LISTED_YEAR {
        return date_time;
    }
    let is_leap_day = date_time.month() == 2 && date_time.day() == 29;
    let date = if is_leap_day {
        date_time.date().pred_opt().unwrap_or_default()
    } else {
        date_time.date()
    };
    (LAST_LISTED_YEAR - 11..=LAST_LISTED_YEAR)
        .rev()
        .filter_map(|year| NaiveDate::from_ymd_opt(year, date.month(), date.day()))
        .find(|candidate| candidate.weekday() == date.weekday())
        .unwrap_or(date)
        .and_time(date_time.time())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn parse_accepts_offset_forms() {
        for (name, expected_seconds) in [
            ("Z", 0),
            ("GMT", 0),
            ("+3", 10_800),
            ("UTC+3", 10_800),
            ("-03", -10_800),
            ("-0330", -12_600),
            ("+3:30", 12_600),
            ("+00:09:21", 561),
            ("+00:75", 4_500),
        ] {
            let seconds = Zone::parse(name).unwrap().get_offset_at_instant(0);
            assert_eq!(seconds, expected_seconds, "{name}");
        }
    }

    #[test]
    fn parse_rejects_invalid_names() {
        for name in [
            "+",
            "+24",
            "+330",
            "+3:3",
            "+03:",
            "+0:75",
            "+00:00:60",
            "+0330:00",
            "Mars/Olympus",
        ] {
            assert!(Zone::parse(name).is_err(), "{name}");
        }
    }
}
