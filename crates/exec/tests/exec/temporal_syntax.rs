//! Compares the syntax of dates and times that casts accept with that of Arrow's parsers.

use arrow_array::types::Date32Type;
use arrow_cast::parse::{Parser, string_to_time_nanoseconds, string_to_timestamp_nanos};
use arrow_schema::{DataType, TimeUnit};
use nestwright_schema_ops::value::{CastErrorKind, TemporalParser};

/// Returns many copies of `seeds`, each with up to two characters inserted, replaced or removed.
/// New characters are from the ASCII `alphabet`.
fn generate_mutations(seeds: &[&str], alphabet: &[u8]) -> Vec<String> {
    let mut rng = fastrand::Rng::with_seed(1);
    let mut texts = Vec::new();
    for seed in seeds.iter().cycle().take(50_000) {
        let mut bytes = seed.as_bytes().to_vec();
        for _ in 0..rng.usize(..3) {
            let index = rng.usize(..bytes.len());
            let byte = alphabet[rng.usize(..alphabet.len())];
            match rng.u8(..3) {
                0 => bytes.insert(index, byte),
                1 => bytes[index] = byte,
                _ => {
                    bytes.remove(index);
                }
            }
        }
        texts.push(String::from_utf8(bytes).unwrap());
    }
    texts
}

/// Asserts that the lossy parser for `data_type` and `parse_with_arrow` agree on all `texts`.
#[track_caller]
fn assert_parsers_agree(
    data_type: DataType,
    texts: impl IntoIterator<Item = String>,
    parse_with_arrow: impl Fn(&str) -> Option<i64>,
) {
    let parser = TemporalParser::new(&data_type, true).unwrap();
    let mut accepted_count = 0;
    for text in texts {
        let expected = parse_with_arrow(&text);
        assert_eq!(parser.parse(&text).ok(), expected, "{text:?}");
        accepted_count += usize::from(expected.is_some());
    }
    assert!(accepted_count > 10_000, "{accepted_count} valid texts");
}

#[test]
fn dates_match_arrow() {
    let seeds = [
        "2024-02-29",
        "2024-2-9",
        "2024-12-1",
        "2024-1-31",
        "20240229",
    ];
    let mut texts = generate_mutations(&seeds, b"0129-x\t");
    // Arrow parses longer text as a timestamp, and limits the digits of a signed year.
    texts.retain(|text| text.len() <= 10 && !text.trim_start().starts_with('-'));
    // Arrow ignores other characters after the day.
    texts.retain(|text| {
        text.trim_end()
            .ends_with(|last: char| last.is_ascii_digit())
    });
    assert_parsers_agree(DataType::Date32, texts, |text| {
        Date32Type::parse(text).map(i64::from)
    });
}

#[test]
fn timestamps_match_arrow() {
    let seeds = [
        "01:02",
        "235959",
        "23:59:59",
        "01:02:03.5",
        "01:02:03.12345678901234",
    ];
    // Without the digit 6 there are no leap seconds, which only Arrow accepts.
    let times = generate_mutations(&seeds, b"0257:.");
    let texts = times
        .iter()
        .zip(['T', 't', ' '].iter().cycle())
        .map(|(time, separator)| format!("2024-02-29{separator}{time}"));
    let data_type = DataType::Timestamp(TimeUnit::Nanosecond, None);
    assert_parsers_agree(data_type, texts, |text| {
        string_to_timestamp_nanos(text).ok()
    });
}

#[test]
fn times_of_day_match_arrow() {
    let seeds = [
        "1:02",
        "12:02 am",
        "12:59:59 PM",
        "23:59:59",
        "01:02:03.5 pM",
        "1:02:03.1234578901",
    ];
    let texts = generate_mutations(&seeds, b"0157:. APm");
    assert_parsers_agree(DataType::Time64(TimeUnit::Nanosecond), texts, |text| {
        string_to_time_nanoseconds(text).ok()
    });
}

#[test]
fn text_after_short_date_is_invalid() {
    let timestamp_type = DataType::Timestamp(TimeUnit::Second, Some("+01:00".into()));
    for data_type in [DataType::Date32, timestamp_type] {
        let parser = TemporalParser::new(&data_type, true).unwrap();
        assert_eq!(
            parser.parse("2024-1-1 ").unwrap(),
            parser.parse("2024-01-01").unwrap()
        );
        for text in ["2024-01-1x", "2024-01-1O", "2024-1-1Z", "2024-1-1--"] {
            assert_eq!(parser.parse(text), Err(CastErrorKind::Invalid), "{text}");
        }
    }
}
