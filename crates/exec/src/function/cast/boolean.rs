//! Casts numbers to booleans.

use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::Float64Type;
use arrow_array::{Array, BooleanArray};
use arrow_buffer::{BooleanBuffer, BooleanBufferBuilder};
use arrow_cast::cast;
use arrow_schema::{ArrowError, DataType};
use nestwright_schema_ops::value::CastErrorKind;

use super::output::{CastFailures, CastOutput};

/// The number of values that are converted to `f64` at a time. That takes 64 times the memory of
/// the output.
const CHUNK_LEN: usize = 8192;

/// Casts the numbers of `input`. Only 0 and 1 are exact; a `lossy` cast maps all others to true.
pub(super) fn cast_to_boolean(input: &dyn Array, lossy: bool) -> Result<CastOutput, ArrowError> {
    let mut values = BooleanBufferBuilder::new(input.len());
    let mut failures = CastFailures::new();
    for start in (0..input.len()).step_by(CHUNK_LEN) {
        let chunk_len = CHUNK_LEN.min(input.len() - start);
        let chunk = cast(&input.slice(start, chunk_len), &DataType::Float64)?;
        let numbers = chunk.as_primitive::<Float64Type>().values();
        let is_nonzero = BooleanBuffer::collect_bool(chunk_len, |index| numbers[index] != 0.0);
        values.append_buffer(&is_nonzero);
        if lossy {
            continue;
        }
        for (index, &number) in numbers.iter().enumerate() {
            if number != 0.0 && number != 1.0 && chunk.is_valid(index) {
                failures.record_failure(start + index, CastErrorKind::Inexact);
            }
        }
    }
    Ok(CastOutput {
        values: Arc::new(BooleanArray::new(values.finish(), input.nulls().cloned())),
        failures,
    })
}
