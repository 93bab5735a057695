//! A Parquet file with a validated footer and schema. The methods that read values are in `decode`.

use std::collections::BTreeSet;
use std::fmt;
use std::sync::Arc;

use arrow_schema::{Fields, Schema, SchemaRef};
use nestwright_io::Source;
use nestwright_schema_ops::Plan;

use crate::codec::{CompressionCodec, PageCodec};
use crate::error::{DecodeError, Error, Result};
use crate::footer::Footer;
use crate::key_value_metadata::{self, InputMetadata};
use crate::page::PageTransform;
use crate::schema::{self, EMBEDDED_SCHEMA_KEY, SchemaNode, SchemaSource};
use crate::types::Dialect;

/// A Parquet file whose footer has been read and validated. It is cheap to clone.
#[derive(Clone)]
pub struct ParquetFile {
    state: Arc<FileState>,
}

/// The contents of a [`ParquetFile`], which its clones share.
struct FileState {
    source: Arc<dyn Source>,
    footer: Arc<Footer>,
    columns: Vec<SchemaNode>,
    leaf_count: usize,
    row_count: u64,
    schema: SchemaRef,
    stored_keys: Arc<InputMetadata>,
    dialect: Dialect,
}

impl ParquetFile {
    /// Reads and validates the footer of `source`. It reads no pages.
    ///
    /// # Errors
    ///
    /// If `source` cannot be read, is not a Parquet file, is encrypted or has a corrupt footer.
    pub fn open(source: Arc<dyn Source>) -> Result<Self> {
        Self::open_with_units(source, &BTreeSet::new())
    }

    /// Like [`open`](Self::open), but the INT96 leaves with the indices `microsecond_leaves` are
    /// read as microseconds.
    pub(crate) fn open_with_units(
        source: Arc<dyn Source>,
        microsecond_leaves: &BTreeSet<usize>,
    ) -> Result<Self> {
        let footer = Footer::read(&*source)?;
        let embedded_schema = footer
            .get_metadata_value(EMBEDDED_SCHEMA_KEY)
            .and_then(schema::decode_embedded_schema);
        let columns = schema::read_schema(SchemaSource {
            elements: &footer.schema_elements,
            column_orders: footer.column_orders.as_deref(),
            embedded_schema: embedded_schema.as_ref(),
            key_value_metadata: &footer.key_value_metadata,
            microsecond_leaves,
        })?;
        let leaf_count = schema::count_leaves(&columns);
        if !footer.row_groups.is_empty() && footer.column_count() != leaf_count {
            let subject = "column chunks in each row group";
            let error = DecodeError::count_mismatch(
                subject,
                leaf_count as u64,
                footer.column_count() as u64,
            );
            return Err(error.with_location("the footer"));
        }
        let dialect = Dialect::from_key_value_metadata(&footer.key_value_metadata);
        let metadata = key_value_metadata::merge_metadata(
            &footer.key_value_metadata,
            embedded_schema.as_ref(),
            &dialect.calendar,
        );
        let fields: Fields = columns.iter().map(|column| column.field.clone()).collect();
        let schema = Arc::new(Schema::new_with_metadata(fields, metadata.clone()));
        let stored_keys = InputMetadata {
            footer_entries: footer.key_value_metadata.clone(),
            embedded_metadata: embedded_schema.map(|schema| schema.metadata),
            merged_metadata: metadata,
            calendar: dialect.calendar.clone(),
        };
        let state = Arc::new(FileState {
            row_count: footer.row_count(),
            source,
            footer: Arc::new(footer),
            columns,
            leaf_count,
            schema,
            stored_keys: Arc::new(stored_keys),
            dialect,
        });
        Ok(Self { state })
    }

    /// Returns a view of this file with `columns` and their `schema`. They must have the leaves and
    /// the levels of this file.
    pub(crate) fn with_schema(&self, columns: Vec<SchemaNode>, schema: SchemaRef) -> Self {
        let state = Arc::new(FileState {
            source: self.state.source.clone(),
            footer: self.state.footer.clone(),
            columns,
            schema,
            stored_keys: self.state.stored_keys.clone(),
            dialect: self.state.dialect.clone(),
            ..*self.state
        });
        Self { state }
    }

    /// Returns the Arrow schema to plan against. Its metadata is the footer's key-value metadata.
    pub fn schema(&self) -> &SchemaRef {
        &self.state.schema
    }

    /// Returns the number of rows in all row groups.
    pub fn num_rows(&self) -> u64 {
        self.state.row_count
    }

    /// Returns the number of row groups.
    pub fn row_group_count(&self) -> usize {
        self.footer().row_groups.len()
    }

    /// Returns the number of rows in each row group.
    pub fn iter_row_group_lens(&self) -> impl Iterator<Item = u64> {
        let row_groups = self.footer().row_groups.iter();
        row_groups.map(|row_group| row_group.row_count)
    }

    /// Returns the size of the file in bytes.
    pub fn size(&self) -> u64 {
        self.source().size()
    }

    /// Returns the value of the key-value metadata entry `key`, if it exists and is UTF-8.
    pub fn get_metadata_value(&self, key: &str) -> Option<&str> {
        str::from_utf8(self.footer().get_metadata_value(key)?).ok()
    }

    pub(crate) fn source(&self) -> &Arc<dyn Source> {
        &self.state.source
    }

    pub(crate) fn footer(&self) -> &Footer {
        &self.state.footer
    }

    /// Returns the top-level columns of the Parquet schema.
    pub(crate) fn columns(&self) -> &[SchemaNode] {
        &self.state.columns
    }

    pub(crate) fn leaf_count(&self) -> usize {
        self.state.leaf_count
    }

    /// Returns the key-value metadata of the footer and of the embedded Arrow schema, as stored.
    pub(crate) fn stored_keys(&self) -> &InputMetadata {
        &self.state.stored_keys
    }

    /// Returns the writer-specific conventions that the footer declares for the values.
    pub(crate) fn dialect(&self) -> &Dialect {
        &self.state.dialect
    }

    /// Returns the transform that keeps the definition levels of a chunk of this file in
    /// `input_codec`, and satisfies the requested codec `compression`.
    pub(crate) fn plan_page_transform(
        &self,
        input_codec: CompressionCodec,
        compression: Option<PageCodec>,
        max_repetition_level: u8,
    ) -> PageTransform<'static> {
        let footer = self.footer();
        let uses_lowest_level = input_codec == CompressionCodec::Zstd
            && (footer.is_created_by("parquet-cpp") || footer.is_created_by("parquet-rs"));
        PageTransform {
            level_map: None,
            max_repetition_level,
            input_codec,
            output_codec: compression.filter(|codec| !codec.accepts_pages_of(input_codec as i32)),
            default_level_index: if uses_lowest_level { 0 } else { 1 },
        }
    }

    /// Checks that the input schema of `plan` is the schema of this file.
    pub(crate) fn check_plan_input(&self, plan: &Plan) -> Result<()> {
        if plan.input() != self.schema() {
            return Err(Error::PlanSchemaMismatch);
        }
        Ok(())
    }
}

impl fmt::Debug for ParquetFile {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter
            .debug_struct("ParquetFile")
            .field("row_count", &self.num_rows())
            .field("leaf_count", &self.leaf_count())
            .finish()
    }
}
