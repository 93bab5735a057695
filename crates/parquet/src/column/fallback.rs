//! Decodes values that are neither plain bytes nor dictionary indices with the `parquet` crate:
//! booleans, the delta encodings and `BYTE_STREAM_SPLIT`.

use std::sync::Arc;

use bytes::Bytes;
use nestwright_io::catch_decoder_panic;
use parquet::basic::{Encoding, Type};
use parquet::column::page::{Page, PageMetadata, PageReader};
use parquet::column::reader::ColumnReaderImpl;
use parquet::data_type::*;
use parquet::errors::ParquetError;
use parquet::schema::types::{ColumnDescPtr, ColumnDescriptor};

use super::values::ValueBuffer;
use crate::error::{DecodeError, DecodeResult};

/// Appends the given number of further values of one page to a [`ValueBuffer`].
pub(crate) type FallbackDecoder =
    Box<dyn FnMut(usize, &mut ValueBuffer) -> DecodeResult<()> + Send>;

/// Creates a decoder for `bytes`, which are at most `max_value_count` values of `column` in
/// `encoding`, without levels.
pub(crate) fn create_fallback_decoder(
    column: &ColumnDescriptor,
    encoding: Encoding,
    bytes: Bytes,
    max_value_count: u32,
) -> FallbackDecoder {
    let required_column =
        ColumnDescriptor::new(column.self_type_ptr(), 0, 0, column.path().clone());
    let page = Page::DataPage {
        buf: bytes,
        num_values: max_value_count,
        encoding,
        def_level_encoding: Encoding::RLE,
        rep_level_encoding: Encoding::RLE,
        statistics: None,
    };
    let create_decoder = match column.physical_type() {
        Type::BOOLEAN => create_typed_decoder::<BoolType>,
        Type::INT32 => create_typed_decoder::<Int32Type>,
        Type::INT64 => create_typed_decoder::<Int64Type>,
        Type::INT96 => create_typed_decoder::<Int96Type>,
        Type::FLOAT => create_typed_decoder::<FloatType>,
        Type::DOUBLE => create_typed_decoder::<DoubleType>,
        Type::BYTE_ARRAY => create_typed_decoder::<ByteArrayType>,
        Type::FIXED_LEN_BYTE_ARRAY => create_typed_decoder::<FixedLenByteArrayType>,
    };
    create_decoder(Arc::new(required_column), page)
}

fn create_typed_decoder<T: DataType>(column: ColumnDescPtr, page: Page) -> FallbackDecoder {
    let encoding = page.encoding();
    let is_fixed_length = column.physical_type() == Type::FIXED_LEN_BYTE_ARRAY;
    let expected_width = is_fixed_length.then(|| column.type_length() as usize);
    let page_reader = SinglePageReader { page: Some(page) };
    let mut reader = ColumnReaderImpl::<T>::new(column, Box::new(page_reader));
    let mut decoded = Vec::new();
    Box::new(move |count, values| {
        decoded.clear();
        let has_expected_width =
            |value: &T::T| expected_width.is_none_or(|width| value.as_bytes().len() == width);
        // The `parquet` crate may panic on a corrupt page.
        let cause =
            match catch_decoder_panic(|| reader.read_records(count, None, None, &mut decoded)) {
                Err(panic) => Some(panic.message),
                Ok(Err(error)) => Some(error.to_string()),
                Ok(Ok(_)) if decoded.len() != count => Some(format!("found {}", decoded.len())),
                Ok(Ok(_)) if !decoded.iter().all(has_expected_width) => {
                    Some("a value does not have the length of its type".to_owned())
                }
                Ok(Ok(_)) => None,
            };
        if let Some(cause) = cause {
            return Err(DecodeError::invalid(format!(
                "cannot decode {count} values with encoding {encoding}: {cause}"
            )));
        }
        for value in &decoded {
            values.push_value(value.as_bytes());
        }
        Ok(())
    })
}

struct SinglePageReader {
    page: Option<Page>,
}

impl Iterator for SinglePageReader {
    type Item = Result<Page, ParquetError>;

    fn next(&mut self) -> Option<Self::Item> {
        self.page.take().map(Ok)
    }
}

impl PageReader for SinglePageReader {
    fn get_next_page(&mut self) -> Result<Option<Page>, ParquetError> {
        Ok(self.page.take())
    }

    fn peek_next_page(&mut self) -> Result<Option<PageMetadata>, ParquetError> {
        Ok(self.page.is_some().then_some(PageMetadata {
            num_rows: None,
            num_levels: None,
            is_dict: false,
        }))
    }

    fn skip_next_page(&mut self) -> Result<(), ParquetError> {
        self.page = None;
        Ok(())
    }
}
