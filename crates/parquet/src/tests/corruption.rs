//! Corrupt and encrypted files are rejected with an error that identifies the cause.

use super::*;
use crate::error::{DecodeError, DecodeErrorKind, Error};
use crate::page::iter_pages;
use crate::thrift::fields::{column_chunk, column_metadata, file_metadata, schema_element};
use crate::thrift::{EMPTY_STRUCT, encode_struct};

/// Returns the location and the cause of `error`, which must be [`Error::Corrupt`].
#[track_caller]
fn unwrap_corrupt(error: Error) -> (String, DecodeError) {
    match error {
        Error::Corrupt { location, cause } => (location, cause),
        other => panic!("expected Error::Corrupt, found {other:?}"),
    }
}

/// Returns a file with the one leaf `s.a` and one row.
fn write_nested_file() -> Bytes {
    write_json_rows("s struct<a:int>", r#"{"s":{"a":1}}"#)
}

/// Sets the field `field_id` of the structs at `path` in the footer of [`write_nested_file`] to
/// `value`, and returns the error of flattening that file.
fn get_forged_footer_error(path: &[i16], field_id: i16, value: FieldValue) -> Error {
    let input = patch_footer(&write_nested_file(), path, &[(field_id, value)]);
    rewrite_file(&input, &flatten_recipe()).unwrap_err()
}

/// Like [`get_forged_footer_error`], for a `ColumnMetaData` field that makes the footer corrupt.
fn get_column_metadata_error(field_id: i16, value: FieldValue) -> DecodeErrorKind {
    let (location, cause) = unwrap_corrupt(get_forged_footer_error(
        COLUMN_METADATA_PATH,
        field_id,
        value,
    ));
    assert_eq!(location, "the footer");
    assert!(cause.offset().is_some());
    cause.kind().clone()
}

#[test]
fn input_without_magic_number_is_not_parquet() {
    let valid = write_json_rows("a int", "{}");
    for bytes in [
        Bytes::new(),
        "PAR1".into(),
        "a,b\n1,2\n3,4\n".into(),
        valid.slice(..valid.len() - 1),
    ] {
        assert!(matches!(open_file(&bytes), Err(Error::NotParquet)));
    }
}

#[test]
fn footer_longer_than_file_is_rejected() {
    let valid = write_json_rows("a int", "{}");
    let footer_length = valid.len() as u64 - 8 - Footer::read(&valid).unwrap().file_offset;
    let (_, cause) = unwrap_corrupt(open_file(&valid.slice(valid.len() - 20..)).unwrap_err());
    assert_eq!(
        cause,
        DecodeError::value_out_of_range("footer length", 0..=8, footer_length as i64)
    );
}

#[test]
fn every_form_of_encryption_is_rejected() {
    let input = write_json_rows("a int", "{}");
    let algorithm = (
        file_metadata::ENCRYPTION_ALGORITHM,
        FieldValue::Struct(EMPTY_STRUCT),
    );
    let encrypted_column = (
        column_chunk::ENCRYPTED_COLUMN_METADATA,
        FieldValue::Binary(b"x"),
    );
    for bytes in [
        [&input[..input.len() - 4], b"PARE"].concat().into(),
        patch_footer(&input, FILE_METADATA_PATH, &[algorithm]),
        patch_footer(&input, COLUMN_CHUNKS_PATH, &[encrypted_column]),
    ] {
        assert!(matches!(open_file(&bytes), Err(Error::Encrypted)));
    }
}

#[test]
fn invalid_column_chunk_size_is_rejected() {
    let get_error = |size| get_column_metadata_error(column_metadata::TOTAL_COMPRESSED_SIZE, size);
    let footer_offset = Footer::read(&write_nested_file()).unwrap().file_offset;
    assert_eq!(
        get_error(FieldValue::I64(i64::MAX)),
        DecodeErrorKind::RangeOutOfBounds {
            subject: "column chunk",
            expected: 4..footer_offset,
            actual: 4..4 + i64::MAX as u64,
        }
    );
    assert!(matches!(
        get_error(FieldValue::I64(-1)),
        DecodeErrorKind::ValueOutOfRange { actual: -1, .. }
    ));
    assert_eq!(
        get_error(FieldValue::Binary(b"7")),
        DecodeErrorKind::WrongWireType {
            expected: "integer",
            actual: "binary",
        }
    );
    assert_eq!(
        get_error(FieldValue::Absent),
        DecodeErrorKind::MissingField {
            name: "ColumnMetaData.total_compressed_size",
        }
    );
}

#[test]
fn value_count_that_differs_from_pages_is_rejected() {
    let error = get_forged_footer_error(
        COLUMN_METADATA_PATH,
        column_metadata::NUM_VALUES,
        FieldValue::I64(2),
    );
    let (location, cause) = unwrap_corrupt(error);
    assert_eq!(location, "column s.a in row group 0");
    assert!(
        matches!(
            cause.kind(),
            DecodeErrorKind::CountMismatch {
                expected: 2,
                actual: 1,
                ..
            }
        ),
        "{cause:?}"
    );
}

#[test]
fn lzo_pages_cannot_be_rewritten() {
    const LZO: i32 = 3;
    let error = get_forged_footer_error(
        COLUMN_METADATA_PATH,
        column_metadata::CODEC,
        FieldValue::I32(LZO),
    );
    assert!(
        matches!(&error, Error::UnsupportedCodec { name } if name == "LZO"),
        "{error:?}"
    );
}

#[test]
fn summary_file_is_rejected() {
    let file_path = FieldValue::Binary(b"part-0.parquet");
    let error = get_forged_footer_error(COLUMN_CHUNKS_PATH, column_chunk::FILE_PATH, file_path);
    assert!(
        matches!(&error, Error::ExternalFile { file_path } if file_path == "part-0.parquet"),
        "{error:?}"
    );
}

#[test]
fn child_count_beyond_schema_elements_is_rejected() {
    let child_count = FieldValue::I32(i32::MAX);
    let error = get_forged_footer_error(
        SCHEMA_ELEMENTS_PATH,
        schema_element::NUM_CHILDREN,
        child_count,
    );
    let (location, cause) = unwrap_corrupt(error);
    assert_eq!(location, "the schema");
    assert_eq!(cause, DecodeError::count_mismatch("schema elements", 4, 3));
}

#[test]
fn invalid_leaf_type_is_reported_with_its_element() {
    let error = get_forged_footer_error(
        SCHEMA_ELEMENTS_PATH,
        schema_element::TYPE,
        FieldValue::I32(8),
    );
    let (location, cause) = unwrap_corrupt(error);
    assert_eq!(location, r#"schema element 2 ("a")"#);
    assert_eq!(
        cause,
        DecodeError::value_out_of_range("physical type", 0..=7, 8)
    );
}

#[test]
fn invalid_page_header_is_reported_with_its_file_offset() {
    let input = write_nested_file();
    let data_page_offset = Footer::read(&input)
        .unwrap()
        .get_column_chunk(0, 0)
        .data_page_offset;
    let empty_header = encode_struct(&[]);
    let mut bytes = input.to_vec();
    bytes[data_page_offset as usize..][..empty_header.len()].copy_from_slice(&empty_header);
    let (_, cause) = unwrap_corrupt(rewrite_file(&bytes.into(), &flatten_recipe()).unwrap_err());
    let expected = DecodeError::missing_field("PageHeader.type").with_page_offset(data_page_offset);
    assert_eq!(cause, expected);
}

/// Returns whether each page of the column `column_index` in the first row group of the file
/// `bytes` has a correct checksum.
fn verify_page_checksums(bytes: &Bytes, column_index: usize) -> Vec<bool> {
    let range = Footer::read(bytes)
        .unwrap()
        .get_column_chunk(0, column_index)
        .byte_range;
    iter_pages(&bytes[range.start as usize..range.end as usize])
        .map(Result::unwrap)
        .map(|(header, body)| header.crc == Some(crc32fast::hash(body).cast_signed()))
        .collect()
}

#[test]
fn corrupt_page_is_copied_by_copy_route_and_rejected_by_other_routes() {
    let input = read_sample("pyarrow_events_snappy_v1");
    let column_index = get_routes(&input, &flatten_recipe())
        .iter()
        .position(|&route| route == Route::Relevel)
        .unwrap();
    let releveled = rewrite_file(&input, &flatten_recipe()).unwrap();
    assert!(!verify_page_checksums(&releveled, column_index).contains(&false));

    let range = Footer::read(&input)
        .unwrap()
        .get_column_chunk(0, column_index)
        .byte_range;
    let mut corrupt = input.to_vec();
    corrupt[range.end as usize - 1] ^= 1;
    let corrupt = Bytes::from(corrupt);
    let copied = rewrite_file(&corrupt, &Recipe::new()).unwrap();
    assert_eq!(
        verify_page_checksums(&copied, column_index).last(),
        Some(&false)
    );

    let (last_header, last_body) = iter_pages(&corrupt[range.start as usize..range.end as usize])
        .last()
        .unwrap()
        .unwrap();
    let expected = DecodeErrorKind::ChecksumMismatch {
        expected: last_header.crc.unwrap().cast_unsigned(),
        actual: crc32fast::hash(last_body),
    };
    let (_, cause) = unwrap_corrupt(rewrite_file(&corrupt, &flatten_recipe()).unwrap_err());
    assert_eq!(cause.kind(), &expected);
    assert_eq!(
        cause.page_offset(),
        Some(range.end - last_header.page_size() as u64)
    );

    let decoded: Result<Vec<_>, _> = open_file(&corrupt)
        .unwrap()
        .read_batches(1000)
        .unwrap()
        .collect();
    let (_, cause) = unwrap_corrupt(decoded.unwrap_err().into());
    assert_eq!(cause.kind(), &expected);
}

#[test]
fn plan_for_another_schema_is_rejected() {
    let plan = Recipe::new().plan(parse_schema("b int")).unwrap();
    let input = open_file(&write_json_rows("a int", "{}")).unwrap();
    let result = Rewriter::new(&input, &plan, &Options::default());
    assert!(matches!(result, Err(Error::PlanSchemaMismatch)));
}
