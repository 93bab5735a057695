//! Parses the `Statistics` of a column chunk or of a data page.

use super::ColumnChunk;
use crate::error::DecodeResult;
use crate::thrift::fields::{column_metadata, statistics};
use crate::thrift::{ThriftReader, WireType};

/// The fields of a `Statistics` struct, without the deprecated bounds. An absent field is `None`.
#[derive(Default)]
pub(crate) struct Statistics<'a> {
    pub null_count: Option<u64>,
    pub nan_count: Option<u64>,
    pub min_value: Option<&'a [u8]>,
    pub max_value: Option<&'a [u8]>,
    pub is_min_value_exact: Option<bool>,
    pub is_max_value_exact: Option<bool>,
}

impl<'a> Statistics<'a> {
    /// Parses the field `field_id` of the encoded struct `parent`. Statistics are optional, so
    /// invalid ones count as absent.
    pub(crate) fn from_field(parent: &'a [u8], field_id: i16) -> Self {
        let mut statistics = Self::default();
        let result =
            ThriftReader::new(parent).read_struct(WireType::STRUCT, |reader, id, wire_type| {
                if id == field_id {
                    statistics.read_fields(reader, wire_type)?;
                }
                Ok(())
            });
        result.map(|_| statistics).unwrap_or_default()
    }

    fn read_fields(
        &mut self,
        reader: &mut ThriftReader<'a>,
        wire_type: WireType,
    ) -> DecodeResult<()> {
        use statistics::*;

        reader.read_struct(wire_type, |reader, field_id, wire_type| {
            match field_id {
                NULL_COUNT => self.null_count = Some(reader.read_count(wire_type)?),
                NAN_COUNT => self.nan_count = Some(reader.read_count(wire_type)?),
                MIN_VALUE => self.min_value = Some(reader.read_binary(wire_type)?),
                MAX_VALUE => self.max_value = Some(reader.read_binary(wire_type)?),
                IS_MIN_VALUE_EXACT => self.is_min_value_exact = Some(reader.read_bool(wire_type)?),
                IS_MAX_VALUE_EXACT => self.is_max_value_exact = Some(reader.read_bool(wire_type)?),
                _ => {}
            }
            Ok(())
        })?;
        Ok(())
    }
}

impl<'a> ColumnChunk<'a> {
    /// Parses the statistics of the chunk.
    pub(crate) fn parse_statistics(&self) -> Statistics<'a> {
        Statistics::from_field(
            &self.encoded[self.metadata_offset..],
            column_metadata::STATISTICS,
        )
    }
}
