//! The enum values of `parquet.thrift` that this crate uses, with one module for each enum.

/// `Type`.
pub(crate) mod physical_type {
    pub(crate) const BOOLEAN: i32 = 0;
    pub(crate) const INT32: i32 = 1;
    pub(crate) const INT64: i32 = 2;
    pub(crate) const INT96: i32 = 3;
    pub(crate) const FLOAT: i32 = 4;
    pub(crate) const DOUBLE: i32 = 5;
    pub(crate) const BYTE_ARRAY: i32 = 6;
    pub(crate) const FIXED_LEN_BYTE_ARRAY: i32 = 7;
}

/// `ConvertedType`.
pub(crate) mod converted_type {
    pub(crate) const UTF8: i32 = 0;
    pub(crate) const MAP: i32 = 1;
    pub(crate) const MAP_KEY_VALUE: i32 = 2;
    pub(crate) const LIST: i32 = 3;
    pub(crate) const ENUM: i32 = 4;
    pub(crate) const DECIMAL: i32 = 5;
    pub(crate) const DATE: i32 = 6;
    pub(crate) const TIME_MILLIS: i32 = 7;
    pub(crate) const TIME_MICROS: i32 = 8;
    pub(crate) const TIMESTAMP_MILLIS: i32 = 9;
    pub(crate) const TIMESTAMP_MICROS: i32 = 10;
    pub(crate) const UINT_8: i32 = 11;
    pub(crate) const UINT_64: i32 = 14;
    pub(crate) const INT_8: i32 = 15;
    pub(crate) const INT_64: i32 = 18;
    pub(crate) const JSON: i32 = 19;
    pub(crate) const BSON: i32 = 20;
    pub(crate) const INTERVAL: i32 = 21;
}

/// `PageType`.
pub(crate) mod page_type {
    pub(crate) const DATA_PAGE: i32 = 0;
    pub(crate) const DICTIONARY_PAGE: i32 = 2;
    pub(crate) const DATA_PAGE_V2: i32 = 3;
}

/// `Encoding`.
pub(crate) mod encoding {
    pub(crate) const PLAIN: i32 = 0;
    pub(crate) const PLAIN_DICTIONARY: i32 = 2;
    pub(crate) const RLE: i32 = 3;
    pub(crate) const BIT_PACKED: i32 = 4;
    pub(crate) const DELTA_BINARY_PACKED: i32 = 5;
    pub(crate) const RLE_DICTIONARY: i32 = 8;
}

/// `BoundaryOrder`.
pub(crate) mod boundary_order {
    pub(crate) const UNORDERED: i32 = 0;
}
