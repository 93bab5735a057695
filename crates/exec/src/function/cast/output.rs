//! The result of a cast kernel, and the loops that produce it.

use arrow_array::cast::AsArray;
use arrow_array::{Array, ArrayRef, make_array};
use arrow_buffer::{ArrowNativeType, BooleanBuffer, BooleanBufferBuilder, Buffer};
use arrow_data::ArrayData;
use arrow_schema::{ArrowError, DataType};
use nestwright_schema_ops::value::CastErrorKind;

use crate::retype::get_native_values;

/// The result of a cast kernel.
pub(super) struct CastOutput {
    /// The converted values, with an arbitrary value in each slot that failed.
    pub(super) values: ArrayRef,
    pub(super) failures: CastFailures,
}

impl CastOutput {
    /// Applies the kernel `convert` to the values. A slot fails if it fails in either cast.
    pub(super) fn and_then(
        self,
        convert: impl FnOnce(&ArrayRef) -> Result<Self, ArrowError>,
    ) -> Result<Self, ArrowError> {
        let mut output = convert(&self.values)?;
        let len = self.values.len();
        let first_kind = self.failures.first_kind;
        if let Some(mut failed_slots) = self.failures.into_bitmap(len) {
            if let Some(later_failures) = output.failures.into_bitmap(len) {
                failed_slots = &failed_slots | &later_failures;
            }
            let mut bitmap = BooleanBufferBuilder::new(len);
            bitmap.append_buffer(&failed_slots);
            output.failures = CastFailures { bitmap, first_kind };
        }
        Ok(output)
    }
}

impl From<ArrayRef> for CastOutput {
    fn from(values: ArrayRef) -> Self {
        Self {
            values,
            failures: CastFailures::new(),
        }
    }
}

/// The slots that a cast failed for. It allocates only after a failure, and one bit for each slot.
pub(super) struct CastFailures {
    /// A bit for each slot up to the last failure.
    bitmap: BooleanBufferBuilder,
    first_kind: Option<CastErrorKind>,
}

impl CastFailures {
    pub(super) fn new() -> Self {
        Self {
            bitmap: BooleanBufferBuilder::new(0),
            first_kind: None,
        }
    }

    /// Records a failure at `index`, which must be greater than that of every earlier failure.
    #[cold]
    pub(super) fn record_failure(&mut self, index: usize, kind: CastErrorKind) {
        self.bitmap.append_n(index - self.bitmap.len(), false);
        self.bitmap.append(true);
        self.first_kind.get_or_insert(kind);
    }

    /// Returns the reason of the first failure.
    pub(super) fn first_kind(&self) -> Option<CastErrorKind> {
        self.first_kind
    }

    /// Returns `len` bits that are set for the failed slots, or `None` if no slot failed.
    pub(super) fn into_bitmap(mut self, len: usize) -> Option<BooleanBuffer> {
        if self.bitmap.is_empty() {
            return None;
        }
        self.bitmap.append_n(len - self.bitmap.len(), false);
        Some(self.bitmap.finish())
    }
}

/// Builds a primitive array of `target_type` with the length and the nulls of `input`.
#[derive(Clone, Copy)]
pub(super) struct PrimitiveMapper<'a> {
    pub(super) input: &'a dyn Array,
    pub(super) target_type: &'a DataType,
}

impl PrimitiveMapper<'_> {
    /// Calls `convert` with the index of each slot that is not null.
    pub(super) fn map_indices<O: ArrowNativeType>(
        self,
        mut convert: impl FnMut(usize) -> Result<O, CastErrorKind>,
    ) -> Result<CastOutput, ArrowError> {
        let nulls = self.input.nulls();
        let mut failures = CastFailures::new();
        // Collecting from an exact-size iterator avoids a capacity check for each value.
        let values = (0..self.input.len()).map(|index| {
            if nulls.is_some_and(|nulls| nulls.is_null(index)) {
                return O::default();
            }
            convert(index).unwrap_or_else(|kind| {
                failures.record_failure(index, kind);
                O::default()
            })
        });
        let values = Buffer::from_vec(values.collect());
        self.build_output(values, failures)
    }

    /// Calls `convert` with each value of the input, which is stored as `I`.
    ///
    /// The first pass includes null slots and has no branches, so that it can be vectorized. If any
    /// value fails, a second pass finds the failures.
    #[inline]
    pub(super) fn map_values<I: ArrowNativeType, O: ArrowNativeType>(
        self,
        convert: impl Fn(I) -> Result<O, CastErrorKind>,
    ) -> Result<CastOutput, ArrowError> {
        let input_values = get_native_values::<I>(self.input);
        let mut values = vec![O::default(); input_values.len()];
        let mut has_failure = false;
        for (output, &value) in values.iter_mut().zip(&input_values) {
            let result = convert(value);
            has_failure |= result.is_err();
            *output = result.unwrap_or_default();
        }
        let mut failures = CastFailures::new();
        if has_failure {
            for (index, &value) in input_values.iter().enumerate() {
                if let Err(kind) = convert(value)
                    && self.input.is_valid(index)
                {
                    failures.record_failure(index, kind);
                }
            }
        }
        self.build_output(Buffer::from_vec(values), failures)
    }

    /// Calls `parse` with each string of the input that is not null, trimmed of ASCII white space.
    pub(super) fn map_strings<O: ArrowNativeType>(
        self,
        mut parse: impl FnMut(&str) -> Result<O, CastErrorKind>,
    ) -> Result<CastOutput, ArrowError> {
        // One loop serves all three layouts, so that `parse` is instantiated only once.
        let strings = self.input.as_string_opt::<i32>();
        let large_strings = self.input.as_string_opt::<i64>();
        let string_views = self.input.as_string_view_opt();
        self.map_indices(|index| {
            let text = match (strings, large_strings, string_views) {
                (Some(array), _, _) => array.value(index),
                (_, Some(array), _) => array.value(index),
                (_, _, Some(array)) => array.value(index),
                (None, None, None) => "",
            };
            parse(text.trim_ascii())
        })
    }

    fn build_output(
        self,
        values: Buffer,
        failures: CastFailures,
    ) -> Result<CastOutput, ArrowError> {
        let data = ArrayData::builder(self.target_type.clone())
            .len(self.input.len())
            .nulls(self.input.nulls().cloned())
            .add_buffer(values)
            .build()?;
        Ok(CastOutput {
            values: make_array(data),
            failures,
        })
    }
}
