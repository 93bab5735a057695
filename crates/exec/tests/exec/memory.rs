//! The peak memory of casts.

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;
use std::sync::Arc;

use arrow_array::{Array, Int32Array, RecordBatch};
use nestwright_exec::Error;
use nestwright_schema_ops::Recipe;

use crate::fixtures::{build_batch, build_list, build_reshaper};

const ELEMENT_COUNT: usize = 1_000_000;

/// An allowance for allocations whose size does not depend on the input.
const OVERHEAD_BYTES: usize = 128 << 10;

thread_local! {
    static ALLOCATED_BYTES: Cell<isize> = const { Cell::new(0) };
    static PEAK_BYTES: Cell<isize> = const { Cell::new(0) };
}

/// Counts the allocated bytes of each thread, so that concurrent tests do not interfere.
struct CountingAllocator;

#[global_allocator]
static ALLOCATOR: CountingAllocator = CountingAllocator;

fn record_change(byte_count: isize) {
    ALLOCATED_BYTES.set(ALLOCATED_BYTES.get() + byte_count);
    PEAK_BYTES.set(PEAK_BYTES.get().max(ALLOCATED_BYTES.get()));
}

// SAFETY: every call is forwarded to `System`, and the counters do not allocate.
unsafe impl GlobalAlloc for CountingAllocator {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        record_change(layout.size() as isize);
        // SAFETY: the caller guarantees the requirements of `GlobalAlloc::alloc`.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        record_change(-(layout.size() as isize));
        // SAFETY: the caller guarantees the requirements of `GlobalAlloc::dealloc`.
        unsafe { System.dealloc(pointer, layout) }
    }

    unsafe fn realloc(&self, pointer: *mut u8, layout: Layout, new_size: usize) -> *mut u8 {
        record_change(new_size as isize - layout.size() as isize);
        // SAFETY: the caller guarantees the requirements of `GlobalAlloc::realloc`.
        unsafe { System.realloc(pointer, layout, new_size) }
    }
}

/// Casts one list of [`ELEMENT_COUNT`] integers to `target_type`. Returns the result and the peak
/// of the bytes that the cast allocated.
fn measure_cast(target_type: &str, lossy: bool) -> (Result<RecordBatch, Error>, usize) {
    let values = Arc::new(Int32Array::from_iter_values(0..ELEMENT_COUNT as i32));
    let input = build_batch([("l", build_list(&[ELEMENT_COUNT], values))]);
    let recipe = if lossy {
        Recipe::new().cast_lossy([("l", target_type)])
    } else {
        Recipe::new().cast([("l", target_type)])
    };
    let reshaper = build_reshaper(&recipe, &input);
    ALLOCATED_BYTES.set(0);
    PEAK_BYTES.set(0);
    let result = reshaper.apply(&input);
    (result, PEAK_BYTES.get() as usize)
}

#[test]
fn cast_in_long_list_allocates_only_its_output() {
    for element_type in ["bigint", "double", "decimal(12,2)", "boolean", "string"] {
        let (result, peak_bytes) = measure_cast(&format!("array<{element_type}>"), true);
        let output_bytes = result.unwrap().column(0).get_buffer_memory_size();
        assert!(
            peak_bytes <= output_bytes + OVERHEAD_BYTES,
            "{element_type}: peak {peak_bytes} bytes, output {output_bytes} bytes"
        );
    }
}

#[test]
fn failures_take_a_few_bits_per_value() {
    let (result, peak_bytes) = measure_cast("array<tinyint>", false);
    assert!(matches!(result, Err(Error::Cast { row: 0, .. })));
    // The output takes one byte for each value.
    assert!(peak_bytes <= 2 * ELEMENT_COUNT, "peak {peak_bytes} bytes");
}
