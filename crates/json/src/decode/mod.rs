//! Decodes JSON values into Arrow arrays of a given type.

mod buffers;
mod column;
mod options;
mod scalar;
mod source_text;

use arrow_array::ArrayRef;
use arrow_schema::{DataType, Field};

use self::column::ColumnBuilder;
pub use self::options::DecodeOptions;
use crate::error::Error;
use crate::parser::{Parser, validate_text};

/// The slot count from which a decoder is full. Nulls count: they need memory, but no input text.
const TARGET_SLOT_COUNT: usize = 8 << 20;

/// The size of the buffers is extrapolated from this fraction of the text, and with this margin.
const SAMPLE_DIVISOR: usize = 16;
const CAPACITY_MARGIN: f64 = 1.2;

/// Builds one array from a sequence of JSON values.
///
/// A value is rejected if its conversion would truncate it, overflow, or round an integer or a
/// decimal. A string field accepts any value as its JSON text. The total text must stay below 2 GiB, because offsets have 32 bits.
pub struct JsonDecoder<'a> {
    column: ColumnBuilder<'a>,
    /// The number of slots in the array and all its descendants, including pending nulls.
    slot_count: usize,
    /// The size of the text so far, and the total that is expected until memory is reserved for it.
    text_bytes: usize,
    expected_text_bytes: Option<usize>,
}

impl<'a> JsonDecoder<'a> {
    /// Creates a decoder for values of `field`. For the rows of a table, pass a struct field.
    ///
    /// # Errors
    ///
    /// If `field` contains a union, or is nested too deeply.
    pub fn new(field: &'a Field) -> Result<Self, Error> {
        Self::with_options(field, DecodeOptions::default())
    }

    /// Like [`new`](Self::new), with `options`.
    ///
    /// # Errors
    ///
    /// As for [`new`](Self::new).
    pub fn with_options(field: &'a Field, options: DecodeOptions) -> Result<Self, Error> {
        Ok(Self {
            column: ColumnBuilder::new(field, options, 0)?,
            slot_count: 0,
            text_bytes: 0,
            expected_text_bytes: None,
        })
    }

    /// Skips the values of the keys that `input_type` has in addition to the decoder's type, which
    /// must be a projection of it.
    pub fn skip_other_fields(&mut self, input_type: &'a DataType) {
        self.column.skip_other_fields(input_type);
    }

    /// Sets the approximate size of all text that will be decoded. The decoder extrapolates from the
    /// start of that text, so that it allocates most buffers only once more.
    pub fn expect_text_bytes(&mut self, byte_count: usize) {
        self.expected_text_bytes = Some(byte_count);
    }

    /// Returns whether the array is large enough that the caller should finish it.
    #[inline]
    pub fn is_full(&self) -> bool {
        self.slot_count >= TARGET_SLOT_COUNT
    }

    /// Appends the JSON value at the start of `text` and returns the offset of its end.
    ///
    /// # Errors
    ///
    /// If the value is malformed or does not match the field. The error has no line, and the
    /// decoder must be discarded.
    #[inline]
    pub fn decode_value(&mut self, text: &[u8]) -> Result<usize, Error> {
        let parser = self.append_first_value(text)?;
        Ok(text.len() - parser.remaining_text().len())
    }

    /// Appends the value of `text`, which must be exactly one JSON value.
    ///
    /// # Errors
    ///
    /// If `text` is malformed, or else does not match the field. Nothing is appended, and the
    /// decoder remains usable.
    #[inline]
    pub fn decode_text(&mut self, text: &[u8]) -> Result<(), Error> {
        let (length, slot_count) = (self.column.len(), self.slot_count);
        let result = self.append_first_value(text).and_then(Parser::expect_end);
        result.map_err(|error| {
            self.column.truncate(length);
            self.slot_count = slot_count;
            if error.is_invalid_value() {
                return error;
            }
            validate_text(text).err().unwrap_or(error)
        })
    }

    /// Appends a null. The field must be nullable.
    #[inline]
    pub fn append_null(&mut self) {
        self.slot_count += self.column.slots_per_value();
        self.column.pad_with_nulls(self.column.len() + 1);
    }

    /// Appends the value at the start of `text`, and returns a parser of the remainder.
    fn append_first_value<'t>(&mut self, text: &'t [u8]) -> Result<Parser<'t>, Error> {
        self.slot_count += self.column.slots_per_value();
        let mut parser = Parser::new(text);
        self.column
            .append_value(&mut parser, &mut self.slot_count)?;
        self.text_bytes += text.len() - parser.remaining_text().len();
        let is_sampled = |expected: &mut usize| self.text_bytes >= *expected / SAMPLE_DIVISOR;
        if let Some(expected) = self.expected_text_bytes.take_if(is_sampled) {
            let text_factor = CAPACITY_MARGIN * expected as f64 / self.text_bytes as f64;
            let slot_factor = TARGET_SLOT_COUNT as f64 / self.slot_count as f64;
            self.column.reserve_multiple(text_factor.min(slot_factor));
        }
        Ok(parser)
    }

    /// Returns the array of all decoded values.
    ///
    /// # Errors
    ///
    /// If the values exceed a limit of the field's layout, such as the range of dictionary keys.
    pub fn finish(self) -> Result<ArrayRef, Error> {
        let length = self.column.len();
        self.column.build_array(length)
    }
}
