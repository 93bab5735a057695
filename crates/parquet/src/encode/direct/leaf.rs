//! Finds a leaf in the arrays of its top-level column, and computes its levels.

use std::ops::Range;

use arrow_array::Array;
use arrow_array::cast::AsArray;
use arrow_schema::{DataType, Field, Fields};
use nestwright_schema_ops::plan::Shape;
use parquet::basic::Type;

use crate::column::{ColumnType, ValueBuffer};

/// One field on the path from a top-level column to a leaf.
#[derive(Clone, Copy)]
struct PathField {
    is_nullable: bool,
    /// The position of the next field, if this one is a struct.
    child_position: usize,
}

/// A leaf whose Arrow values are its physical values.
pub(in crate::encode) struct DirectLeaf {
    path: Vec<PathField>,
    pub(super) column: ColumnType,
}

/// The entries of some rows of a leaf.
#[derive(Default)]
pub(super) struct Entries {
    /// Empty if the leaf is not repeated.
    pub(super) repetition_levels: Vec<u32>,
    pub(super) definition_levels: Vec<u32>,
    /// The index in the leaf's array of each non-null value.
    pub(super) slots: Vec<u32>,
    /// The entries above the list that is being expanded.
    outer: [Vec<u32>; 3],
}

impl DirectLeaf {
    /// Returns the leaves of `fields`, which have the types `columns`, if all are supported.
    pub(in crate::encode) fn from_fields(
        fields: &Fields,
        columns: Vec<ColumnType>,
    ) -> Option<Vec<Self>> {
        let mut leaves = Vec::with_capacity(columns.len());
        let mut columns = columns.into_iter();
        for field in fields {
            Self::collect_leaves(field, &mut Vec::new(), 0, &mut columns, &mut leaves)?;
        }
        Some(leaves)
    }

    /// Adds the leaves of `field`, whose ancestors are `path` and have `definition_level`.
    fn collect_leaves(
        field: &Field,
        path: &mut Vec<PathField>,
        mut definition_level: i16,
        columns: &mut impl Iterator<Item = ColumnType>,
        leaves: &mut Vec<Self>,
    ) -> Option<()> {
        let data_type = field.data_type();
        let is_nullable = field.is_nullable();
        definition_level += i16::from(is_nullable);
        if let DataType::Struct(_) | DataType::List(_) | DataType::Map(..) = data_type {
            definition_level += i16::from(!matches!(data_type, DataType::Struct(_)));
            let children = Shape::from_data_type(data_type).children();
            for (child_position, child) in children.iter().enumerate() {
                path.push(PathField {
                    is_nullable,
                    child_position,
                });
                Self::collect_leaves(child, path, definition_level, columns, leaves)?;
                path.pop();
            }
            return Some(());
        }
        let column = columns.next()?;
        let physical_type = column.descriptor.physical_type();
        let is_physical = match data_type {
            DataType::Null => is_nullable,
            DataType::Boolean => true,
            DataType::Utf8 | DataType::Binary => physical_type == Type::BYTE_ARRAY,
            DataType::Date64 => false,
            _ => {
                matches!(
                    physical_type,
                    Type::INT32 | Type::INT64 | Type::FLOAT | Type::DOUBLE
                ) && data_type.primitive_width() == ValueBuffer::get_fixed_width(&column.descriptor)
            }
        };
        (is_physical && column.descriptor.max_def_level() == definition_level).then(|| {
            let leaf_field = PathField {
                is_nullable,
                child_position: 0,
            };
            let path = path.iter().copied().chain([leaf_field]).collect();
            leaves.push(Self { path, column });
        })
    }

    /// Returns an upper bound on the entries of `rows` of `array`, and the size of their strings.
    pub(super) fn measure_rows(
        &self,
        mut array: &dyn Array,
        mut rows: Range<usize>,
    ) -> (usize, usize) {
        let mut entry_count = rows.len();
        for field in &self.path {
            match get_child(array, *field) {
                Child::Field(child) => array = child,
                Child::Elements(elements, offsets) => {
                    rows = offsets[rows.start] as usize..offsets[rows.end] as usize;
                    entry_count += rows.len();
                    array = elements;
                }
                Child::None => {}
            }
        }
        let byte_count = get_byte_buffers(array)
            .map_or(0, |(offsets, _)| offsets[rows.end] - offsets[rows.start]);
        (entry_count, byte_count as usize)
    }

    /// Sets `entries` to those of `rows` of the top-level `array`, and returns the leaf's array.
    pub(super) fn compute_entries<'a>(
        &self,
        mut array: &'a dyn Array,
        rows: Range<usize>,
        entries: &mut Entries,
    ) -> &'a dyn Array {
        entries.repetition_levels.clear();
        entries.definition_levels.clear();
        entries.definition_levels.resize(rows.len(), 0);
        entries.slots.clear();
        entries.slots.extend(rows.start as u32..rows.end as u32);
        // Until the end, every entry has a slot, which is meaningful if the entry has `level`.
        let (mut level, mut list_depth) = (0, 0);
        for field in &self.path {
            if field.is_nullable {
                entries.define_valid_slots(array, level);
                level += 1;
            }
            match get_child(array, *field) {
                Child::Field(child) => array = child,
                Child::Elements(elements, offsets) => {
                    list_depth += 1;
                    entries.expand_lists(offsets, level, list_depth);
                    level += 1;
                    array = elements;
                }
                Child::None => {}
            }
        }
        let mut value_count = 0;
        for (index, &entry_level) in entries.definition_levels.iter().enumerate() {
            entries.slots[value_count] = entries.slots[index];
            value_count += usize::from(entry_level == level);
        }
        entries.slots.truncate(value_count);
        array
    }
}

impl Entries {
    /// Raises the definition level of the entries that have `level` and are not null in `array`.
    fn define_valid_slots(&mut self, array: &dyn Array, level: u32) {
        let levels = self.definition_levels.iter_mut();
        match array.nulls() {
            _ if array.data_type().is_null() => {}
            Some(nulls) if nulls.null_count() > 0 => {
                let (bytes, offset) = (nulls.validity(), nulls.offset());
                for (entry_level, &slot) in levels.zip(&self.slots) {
                    let bit = offset + slot as usize;
                    let is_valid = bytes.get(bit / 8).map_or(0, |byte| byte >> (bit % 8) & 1);
                    *entry_level += u32::from(is_valid) & u32::from(*entry_level == level);
                }
            }
            _ => levels.for_each(|entry_level| *entry_level += u32::from(*entry_level == level)),
        }
    }

    /// Replaces each entry that has `level` with the elements of its list, unless that is empty.
    fn expand_lists(&mut self, offsets: &[i32], level: u32, list_depth: u32) {
        self.repetition_levels.resize(self.slots.len(), 0);
        let mut inner = [
            &mut self.repetition_levels,
            &mut self.definition_levels,
            &mut self.slots,
        ];
        for (inner, outer) in inner.iter_mut().zip(&mut self.outer) {
            std::mem::swap(*inner, outer);
        }
        let [outer_repetition, outer_definition, outer_slots] = &self.outer;
        let get_elements = |(&slot, &entry_level): (&u32, &u32)| match offsets.get(slot as usize..)
        {
            Some(&[start, end, ..]) if entry_level == level => start as u32..end as u32,
            _ => 0..0,
        };
        let lists = outer_slots.iter().zip(outer_definition).map(get_elements);
        let entry_count = lists.clone().map(|elements| elements.len().max(1)).sum();
        // The default entry is a later element of a list, and its slot is one more than the last.
        for (values, default) in inner.iter_mut().zip([list_depth, level + 1, 1]) {
            values.clear();
            values.resize(entry_count, default);
        }
        let [repetition, definition, slots] = inner;
        let (mut index, mut last_slot) = (0, 0_u32);
        for (outer_index, elements) in lists.enumerate() {
            let length = elements.len().max(1);
            repetition[index] = outer_repetition[outer_index];
            definition[index] = outer_definition[outer_index] + u32::from(!elements.is_empty());
            slots[index] = elements.start.wrapping_sub(last_slot);
            last_slot = elements.start + length as u32 - 1;
            index += length;
        }
        let mut slot = 0_u32;
        for difference in slots {
            slot = slot.wrapping_add(*difference);
            *difference = slot;
        }
    }
}

/// The next array on a path.
enum Child<'a> {
    Field(&'a dyn Array),
    /// The elements of a list or the entries of a map, with the offsets.
    Elements(&'a dyn Array, &'a [i32]),
    None,
}

fn get_child(array: &dyn Array, field: PathField) -> Child<'_> {
    match array.data_type() {
        DataType::Struct(_) => Child::Field(array.as_struct().column(field.child_position)),
        DataType::List(_) => Child::Elements(
            array.as_list::<i32>().values(),
            array.as_list::<i32>().offsets(),
        ),
        DataType::Map(..) => Child::Elements(array.as_map().entries(), array.as_map().offsets()),
        _ => Child::None,
    }
}

/// Returns the offsets and the bytes of a string or binary `array`.
pub(super) fn get_byte_buffers(array: &dyn Array) -> Option<(&[i32], &[u8])> {
    if let Some(strings) = array.as_string_opt::<i32>() {
        return Some((strings.value_offsets(), strings.value_data()));
    }
    let binaries = array.as_binary_opt::<i32>()?;
    Some((binaries.value_offsets(), binaries.value_data()))
}
