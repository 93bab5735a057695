//! Generates the input batches from a fixed seed.

use std::sync::Arc;

use arrow_array::{
    ArrayRef, Float64Array, Int64Array, ListArray, RecordBatch, StringArray, StructArray,
};
use arrow_buffer::{BooleanBuffer, Buffer, NullBuffer, OffsetBuffer};
use arrow_schema::{DataType, Field};
use fastrand::Rng;

/// The number of children of each struct at one nesting level.
#[derive(Clone, Copy)]
pub(crate) struct Level {
    leaf_count: usize,
    struct_count: usize,
}

impl Level {
    const fn new(leaf_count: usize, struct_count: usize) -> Self {
        Self {
            leaf_count,
            struct_count,
        }
    }
}

/// A nested schema, described by its levels from the top down.
#[derive(Clone, Copy)]
pub(crate) struct SchemaShape {
    pub(crate) name: &'static str,
    levels: &'static [Level],
}

pub(crate) const SMALL_SHAPE: SchemaShape = SchemaShape {
    name: "small",
    levels: &[Level::new(3, 1), Level::new(3, 1), Level::new(2, 0)],
};

const DEEP_SHAPE: SchemaShape = SchemaShape {
    name: "deep",
    levels: &{
        let mut levels = [Level::new(2, 1); 10];
        levels[9] = Level::new(2, 0);
        levels
    },
};

const WIDE_SHAPE: SchemaShape = SchemaShape {
    name: "2,000 leaves",
    levels: &[Level::new(0, 20), Level::new(0, 10), Level::new(10, 0)],
};

pub(crate) const SHAPES: [SchemaShape; 3] = [SMALL_SHAPE, DEEP_SHAPE, WIDE_SHAPE];

/// The validity of a child in the rows where its parent is null.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum ChildNulls {
    /// The child is null too, as after a Parquet read.
    Repeated,
    /// The child may be valid, so flattening must compute a new bitmap for every leaf.
    Independent,
}

/// Generates batches of one row count.
pub(crate) struct BatchGenerator {
    rng: Rng,
    row_count: usize,
    child_nulls: ChildNulls,
    // All leaves of a type share one buffer, because flattening and renaming read no values.
    integers: Int64Array,
    doubles: Float64Array,
    strings: StringArray,
}

impl BatchGenerator {
    pub(crate) fn new(row_count: usize, child_nulls: ChildNulls) -> Self {
        Self {
            rng: Rng::with_seed(1),
            row_count,
            child_nulls,
            integers: (0..row_count as i64).collect(),
            doubles: (0..row_count).map(|row| row as f64 / 4.0).collect(),
            strings: StringArray::from_iter_values((0..row_count).map(|row| row.to_string())),
        }
    }

    /// Returns a batch of `shape`. Apart from the nulls of its parent, each struct and each leaf is
    /// null in one eighth of the rows.
    pub(crate) fn generate_nested_batch(&mut self, shape: SchemaShape) -> RecordBatch {
        self.generate_struct(shape.levels, None).into()
    }

    /// Returns a batch of three leaves and a column `list` of 0 to `max_length` integers.
    pub(crate) fn generate_list_batch(&mut self, max_length: usize) -> RecordBatch {
        let lengths = (0..self.row_count).map(|_| self.rng.usize(..=max_length));
        let offsets = OffsetBuffer::<i32>::from_lengths(lengths);
        let values = Arc::new(Int64Array::from_iter_values(0..offsets.last().into()));
        let element = Field::new_list_field(DataType::Int64, true);
        let lists = ListArray::new(element.into(), offsets, values, None);
        let mut columns: Vec<_> = (0..3)
            .map(|index| (format!("leaf{index}"), self.build_leaf(index, None)))
            .collect();
        columns.push(("list".into(), Arc::new(lists)));
        RecordBatch::try_from_iter(columns).unwrap()
    }

    /// Returns a struct with the validity `nulls`, whose children are described by `levels[0]`.
    fn generate_struct(&mut self, levels: &[Level], nulls: Option<NullBuffer>) -> StructArray {
        let mut fields = Vec::new();
        let mut arrays = Vec::new();
        let mut add_child = |name: String, array: ArrayRef| {
            fields.push(Field::new(name, array.data_type().clone(), true));
            arrays.push(array);
        };
        for index in 0..levels[0].leaf_count {
            let leaf_nulls = self.generate_nulls(nulls.as_ref());
            add_child(
                format!("leaf{index}"),
                self.build_leaf(index, Some(leaf_nulls)),
            );
        }
        for index in 0..levels[0].struct_count {
            let struct_nulls = self.generate_nulls(nulls.as_ref());
            let child = self.generate_struct(&levels[1..], Some(struct_nulls));
            add_child(format!("group{index}"), Arc::new(child));
        }
        StructArray::new(fields.into(), arrays, nulls)
    }

    /// Returns integers, strings or doubles, depending on `index`, with the validity `nulls`.
    fn build_leaf(&self, index: usize, nulls: Option<NullBuffer>) -> ArrayRef {
        match index % 3 {
            0 => Arc::new(Int64Array::new(self.integers.values().clone(), nulls)),
            1 => Arc::new(StringArray::new(
                self.strings.offsets().clone(),
                self.strings.values().clone(),
                nulls,
            )),
            _ => Arc::new(Float64Array::new(self.doubles.values().clone(), nulls)),
        }
    }

    /// Returns a random validity bitmap for a child of a struct that has `parent_nulls`.
    fn generate_nulls(&mut self, parent_nulls: Option<&NullBuffer>) -> NullBuffer {
        let words = (0..self.row_count.div_ceil(64))
            .map(|_| self.rng.u64(..) | self.rng.u64(..) | self.rng.u64(..));
        let mut validity = BooleanBuffer::new(Buffer::from_vec(words.collect()), 0, self.row_count);
        if self.child_nulls == ChildNulls::Repeated
            && let Some(parent_nulls) = parent_nulls
        {
            validity = &validity & parent_nulls.inner();
        }
        validity.into()
    }
}
