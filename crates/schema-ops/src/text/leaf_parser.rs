//! Parses the DDL types that contain no field definitions: Spark's leaf types, and Arrow's names.

use arrow_schema::{DECIMAL128_MAX_PRECISION, DataType, IntervalUnit, TimeUnit};

use super::error::{ParseError, format_depth_error};
use super::tokenizer::Tokenizer;
use super::type_names::SIMPLE_TYPES;
use crate::annotation::{DEFAULT_CRS, SpatialType, UNKNOWN_CRS};
use crate::types::{MAX_DEPTH, Shape};

/// Parses the remainder of the leaf type that starts with the lower-case `keyword`. Returns `None`
/// if Spark has no such type.
pub(super) fn parse_spark_leaf_type(
    tokenizer: &mut Tokenizer,
    keyword: &str,
) -> Result<Option<DataType>, ParseError> {
    let data_type = match keyword {
        "decimal" | "dec" | "numeric" => parse_decimal_type(tokenizer)?,
        "char" | "character" | "varchar" => {
            parse_type_arguments(tokenizer, 1)?;
            DataType::Utf8
        }
        "time" => parse_time_type(tokenizer)?,
        "timestamp" if tokenizer.consume_keywords("without time zone") => {
            DataType::Timestamp(TimeUnit::Microsecond, None)
        }
        "timestamp" | "timestamp_ltz" => {
            tokenizer.consume_keywords("with local time zone");
            DataType::Timestamp(TimeUnit::Microsecond, Some("UTC".into()))
        }
        "interval" => parse_interval_type(tokenizer)?,
        _ => match SIMPLE_TYPES.iter().find(|(name, _)| *name == keyword) {
            Some((_, data_type)) => data_type.clone(),
            None => return Ok(None),
        },
    };
    if data_type == DataType::Utf8 && tokenizer.consume_keywords("collate") {
        tokenizer.read_name()?;
    }
    Ok(Some(data_type))
}

/// Parses the optional precision and scale after `decimal`.
fn parse_decimal_type(tokenizer: &mut Tokenizer) -> Result<DataType, ParseError> {
    let start = *tokenizer;
    let (precision, scale) = match parse_type_arguments(tokenizer, 2)?[..] {
        [] => (10, 0),
        [precision] => (precision, 0),
        [precision, scale, ..] => (precision, scale),
    };
    if !(1..=DECIMAL128_MAX_PRECISION.into()).contains(&precision) || scale > precision {
        return Err(start.build_error(format!(
            "invalid type decimal({precision},{scale}): the precision must be 1 to \
             {DECIMAL128_MAX_PRECISION}, and the scale at most the precision"
        )));
    }
    Ok(DataType::Decimal128(precision as u8, scale as i8))
}

/// Parses the optional precision after `time`.
fn parse_time_type(tokenizer: &mut Tokenizer) -> Result<DataType, ParseError> {
    let start = *tokenizer;
    match parse_type_arguments(tokenizer, 1)?.first() {
        None | Some(0..=6) => Ok(DataType::Time64(TimeUnit::Microsecond)),
        Some(7..=9) => Ok(DataType::Time64(TimeUnit::Nanosecond)),
        Some(precision) => Err(start.build_error(format!(
            "invalid type time({precision}): the precision must be at most 9"
        ))),
    }
}

/// Parses up to `max_count` numbers in parentheses. Returns none if `(` is not next.
fn parse_type_arguments(
    tokenizer: &mut Tokenizer,
    max_count: usize,
) -> Result<Vec<u32>, ParseError> {
    if !tokenizer.consume_symbol('(') {
        return Ok(Vec::new());
    }
    let mut arguments = vec![tokenizer.read_number()?];
    while arguments.len() < max_count && tokenizer.consume_symbol(',') {
        arguments.push(tokenizer.read_number()?);
    }
    tokenizer.expect_symbol(')')?;
    Ok(arguments)
}

/// Parses the optional qualifier after `interval`, such as `day to second`.
fn parse_interval_type(tokenizer: &mut Tokenizer) -> Result<DataType, ParseError> {
    Ok(if consume_unit_range(tokenizer, &["year", "month"])? {
        DataType::Interval(IntervalUnit::YearMonth)
    } else if consume_unit_range(tokenizer, &["day", "hour", "minute", "second"])? {
        DataType::Duration(TimeUnit::Microsecond)
    } else {
        DataType::Interval(IntervalUnit::MonthDayNano)
    })
}

/// Consumes one of `units`, optionally followed by `to` and a later one. Returns whether one of
/// `units` was next.
fn consume_unit_range(tokenizer: &mut Tokenizer, units: &[&str]) -> Result<bool, ParseError> {
    let Some(start_index) = consume_any_keyword(tokenizer, units) else {
        return Ok(false);
    };
    if tokenizer.consume_keywords("to")
        && consume_any_keyword(tokenizer, &units[start_index + 1..]).is_none()
    {
        return Err(tokenizer.build_unexpected_token_error("a smaller unit of the same interval"));
    }
    Ok(true)
}

/// Consumes one of `keywords` if it is next, and returns its index.
fn consume_any_keyword(tokenizer: &mut Tokenizer, keywords: &[&str]) -> Option<usize> {
    keywords
        .iter()
        .position(|keyword| tokenizer.consume_keywords(keyword))
}

/// Parses the arguments after `geometry` or `geography`: an optional SRID or CRS and, if
/// `is_geography` is set, an optional edge algorithm.
pub(super) fn parse_spatial_type(
    tokenizer: &mut Tokenizer,
    is_geography: bool,
) -> Result<SpatialType, ParseError> {
    let start = *tokenizer;
    let text = tokenizer.read_parenthesized()?.text;
    let arguments: Vec<_> = text
        .trim_matches(['(', ')'])
        .split(',')
        .map(str::trim)
        .collect();
    let (crs, edges) = match arguments[..] {
        [crs] => (crs, "spherical"),
        [crs, edges] if is_geography => (crs, edges),
        _ => return Err(start.build_error(format!("expected an SRID or a CRS, found `{text}`"))),
    };
    let crs = match crs {
        "" | "4326" => DEFAULT_CRS.to_owned(),
        "0" => UNKNOWN_CRS.to_owned(),
        _ if crs.bytes().all(|byte| byte.is_ascii_digit()) => format!("EPSG:{crs}"),
        _ if crs.contains(':') => crs.to_owned(),
        _ => {
            return Err(start.build_error(format!(
                "expected an SRID or a CRS such as EPSG:3857, found `{crs}`"
            )));
        }
    };
    Ok(SpatialType {
        crs,
        edges: is_geography.then(|| edges.to_lowercase()),
    })
}

/// Parses a type in the form that Arrow displays, inside `depth` structs, lists and maps.
pub(super) fn parse_arrow_type(
    tokenizer: &mut Tokenizer,
    depth: usize,
) -> Result<DataType, ParseError> {
    let start = *tokenizer;
    let name = tokenizer.read_word();
    if name.is_empty() {
        return Err(start.build_unexpected_token_error("a type"));
    }
    let arguments = tokenizer.read_parenthesized()?;
    if depth + arguments.max_depth > MAX_DEPTH + 1 {
        return Err(start.build_error(format_depth_error()));
    }
    let text = format!("{name}{}", arguments.text);
    if let Ok(data_type) = text.parse()
        && is_valid_type(&data_type)
    {
        return Ok(data_type);
    }
    Err(start.build_error(match suggest_type_name(name) {
        Some(suggestion) => format!("`{text}` is not a type (did you mean `{suggestion}`?)"),
        None => format!("`{text}` is not a type"),
    }))
}

/// Returns the type name that is nearest to `misspelled_name`, if one or two edits separate them.
fn suggest_type_name(misspelled_name: &str) -> Option<&'static str> {
    let lower_case_name = misspelled_name.to_lowercase();
    // The SQL name of a timestamp with a time zone is nearer to `timestamp_ntz`, which has none.
    if lower_case_name.replace('_', "") == "timestamptz" {
        return Some("timestamp");
    }
    let (distance, name) = SIMPLE_TYPES
        .iter()
        .map(|(name, _)| *name)
        .chain(["struct", "array", "map", "decimal", "timestamp", "uuid"])
        .map(|name| (strsim::damerau_levenshtein(name, &lower_case_name), name))
        .min_by_key(|&(distance, _)| distance)?;
    (1..=2).contains(&distance).then_some(name)
}

/// Returns whether an array of `data_type` can exist. Arrow's parser also accepts invalid types.
fn is_valid_type(data_type: &DataType) -> bool {
    use DataType::*;
    use TimeUnit::*;
    match data_type {
        Time32(Microsecond | Nanosecond) | Time64(Second | Millisecond) => false,
        FixedSizeBinary(..0) | FixedSizeList(_, ..0) => false,
        Dictionary(key_type, value_type) => {
            key_type.is_dictionary_key_type() && is_valid_type(value_type)
        }
        RunEndEncoded(run_ends, values) => {
            run_ends.data_type().is_run_ends_type() && is_valid_type(values.data_type())
        }
        Union(members, _) => members
            .iter()
            .all(|(_, member)| is_valid_type(member.data_type())),
        Map(entries, _) if !matches!(entries.data_type(), Struct(pair) if pair.len() == 2) => false,
        _ => Shape::from_data_type(data_type)
            .children()
            .iter()
            .all(|child| is_valid_type(child.data_type())),
    }
}
