//! Decodes one JSON text for each slot, and applies the options for invalid values.

use arrow_array::ArrayRef;
use arrow_schema::{ArrowError, FieldRef};
use nestwright_json::{DecodeOptions, Error, ErrorKind, JsonDecoder};
use nestwright_schema_ops::plan::ParseOptions;

use crate::array_transform::{TransformError, TransformOutput};
use crate::error::ValueErrorKind;

/// The result field and the options of a function that parses values.
#[derive(Debug)]
pub(super) struct ParseTarget {
    pub(super) field: FieldRef,
    pub(super) options: ParseOptions,
}

impl ParseTarget {
    /// Fails if the decoder cannot build the type of `field`.
    pub(super) fn new(field: &FieldRef, options: ParseOptions) -> Result<Self, String> {
        let target = Self {
            field: field.clone(),
            options,
        };
        target.create_decoder().map_err(|error| error.to_string())?;
        Ok(target)
    }

    pub(super) fn create_decoder(&self) -> Result<SlotDecoder<'_>, Error> {
        let options = DecodeOptions {
            drop_extra: self.options.drop_extra,
            keeps_json_text: true,
        };
        Ok(SlotDecoder {
            decoder: JsonDecoder::with_options(&self.field, options)?,
            null_invalid: self.options.null_invalid,
            len: 0,
            byte_count: 0,
            invalid_indices: Vec::new(),
        })
    }
}

/// Builds one array of a [`ParseTarget`].
pub(super) struct SlotDecoder<'a> {
    decoder: JsonDecoder<'a>,
    null_invalid: bool,
    len: usize,
    /// The total length of the texts.
    byte_count: usize,
    invalid_indices: Vec<usize>,
}

/// The result of a [`SlotDecoder`].
pub(super) struct ParsedValues {
    pub(super) values: ArrayRef,
    /// The indices of the values that are null because they are invalid.
    pub(super) invalid_indices: Vec<usize>,
}

impl SlotDecoder<'_> {
    /// Sets the total length of the texts that will be appended, to size the buffers.
    pub(super) fn expect_text_bytes(&mut self, byte_count: usize) {
        self.decoder.expect_text_bytes(byte_count);
    }

    pub(super) fn append_null(&mut self) {
        self.decoder.append_null();
        self.len += 1;
    }

    /// Appends the value of `text`, which is in the slot `slot` of the argument.
    #[inline]
    pub(super) fn append_text(&mut self, slot: usize, text: &[u8]) -> Result<(), TransformError> {
        // The offsets of the decoder's arrays have 32 bits.
        self.byte_count += text.len();
        if i32::try_from(self.byte_count).is_err() {
            return Err(ArrowError::OffsetOverflowError(self.byte_count).into());
        }
        match self.decoder.decode_text(text) {
            Ok(()) => self.len += 1,
            Err(error) => self.reject_value(slot, &error)?,
        }
        Ok(())
    }

    /// Appends a null for the value in `slot` if the options allow that for `error`, and otherwise
    /// returns it.
    #[cold]
    pub(super) fn reject_value(
        &mut self,
        slot: usize,
        error: &Error,
    ) -> Result<(), TransformError> {
        if !(self.null_invalid && error.is_invalid_value()) {
            return Err(convert_parse_error(slot, error));
        }
        self.invalid_indices.push(self.len);
        self.append_null();
        Ok(())
    }

    pub(super) fn finish(self) -> Result<ParsedValues, TransformError> {
        Ok(ParsedValues {
            values: self.decoder.finish()?,
            invalid_indices: self.invalid_indices,
        })
    }
}

impl From<ParsedValues> for TransformOutput {
    fn from(parsed: ParsedValues) -> Self {
        Self {
            values: parsed.values,
            invalid_count: parsed.invalid_indices.len() as u64,
        }
    }
}

/// Returns the error for the value in `slot`, which a decoder or an inferrer rejected.
#[cold]
pub(crate) fn convert_parse_error(slot: usize, error: &Error) -> TransformError {
    let kind = match error.kind() {
        ErrorKind::UnknownField => ValueErrorKind::ExtraKey,
        _ if error.is_invalid_value() => ValueErrorKind::Invalid,
        _ => ValueErrorKind::Unsupported,
    };
    TransformError::from_json_error(slot, kind, error)
}
