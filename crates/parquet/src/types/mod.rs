//! The mapping between Parquet types and Arrow types, which every decoder and encoder of this crate
//! uses.
//!
//! The `parquet` crate decodes and encodes only *transport types*: types whose values it passes
//! through without interpretation or loss. [`values`] converts between those and the Arrow types
//! that users see.

mod calendar;
mod from_arrow;
mod leaf_type;
mod logical_type;
mod physical_type;
mod to_arrow;
mod values;

use arrow_schema::Metadata;
use nestwright_schema_ops::text::SPARK_SCHEMA_KEY;

pub(crate) use calendar::Calendar;
pub use from_arrow::get_stored_type;
pub(crate) use from_arrow::{get_embedded_type, get_transport_type};
pub(crate) use leaf_type::LeafType;
pub(crate) use logical_type::LogicalType;
pub(crate) use physical_type::PhysicalType;
pub(crate) use to_arrow::Int96Unit;
pub(crate) use values::{ValueDecoder, ValueEncoder, decode_int96_nanos};

use crate::footer::KeyValue;

/// The size of an `INT96` value in bytes.
const INT96_SIZE: i32 = 12;

/// The size of an `INTERVAL` value in bytes.
const INTERVAL_SIZE: i32 = 12;

/// The conventions for stored values that the key-value metadata of a file declares.
#[derive(Clone, Debug, Default)]
pub(crate) struct Dialect {
    /// Whether Spark wrote the file, so that an INT96 is an instant in microseconds.
    pub is_written_by_spark: bool,
    /// Whether the file has Spark's schema key. Spark then reads an interval from a plain integer.
    pub has_spark_schema: bool,
    pub calendar: Calendar,
}

impl Dialect {
    /// Returns the dialect that the key-value metadata `entries` of a footer declare.
    pub(crate) fn from_key_value_metadata(entries: &[KeyValue]) -> Self {
        Self {
            is_written_by_spark: entries
                .iter()
                .any(|entry| entry.key.starts_with(b"org.apache.spark.")),
            has_spark_schema: entries.iter().any(|entry| entry.key == SPARK_SCHEMA_KEY),
            calendar: Calendar::from_lookup(|key| KeyValue::find_text(entries, key)),
        }
    }

    /// Returns the dialect of a rewrite of this file whose schema has `output_metadata`. The
    /// calendar stays the same.
    pub(crate) fn for_output(&self, output_metadata: &Metadata) -> Self {
        Self {
            has_spark_schema: output_metadata.contains_key(SPARK_SCHEMA_KEY),
            ..self.clone()
        }
    }
}
