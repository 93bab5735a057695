//! Formats the values of arrays as text, with temporal values in the form that casts parse.

use std::fmt::Write;

use arrow_array::Array;
use arrow_buffer::{ArrowNativeType, NullBuffer, ScalarBuffer};
use arrow_cast::display::{
    ArrayFormatter, ArrayFormatterFactory, DisplayIndex, FormatOptions, FormatResult,
};
use arrow_schema::{ArrowError, Field};
use nestwright_schema_ops::value::TemporalFormatter;

use crate::retype::get_native_values;

/// Creates a formatter for `array`, which may have any type. Dates, times and timestamps at any
/// depth are written by [`TemporalFormatter`], with the offsets of their own time zone.
///
/// # Errors
///
/// If Arrow cannot format the type of `array`.
pub fn create_formatter<'a>(
    array: &'a dyn Array,
    options: FormatOptions<'a>,
) -> Result<ArrayFormatter<'a>, ArrowError> {
    build_formatter(None, array, options)
}

/// Like [`create_formatter`], for an `array` with the values of `field`, whose extension type can
/// mark them as Variants. With the feature `json`, a Variant at any depth is written as JSON.
///
/// # Errors
///
/// As for [`create_formatter`].
pub fn create_field_formatter<'a>(
    field: &'a Field,
    array: &'a dyn Array,
    options: FormatOptions<'a>,
) -> Result<ArrayFormatter<'a>, ArrowError> {
    build_formatter(Some(field), array, options)
}

fn build_formatter<'a>(
    field: Option<&'a Field>,
    array: &'a dyn Array,
    options: FormatOptions<'a>,
) -> Result<ArrayFormatter<'a>, ArrowError> {
    let options = options.with_formatter_factory(Some(&FormatterFactory));
    match FormatterFactory.create_array_formatter(array, &options, field)? {
        Some(formatter) => Ok(formatter),
        None => ArrayFormatter::try_new(array, &options),
    }
}

/// Overrides Arrow's formatter for date, time, timestamp and Variant arrays.
#[derive(Debug)]
struct FormatterFactory;

impl ArrayFormatterFactory for FormatterFactory {
    fn create_array_formatter<'a>(
        &self,
        array: &'a dyn Array,
        options: &FormatOptions<'a>,
        #[cfg_attr(not(feature = "json"), expect(unused_variables))] field: Option<&'a Field>,
    ) -> Result<Option<ArrayFormatter<'a>>, ArrowError> {
        #[cfg(feature = "json")]
        if field.is_some_and(nestwright_json::variant::is_variant) {
            let null_text = options.null();
            let display = Box::new(VariantDisplay { array, null_text });
            return Ok(Some(ArrayFormatter::new(display, options.safe())));
        }
        let Some(formatter) = TemporalFormatter::new(array.data_type()) else {
            return Ok(None);
        };
        let formatter = formatter.with_local_offsets();
        let display: Box<dyn DisplayIndex> = match array.data_type().primitive_width() {
            Some(4) => Box::new(TemporalDisplay::<i32>::new(array, formatter, options)),
            _ => Box::new(TemporalDisplay::<i64>::new(array, formatter, options)),
        };
        Ok(Some(ArrayFormatter::new(display, options.safe())))
    }
}

/// Displays a temporal array whose values are stored as `T`.
struct TemporalDisplay<'a, T: ArrowNativeType> {
    formatter: TemporalFormatter<'a>,
    values: ScalarBuffer<T>,
    nulls: Option<&'a NullBuffer>,
    null_text: &'a str,
}

impl<'a, T: ArrowNativeType> TemporalDisplay<'a, T> {
    fn new(
        array: &'a dyn Array,
        formatter: TemporalFormatter<'a>,
        options: &FormatOptions<'a>,
    ) -> Self {
        Self {
            formatter,
            values: get_native_values(array),
            nulls: array.nulls(),
            null_text: options.null(),
        }
    }
}

impl<T: ArrowNativeType + Into<i64>> DisplayIndex for TemporalDisplay<'_, T> {
    fn write(&self, index: usize, output: &mut dyn Write) -> FormatResult {
        if self.nulls.is_some_and(|nulls| nulls.is_null(index)) {
            return Ok(output.write_str(self.null_text)?);
        }
        Ok(self.formatter.write(self.values[index].into(), output)?)
    }
}

/// Displays a Variant array as JSON.
#[cfg(feature = "json")]
struct VariantDisplay<'a> {
    array: &'a dyn Array,
    null_text: &'a str,
}

#[cfg(feature = "json")]
impl DisplayIndex for VariantDisplay<'_> {
    fn write(&self, index: usize, output: &mut dyn Write) -> FormatResult {
        if self.array.is_null(index) {
            return Ok(output.write_str(self.null_text)?);
        }
        let mut json = Vec::new();
        nestwright_json::variant::VariantEncoder::new(&self.array.slice(index, 1))
            .and_then(|mut encoder| encoder.encode_value(0, &mut json))
            .map_err(|error| ArrowError::ExternalError(Box::new(error)))?;
        Ok(output.write_str(&String::from_utf8_lossy(&json))?)
    }
}
