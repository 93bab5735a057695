//! Encodes a range of one column's values as cells.

use std::ops::Range;

use arrow_array::cast::AsArray;
use arrow_array::{
    Array, ArrowPrimitiveType, GenericStringArray, OffsetSizeTrait, PrimitiveArray,
    downcast_integer,
};
use arrow_schema::{DataType, Field};
use nestwright_json::{TextEncoder, TextKind};

use super::block::CellBlock;
use super::dialect::Dialect;
use crate::error::Error;

/// Appends a cell to the block for each row in the range. It may stop early once the block exceeds
/// its size limit.
pub(super) type AppendCellsFn<'a> =
    Box<dyn FnMut(Range<usize>, &mut CellBlock) -> Result<(), Error> + 'a>;

/// Returns the encoder of `array`, which has the values of `field`.
pub(super) fn build_column_encoder<'a>(
    field: &'a Field,
    array: &'a dyn Array,
    dialect: Dialect,
) -> Result<AppendCellsFn<'a>, Error> {
    macro_rules! integer_encoder {
        ($arrow_type:ty) => {
            build_integer_encoder(array.as_primitive::<$arrow_type>())
        };
    }
    Ok(downcast_integer! {
        array.data_type() => (integer_encoder),
        DataType::Utf8 => build_string_encoder(array.as_string::<i32>(), dialect),
        DataType::LargeUtf8 => build_string_encoder(array.as_string::<i64>(), dialect),
        _ => build_text_encoder(TextEncoder::new(field, array)?, dialect),
    })
}

fn build_integer_encoder<T: ArrowPrimitiveType<Native: itoa::Integer>>(
    array: &PrimitiveArray<T>,
) -> AppendCellsFn<'_> {
    Box::new(move |rows, block| {
        let mut digits = itoa::Buffer::new();
        for (row, &value) in rows.clone().zip(&array.values()[rows]) {
            if array.is_valid(row) {
                let text = digits.format(value);
                block.text.extend_from_slice(text.as_bytes());
            }
            block.finish_cell();
        }
        Ok(())
    })
}

/// Copies the bytes of all strings in a range at once, unless a cell differs from its bytes.
fn build_string_encoder<O: OffsetSizeTrait>(
    array: &GenericStringArray<O>,
    dialect: Dialect,
) -> AppendCellsFn<'_> {
    Box::new(move |rows, block| {
        let offsets = &array.value_offsets()[rows.start..=rows.end];
        let first_offset = offsets[0].as_usize();
        let bytes = &array.value_data()[first_offset..offsets[rows.len()].as_usize()];
        let block_offset = block.text.len();
        if block_offset + bytes.len() <= block.max_text_bytes
            && is_verbatim(array, rows.clone(), bytes, dialect)
        {
            block.text.extend_from_slice(bytes);
            let rebase_offset = |end: &O| end.as_usize() - first_offset + block_offset;
            block.offsets.extend(offsets[1..].iter().map(rebase_offset));
            return Ok(());
        }
        for row in rows {
            if array.is_valid(row) {
                append_string(array.value(row).as_bytes(), dialect, block);
            }
            block.finish_cell();
            if block.exceeds_limit() {
                break;
            }
        }
        Ok(())
    })
}

/// Returns whether each of the `rows` of `array`, whose slots have `bytes`, is its own cell text:
/// no value needs quotes or an escape, and a slot is empty if and only if it is null.
fn is_verbatim<O: OffsetSizeTrait>(
    array: &GenericStringArray<O>,
    rows: Range<usize>,
    bytes: &[u8],
    dialect: Dialect,
) -> bool {
    let special_bytes = dialect.scan_text(bytes);
    if special_bytes.requires_quotes {
        return false;
    }
    let offsets = &array.value_offsets()[rows.start..=rows.end];
    let slots = offsets.iter().zip(&offsets[1..]);
    let empty_count: usize = slots.map(|(start, end)| usize::from(start == end)).sum();
    let only_nulls_are_empty = match array.nulls() {
        None => empty_count == 0,
        Some(nulls) => {
            let is_null = !&nulls.inner().slice(rows.start, rows.len());
            is_null.count_set_bits() == empty_count
                && (is_null.set_indices()).all(|index| offsets[index] == offsets[index + 1])
        }
    };
    let requires_escape = |row| dialect.requires_escape(array.value(row).as_bytes());
    only_nulls_are_empty
        && !(special_bytes.has_formula_prefix && rows.into_iter().any(requires_escape))
}

/// Appends the string `value` to the current cell of `block`.
#[inline]
pub(super) fn append_string(value: &[u8], dialect: Dialect, block: &mut CellBlock) {
    let is_escaped = dialect.requires_escape(value);
    block.escaped_cell_count += u64::from(is_escaped);
    dialect.append_cell(value, is_escaped, &mut block.text);
}

/// Encodes any type. It writes the values directly to the block, and rewrites them only if a scan
/// of all their bytes finds that some need quotes or an escape.
fn build_text_encoder(mut encoder: TextEncoder<'_>, dialect: Dialect) -> AppendCellsFn<'_> {
    let mut kinds = Vec::new();
    Box::new(move |rows, block| {
        let first_cell = block.offsets.len();
        let block_offset = block.text.len();
        let mut has_strings = false;
        let mut has_empty_value = false;
        kinds.clear();
        for row in rows {
            let start = block.text.len();
            let kind = encoder.encode_value(row, &mut block.text)?;
            has_strings |= kind == TextKind::String;
            has_empty_value |= (kind != TextKind::Null) & (block.text.len() == start);
            kinds.push(kind);
            block.finish_cell();
            if block.exceeds_limit() {
                return Ok(());
            }
        }
        let special_bytes = dialect.scan_text(&block.text[block_offset..]);
        let requires_escape =
            |&[start, end]: &[usize; 2]| dialect.requires_escape(&block.text[start..end]);
        let has_formula = has_strings
            && special_bytes.has_formula_prefix
            && block.offsets[first_cell - 1..]
                .array_windows()
                .any(requires_escape);
        if has_empty_value || special_bytes.requires_quotes || has_formula {
            quote_last_cells(&kinds, dialect, block);
        }
        Ok(())
    })
}

/// Quotes and escapes the last cells of `block`, which have unchanged values of `kinds`.
fn quote_last_cells(kinds: &[TextKind], dialect: Dialect, block: &mut CellBlock) {
    let first_cell = block.offsets.len() - kinds.len();
    let block_offset = block.offsets[first_cell - 1];
    let values = block.text.split_off(block_offset);
    let mut start = 0;
    for (cell_index, kind) in (first_cell..).zip(kinds) {
        let end = block.offsets[cell_index] - block_offset;
        let value = &values[start..end];
        match kind {
            TextKind::Null => {}
            TextKind::String => append_string(value, dialect, block),
            TextKind::Scalar | TextKind::Json => dialect.append_cell(value, false, &mut block.text),
        }
        block.offsets[cell_index] = block.text.len();
        start = end;
    }
}
