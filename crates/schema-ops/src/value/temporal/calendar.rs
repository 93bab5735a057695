//! The proleptic Gregorian calendar, extended beyond the years that `chrono` can represent.

use std::ops::Range;

use chrono::{DateTime, NaiveDateTime};

/// The number of nanoseconds in a second.
pub const NANOS_PER_SECOND: i128 = 1_000_000_000;
/// The number of nanoseconds in a day. Leap seconds are not counted.
pub const NANOS_PER_DAY: i128 = 86_400 * NANOS_PER_SECOND;

/// The Gregorian calendar repeats, weekdays included, after this many years.
pub(super) const CYCLE_YEARS: i128 = 400;
/// The number of nanoseconds in [`CYCLE_YEARS`].
pub(super) const CYCLE_NANOS: i128 = 146_097 * NANOS_PER_DAY;

/// Splits `nanos` since the epoch into a count of 400-year cycles and a date and time that
/// `chrono` can represent. The count is 0 for the years 0 to 9999.
#[inline]
pub(super) fn split_cycles(nanos: i128) -> (i128, NaiveDateTime) {
    const FOUR_DIGIT_YEARS: Range<i128> = -719_528 * NANOS_PER_DAY..2_932_897 * NANOS_PER_DAY;
    let cycle_count = if FOUR_DIGIT_YEARS.contains(&nanos) {
        0
    } else {
        nanos.div_euclid(CYCLE_NANOS)
    };
    let nanos = nanos - cycle_count * CYCLE_NANOS;
    // 64-bit division is several times faster, and suffices for the years 1677 to 2262.
    let date_time = match i64::try_from(nanos) {
        Ok(nanos) => Some(DateTime::from_timestamp_nanos(nanos)),
        Err(_) => DateTime::from_timestamp(
            nanos.div_euclid(NANOS_PER_SECOND) as i64,
            nanos.rem_euclid(NANOS_PER_SECOND) as u32,
        ),
    };
    (cycle_count, date_time.unwrap_or_default().naive_utc())
}
