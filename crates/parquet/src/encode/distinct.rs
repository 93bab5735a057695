//! Finds the leaves whose values are nearly all distinct, so that a dictionary would only add to
//! their size and their encoding time.
//!
//! A whole row group predicts the next one. A sample would mistake values that repeat in a long
//! cycle, such as the ids of sensors, for distinct ones.

use std::hash::{BuildHasher, Hasher};

use ahash::RandomState;
use arrow_array::cast::AsArray;
use arrow_array::{Array, ArrayRef, RecordBatch, new_empty_array};
use arrow_buffer::ArrowNativeType;
use arrow_schema::DataType;
use nestwright_schema_ops::plan::Shape;

/// The number of registers of a sketch, which gives its estimate a standard error of 3%.
const REGISTER_COUNT: usize = 1024;

/// The number of values between two estimates, and the minimum for a prediction.
const CHECK_INTERVAL: usize = 4 * REGISTER_COUNT;

/// A leaf is distinct while its estimated distinct values are at least this share of its values.
const MIN_DISTINCT_RATIO: f64 = 0.85;

/// The seeds are fixed, so that the output is reproducible.
const HASH_STATE: RandomState = RandomState::with_seeds(1, 2, 3, 4);

/// Observes the batches of one row group.
pub(super) struct DistinctLeaves {
    sketches: Vec<Sketch>,
}

impl DistinctLeaves {
    pub(super) fn new(leaf_count: usize) -> Self {
        Self {
            sketches: vec![Sketch::default(); leaf_count],
        }
    }

    pub(super) fn add_batch(&mut self, batch: &RecordBatch) {
        let mut sketches = self.sketches.iter_mut();
        for column in batch.columns() {
            add_leaves(column, &mut sketches);
        }
    }

    /// Returns the indices of the leaves whose values were distinct, and starts a new row group.
    pub(super) fn take_leaf_indices(&mut self) -> Vec<usize> {
        let sketches = self.sketches.iter_mut().map(std::mem::take).enumerate();
        sketches
            .filter(|(_, sketch)| sketch.value_count >= CHECK_INTERVAL && !sketch.has_duplicates)
            .map(|(index, _)| index)
            .collect()
    }
}

/// Adds each leaf of `array` to the next of `sketches`.
fn add_leaves(array: &ArrayRef, sketches: &mut std::slice::IterMut<Sketch>) {
    fn slice_elements<O: ArrowNativeType>(elements: &dyn Array, offsets: &[O]) -> ArrayRef {
        let start = offsets[0].as_usize();
        elements.slice(start, offsets[offsets.len() - 1].as_usize() - start)
    }
    let elements = match array.data_type() {
        DataType::Struct(_) => {
            let columns = array.as_struct().columns().iter();
            return columns.for_each(|column| add_leaves(column, sketches));
        }
        DataType::List(_) => {
            let list = array.as_list::<i32>();
            slice_elements(list.values(), list.offsets())
        }
        DataType::LargeList(_) => {
            let list = array.as_list::<i64>();
            slice_elements(list.values(), list.offsets())
        }
        DataType::Map(..) => slice_elements(array.as_map().entries(), array.as_map().offsets()),
        data_type => match Shape::from_data_type(data_type) {
            // The leaves of any other kind of list are not observed.
            Shape::List(element) => new_empty_array(element.data_type()),
            _ => return sketches.take(1).for_each(|sketch| sketch.add_array(array)),
        },
    };
    add_leaves(&elements, sketches);
}

/// A HyperLogLog sketch of one leaf, which stops once the leaf has too many duplicates.
#[derive(Clone, Default)]
struct Sketch {
    /// For each register, the highest rank of its hashes. It is empty before the first value.
    ranks: Vec<u8>,
    value_count: usize,
    has_duplicates: bool,
}

impl Sketch {
    /// Adds the non-null values of `array`, if it has a common type that can have many of them.
    fn add_array(&mut self, array: &dyn Array) {
        if self.has_duplicates {
            return;
        }
        if let Some(strings) = array.as_string_opt::<i32>() {
            self.add_values(array, |index| strings.value(index).as_bytes());
        } else if let Some(strings) = array.as_string_view_opt() {
            self.add_values(array, |index| strings.value(index).as_bytes());
        } else if let Some(width @ 4..) = array.data_type().primitive_width() {
            let data = array.to_data();
            let bytes = &data.buffers()[0][data.offset() * width..];
            match width {
                8 => self.add_values(array, |index| &bytes.as_chunks::<8>().0[index]),
                _ => self.add_values(array, |index| &bytes[index * width..][..width]),
            }
        }
    }

    fn add_values<'a>(&mut self, array: &dyn Array, get_value: impl Fn(usize) -> &'a [u8]) {
        self.ranks.resize(REGISTER_COUNT, 0);
        let mut add_value = |index| {
            let mut hasher = HASH_STATE.build_hasher();
            hasher.write(get_value(index));
            self.add_hash(hasher.finish())
        };
        match array.nulls() {
            Some(nulls) => nulls.valid_indices().all(&mut add_value),
            None => (0..array.len()).all(&mut add_value),
        };
    }

    /// Adds one value, and returns whether the values may still be distinct.
    #[inline(always)]
    fn add_hash(&mut self, hash: u64) -> bool {
        let register = &mut self.ranks[hash as usize % REGISTER_COUNT];
        *register = (*register).max(hash.leading_zeros() as u8 + 1);
        self.value_count += 1;
        if self.value_count.is_multiple_of(CHECK_INTERVAL) {
            self.has_duplicates =
                self.estimate_distinct_count() < MIN_DISTINCT_RATIO * self.value_count as f64;
        }
        !self.has_duplicates
    }

    fn estimate_distinct_count(&self) -> f64 {
        const BIAS_CORRECTION: f64 = 0.7205;
        let weights = self
            .ranks
            .iter()
            .map(|&rank| (1_u64 << 32).unbounded_shr(rank.into()));
        let harmonic_sum = weights.sum::<u64>() as f64 / (1_u64 << 32) as f64;
        BIAS_CORRECTION * (REGISTER_COUNT * REGISTER_COUNT) as f64 / harmonic_sum
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use arrow_array::types::Int32Type;
    use arrow_array::{FixedSizeListArray, Float64Array, Int64Array, ListArray, StringArray};

    use super::*;

    #[test]
    fn only_leaves_without_repetition_in_the_whole_row_group_are_distinct() {
        let ids = 0..30_000_i32;
        let lists = ids.clone().map(|id| Some([Some(id)]));
        let sparse_floats = ids.clone().map(|id| (id % 2 == 0).then_some(f64::from(id)));
        let columns: [ArrayRef; 6] = [
            Arc::new(FixedSizeListArray::from_iter_primitive::<Int32Type, _, _>(
                lists.clone(),
                1,
            )),
            Arc::new(Int64Array::from_iter_values(ids.clone().map(i64::from))),
            Arc::new(Int64Array::from_iter_values(
                ids.clone().map(|id| i64::from(id % 15_000)),
            )),
            Arc::new(StringArray::from_iter_values(ids.map(|id| id.to_string()))),
            Arc::new(ListArray::from_iter_primitive::<Int32Type, _, _>(lists)),
            Arc::new(Float64Array::from_iter(sparse_floats)),
        ];
        let batch = RecordBatch::try_from_iter(columns.map(|column| ("a", column))).unwrap();
        let mut leaves = DistinctLeaves::new(6);
        for offset in [0, 10_000, 20_000] {
            leaves.add_batch(&batch.slice(offset, 10_000));
        }
        assert_eq!(leaves.take_leaf_indices(), [1, 3, 4, 5]);
        assert!(leaves.take_leaf_indices().is_empty());
    }
}
