//! The JSON text of each Arrow type, and decoding that text again.

use std::sync::Arc;

use arrow_array::builder::{Int32Builder, ListBuilder, MapBuilder};
use arrow_array::types::*;
use arrow_array::*;
use arrow_buffer::{OffsetBuffer, i256};
use arrow_cast::cast;
use arrow_schema::{DataType, Field, UnionFields};
use nestwright_formats::{CodecKind, Error, Format, JsonErrorKind};

use crate::support::*;

/// Returns the JSON texts of the values of `array`, separated by spaces.
fn encode_values(array: &ArrayRef) -> String {
    let text = encode_json_lines(build_reader(&[build_batch(array.clone())])).unwrap();
    let values: Vec<_> = text
        .lines()
        .map(|line| &line["{\"a\":".len()..line.len() - 1])
        .collect();
    values.join(" ")
}

/// Asserts that `array` encodes as `expected`, and that it and a slice of it decode unchanged.
#[track_caller]
fn assert_round_trip(array: impl Array + 'static, expected: &str) {
    let array = make_array(array.into_data());
    assert_eq!(encode_values(&array), expected);
    for batch in [
        build_batch(array.slice(1, array.len() - 1)),
        build_batch(array),
    ] {
        let text = write_bytes(Format::JsonLines, std::slice::from_ref(&batch)).unwrap();
        assert_eq!(
            read_bytes(Format::JsonLines, text, Some(batch.schema())).unwrap(),
            batch
        );
    }
}

#[test]
fn numbers_round_trip() {
    assert_round_trip(
        UInt64Array::from(vec![Some(u64::MAX), None]),
        "18446744073709551615 null",
    );
    assert_round_trip(Int8Array::from(vec![-128, 127]), "-128 127");
    let special_values = vec![f64::NAN, f64::INFINITY, f64::NEG_INFINITY, -0.0, 1e300];
    assert_round_trip(
        Float64Array::from(special_values),
        r#""NaN" "Infinity" "-Infinity" -0.0 1e+300"#,
    );
    assert_round_trip(
        Float32Array::from(vec![0.1, f32::MAX, f32::NAN]),
        r#"0.1 3.4028235e+38 "NaN""#,
    );
    assert_round_trip(
        cast(&Float32Array::from(vec![0.1, 65504.0]), &DataType::Float16).unwrap(),
        "0.099975586 65504.0",
    );
    let build_decimals = |values: Vec<i128>, scale| {
        Decimal128Array::from(values)
            .with_precision_and_scale(38, scale)
            .unwrap()
    };
    assert_round_trip(
        build_decimals(vec![-5, 10_i128.pow(38) - 1], 2),
        &format!("-0.05 {}.99", "9".repeat(36)),
    );
    assert_round_trip(build_decimals(vec![0, -12], -2), "0 -1200");
    assert_round_trip(
        Decimal256Array::from(vec![i256::ONE])
            .with_precision_and_scale(76, 40)
            .unwrap(),
        &format!("0.{:040}", 1),
    );
}

#[test]
fn strings_and_binary_values_round_trip() {
    let strings = StringArray::from(vec![Some("a\"\\\n\u{1b}é"), None, Some("")]);
    let dictionary = DataType::Dictionary(Box::new(DataType::UInt8), Box::new(DataType::LargeUtf8));
    for layout in [
        DataType::Utf8,
        DataType::LargeUtf8,
        DataType::Utf8View,
        dictionary,
    ] {
        assert_round_trip(
            cast(&strings, &layout).unwrap(),
            r#""a\"\\\n\u001bé" null """#,
        );
    }
    let bytes = BinaryArray::from(vec![Some(&[0_u8, 255][..]), None]);
    for layout in [
        DataType::Binary,
        DataType::LargeBinary,
        DataType::BinaryView,
        DataType::FixedSizeBinary(2),
    ] {
        assert_round_trip(cast(&bytes, &layout).unwrap(), r#""AP8=" null"#);
    }
    assert_round_trip(
        [Some("a"), Some("a"), None]
            .into_iter()
            .collect::<RunArray<Int32Type>>(),
        r#""a" "a" null"#,
    );
}

#[test]
fn temporal_values_round_trip() {
    assert_round_trip(
        Date32Array::from(vec![-1, 3_000_000]),
        r#""1969-12-31" "+10183-09-21""#,
    );
    assert_round_trip(
        Date64Array::from(vec![86_400_000]),
        r#""1970-01-02T00:00:00""#,
    );
    assert_round_trip(Time32MillisecondArray::from(vec![1]), r#""00:00:00.001""#);
    assert_round_trip(
        Time64NanosecondArray::from(vec![86_399_999_999_999]),
        r#""23:59:59.999999999""#,
    );
    assert_round_trip(
        TimestampNanosecondArray::from(vec![-1, i64::MIN]),
        r#""1969-12-31T23:59:59.999999999" "1677-09-21T00:12:43.145224192""#,
    );
    // In 1900 the UTC offset of Paris was +00:09:21, which ISO 8601 cannot express.
    assert_round_trip(
        TimestampSecondArray::from(vec![-2_208_988_800]).with_timezone("Europe/Paris"),
        r#""1900-01-01T00:00:00Z""#,
    );
    assert_round_trip(
        DurationMillisecondArray::from(vec![0, -1500, 10_000]),
        r#""PT0S" "-PT1.5S" "PT10S""#,
    );
    assert_round_trip(
        DurationSecondArray::from(vec![i64::MIN, 100]),
        r#""-PT9223372036854775808S" "PT100S""#,
    );
    assert_round_trip(
        IntervalYearMonthArray::from(vec![14, -1]),
        r#""1 years 2 mons" "-1 years 11 mons""#,
    );
    assert_round_trip(
        IntervalDayTimeArray::from(vec![IntervalDayTime::new(1, -1), IntervalDayTime::ZERO]),
        r#""1 days -0.001 secs" "0 secs""#,
    );
    let intervals = vec![
        IntervalMonthDayNano::new(1, -2, 3),
        IntervalMonthDayNano::ZERO,
    ];
    assert_round_trip(
        IntervalMonthDayNanoArray::from(intervals),
        r#""1 mons -2 days 0.000000003 secs" "0 secs""#,
    );
}

#[test]
fn every_list_layout_round_trips() {
    let lists = ListArray::from_iter_primitive::<Int32Type, _, _>([
        Some([Some(1), None]),
        None,
        Some([Some(3), Some(4)]),
    ]);
    let item = Arc::new(Field::new_list_field(DataType::Int32, true));
    for layout in [
        DataType::List,
        DataType::LargeList,
        DataType::ListView,
        DataType::LargeListView,
    ] {
        assert_round_trip(
            cast(&lists, &layout(item.clone())).unwrap(),
            "[1,null] null [3,4]",
        );
    }
    let fixed_size_lists = cast(&lists, &DataType::FixedSizeList(item, 2)).unwrap();
    let schema = build_batch(fixed_size_lists.clone()).schema();
    let error = read_bytes(Format::JsonLines, r#"{"a":[1]}"#, Some(schema)).unwrap_err();
    let kind = JsonErrorKind::ListLengthMismatch {
        expected: 2,
        actual: 1,
    };
    assert_json_error(&error, Some(1), Some("a"), kind);
    assert_round_trip(fixed_size_lists, "[1,null] null [3,4]");
}

#[test]
fn maps_round_trip_with_any_key_type() {
    let build_map = |keys: ArrayRef| {
        let build_field = |name, array: &ArrayRef| {
            Arc::new(Field::new(name, array.data_type().clone(), name == "value"))
        };
        let values: ArrayRef = Arc::new(Int32Array::from(vec![Some(1), None]));
        let entries = StructArray::from(vec![
            (build_field("key", &keys), keys),
            (build_field("value", &values), values),
        ]);
        let field = Arc::new(Field::new("entries", entries.data_type().clone(), false));
        MapArray::new(
            field,
            OffsetBuffer::from_lengths([0, 2]),
            entries,
            None,
            false,
        )
    };
    assert_round_trip(
        build_map(Arc::new(StringViewArray::from(vec!["\"", "1"]))),
        r#"{} {"\"":1,"1":null}"#,
    );
    assert_round_trip(
        build_map(Arc::new(Int64Array::from(vec![-1, 2]))),
        r#"{} {"-1":1,"2":null}"#,
    );
    assert_round_trip(
        build_map(Arc::new(BooleanArray::from(vec![true, false]))),
        r#"{} {"true":1,"false":null}"#,
    );
    assert_round_trip(
        build_map(Arc::new(Date32Array::from(vec![0, 1]))),
        r#"{} {"1970-01-01":1,"1970-01-02":null}"#,
    );

    let mut builder = MapBuilder::new(
        None,
        ListBuilder::new(Int32Builder::new()),
        Int32Builder::new(),
    );
    builder.keys().append_value([Some(7)]);
    builder.values().append_value(1);
    builder.append(true).unwrap();
    assert_round_trip(builder.finish(), r#"[{"key":[7],"value":1}]"#);
}

#[test]
fn a_union_is_written_as_its_value_and_cannot_be_read() {
    let fields = [
        Field::new("n", DataType::Int32, true),
        Field::new("s", DataType::Utf8, true),
    ];
    let children: Vec<ArrayRef> = vec![
        Arc::new(Int32Array::from(vec![Some(1), None])),
        Arc::new(StringArray::from(vec!["x"])),
    ];
    let fields = UnionFields::try_new([3, 5], fields).unwrap();
    let union: ArrayRef = Arc::new(
        UnionArray::try_new(
            fields,
            vec![3, 5, 3].into(),
            Some(vec![0, 0, 1].into()),
            children,
        )
        .unwrap(),
    );
    assert_eq!(encode_values(&union), r#"1 "x" null"#);
    let kind = JsonErrorKind::UnsupportedType(union.data_type().clone());
    let error = read_bytes(Format::JsonLines, "", Some(build_batch(union).schema())).unwrap_err();
    assert_json_error(&error, None, Some("a"), kind);
}

#[test]
fn values_names_and_options_without_a_json_form_are_rejected() {
    let negative_time = build_batch(Arc::new(Time32SecondArray::from(vec![-1])));
    let error = encode_json_lines(build_reader(&[negative_time])).unwrap_err();
    assert_eq!(error.path(), Some("a"));

    let duplicate_names = record_batch!(("a", Int32, [1]), ("a", Int32, [2])).unwrap();
    let error = encode_json_lines(build_reader(&[duplicate_names])).unwrap_err();
    assert_json_error(&error, None, Some("a"), JsonErrorKind::DuplicateFieldName);

    let error = Format::JsonLines
        .check_options(&build_compression_options("zstd"))
        .unwrap_err();
    assert!(matches!(
        error,
        Error::UnsupportedCodec {
            codec: CodecKind::Zstd,
            ..
        }
    ));
}
