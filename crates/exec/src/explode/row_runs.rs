//! The rows of one output batch of an explode, as runs that each have one input row.

use std::sync::{Arc, OnceLock};

use arrow_array::cast::AsArray;
use arrow_array::types::ByteArrayType;
use arrow_array::{
    Array, ArrayRef, ArrowPrimitiveType, GenericByteArray, Int64Array, PrimitiveArray, UInt64Array,
    downcast_primitive_array,
};
use arrow_buffer::{ArrowNativeType, BooleanBufferBuilder, NullBuffer, OffsetBuffer, bit_util};
use arrow_schema::{ArrowError, DataType};

use crate::nulls::try_new_null_array;
use crate::take::{take_array, take_nulls};

/// Above this mean run length, strings are repeated run by run instead of row by row.
const LONG_RUN_LEN: usize = 32;

/// Consecutive output rows that have the same input row.
pub(super) struct RowRun {
    pub(super) input_row: usize,
    /// The index in the list's values of the element of the first row, or [`Self::NULL_ELEMENT`].
    pub(super) first_element: usize,
    /// The number of output rows.
    pub(super) len: usize,
}

impl RowRun {
    /// The `first_element` of the single output row of a null or empty list.
    pub(super) const NULL_ELEMENT: usize = usize::MAX;

    fn is_null(&self) -> bool {
        self.first_element == Self::NULL_ELEMENT
    }
}

/// The rows of one output batch.
#[derive(Default)]
pub(super) struct RowRuns {
    runs: Vec<RowRun>,
    row_count: usize,
    /// The cached result of [`Self::input_rows`], which is called only after the last push.
    input_rows: OnceLock<UInt64Array>,
}

impl RowRuns {
    #[inline]
    pub(super) fn push_run(&mut self, run: RowRun) {
        self.row_count += run.len;
        self.runs.push(run);
    }

    /// Returns the number of output rows.
    pub(super) fn row_count(&self) -> usize {
        self.row_count
    }

    /// Returns the input row of each output row.
    pub(super) fn input_rows(&self) -> &UInt64Array {
        self.input_rows
            .get_or_init(|| self.map_rows(|run, _| run.input_row as u64).into())
    }

    /// Returns the same rows with `map_element` applied to each run that has elements. It returns
    /// the run's new `first_element`.
    pub(super) fn map_elements(&self, map_element: impl Fn(&RowRun) -> usize) -> Self {
        let map_run = |run: &RowRun| RowRun {
            first_element: if run.is_null() {
                RowRun::NULL_ELEMENT
            } else {
                map_element(run)
            },
            ..*run
        };
        Self {
            runs: self.runs.iter().map(map_run).collect(),
            row_count: self.row_count,
            input_rows: OnceLock::new(),
        }
    }

    /// Returns the index of each output row's element, which is null for a null or empty list.
    pub(super) fn build_element_indices(&self) -> Int64Array {
        let indices =
            self.map_rows(|run, position| run.first_element.wrapping_add(position) as i64);
        Int64Array::new(indices.into(), self.build_element_nulls())
    }

    /// Returns `get_value` of each output row's run and its position in the run. `get_value` is
    /// also called with positions past the end of a run, whose results are discarded.
    fn map_rows<T: Copy + Default>(&self, get_value: impl Fn(&RowRun, usize) -> T) -> Vec<T> {
        // Writing entire blocks avoids a branch for each short run. The next run overwrites the
        // excess.
        const BLOCK_LEN: usize = 8;
        let mut values = vec![T::default(); self.row_count + BLOCK_LEN];
        let mut run_start = 0;
        for run in &self.runs {
            for block_start in (0..run.len).step_by(BLOCK_LEN) {
                let block: [T; BLOCK_LEN] =
                    std::array::from_fn(|position| get_value(run, block_start + position));
                values[run_start + block_start..][..BLOCK_LEN].copy_from_slice(&block);
            }
            run_start += run.len;
        }
        values.truncate(self.row_count);
        values
    }

    /// Returns the value of `array`, which has a slot for each input row, for each output row.
    pub(super) fn repeat_array(&self, array: &dyn Array) -> Result<ArrayRef, ArrowError> {
        let has_long_runs = self.row_count > LONG_RUN_LEN * self.runs.len();
        downcast_primitive_array! {
            array => self.repeat_primitives(array),
            DataType::Utf8 if has_long_runs => self.repeat_bytes(array.as_string::<i32>()),
            DataType::LargeUtf8 if has_long_runs => self.repeat_bytes(array.as_string::<i64>()),
            _ => take_array(array, self.input_rows()),
        }
    }

    /// Returns the nulls of the result of [`Self::repeat_array`] for `array`.
    pub(super) fn repeat_nulls(&self, array: &dyn Array) -> Result<Option<NullBuffer>, ArrowError> {
        if array.null_count() == 0 {
            Ok(None)
        } else {
            take_nulls(array, self.input_rows())
        }
    }

    fn repeat_primitives<T: ArrowPrimitiveType>(
        &self,
        array: &PrimitiveArray<T>,
    ) -> Result<ArrayRef, ArrowError> {
        let values = self.map_rows(|run, _| array.values()[run.input_row]);
        let repeated = PrimitiveArray::<T>::new(values.into(), self.repeat_nulls(array)?);
        Ok(Arc::new(repeated.with_data_type(array.data_type().clone())))
    }

    fn repeat_bytes<T: ByteArrayType>(
        &self,
        array: &GenericByteArray<T>,
    ) -> Result<ArrayRef, ArrowError> {
        let get_value = |run: &RowRun| -> &[u8] { array.value(run.input_row).as_ref() };
        let total_bytes = self
            .runs
            .iter()
            .map(|run| get_value(run).len().saturating_mul(run.len))
            .fold(0, usize::saturating_add);
        T::Offset::from_usize(total_bytes).ok_or(ArrowError::OffsetOverflowError(total_bytes))?;
        let mut bytes = Vec::with_capacity(total_bytes);
        let mut offsets = Vec::with_capacity(self.row_count + 1);
        for run in &self.runs {
            let value = get_value(run);
            let start = bytes.len();
            let end = start + run.len * value.len();
            let get_offset = |position| T::Offset::usize_as(start + position * value.len());
            offsets.extend((0..run.len).map(get_offset));
            bytes.extend_from_slice(value);
            // Each iteration doubles the number of copies.
            while bytes.len() < end {
                let copy_len = (bytes.len() - start).min(end - bytes.len());
                bytes.extend_from_within(start..start + copy_len);
            }
        }
        offsets.push(T::Offset::usize_as(total_bytes));
        let nulls = self.repeat_nulls(array)?;
        // SAFETY: the offsets increase from 0 to `total_bytes` without overflow, and the bytes
        // between two offsets are an entire value of `array`.
        Ok(Arc::new(unsafe {
            let offsets = OffsetBuffer::new_unchecked(offsets.into());
            GenericByteArray::<T>::new_unchecked(offsets, bytes.into(), nulls)
        }))
    }

    /// Returns the element of `list_values` for each output row. Contiguous elements are sliced
    /// instead of copied.
    pub(super) fn take_elements(&self, list_values: &ArrayRef) -> Result<ArrayRef, ArrowError> {
        if let Some(start) = self.find_contiguous_start() {
            return Ok(list_values.slice(start, self.row_count));
        }
        // The index of a null row must be in range too, so it repeats that of a valid row.
        let Some(valid_run) = self.runs.iter().find(|run| !run.is_null()) else {
            return try_new_null_array(list_values.data_type(), self.row_count);
        };
        let placeholder_index = valid_run.first_element;
        let indices = self.map_rows(|run, position| {
            if run.is_null() {
                placeholder_index as u64
            } else {
                (run.first_element + position) as u64
            }
        });
        let indices = UInt64Array::new(indices.into(), self.build_element_nulls());
        take_array(list_values, &indices)
    }

    /// Returns the index of the first element, if the elements of all rows are consecutive.
    fn find_contiguous_start(&self) -> Option<usize> {
        let start = self.runs.first().map_or(0, |run| run.first_element);
        let mut end = start;
        for run in &self.runs {
            if run.is_null() || run.first_element != end {
                return None;
            }
            end += run.len;
        }
        Some(start)
    }

    /// Returns a buffer that is null for the row of each null or empty list, if there is any.
    fn build_element_nulls(&self) -> Option<NullBuffer> {
        let mut validity = BooleanBufferBuilder::new(self.row_count);
        validity.append_n(self.row_count, true);
        let mut run_start = 0;
        for run in &self.runs {
            if run.is_null() {
                bit_util::unset_bit(validity.as_slice_mut(), run_start);
            }
            run_start += run.len;
        }
        let nulls = NullBuffer::from(validity.finish());
        (nulls.null_count() > 0).then_some(nulls)
    }
}
