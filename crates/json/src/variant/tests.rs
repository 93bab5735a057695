//! The binary encoding, the shredded types and inference. Whole files are tested in
//! `nestwright-parquet`, and against other writers in Python.

use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::{
    Array, ArrayRef, BinaryArray, Decimal128Array, DictionaryArray, Int8Array, Int32Array,
    StructArray, TimestampNanosecondArray, UInt64Array,
};
use arrow_schema::{DataType, Field};
use nestwright_schema_ops::text::format_type;

use super::{VariantColumnBuilder, VariantEncoder, VariantInferrer};
use crate::error::{Error, ErrorKind};

/// The dictionary of the keys `b` and `a`, which is not sorted.
const METADATA: &[u8] = &[1, 2, 0, 1, 2, b'b', b'a'];

fn build_struct(columns: Vec<(&str, ArrayRef)>) -> ArrayRef {
    Arc::new(StructArray::try_from(columns).unwrap())
}

fn build_variant(values: &[Option<&[u8]>], typed_value: Option<ArrayRef>) -> ArrayRef {
    let metadata = BinaryArray::from_iter_values(values.iter().map(|_| METADATA));
    let mut columns: Vec<(_, ArrayRef)> = vec![
        ("value", Arc::new(BinaryArray::from(values.to_vec()))),
        ("metadata", Arc::new(metadata)),
    ];
    columns.extend(typed_value.map(|array| ("typed_value", array)));
    build_struct(columns)
}

fn encode_primitive(type_id: u8, bytes: &[u8]) -> Vec<u8> {
    [&[type_id << 2], bytes].concat()
}

fn encode_decimal(unscaled: i128, scale: u8) -> Vec<u8> {
    encode_primitive(10, &[&[scale], &unscaled.to_le_bytes()[..]].concat())
}

fn format_first_value(array: &dyn Array) -> Result<String, Error> {
    let mut text = Vec::new();
    VariantEncoder::new(array)?.encode_value(0, &mut text)?;
    Ok(String::from_utf8(text).unwrap())
}

fn format_bytes(value: &[u8]) -> Result<String, Error> {
    format_first_value(&build_variant(&[Some(value)], None))
}

#[track_caller]
fn assert_invalid(result: Result<String, Error>) {
    let error = result.unwrap_err();
    assert!(
        matches!(error.kind(), ErrorKind::InvalidVariant(_)),
        "{error}"
    );
}

/// Infers the type of `values`, one inferrer each, and checks that their order is irrelevant.
fn infer_field(values: &[&[u8]]) -> Field {
    let infer = |values: &mut dyn Iterator<Item = &&[u8]>| {
        let mut total = VariantInferrer::default();
        for value in values {
            let mut inferrer = VariantInferrer::default();
            inferrer
                .add_array(&build_variant(&[Some(value)], None), false)
                .unwrap();
            total.merge(inferrer);
        }
        total.into_field("v")
    };
    let field = infer(&mut values.iter());
    assert_eq!(field, infer(&mut values.iter().rev()));
    field
}

#[test]
fn each_primitive_has_its_text_and_type() {
    let encode_long = |type_id, value: i64| encode_primitive(type_id, &value.to_le_bytes());
    for (value, expected_text, expected_type) in [
        (vec![0], "null", "Null"),
        (vec![4], "true", "Boolean"),
        (encode_primitive(3, &[0xff]), "-1", "Int64"),
        (encode_long(6, i64::MIN), "-9223372036854775808", "Int64"),
        (
            encode_primitive(14, &0.1_f32.to_le_bytes()),
            "0.1",
            "Float32",
        ),
        (
            encode_primitive(7, &f64::NAN.to_le_bytes()),
            r#""NaN""#,
            "Float64",
        ),
        (
            encode_primitive(8, &[2, 0x6a, 0xff, 0xff, 0xff]),
            "-1.5",
            "Decimal128(9, 2)",
        ),
        (
            encode_primitive(8, &[12, 1, 0, 0, 0]),
            "0.000000000001",
            "Decimal128(12, 12)",
        ),
        (encode_decimal(100, 2), "1", "Decimal128(38, 2)"),
        (
            encode_primitive(11, &[0xff; 4]),
            r#""1969-12-31""#,
            "Date32",
        ),
        (encode_long(17, 1), r#""00:00:00.000001""#, "Time64(µs)"),
        (
            encode_long(12, 0),
            r#""1970-01-01T00:00:00Z""#,
            r#"Timestamp(µs, "UTC")"#,
        ),
        (encode_long(13, i64::MAX), r#""infinity""#, "Timestamp(µs)"),
        (
            encode_long(19, 1),
            r#""1970-01-01T00:00:00.000000001""#,
            "Timestamp(ns)",
        ),
        (
            encode_primitive(15, &[1, 0, 0, 0, 0xff]),
            r#""/w==""#,
            "Binary",
        ),
        (encode_primitive(16, &[1, 0, 0, 0, b'"']), r#""\"""#, "Utf8"),
        (
            encode_primitive(20, &[0xab; 16]),
            r#""abababab-abab-abab-abab-abababababab""#,
            "FixedSizeBinary(16)",
        ),
    ] {
        assert_eq!(format_bytes(&value).unwrap(), expected_text);
        assert_eq!(
            infer_field(&[&value]).data_type().to_string(),
            expected_type
        );
    }
}

#[test]
fn inference_widens_without_loss() {
    let integer: &[u8] = &encode_primitive(3, &[1]);
    let large_integer: &[u8] = &encode_primitive(6, &(1_i64 << 53 | 1).to_le_bytes());
    let float: &[u8] = &encode_primitive(14, &[0; 4]);
    let micros: &[u8] = &encode_primitive(13, &[0; 8]);
    let late_micros: &[u8] = &encode_primitive(13, &i64::MAX.to_le_bytes());
    let nanos: &[u8] = &encode_primitive(19, &[0; 8]);
    for (values, expected) in [
        ([integer, &[0]], "bigint"),
        ([integer, float], "double"),
        ([large_integer, float], "string"),
        (
            [integer, &encode_primitive(8, &[2, 1, 0, 0, 0])],
            "decimal(21,2)",
        ),
        (
            [&encode_decimal(1, 2), &encode_decimal(1, 30)],
            "decimal(38,30)",
        ),
        (
            [&encode_decimal(10_i128.pow(20), 0), &encode_decimal(1, 30)],
            "Decimal256(76, 30)",
        ),
        (
            [float, &encode_decimal(30_000_000_000_000_004, 17)],
            "double",
        ),
        (
            [float, &encode_decimal(30_000_000_000_000_000_001, 20)],
            "string",
        ),
        ([micros, nanos], "Timestamp(ns)"),
        ([late_micros, nanos], "string"),
        ([integer, &[4]], "string"),
        ([&[2, 0, 0], &[0]], "map<string,string>"),
    ] {
        assert_eq!(format_type(infer_field(&values).data_type()), expected);
    }
    let mixed = infer_field(&[integer, &[3, 0, 0]]);
    assert_eq!(mixed.extension_type_name(), Some("arrow.json"));
}

#[test]
fn sparse_objects_with_many_keys_become_a_map() {
    for (key_count, keys_per_object, is_map) in
        [(1000, 1, false), (1001, 10, true), (1001, 11, false)]
    {
        let mut inferrer = VariantInferrer::default();
        inferrer.add_objects(key_count);
        for key in 0..key_count {
            let values = inferrer.add_keys(&key.to_string(), keys_per_object);
            assert!(values.add_shredded_scalars(&DataType::Int8, Some(1)));
        }
        let actual_type = format_type(inferrer.into_field("v").data_type());
        assert_eq!(actual_type == "map<string,bigint>", is_map);
    }
}

#[test]
fn keys_are_sorted_and_unique() {
    assert_eq!(
        format_bytes(&[2, 2, 0, 1, 0, 1, 2, 4, 8]).unwrap(),
        r#"{"a":false,"b":true}"#
    );
    assert_eq!(
        format_bytes(&[2, 2, 1, 0, 1, 0, 2, 4, 8]).unwrap(),
        r#"{"a":false,"b":true}"#
    );
    assert_invalid(format_bytes(&[2, 2, 1, 1, 0, 1, 2, 4, 8]));
}

#[test]
fn overlapping_and_deeply_nested_values_are_rejected() {
    let nest = |depth, element_count: u8| {
        (0..depth).fold(vec![0], |element: Vec<u8>, _| {
            let offsets = vec![0; 2 * usize::from(element_count)];
            let size = (element.len() as u16).to_le_bytes();
            [&[0b111, element_count], &offsets[..], &size, &element].concat()
        })
    };
    assert_eq!(format_bytes(&nest(2, 1)).unwrap(), "[[null]]");
    assert!(format_bytes(&nest(128, 1)).is_ok());
    assert_invalid(format_bytes(&nest(129, 1)));
    assert_invalid(format_bytes(&nest(60, 2)));
}

#[test]
fn corrupt_bytes_are_an_error_or_a_value() {
    let array = [
        &[3, 3, 0, 3, 21, 30, 9, b'h', b'i'],
        &encode_decimal(5, 1)[..],
    ]
    .concat();
    let array = [array, encode_primitive(17, &[0; 8])].concat();
    let object = [&[2, 2, 1, 0, 0, 1, array.len() as u8 + 1, 4], &array[..]].concat();
    assert_eq!(
        format_bytes(&object).unwrap(),
        r#"{"a":true,"b":["hi",0.5,"00:00:00"]}"#
    );
    for index in 0..object.len() {
        assert_invalid(format_bytes(&object[..index]));
        for byte in 0..=u8::MAX {
            let mut value = object.clone();
            value[index] = byte;
            let array = build_variant(&[Some(&value)], None);
            let mut inferrer = VariantInferrer::default();
            inferrer.add_array(&array, true).unwrap();
            let has_type = !inferrer.into_field("v").data_type().is_null();
            let text = format_first_value(&array);
            assert_eq!(has_type, text.is_ok_and(|text| text != "null"), "{value:?}");
        }
    }
}

#[test]
fn inference_reports_the_first_invalid_index() {
    let array = build_variant(&[Some(&[4]), None, Some(&[0xfc]), Some(&[])], None);
    let (index, _) = VariantInferrer::default()
        .add_array(&array, false)
        .unwrap_err();
    assert_eq!(index, 2);
}

#[test]
fn shredded_values_are_reconstructed() {
    let integers: ArrayRef = Arc::new(Int32Array::from(vec![7]));
    let decimals = Decimal128Array::from(vec![150]).with_precision_and_scale(5, 2);
    let timestamps = TimestampNanosecondArray::from(vec![0]).with_timezone("+01:00");
    let dictionary = DictionaryArray::new(Int8Array::from(vec![0]), integers.clone());
    let object = build_struct(vec![(
        "b",
        build_struct(vec![("typed_value", integers.clone())]),
    )]);
    let format = |value, typed_value: &ArrayRef| {
        format_first_value(&build_variant(&[value], Some(typed_value.clone())))
    };
    for (typed_value, expected) in [
        (Arc::new(decimals.unwrap()) as ArrayRef, "1.5"),
        (Arc::new(timestamps), r#""1970-01-01T00:00:00Z""#),
        (Arc::new(dictionary), "7"),
        (Arc::new(Int32Array::from(vec![None])), "null"),
    ] {
        assert_eq!(format(None, &typed_value).unwrap(), expected);
    }
    assert_eq!(
        format(Some(&[2, 1, 1, 0, 1, 4]), &object).unwrap(),
        r#"{"a":true,"b":7}"#
    );
    assert_invalid(format(Some(&[2, 1, 0, 0, 1, 4]), &object));
    assert_invalid(format(Some(&[4]), &object));
    assert_invalid(format(Some(&[4]), &integers));
    assert_invalid(format(
        None,
        &(Arc::new(UInt64Array::from(vec![7])) as ArrayRef),
    ));
    assert_invalid(format_first_value(&integers));
    assert_invalid(format_first_value(object.as_struct().column(0)));
}

#[test]
fn target_type_adapts_the_text() {
    let float = encode_primitive(14, &0.1_f32.to_le_bytes());
    let object = [&[2, 2, 1, 0, 0, 5, 8], &float[..], &[9, b'h', b'i']].concat();
    let array = build_variant(&[Some(&object)], None);
    let double = Field::new("a", DataType::Float64, true);
    let binary = Field::new("b", DataType::Binary, true);
    for (field, drop_extra, expected) in [
        (double, true, r#"{"a":0.10000000149011612}"#),
        (binary, false, r#"{"a":0.1,"b":"aGk="}"#),
    ] {
        let target = Field::new_struct("v", vec![field], true);
        let mut encoder = VariantEncoder::new(&array)
            .unwrap()
            .with_target(&target, drop_extra);
        let mut text = Vec::new();
        encoder.encode_value(0, &mut text).unwrap();
        assert_eq!(String::from_utf8(text).unwrap(), expected);
    }
}

#[test]
fn json_text_round_trips_through_the_builder() {
    let storage_type = build_variant(&[], None).data_type().clone();
    let convert = |json: &str| {
        let mut builder = VariantColumnBuilder::new(&storage_type)?;
        builder.append_json(b"1")?;
        builder.resize(0);
        builder.append_json(json.as_bytes())?;
        builder.resize(2);
        format_first_value(&builder.build_array(Some(vec![true, false].into()))?)
    };
    for json in [
        r#"{"":[],"a":{"a":null,"é":[true,"x"]},"b":{}}"#,
        "[127,128,-32769,9223372036854775807,9223372036854775808]",
        "[0.1,-0.0000000001,12345678901234567890.123456789012345678,1e+300]",
    ] {
        assert_eq!(convert(json).unwrap(), json);
    }
    assert_eq!(
        convert(r#"{"a":1,"a":{}}"#).unwrap_err().kind(),
        &ErrorKind::DuplicateKey
    );
    for json in ["1e999".into(), "9".repeat(39), "[".repeat(129)] {
        assert!(convert(&json).is_err(), "{json}");
    }
}
