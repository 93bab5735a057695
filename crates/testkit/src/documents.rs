//! Generates tables of JSON text or Variants, with the step that parses them.

use std::sync::Arc;

use arrow_array::{ArrayRef, Int64Array, ListArray, RecordBatch, StringArray, StructArray};
use arrow_buffer::{NullBuffer, OffsetBuffer};
use arrow_cast::cast;
use arrow_schema::{DataType, Field, Fields, Schema};
use fastrand::Rng;
use nestwright_schema_ops::{Parse, Recipe};
use serde_json::{Map, Value, json};

use crate::cell::Cell;
use crate::chain::StepChain;
use crate::chain::model_step::ModelStep;
use crate::chain::transformations::with_parse_options;
use crate::model::ParseOptions;
use crate::random::{choose_one, one_in};
use crate::schemas::TypeSet;
use crate::table::Table;
use crate::variant::build_variant_column;

const DOCUMENT_NAME: &str = "document";
const KEYS: [&str; 5] = ["a", "b", "id", "p.q", "é \"é\""];

/// How a table stores its documents.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DocumentEncoding {
    /// JSON text, in any string layout.
    JsonText,
    /// A Variant, which may be shredded.
    Variant,
}

/// A table with one field of semi-structured values.
pub struct Documents {
    /// The table. The field may be inside a struct or a list, whose nulls hide some documents.
    pub batch: RecordBatch,
    /// The path of the field.
    pub path: String,
    /// The same table with each document as JSON text.
    pub text_batch: RecordBatch,
    encoding: DocumentEncoding,
    /// The type that the documents were generated for.
    data_type: DataType,
}

/// Returns `row_count` rows of documents of one random type, with missing keys and nulls at every
/// level. If `has_mismatches` is set, a few documents have an extra key or do not fit the type.
pub fn generate_documents(
    rng: &mut Rng,
    encoding: DocumentEncoding,
    row_count: usize,
    has_mismatches: bool,
) -> Documents {
    let data_type = generate_type(rng, 3);
    let is_in_list = one_in(rng, 3);
    let is_in_struct = rng.bool();
    let lengths: Vec<_> = (0..row_count)
        .map(|_| if is_in_list { rng.usize(..4) } else { 1 })
        .collect();
    // A small pool repeats documents, as a dictionary needs.
    let pool: Vec<_> = (0..choose_one(rng, &[3, 100]))
        .map(|_| {
            let mut document = generate_value(rng, &data_type);
            if has_mismatches && one_in(rng, 6) {
                insert_mismatch(rng, &mut document, &data_type);
            }
            (!one_in(rng, 8)).then_some(document)
        })
        .collect();
    let values: Vec<_> = (0..lengths.iter().sum())
        .map(|_| choose_one(rng, &pool))
        .collect();

    let is_truncated = has_mismatches && encoding == DocumentEncoding::JsonText && one_in(rng, 3);
    let texts: StringArray = values
        .iter()
        .map(|value| match value.as_ref()? {
            value if is_truncated && one_in(rng, 10) => Some(format!("[{value}")),
            value if one_in(rng, 10) => Some(format!(" {value:#}\n")),
            value => Some(value.to_string()),
        })
        .collect();
    let text_field = Field::new(DOCUMENT_NAME, DataType::Utf8, true);
    let column = match encoding {
        DocumentEncoding::JsonText => {
            let dictionary = DataType::Dictionary(DataType::Int32.into(), DataType::Utf8.into());
            let layouts = [
                DataType::Utf8,
                DataType::LargeUtf8,
                DataType::Utf8View,
                dictionary,
            ];
            let layout = choose_one(rng, &layouts);
            let array = cast(&texts, &layout).unwrap();
            (text_field.clone().with_data_type(layout), array)
        }
        DocumentEncoding::Variant => {
            let shreddings = [None, Some(data_type.clone()), Some(generate_type(rng, 2))];
            build_variant_column(
                DOCUMENT_NAME,
                &values,
                choose_one(rng, &shreddings).as_ref(),
            )
        }
    };

    let mut generate_nulls = || {
        (0..row_count)
            .map(|_| !one_in(rng, 5))
            .collect::<NullBuffer>()
    };
    let nesting = Nesting {
        list: is_in_list.then(|| (OffsetBuffer::from_lengths(lengths), generate_nulls())),
        struct_nulls: is_in_struct.then(generate_nulls),
    };
    let parent = if is_in_struct { "parent." } else { "" };
    Documents {
        batch: nesting.build_batch(column),
        path: format!("{parent}{DOCUMENT_NAME}"),
        text_batch: nesting.build_batch((text_field, Arc::new(texts))),
        encoding,
        data_type,
    }
}

impl Documents {
    /// Returns the step that parses the documents with `parse`.
    pub fn build_recipe(&self, parse: Parse) -> Recipe {
        match self.encoding {
            DocumentEncoding::JsonText => Recipe::new().parse_json(parse),
            DocumentEncoding::Variant => Recipe::new().parse_variant(parse),
        }
    }

    /// Generates a chain that parses the documents as their type, and may have further steps.
    pub fn generate_chain(&self, rng: &mut Rng, types: TypeSet) -> StepChain {
        let options = ParseOptions {
            drop_extra: !one_in(rng, 4),
            null_invalid: !one_in(rng, 4),
        };
        let parse = Parse::new().typed_path(&self.path, self.data_type.clone());
        let recipe = self.build_recipe(with_parse_options(parse, options));
        let path: Vec<_> = self.path.split('.').map(String::from).collect();
        let target = Cell::new_null(&Field::new("", self.data_type.clone(), true));
        let step = ModelStep::new(recipe, move |row| {
            row.visit_structs(&path, &|cell| cell.parse_json(&target, options));
        });
        let step_count = rng.usize(1..4);
        let table = Table::from_batch(&self.text_batch);
        StepChain::generate(rng, table, types, Some(step), step_count)
    }
}

/// The fields that enclose the documents.
struct Nesting {
    list: Option<(OffsetBuffer<i32>, NullBuffer)>,
    struct_nulls: Option<NullBuffer>,
}

impl Nesting {
    /// Returns a batch of row numbers and the enclosed documents.
    fn build_batch(&self, (mut field, mut array): (Field, ArrayRef)) -> RecordBatch {
        if let Some((offsets, nulls)) = self.list.clone() {
            let element = Arc::new(field.with_name("element"));
            array = Arc::new(ListArray::new(element, offsets, array, Some(nulls)));
            field = Field::new(DOCUMENT_NAME, array.data_type().clone(), true);
        }
        if self.struct_nulls.is_some() {
            let fields = Fields::from(vec![field]);
            array = Arc::new(StructArray::new(
                fields,
                vec![array],
                self.struct_nulls.clone(),
            ));
            field = Field::new("parent", array.data_type().clone(), true);
        }
        let row_numbers = Arc::new(Int64Array::from_iter_values(0..array.len() as i64));
        let schema = Schema::new(vec![Field::new("row", DataType::Int64, false), field]);
        RecordBatch::try_new(Arc::new(schema), vec![row_numbers, array]).unwrap()
    }
}

fn generate_type(rng: &mut Rng, max_depth: usize) -> DataType {
    use DataType::*;
    match rng.u8(..if max_depth == 0 { 1 } else { 5 }) {
        0 => choose_one(rng, &[Int64, Int64, Utf8, Utf8, Float64, Boolean]),
        1 => DataType::new_list(generate_type(rng, max_depth - 1), true),
        _ => {
            let mut keys = KEYS;
            rng.shuffle(&mut keys);
            let keys = keys[..rng.usize(1..4)].iter();
            Struct(
                keys.map(|&key| Field::new(key, generate_type(rng, max_depth - 1), true))
                    .collect(),
            )
        }
    }
}

fn generate_value(rng: &mut Rng, data_type: &DataType) -> Value {
    let number = rng.i64(-3..200);
    match data_type {
        _ if one_in(rng, 8) => Value::Null,
        DataType::Struct(fields) => {
            let mut members = Map::new();
            for field in fields {
                if !one_in(rng, 5) {
                    members.insert(field.name().clone(), generate_value(rng, field.data_type()));
                }
            }
            members.into()
        }
        DataType::List(element) => (0..rng.usize(..4))
            .map(|_| generate_value(rng, element.data_type()))
            .collect(),
        DataType::Int64 => number.into(),
        DataType::Float64 => (number as f64 + 0.5).into(),
        DataType::Boolean => rng.bool().into(),
        _ if one_in(rng, 4) => format!("é \"{number}\"\\\n").into(),
        _ => number.to_string().into(),
    }
}

/// Adds an extra key to one object in `value`, or replaces one value with another kind.
fn insert_mismatch(rng: &mut Rng, value: &mut Value, data_type: &DataType) {
    match (data_type, &mut *value) {
        (DataType::Struct(_), Value::Object(members)) if one_in(rng, 3) => {
            members.insert("extra".into(), json!({"x": [1]}));
        }
        (DataType::Struct(fields), Value::Object(members)) => {
            let field = &fields[rng.usize(..fields.len())];
            let member = members.entry(field.name()).or_insert(Value::Null);
            insert_mismatch(rng, member, field.data_type());
        }
        (DataType::List(element), Value::Array(items)) if !items.is_empty() => {
            let index = rng.usize(..items.len());
            insert_mismatch(rng, &mut items[index], element.data_type());
        }
        (DataType::Struct(_) | DataType::List(_), _) => *value = json!(7),
        // A string accepts a value of any kind.
        (DataType::Utf8, _) => {}
        _ => *value = choose_one(rng, &[json!([1]), json!("text")]),
    }
}
