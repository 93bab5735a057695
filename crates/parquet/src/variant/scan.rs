//! Infers the type of shredded Variants from their schema, statistics and levels.

use nestwright_exec::ScanAccumulator;
use nestwright_json::variant::VariantInferrer;
use nestwright_schema_ops::plan::Scan;

use super::chunks::{ChunkInspector, ValueContent};
use super::group::ValueGroup;
use crate::error::Result;
use crate::file::ParquetFile;
use crate::schema::{self, NodeKind};

/// Returns the result of the Variant `scan` for the row group `row_group_index` of `file`, or `None`
/// if its values must be decoded. The input schema of `scan` must be the schema of `file`.
///
/// # Errors
///
/// If a chunk cannot be read or is corrupt.
pub fn scan_shredded_variants(
    file: &ParquetFile,
    scan: &Scan,
    row_group_index: usize,
) -> Result<Option<ScanAccumulator>> {
    // Parquet cannot store every schema that a scan can produce.
    let Ok(output) = schema::reshape_schema(file.columns(), file.dialect(), &scan.plan) else {
        return Ok(None);
    };
    let inspector = ChunkInspector::new(file, row_group_index);
    let mut accumulator = ScanAccumulator::default();
    for field in &scan.fields {
        let mut inferrer = VariantInferrer::default();
        match ValueGroup::find_shredded(&output.columns, &scan.outputs, field.argument) {
            Some(group) if add_group(&mut inferrer, &group, &inspector)?.is_some() => {}
            _ => return Ok(None),
        }
        accumulator.add_variant_types(scan, &field.path, inferrer)?;
    }
    Ok(Some(accumulator))
}

/// Adds the values of `group` to `inferrer`, and returns their number, including Variant nulls.
/// Returns `None` if they must be decoded.
fn add_group(
    inferrer: &mut VariantInferrer,
    group: &ValueGroup,
    inspector: &ChunkInspector,
) -> Result<Option<u64>> {
    let null_count = match (inspector.get_value_content(group)?, group.value) {
        (ValueContent::VariantNulls, Some(value)) => inspector.count_present(value)?,
        (ValueContent::Missing, _) => 0,
        _ => return Ok(None),
    };
    let Some((_, typed_value)) = group.typed_value else {
        return Ok(Some(null_count));
    };
    let typed_count = inspector.count_present(typed_value)?;
    let is_known = match typed_value.kind {
        _ if typed_count == 0 => true,
        NodeKind::Leaf(_) => {
            let max_magnitude = inspector.get_max_magnitude(typed_value);
            inferrer.add_shredded_scalars(typed_value.field.data_type(), max_magnitude)
        }
        NodeKind::Struct { .. } => {
            inferrer.add_objects(typed_count);
            for field in &group.children {
                let mut values = VariantInferrer::default();
                match add_group(&mut values, field, inspector)? {
                    None => return Ok(None),
                    Some(0) => {}
                    Some(count) => inferrer
                        .add_keys(field.node.field.name(), count)
                        .merge(values),
                }
            }
            true
        }
        _ => add_group(inferrer.add_arrays(), &group.children[0], inspector)?.is_some(),
    };
    Ok(is_known.then_some(null_count.saturating_add(typed_count)))
}
