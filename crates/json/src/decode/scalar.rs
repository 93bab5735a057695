//! Builds a leaf array from JSON scalars, and rejects values that the type cannot store.

use std::fmt::LowerExp;
use std::str::FromStr;
use std::sync::Arc;

use arrow_array::types::{
    BinaryType, Decimal32Type, Decimal64Type, Decimal128Type, Decimal256Type, DecimalType,
    Float16Type, Float32Type, Float64Type, Utf8Type,
};
use arrow_array::{
    ArrayRef, ArrowPrimitiveType, BooleanArray, Float64Array, Int64Array, NullArray,
    downcast_integer, make_array,
};
use arrow_buffer::{ArrowNativeType, NullBuffer, ToByteSlice};
use arrow_cast::base64::{BASE64_STANDARD, Engine};
use arrow_cast::parse::{
    Parser as PrimitiveParser, parse_interval_day_time, parse_interval_month_day_nano,
    parse_interval_year_month,
};
use arrow_data::ArrayData;
use arrow_schema::{DataType, IntervalUnit};
use jiter::Jiter;
use nestwright_schema_ops::value::{
    self, DecimalDigits, Rounding, TemporalParser, UnscaledInteger,
};
use uuid::Uuid;
use uuid::fmt::Hyphenated;

use super::buffers::{ByteValues, reserve_multiple};
use crate::error::{Error, ErrorKind};
use crate::number::{MAX_EXACT_F64_INTEGER, is_integer_literal, parse_non_finite};
use crate::parser::Parser;

/// Parses a text and appends the bytes of its value. Returns `None` if the text is invalid.
type AppendParsedFn = Box<dyn Fn(&str, &mut Vec<u8>) -> Option<()>>;

/// Builds the values of a leaf array. The types that inference usually selects have their own
/// variant, for speed.
pub(super) enum ScalarBuilder {
    Null,
    Boolean(Vec<bool>),
    Int64(Vec<i64>),
    Float64(Vec<f64>),
    String(ByteValues),
    /// The JSON text of each value, in which a string has its quotes.
    JsonText(ByteValues),
    Binary(ByteValues),
    /// Any other fixed-width type, as the bytes of its native values.
    FixedWidth {
        width: usize,
        bytes: Vec<u8>,
        append_parsed: AppendParsedFn,
    },
}

impl ScalarBuilder {
    /// Creates the builder of `data_type`, or returns `None` if JSON cannot be decoded as it.
    pub(super) fn new(data_type: &DataType) -> Option<Self> {
        use DataType::*;
        macro_rules! integer_builder {
            ($arrow_type:ty) => {
                Self::from_parser(parse_integer::<<$arrow_type as ArrowPrimitiveType>::Native>)
            };
        }
        Some(match *data_type {
            Null => Self::Null,
            Boolean => Self::Boolean(Vec::new()),
            Int64 => Self::Int64(Vec::new()),
            Float64 => Self::Float64(Vec::new()),
            Float32 => Self::from_parser(parse_float::<Float32Type>),
            Float16 => Self::from_parser(parse_float::<Float16Type>),
            Utf8 | LargeUtf8 | Utf8View => Self::String(ByteValues::default()),
            Binary | LargeBinary | BinaryView => Self::Binary(ByteValues::default()),
            FixedSizeBinary(width @ 0..) => Self::FixedWidth {
                width: width as usize,
                bytes: Vec::new(),
                append_parsed: Box::new(move |text, bytes| {
                    // The base64 text of 16 bytes has 24 characters, so it is never a UUID.
                    let value = if width == 16 && text.len() == Hyphenated::LENGTH {
                        Uuid::try_parse(text).ok()?.as_bytes().to_vec()
                    } else {
                        BASE64_STANDARD.decode(text).ok()?
                    };
                    (value.len() == width as usize).then(|| bytes.extend(value))
                }),
            },
            Decimal32(precision, scale) => Self::for_decimal::<Decimal32Type>(precision, scale),
            Decimal64(precision, scale) => Self::for_decimal::<Decimal64Type>(precision, scale),
            Decimal128(precision, scale) => Self::for_decimal::<Decimal128Type>(precision, scale),
            Decimal256(precision, scale) => Self::for_decimal::<Decimal256Type>(precision, scale),
            Date32 | Time32(_) => Self::for_temporal::<i32>(data_type)?,
            Date64 | Timestamp(..) | Time64(_) | Duration(_) => {
                Self::for_temporal::<i64>(data_type)?
            }
            Interval(IntervalUnit::YearMonth) => {
                Self::from_parser(|text| parse_interval_year_month(text).ok())
            }
            Interval(IntervalUnit::DayTime) => {
                Self::from_parser(|text| parse_interval_day_time(text).ok())
            }
            Interval(IntervalUnit::MonthDayNano) => {
                Self::from_parser(|text| parse_interval_month_day_nano(text).ok())
            }
            _ => downcast_integer! {
                data_type => (integer_builder),
                _ => return None,
            },
        })
    }

    /// Creates the builder of a type whose native values `parse_value` returns.
    fn from_parser<T: ArrowNativeType>(parse_value: impl Fn(&str) -> Option<T> + 'static) -> Self {
        Self::FixedWidth {
            width: size_of::<T>(),
            bytes: Vec::new(),
            append_parsed: Box::new(move |text, bytes| {
                parse_value(text).map(|value| bytes.extend_from_slice(value.to_byte_slice()))
            }),
        }
    }

    /// Creates the builder of a decimal type, which rejects digits beyond `precision` or `scale`.
    fn for_decimal<T: DecimalType<Native: UnscaledInteger>>(precision: u8, scale: i8) -> Self {
        let precision = precision.min(T::MAX_PRECISION);
        Self::from_parser(move |text| {
            let digits = DecimalDigits::parse(text.trim_ascii()).ok()?;
            digits
                .to_unscaled::<T::Native>(scale, precision, Rounding::Exact)
                .ok()
        })
    }

    /// Creates the builder of the temporal `data_type`, whose native type is `T`.
    fn for_temporal<T: ArrowNativeType + TryFrom<i64>>(data_type: &DataType) -> Option<Self> {
        let parser = TemporalParser::new(data_type, false).ok()?;
        Some(Self::from_parser(move |text| {
            T::try_from(parser.parse(text).ok()?).ok()
        }))
    }

    /// Parses and appends the non-null value whose first byte is `first_byte`.
    #[inline(always)]
    pub(super) fn append_value(
        &mut self,
        parser: &mut Parser,
        first_byte: u8,
        data_type: &DataType,
    ) -> Result<(), Error> {
        let mut number_parser = *parser;
        match self {
            Self::String(values) if first_byte == b'"' => {
                parser.append_string(&mut values.bytes)?;
                values.finish_value();
            }
            Self::Int64(values)
                if let Some(number) = number_parser.parse_short_number()
                    && let Some(value) = number.to_i64() =>
            {
                values.push(value);
                *parser = number_parser;
            }
            Self::Float64(values) if let Some(number) = parser.parse_short_number() => {
                values.push(number.to_f64());
            }
            Self::Boolean(values) if first_byte == b't' => {
                parser.skip_literal(b"true")?;
                values.push(true);
            }
            Self::Boolean(values) if first_byte == b'f' => {
                parser.skip_literal(b"false")?;
                values.push(false);
            }
            _ => {
                return parser
                    .call_with_copy(|parser| self.append_any_value(parser, first_byte, data_type));
            }
        }
        Ok(())
    }

    /// Like [`append_value`](Self::append_value), for the cases that it does not inline.
    #[inline(never)]
    fn append_any_value(
        &mut self,
        parser: &mut Parser,
        first_byte: u8,
        data_type: &DataType,
    ) -> Result<(), Error> {
        let start = *parser;
        match (&mut *self, first_byte) {
            (Self::JsonText(values), _) => values.append_json(parser.skip_value()?),
            (Self::Float64(values), b'-' | b'0'..=b'9') => {
                let value = parser.parse_with_jiter(Jiter::next_float)?;
                // Any other value may come from an underflow, an overflow or a rounded integer.
                if value.is_normal() && value.abs() < MAX_EXACT_F64_INTEGER as f64 {
                    values.push(value);
                    return Ok(());
                }
                self.append_non_string(parser.get_text_since(start), data_type)
            }
            (_, b'"') => self.append_string(&parser.parse_string()?, data_type),
            _ => self.append_non_string(parser.skip_value()?, data_type),
        }
    }

    /// Appends the value whose text is `json`, which is not a JSON string. A string array stores
    /// that text unchanged.
    fn append_non_string(&mut self, json: &[u8], data_type: &DataType) -> Result<(), Error> {
        let text = str::from_utf8(json).map_err(|_| ErrorKind::InvalidUtf8)?;
        let accepts_non_strings = matches!(self, Self::String(_)) || data_type.is_numeric();
        if accepts_non_strings && self.append_parsed(text).is_some() {
            Ok(())
        } else {
            Err(Error::from_type_mismatch(text, data_type))
        }
    }

    /// Parses and appends `text`, the unescaped content of a JSON string or key.
    pub(super) fn append_string(&mut self, text: &str, data_type: &DataType) -> Result<(), Error> {
        self.append_parsed(text)
            .ok_or_else(|| Error::from_type_mismatch(&format!("{text:?}"), data_type))
    }

    /// Parses and appends `text`. Returns `None` if it is not a value of the builder's type.
    fn append_parsed(&mut self, text: &str) -> Option<()> {
        match self {
            Self::Null => return None,
            Self::Boolean(values) => values.push(text.parse().ok()?),
            Self::Int64(values) => values.push(parse_integer(text)?),
            Self::Float64(values) => values.push(parse_float::<Float64Type>(text)?),
            Self::String(values) | Self::JsonText(values) => values.append_value(text.as_bytes()),
            Self::Binary(values) => values.append_value(&BASE64_STANDARD.decode(text).ok()?),
            Self::FixedWidth {
                bytes,
                append_parsed,
                ..
            } => append_parsed(text, bytes)?,
        }
        Some(())
    }

    /// Reserves memory for `factor` times the current values.
    pub(super) fn reserve_multiple(&mut self, factor: f64) {
        match self {
            Self::Null | Self::Boolean(_) => {}
            Self::Int64(values) => reserve_multiple(values, factor),
            Self::Float64(values) => reserve_multiple(values, factor),
            Self::String(values) | Self::JsonText(values) | Self::Binary(values) => {
                values.reserve_multiple(factor);
            }
            Self::FixedWidth { bytes, .. } => reserve_multiple(bytes, factor),
        }
    }

    /// Sets the number of values to `length`. Any new values are placeholders for nulls.
    #[inline]
    pub(super) fn resize(&mut self, length: usize) {
        match self {
            Self::Null => {}
            Self::Boolean(values) => values.resize(length, false),
            Self::Int64(values) => values.resize(length, 0),
            Self::Float64(values) => values.resize(length, 0.0),
            Self::String(values) | Self::JsonText(values) | Self::Binary(values) => {
                values.resize(length);
            }
            Self::FixedWidth { width, bytes, .. } => bytes.resize(length * *width, 0),
        }
    }

    /// Returns the array of the `length` appended values. It has `data_type`, except that all
    /// string and binary layouts are returned as `Utf8` and `Binary`.
    pub(super) fn build_array(
        self,
        length: usize,
        nulls: Option<NullBuffer>,
        data_type: &DataType,
    ) -> Result<ArrayRef, Error> {
        Ok(match self {
            Self::Null => Arc::new(NullArray::new(length)),
            Self::Boolean(values) => Arc::new(BooleanArray::new(values.into(), nulls)),
            Self::Int64(values) => Arc::new(Int64Array::new(values.into(), nulls)),
            Self::Float64(values) => Arc::new(Float64Array::new(values.into(), nulls)),
            Self::String(values) | Self::JsonText(values) => {
                Arc::new(values.build_array::<Utf8Type>(nulls)?)
            }
            Self::Binary(values) => Arc::new(values.build_array::<BinaryType>(nulls)?),
            Self::FixedWidth { bytes, .. } => {
                let data = ArrayData::builder(data_type.clone())
                    .len(length)
                    .nulls(nulls)
                    .add_buffer(bytes.into())
                    .align_buffers(true)
                    .build()?;
                make_array(data)
            }
        })
    }
}

/// Parses an integer, which may also be written as `12.0` or `1.2e1`.
fn parse_integer<T: FromStr + TryFrom<i128>>(text: &str) -> Option<T> {
    if let Ok(value) = text.parse() {
        return Some(value);
    }
    T::try_from(value::parse_integer(text.trim_ascii(), Rounding::Exact).ok()?).ok()
}

/// Parses a float. A fraction is rounded to the nearest float. Returns `None` for an overflow, an
/// underflow to zero, or an integer literal that would be rounded.
fn parse_float<T: PrimitiveParser<Native: Into<f64> + LowerExp>>(text: &str) -> Option<T::Native> {
    let value = T::parse(text)?;
    let widened_value: f64 = value.into();
    let text = text.as_bytes();
    let is_valid = if !widened_value.is_finite() {
        parse_non_finite(text).is_some()
    } else if widened_value == 0.0 || is_integer_literal(text) {
        DecimalDigits::parse(text.trim_ascii()).is_ok_and(|digits| digits.round_trips_as(value))
    } else {
        true
    };
    is_valid.then_some(value)
}
