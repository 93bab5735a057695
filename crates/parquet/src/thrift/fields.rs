//! The field ids of `parquet.thrift` that this crate uses, in one module for each struct or union.

/// `FileMetaData`.
pub(crate) mod file_metadata {
    pub(crate) const VERSION: i16 = 1;
    pub(crate) const SCHEMA: i16 = 2;
    pub(crate) const NUM_ROWS: i16 = 3;
    pub(crate) const ROW_GROUPS: i16 = 4;
    pub(crate) const KEY_VALUE_METADATA: i16 = 5;
    pub(crate) const CREATED_BY: i16 = 6;
    pub(crate) const COLUMN_ORDERS: i16 = 7;
    pub(crate) const ENCRYPTION_ALGORITHM: i16 = 8;
    pub(crate) const FOOTER_SIGNING_KEY_METADATA: i16 = 9;
    /// The highest field id of the format version that this crate implements.
    pub(crate) const LAST_KNOWN: i16 = 9;
}

/// `KeyValue`.
pub(crate) mod key_value {
    pub(crate) const KEY: i16 = 1;
    pub(crate) const VALUE: i16 = 2;
}

/// `RowGroup`.
pub(crate) mod row_group {
    pub(crate) const COLUMNS: i16 = 1;
    pub(crate) const TOTAL_BYTE_SIZE: i16 = 2;
    pub(crate) const NUM_ROWS: i16 = 3;
    pub(crate) const SORTING_COLUMNS: i16 = 4;
    pub(crate) const FILE_OFFSET: i16 = 5;
    pub(crate) const TOTAL_COMPRESSED_SIZE: i16 = 6;
    /// The highest field id of the format version that this crate implements.
    pub(crate) const LAST_KNOWN: i16 = 7;
}

/// `SortingColumn`.
pub(crate) mod sorting_column {
    pub(crate) const COLUMN_IDX: i16 = 1;
    pub(crate) const DESCENDING: i16 = 2;
}

/// `ColumnChunk`.
pub(crate) mod column_chunk {
    pub(crate) const FILE_PATH: i16 = 1;
    pub(crate) const FILE_OFFSET: i16 = 2;
    pub(crate) const META_DATA: i16 = 3;
    pub(crate) const OFFSET_INDEX_OFFSET: i16 = 4;
    pub(crate) const OFFSET_INDEX_LENGTH: i16 = 5;
    pub(crate) const COLUMN_INDEX_OFFSET: i16 = 6;
    pub(crate) const COLUMN_INDEX_LENGTH: i16 = 7;
    pub(crate) const CRYPTO_METADATA: i16 = 8;
    pub(crate) const ENCRYPTED_COLUMN_METADATA: i16 = 9;
    /// The highest field id of the format version that this crate implements.
    pub(crate) const LAST_KNOWN: i16 = 9;
}

/// `ColumnMetaData`.
pub(crate) mod column_metadata {
    pub(crate) const TYPE: i16 = 1;
    pub(crate) const ENCODINGS: i16 = 2;
    pub(crate) const PATH_IN_SCHEMA: i16 = 3;
    pub(crate) const CODEC: i16 = 4;
    pub(crate) const NUM_VALUES: i16 = 5;
    pub(crate) const TOTAL_UNCOMPRESSED_SIZE: i16 = 6;
    pub(crate) const TOTAL_COMPRESSED_SIZE: i16 = 7;
    pub(crate) const DATA_PAGE_OFFSET: i16 = 9;
    pub(crate) const INDEX_PAGE_OFFSET: i16 = 10;
    pub(crate) const DICTIONARY_PAGE_OFFSET: i16 = 11;
    pub(crate) const STATISTICS: i16 = 12;
    pub(crate) const ENCODING_STATS: i16 = 13;
    pub(crate) const BLOOM_FILTER_OFFSET: i16 = 14;
    pub(crate) const BLOOM_FILTER_LENGTH: i16 = 15;
    pub(crate) const SIZE_STATISTICS: i16 = 16;
    pub(crate) const GEOSPATIAL_STATISTICS: i16 = 17;
    /// The highest field id of the format version that this crate implements.
    pub(crate) const LAST_KNOWN: i16 = 17;
}

/// `Statistics`.
pub(crate) mod statistics {
    pub(crate) const MAX: i16 = 1;
    pub(crate) const MIN: i16 = 2;
    pub(crate) const NULL_COUNT: i16 = 3;
    pub(crate) const MAX_VALUE: i16 = 5;
    pub(crate) const MIN_VALUE: i16 = 6;
    pub(crate) const IS_MAX_VALUE_EXACT: i16 = 7;
    pub(crate) const IS_MIN_VALUE_EXACT: i16 = 8;
    pub(crate) const NAN_COUNT: i16 = 9;
}

/// `SizeStatistics`.
pub(crate) mod size_statistics {
    pub(crate) const UNENCODED_BYTE_ARRAY_DATA_BYTES: i16 = 1;
    pub(crate) const REPETITION_LEVEL_HISTOGRAM: i16 = 2;
    pub(crate) const DEFINITION_LEVEL_HISTOGRAM: i16 = 3;
}

/// `GeospatialStatistics`.
pub(crate) mod geospatial_statistics {
    pub(crate) const BBOX: i16 = 1;
    pub(crate) const GEOSPATIAL_TYPES: i16 = 2;
}

/// `PageEncodingStats`.
pub(crate) mod page_encoding_stats {
    pub(crate) const PAGE_TYPE: i16 = 1;
    pub(crate) const ENCODING: i16 = 2;
    pub(crate) const COUNT: i16 = 3;
}

/// `ColumnIndex`.
pub(crate) mod column_index {
    pub(crate) const NULL_PAGES: i16 = 1;
    pub(crate) const MIN_VALUES: i16 = 2;
    pub(crate) const MAX_VALUES: i16 = 3;
    pub(crate) const BOUNDARY_ORDER: i16 = 4;
    pub(crate) const NULL_COUNTS: i16 = 5;
    pub(crate) const REPETITION_LEVEL_HISTOGRAMS: i16 = 6;
    pub(crate) const DEFINITION_LEVEL_HISTOGRAMS: i16 = 7;
    pub(crate) const NAN_COUNTS: i16 = 8;
}

/// `OffsetIndex`.
pub(crate) mod offset_index {
    pub(crate) const PAGE_LOCATIONS: i16 = 1;
    pub(crate) const UNENCODED_BYTE_ARRAY_DATA_BYTES: i16 = 2;
}

/// `PageLocation`.
pub(crate) mod page_location {
    pub(crate) const OFFSET: i16 = 1;
    pub(crate) const COMPRESSED_PAGE_SIZE: i16 = 2;
    pub(crate) const FIRST_ROW_INDEX: i16 = 3;
}

/// `BloomFilterHeader`.
pub(crate) mod bloom_filter_header {
    pub(crate) const NUM_BYTES: i16 = 1;
}

/// `PageHeader`.
pub(crate) mod page_header {
    pub(crate) const TYPE: i16 = 1;
    pub(crate) const UNCOMPRESSED_PAGE_SIZE: i16 = 2;
    pub(crate) const COMPRESSED_PAGE_SIZE: i16 = 3;
    pub(crate) const CRC: i16 = 4;
    pub(crate) const DATA_PAGE_HEADER: i16 = 5;
    pub(crate) const DICTIONARY_PAGE_HEADER: i16 = 7;
    pub(crate) const DATA_PAGE_HEADER_V2: i16 = 8;
}

/// `DataPageHeader`.
pub(crate) mod data_page_header {
    pub(crate) const NUM_VALUES: i16 = 1;
    pub(crate) const ENCODING: i16 = 2;
    pub(crate) const DEFINITION_LEVEL_ENCODING: i16 = 3;
    pub(crate) const REPETITION_LEVEL_ENCODING: i16 = 4;
    pub(crate) const STATISTICS: i16 = 5;
}

/// `DictionaryPageHeader`.
pub(crate) mod dictionary_page_header {
    pub(crate) const NUM_VALUES: i16 = 1;
    pub(crate) const ENCODING: i16 = 2;
}

/// `DataPageHeaderV2`.
pub(crate) mod data_page_header_v2 {
    pub(crate) const NUM_VALUES: i16 = 1;
    pub(crate) const NUM_NULLS: i16 = 2;
    pub(crate) const NUM_ROWS: i16 = 3;
    pub(crate) const ENCODING: i16 = 4;
    pub(crate) const DEFINITION_LEVELS_BYTE_LENGTH: i16 = 5;
    pub(crate) const REPETITION_LEVELS_BYTE_LENGTH: i16 = 6;
    pub(crate) const IS_COMPRESSED: i16 = 7;
    pub(crate) const STATISTICS: i16 = 8;
}

/// `SchemaElement`.
pub(crate) mod schema_element {
    pub(crate) const TYPE: i16 = 1;
    pub(crate) const TYPE_LENGTH: i16 = 2;
    pub(crate) const REPETITION_TYPE: i16 = 3;
    pub(crate) const NAME: i16 = 4;
    pub(crate) const NUM_CHILDREN: i16 = 5;
    pub(crate) const CONVERTED_TYPE: i16 = 6;
    pub(crate) const SCALE: i16 = 7;
    pub(crate) const PRECISION: i16 = 8;
    pub(crate) const FIELD_ID: i16 = 9;
    pub(crate) const LOGICAL_TYPE: i16 = 10;
}

/// The `LogicalType` union.
pub(crate) mod logical_type {
    pub(crate) const STRING: i16 = 1;
    pub(crate) const MAP: i16 = 2;
    pub(crate) const LIST: i16 = 3;
    pub(crate) const ENUM: i16 = 4;
    pub(crate) const DECIMAL: i16 = 5;
    pub(crate) const DATE: i16 = 6;
    pub(crate) const TIME: i16 = 7;
    pub(crate) const TIMESTAMP: i16 = 8;
    pub(crate) const INTEGER: i16 = 10;
    pub(crate) const UNKNOWN: i16 = 11;
    pub(crate) const JSON: i16 = 12;
    pub(crate) const BSON: i16 = 13;
    pub(crate) const UUID: i16 = 14;
    pub(crate) const FLOAT16: i16 = 15;
    pub(crate) const VARIANT: i16 = 16;
    pub(crate) const GEOMETRY: i16 = 17;
    pub(crate) const GEOGRAPHY: i16 = 18;
    pub(crate) const FILE: i16 = 19;
}

/// `DecimalType`.
pub(crate) mod decimal_type {
    pub(crate) const SCALE: i16 = 1;
    pub(crate) const PRECISION: i16 = 2;
}

/// `TimeType` and `TimestampType`.
pub(crate) mod time_type {
    pub(crate) const IS_ADJUSTED_TO_UTC: i16 = 1;
    pub(crate) const UNIT: i16 = 2;
}

/// The `TimeUnit` union.
pub(crate) mod time_unit {
    pub(crate) const MILLIS: i16 = 1;
    pub(crate) const MICROS: i16 = 2;
    pub(crate) const NANOS: i16 = 3;
}

/// `IntType`.
pub(crate) mod int_type {
    pub(crate) const BIT_WIDTH: i16 = 1;
    pub(crate) const IS_SIGNED: i16 = 2;
}

/// `VariantType`.
pub(crate) mod variant_type {
    pub(crate) const SPECIFICATION_VERSION: i16 = 1;
}

/// `GeometryType`, which has only a CRS, and `GeographyType`.
pub(crate) mod spatial_type {
    pub(crate) const CRS: i16 = 1;
    pub(crate) const ALGORITHM: i16 = 2;
}
