//! Generates random schemas.

use std::sync::Arc;

use arrow_schema::{
    DataType, Field, Fields, IntervalUnit, Schema, SchemaRef, TimeUnit, UnionFields, UnionMode,
};
use fastrand::Rng;

use crate::cell::FIELD_ID_KEY;
use crate::random::{choose_one, one_in};

/// The stems of field names. Some need quoting, contain a separator, or are names that Parquet uses
/// for the groups of lists and maps.
const NAME_STEMS: [&str; 13] = [
    "a", "b", "id", "geo", "Tag", "x_y", "x_z", "key", "list", "p.q", "o`k", "é é", "array",
];

/// The data types that a random schema may contain.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TypeSet {
    /// Every Arrow layout.
    Arrow,
    /// The types that round-trip through the `parquet` crate.
    Parquet,
}

/// Returns a schema of up to four columns and five levels, with data types from `types`. Either
/// every struct field has a field id, or none has.
pub fn generate_schema(rng: &mut Rng, types: TypeSet) -> SchemaRef {
    let last_field_id = one_in(rng, 3).then_some(0);
    let max_depth = rng.usize(1..5);
    let mut generator = SchemaGenerator {
        rng,
        types,
        last_field_id,
    };
    Arc::new(Schema::new(generator.generate_fields(max_depth)))
}

/// Returns a nullable field called `name`, with a type from `types` and without field ids.
pub(crate) fn generate_nullable_field(rng: &mut Rng, types: TypeSet, name: &str) -> Field {
    let max_depth = rng.usize(..2);
    let mut generator = SchemaGenerator {
        rng,
        types,
        last_field_id: None,
    };
    Field::new(name, generator.generate_type(max_depth), true)
}

/// Returns a field name, which sometimes needs quoting.
pub(crate) fn generate_name(rng: &mut Rng) -> String {
    let stem = choose_one(rng, &NAME_STEMS);
    if one_in(rng, 2) {
        stem.into()
    } else {
        format!("{stem}{}", rng.u8(..30))
    }
}

/// In each method, `max_depth` is the number of nested levels that the result may contain.
struct SchemaGenerator<'a> {
    rng: &'a mut Rng,
    types: TypeSet,
    /// The last id that was assigned, or `None` if fields get no ids.
    last_field_id: Option<i32>,
}

impl SchemaGenerator<'_> {
    /// Returns one to four fields with distinct names.
    fn generate_fields(&mut self, max_depth: usize) -> Fields {
        let mut fields = Vec::<Field>::new();
        for _ in 0..self.rng.usize(1..5) {
            let name = generate_name(self.rng);
            if fields.iter().any(|field| *field.name() == name) {
                continue;
            }
            let mut field = self.generate_field(&name, max_depth);
            if let Some(last_id) = &mut self.last_field_id {
                *last_id += 1;
                let metadata = field.metadata_mut();
                metadata.insert(FIELD_ID_KEY, last_id.to_string());
            }
            fields.push(field);
        }
        fields.into()
    }

    fn generate_field(&mut self, name: &str, max_depth: usize) -> Field {
        let data_type = self.generate_type(max_depth);
        let nullable = data_type.is_null() || !one_in(self.rng, 3);
        Field::new(name, data_type, nullable)
    }

    fn generate_type(&mut self, max_depth: usize) -> DataType {
        let choice_count = if max_depth == 0 { 1 } else { 10 };
        match self.rng.u8(..choice_count) {
            0..3 => self.generate_leaf_type(),
            3..7 => DataType::Struct(self.generate_fields(max_depth - 1)),
            7..9 => self.generate_list_type(max_depth),
            _ => self.generate_map_type(max_depth),
        }
    }

    fn generate_list_type(&mut self, max_depth: usize) -> DataType {
        let name = choose_one(self.rng, &["item", "element"]);
        let element = Arc::new(self.generate_field(name, max_depth - 1));
        // Parquet has no list views, and no fixed-size lists of size 0.
        let is_parquet = self.types == TypeSet::Parquet;
        let choice_count = if is_parquet { 5 } else { 7 };
        match self.rng.u8(..choice_count) {
            0..3 => DataType::List(element),
            3 => DataType::LargeList(element),
            4 => DataType::FixedSizeList(element, self.rng.i32(i32::from(is_parquet)..4)),
            5 => DataType::ListView(element),
            _ => DataType::LargeListView(element),
        }
    }

    fn generate_map_type(&mut self, max_depth: usize) -> DataType {
        let conventions = [["entries", "keys", "values"], ["key_value", "key", "value"]];
        let [entries_name, key_name, value_name] = choose_one(self.rng, &conventions);
        let key_type = choose_one(self.rng, &[DataType::Utf8, DataType::Int32]);
        let key = Field::new(key_name, key_type, false);
        let value = self.generate_field(value_name, max_depth - 1);
        let entries = Field::new_struct(entries_name, vec![key, value], false);
        DataType::Map(Arc::new(entries), false)
    }

    fn generate_leaf_type(&mut self) -> DataType {
        use DataType::*;
        let choice_count = if self.types == TypeSet::Arrow { 10 } else { 8 };
        match self.rng.u8(..choice_count) {
            0..5 => {
                let common_types = [Int32, Int32, Int64, Utf8, Utf8, Float64, Boolean];
                choose_one(self.rng, &common_types)
            }
            5..8 => {
                let uncommon_types = [
                    Int8,
                    Int16,
                    UInt8,
                    UInt32,
                    UInt64,
                    Float32,
                    LargeUtf8,
                    Utf8View,
                    Binary,
                    LargeBinary,
                    BinaryView,
                    FixedSizeBinary(3),
                    Decimal128(9, 2),
                    Decimal128(30, 1),
                    Decimal256(50, 2),
                    Date32,
                    Time64(TimeUnit::Microsecond),
                    Timestamp(TimeUnit::Microsecond, Some("Europe/Paris".into())),
                    Timestamp(TimeUnit::Nanosecond, None),
                    Duration(TimeUnit::Millisecond),
                    Dictionary(Box::new(Int32), Box::new(Utf8)),
                ];
                choose_one(self.rng, &uncommon_types)
            }
            _ => self.generate_arrow_only_type(),
        }
    }

    /// Returns a leaf type that is not in [`Types::Parquet`].
    fn generate_arrow_only_type(&mut self) -> DataType {
        use DataType::*;
        match self.rng.u8(..4) {
            0 => {
                let members = [
                    Field::new("m", Int32, self.rng.bool()),
                    self.generate_field("n", 1),
                ];
                let mode = choose_one(self.rng, &[UnionMode::Sparse, UnionMode::Dense]);
                Union(UnionFields::try_new([3, 7], members).unwrap(), mode)
            }
            1 => {
                let run_end_type = choose_one(self.rng, &[Int16, Int32, Int64]);
                let value_type = choose_one(self.rng, &[Int32, Utf8]);
                RunEndEncoded(
                    Arc::new(Field::new("run_ends", run_end_type, false)),
                    Arc::new(Field::new("values", value_type, !one_in(self.rng, 4))),
                )
            }
            2 => Dictionary(
                Box::new(choose_one(self.rng, &[Int8, UInt16])),
                Box::new(choose_one(self.rng, &[Int64, Utf8])),
            ),
            _ => {
                let primitive_types = [
                    Null,
                    Float16,
                    Decimal32(7, 2),
                    Decimal64(12, 0),
                    Interval(IntervalUnit::YearMonth),
                ];
                choose_one(self.rng, &primitive_types)
            }
        }
    }
}
