//! The text syntax of dates, times and durations. Results are in nanoseconds.
//!
//! Dates and times accept the forms that the parsers of `arrow-cast` accept, except leap seconds,
//! which no Arrow type can represent, and arbitrary text after a date. That crate is not used
//! here because it depends on arrays.

use chrono::NaiveDate;

use super::calendar::{CYCLE_NANOS, CYCLE_YEARS, NANOS_PER_DAY, NANOS_PER_SECOND};
use crate::value::decimal::split_digits;
use crate::value::{CastErrorKind, DecimalDigits, Rounding};

/// The length of `YYYY-MM-DD`.
const DATE_LENGTH: usize = 10;
/// The number of decimals of a second that a nanosecond count represents.
const NANOS_DIGITS: usize = 9;

/// Parses `YYYY-MM-DD`, optionally followed by `Thh:mm:ss` and up to nine decimals. Returns the
/// nanoseconds since the epoch, and the zone text that follows.
///
/// This is the fast path for the form that nearly all input has. `None` does not imply that `text`
/// is invalid.
#[inline]
pub(super) fn parse_canonical_date_time(text: &str) -> Option<(i128, &str)> {
    let (date, after_date) = text.as_bytes().split_first_chunk()?;
    let date_nanos = parse_canonical_date(date)?;
    let (time_nanos, remaining) = match after_date {
        [] => return Some((date_nanos, "")),
        [b'T' | b' ', _, _, b':', _, _, b':', _, _, remaining @ ..] => {
            let hour = parse_digits(&after_date[1..3])?;
            let nanos = parse_clock_fields(hour, &after_date[4..6], &after_date[7..9])?;
            (nanos, remaining)
        }
        _ => return None,
    };
    let (fraction_nanos, remaining) = match remaining {
        [b'.', after_point @ ..] => {
            let (decimals, remaining) = split_digits(after_point);
            if decimals.len() > NANOS_DIGITS {
                return None;
            }
            (parse_fraction(decimals)?, remaining)
        }
        _ => (0, remaining),
    };
    let zone_text = &text[text.len() - remaining.len()..];
    Some((date_nanos + time_nanos + fraction_nanos, zone_text))
}

/// Splits `text` after its date and time, before any offset or zone name.
pub(super) fn split_zone(text: &str) -> (&str, &str) {
    let time_start = text
        .find(['T', 't', ' '])
        .map_or(text.len(), |separator_index| separator_index + 1);
    let time_length = text[time_start..]
        .bytes()
        .take_while(|byte| matches!(byte, b'0'..=b'9' | b':' | b'.'))
        .count();
    text.split_at(time_start + time_length)
}

/// Returns the nanoseconds since the epoch of a date with an optional time, which is `hh:mm`,
/// `hhmmss` or `hh:mm:ss` with optional decimals. A year outside 0 to 9999 has a sign.
pub(super) fn parse_local_date_time(text: &str) -> Option<i128> {
    if text.starts_with(['+', '-']) {
        let (year, after_year) = text.split_at(1 + text[1..].find('-')?);
        let year = i128::from(year.parse::<i64>().ok()?);
        let equivalent_text = format!("{:04}{after_year}", year.rem_euclid(CYCLE_YEARS));
        return year
            .div_euclid(CYCLE_YEARS)
            .checked_mul(CYCLE_NANOS)?
            .checked_add(parse_local_date_time(&equivalent_text)?);
    }
    if text.len() <= DATE_LENGTH {
        return parse_short_date(text.as_bytes().trim_ascii());
    }
    let (date, [b'T' | b't' | b' ', time @ ..]) = text.as_bytes().split_first_chunk()? else {
        return None;
    };
    let time_nanos = match time {
        [_, _, b':', after_hour @ ..] => parse_after_hour(parse_digits(&time[..2])?, after_hour)?,
        [_, _, _, _, _, _] => {
            parse_clock_fields(parse_digits(&time[..2])?, &time[2..4], &time[4..])?
        }
        _ => return None,
    };
    Some(parse_canonical_date(date)? + time_nanos)
}

/// Returns the nanoseconds since midnight of `h:mm` or `hh:mm`, with optional seconds, decimals and
/// ` AM` or ` PM`. `24:00:00` is the end of the day.
pub(super) fn parse_time_of_day(text: &str) -> Option<i128> {
    if text == "24:00:00" {
        return Some(NANOS_PER_DAY);
    }
    let (time, half_day_start) = match text.as_bytes() {
        [time @ .., b' ', b'A' | b'a', b'M' | b'm'] => (time, Some(0)),
        [time @ .., b' ', b'P' | b'p', b'M' | b'm'] => (time, Some(12)),
        time => (time, None),
    };
    let (hour @ ([_] | [_, _]), [b':', after_hour @ ..]) = split_digits(time) else {
        return None;
    };
    let hour = match (parse_digits(hour)?, half_day_start) {
        (hour, None) => hour,
        (hour @ 1..=12, Some(start_hour)) => start_hour + hour % 12,
        (_, Some(_)) => return None,
    };
    parse_after_hour(hour, after_hour)
}

/// Parses an ISO 8601 duration such as `-P1DT2H3M4.5S`, rounding each component to nanoseconds.
/// Months and years have no fixed length, and are invalid.
pub(super) fn parse_duration(text: &str, rounding: Rounding) -> Result<i128, CastErrorKind> {
    /// The most digits of one component in nanoseconds, for which the sum cannot overflow.
    const COMPONENT_PRECISION: u8 = 30;
    const DATE_UNITS: &[(char, i128)] = &[('D', 86_400)];
    const TIME_UNITS: &[(char, i128)] = &[('H', 3_600), ('M', 60), ('S', 1)];

    let (sign, text) = match text.strip_prefix('-') {
        Some(unsigned_text) => (-1, unsigned_text),
        None => (1, text),
    };
    let components = text
        .strip_prefix('P')
        .filter(|components| components.ends_with(['D', 'H', 'M', 'S']))
        .ok_or(CastErrorKind::Invalid)?;
    let (date_text, time_text) = components.split_once('T').unwrap_or((components, ""));
    let mut nanos = 0;
    for (mut remaining, units) in [(date_text, DATE_UNITS), (time_text, TIME_UNITS)] {
        for &(designator, unit_seconds) in units {
            if let Some((number, after_designator)) = remaining.split_once(designator) {
                let nano_units: i128 = DecimalDigits::parse(number)?.to_unscaled(
                    NANOS_DIGITS as i8,
                    COMPONENT_PRECISION,
                    rounding,
                )?;
                nanos += nano_units * unit_seconds;
                remaining = after_designator;
            }
        }
        if !remaining.is_empty() {
            return Err(CastErrorKind::Invalid);
        }
    }
    Ok(sign * nanos)
}

/// Returns whether `text` has a nonzero digit after the ninth decimal, which the parsers ignore.
pub(super) fn has_subnanosecond_digits(text: &str) -> bool {
    let after_point = text.split_once('.').map_or("", |(_, decimals)| decimals);
    let (decimals, _) = split_digits(after_point.as_bytes());
    decimals
        .iter()
        .skip(NANOS_DIGITS)
        .any(|&digit| digit != b'0')
}

/// Returns the nanoseconds since the epoch of `YYYY-MM-DD`.
#[inline]
fn parse_canonical_date(date: &[u8; DATE_LENGTH]) -> Option<i128> {
    let [_, _, _, _, b'-', _, _, b'-', _, _] = date else {
        return None;
    };
    parse_date_fields(&date[..4], &date[5..7], &date[8..])
}

/// Returns the nanoseconds since the epoch of `YYYYMMDD`, or of `YYYY-M-D` with one or two digits
/// for the month and the day. Only the separator of an empty time may follow the day.
fn parse_short_date(date: &[u8]) -> Option<i128> {
    let (year, after_year) = match split_digits(date) {
        (digits, []) if digits.len() == 8 => {
            return parse_date_fields(&digits[..4], &digits[4..6], &digits[6..]);
        }
        (year @ [_, _, _, _], [b'-', after_year @ ..]) => (year, after_year),
        _ => return None,
    };
    let (month @ ([_] | [_, _]), [b'-', after_month @ ..]) = split_digits(after_year) else {
        return None;
    };
    let (day @ ([_] | [_, _]), [] | [b'T' | b't']) = split_digits(after_month) else {
        return None;
    };
    parse_date_fields(year, month, day)
}

/// Returns the nanoseconds since the epoch of the date with these digits, if it exists.
#[inline]
fn parse_date_fields(year: &[u8], month: &[u8], day: &[u8]) -> Option<i128> {
    let year = parse_digits(year)? as i32;
    let date = NaiveDate::from_ymd_opt(year, parse_digits(month)?, parse_digits(day)?)?;
    Some(i128::from(date.to_epoch_days()) * NANOS_PER_DAY)
}

/// Returns the nanoseconds since midnight of `hour` and `text`, which is `mm`, or `mm:ss` with
/// optional decimals.
fn parse_after_hour(hour: u32, text: &[u8]) -> Option<i128> {
    match text {
        [_, _] => parse_clock_fields(hour, text, b"00"),
        [_, _, b':', _, _] => parse_clock_fields(hour, &text[..2], &text[3..]),
        [_, _, b':', _, _, b'.', after_point @ ..] => {
            let (decimals, []) = split_digits(after_point) else {
                return None;
            };
            Some(parse_clock_fields(hour, &text[..2], &text[3..5])? + parse_fraction(decimals)?)
        }
        _ => None,
    }
}

/// Returns the nanoseconds since midnight of `hour` and the digits of `minute` and `second`.
#[inline]
fn parse_clock_fields(hour: u32, minute: &[u8], second: &[u8]) -> Option<i128> {
    let minute = parse_digits(minute)?;
    let second = parse_digits(second)?;
    if hour >= 24 || minute >= 60 || second >= 60 {
        return None;
    }
    Some(i128::from(hour * 3600 + minute * 60 + second) * NANOS_PER_SECOND)
}

/// Returns the nanoseconds of the `decimals` of a second, of which there must be at least one.
/// Decimals after the ninth are ignored.
#[inline]
fn parse_fraction(decimals: &[u8]) -> Option<i128> {
    if decimals.is_empty() {
        return None;
    }
    let digit_count = decimals.len().min(NANOS_DIGITS);
    let factor = 10_u32.pow((NANOS_DIGITS - digit_count) as u32);
    Some(i128::from(parse_digits(&decimals[..digit_count])? * factor))
}

/// Parses at most nine ASCII `digits`. Returns `None` for any other byte.
#[inline]
pub(super) fn parse_digits(digits: &[u8]) -> Option<u32> {
    digits.iter().try_fold(0, |number, digit| {
        digit
            .is_ascii_digit()
            .then(|| 10 * number + u32::from(digit - b'0'))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn canonical_parser_agrees_with_general_parser() {
        let dates = [
            "0000-01-01",
            "1969-12-31",
            "2024-02-29",
            "2023-02-29",
            "9999-12-31",
            "2024-13-01",
            "20x4-01-01",
        ];
        let times = [
            "",
            "T00:00:00",
            " 23:59:59.5",
            "T01:02:03.123456789",
            "T23:59:60",
            "T24:00:00",
            "T01:02:03.",
        ];
        let mut accepted_count = 0;
        for date in dates {
            for time in times {
                for zone in ["", "Z", "-05:30", " Europe/Oslo"] {
                    let text = format!("{date}{time}{zone}");
                    let Some(parsed) = parse_canonical_date_time(&text) else {
                        continue;
                    };
                    let (local_text, zone_text) = split_zone(&text);
                    let expected = parse_local_date_time(local_text);
                    assert_eq!(
                        Some(parsed),
                        expected.map(|nanos| (nanos, zone_text)),
                        "{text}"
                    );
                    accepted_count += 1;
                }
            }
        }
        // Four valid dates, each alone or with one of three valid times and any zone.
        assert_eq!(accepted_count, 4 * (1 + 3 * 4));
    }
}
