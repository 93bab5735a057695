//! Generates the target types of `cast` and `conform`.

use arrow_schema::DataType;
use fastrand::Rng;

use crate::cell::{Cell, CellKind, get_value_type};
use crate::random::{choose_one, one_in};
use crate::schemas::{TypeSet, generate_name, generate_nullable_field};

/// The leaf types that the model can cast to.
const CAST_TYPES: [DataType; 7] = [
    DataType::Int8,
    DataType::Int32,
    DataType::Int64,
    DataType::Float64,
    DataType::Decimal128(12, 2),
    DataType::Decimal128(4, 0),
    DataType::Utf8,
];

/// Changes `cell` to a type that it can be cast to: some struct fields get new names, and some
/// numbers and strings get new types.
pub(super) fn randomize_cast_target(rng: &mut Rng, cell: &mut Cell) {
    cell.field_id = None;
    cell.nullable = cell.kind != CellKind::MapEntry;
    match &mut cell.kind {
        CellKind::Leaf(data_type) => {
            if !one_in(rng, 3) {
                let target_type = choose_one(rng, &CAST_TYPES);
                if can_model_cast(data_type, &target_type) {
                    *data_type = target_type;
                }
            }
        }
        CellKind::MapEntry => {
            cell.children[0].field_id = None;
            randomize_cast_target(rng, &mut cell.children[1]);
        }
        CellKind::Struct => {
            for child in &mut cell.children {
                if rng.bool() {
                    child.name += &format!("c{}", rng.u32(..));
                }
                randomize_cast_target(rng, child);
            }
        }
        CellKind::List(_) | CellKind::Map => randomize_cast_target(rng, &mut cell.children[0]),
    }
}

/// Returns whether the model implements the cast from `source_type` to `target_type`, and the cast
/// changes the type of the values.
fn can_model_cast(source_type: &DataType, target_type: &DataType) -> bool {
    let value_type = get_value_type(source_type);
    let is_number = value_type.is_numeric() && *value_type != DataType::Float16;
    let is_parsed = value_type.is_string() && *target_type != DataType::Utf8;
    value_type != target_type && (is_number || is_parsed)
}

/// Changes a schema at random, so that the original can be conformed to the result.
pub(super) struct SchemaEvolver<'a> {
    pub(super) rng: &'a mut Rng,
    /// The types of new fields.
    pub(super) types: TypeSet,
    /// If fields are paired by id, an id that is at least as high as every id in use.
    pub(super) last_field_id: Option<i32>,
    /// Whether a nullable field may become non-nullable.
    pub(super) may_require: bool,
}

impl SchemaEvolver<'_> {
    /// Reorders, drops, adds and widens the fields inside `parent`, and changes their nullability.
    /// If fields are paired by id, also renames them. Map keys are unchanged.
    pub(super) fn evolve_children(&mut self, parent: &mut Cell) {
        let is_struct = parent.kind == CellKind::Struct;
        if is_struct {
            self.rng.shuffle(&mut parent.children);
            if parent.children.len() > 1 && one_in(self.rng, 3) {
                parent.children.pop();
            }
        }
        let key_count = usize::from(parent.kind == CellKind::MapEntry);
        for child in &mut parent.children[key_count..] {
            if is_struct && self.last_field_id.is_some() && self.rng.bool() {
                child.name += "r";
            }
            let has_fixed_nullability = matches!(
                child.kind,
                CellKind::MapEntry | CellKind::Leaf(DataType::Null)
            );
            let may_toggle = !has_fixed_nullability && (self.may_require || !child.nullable);
            if may_toggle && one_in(self.rng, 8) {
                child.nullable = !child.nullable;
            }
            if self.rng.bool()
                && let CellKind::Leaf(data_type) = &mut child.kind
            {
                *data_type = widen_type(data_type);
            }
            self.evolve_children(child);
        }
        if is_struct && one_in(self.rng, 3) {
            let name = format!("{}new{}", generate_name(self.rng), self.rng.u32(..));
            let mut child = Cell::new_null(&generate_nullable_field(self.rng, self.types, &name));
            self.assign_new_ids(&mut child);
            let index = self.rng.usize(..=parent.children.len());
            parent.children.insert(index, child);
        }
    }

    /// Assigns unused ids to `cell` and its descendants, if fields are paired by id.
    fn assign_new_ids(&mut self, cell: &mut Cell) {
        if let Some(last_id) = &mut self.last_field_id
            && cell.kind != CellKind::MapEntry
        {
            *last_id += 1;
            cell.field_id = Some(*last_id);
        }
        for child in &mut cell.children {
            self.assign_new_ids(child);
        }
    }
}

/// Returns a type that represents every value of `data_type`, which may be the same type.
fn widen_type(data_type: &DataType) -> DataType {
    match data_type {
        DataType::Int8 | DataType::UInt8 | DataType::Int16 => DataType::Int32,
        DataType::Int32 | DataType::UInt32 => DataType::Int64,
        DataType::Float32 => DataType::Float64,
        DataType::Decimal128(9, 2) => DataType::Decimal128(20, 3),
        other => other.clone(),
    }
}
