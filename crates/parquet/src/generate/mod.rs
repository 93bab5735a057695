//! Writes row numbers and list positions directly from the list lengths of a slice.
//!
//! Consecutive values differ little, so they are delta-encoded, which takes a few bits for each.

mod delta;
mod pages;

use nestwright_io::Control;
use nestwright_schema_ops::Plan;
use nestwright_schema_ops::plan::{Expr, FieldIndex, Literal, Stage};

use self::pages::IntegerWriter;
use crate::codec::PageCodec;
use crate::column::{ChunkOptions, ColumnType, CompressionBuffers, PageStore};
use crate::error::Result;
use crate::output::{EncodedChunk, SpillPool};
use crate::row_group::{ExplodeLengths, RowGroupSlice};
use crate::writer::{ChunkBuilder, Route};

/// A sequence that starts within this distance from zero cannot overflow in any file.
const MAX_SEQUENCE_START: u64 = 1 << 62;
/// The size of the pages of one chunk above which they are spilled to a temporary file.
const SPILL_THRESHOLD: usize = 16 << 20;

/// The stage that generates the values of a column.
#[derive(Clone, Copy)]
pub(crate) enum IntegerSource {
    /// Consecutive numbers from `start`, for the rows after the first `explode_count` explodes.
    Sequence { start: i64, explode_count: usize },
    /// The positions of the elements of the explode `explode_index`.
    Index { explode_index: usize },
}

impl IntegerSource {
    /// Returns the source of the output column at `position` of `plan`, if later stages at most
    /// rename, move and repeat the generated values.
    pub(crate) fn find_in_plan(plan: &Plan, mut position: usize) -> Option<Self> {
        let stages = plan.stages();
        let mut explode_count = stages
            .iter()
            .filter(|stage| !stage.preserves_rows())
            .count();
        let mut is_required = false;
        for stage in stages.iter().rev() {
            let inputs = stage.inputs();
            match stage {
                Stage::Reshape(reshape) => {
                    let column = &reshape.columns[position];
                    is_required |= !column.field.is_nullable();
                    match column.expr {
                        Expr::Input(index) if inputs.parent(index) == FieldIndex::ROW => {
                            position = inputs.position(index);
                        }
                        Expr::Const {
                            value: Some(Literal::Sequence { start, step: 1 }),
                            ..
                        } if start.unsigned_abs() <= MAX_SEQUENCE_START => {
                            return Some(Self::Sequence {
                                start,
                                explode_count,
                            });
                        }
                        _ => return None,
                    }
                }
                Stage::Explode(explode) => {
                    explode_count -= 1;
                    if position == inputs.schema().fields().len() {
                        let source = Self::Index {
                            explode_index: explode_count,
                        };
                        return (explode.drop_empty || !is_required).then_some(source);
                    }
                }
                // The caller does not ask for a column that depends on a call.
                Stage::Transform(_) => {}
            }
        }
        None
    }
}

/// Builds the chunks of a top-level column of 64-bit integers that a stage generates.
pub(crate) struct IntegerGenerator {
    pub source: IntegerSource,
    pub column_type: ColumnType,
    /// The requested codec. `None` selects that of the first input leaf.
    pub compression: Option<PageCodec>,
}

impl ChunkBuilder for IntegerGenerator {
    fn build_chunks(
        &self,
        slice: &RowGroupSlice,
        buffers: &CompressionBuffers,
        control: &Control,
    ) -> Result<Option<Vec<EncodedChunk>>> {
        control.check_cancelled()?;
        let footer = slice.file.footer();
        let first_chunk = footer.try_get_column_chunk(slice.row_group_index, 0);
        let codec = ChunkOptions::inherit_from(first_chunk, self.compression)?.codec;
        let pages = PageStore::new(&self.column_type, codec, SpillPool::new(SPILL_THRESHOLD));
        let is_nullable = self.column_type.descriptor.max_def_level() > 0;
        let mut writer = IntegerWriter::new(pages, is_nullable, buffers);
        match self.source {
            IntegerSource::Sequence {
                start,
                explode_count,
            } => {
                let first_value = start + slice.get_first_row(explode_count).cast_signed();
                write_sequence(
                    first_value,
                    slice,
                    &slice.explodes[explode_count..],
                    &mut writer,
                )?;
            }
            IntegerSource::Index { explode_index } => {
                let later_explodes = &slice.explodes[explode_index + 1..];
                write_positions(&slice.explodes[explode_index], later_explodes, &mut writer)?;
            }
        }
        Ok(Some(vec![writer.finish()?]))
    }

    fn get_route(&self) -> Route {
        Route::Encode
    }
}

/// Writes consecutive numbers from `first_value`, each repeated by the `later_explodes` of `slice`.
fn write_sequence(
    first_value: i64,
    slice: &RowGroupSlice,
    later_explodes: &[ExplodeLengths],
    writer: &mut IntegerWriter,
) -> Result<()> {
    match later_explodes {
        [] => writer.write_run::<1>(first_value, slice.output_row_count),
        [explode] => (first_value..)
            .zip(explode.iter_row_counts())
            .try_for_each(|(value, count)| writer.write_run::<0>(value, count.into())),
        _ => (first_value..)
            .zip(count_output_rows(later_explodes))
            .try_for_each(|(value, count)| writer.write_run::<0>(value, count)),
    }
}

/// Writes the positions of the elements of `explode`, each repeated by `later_explodes`.
fn write_positions(
    explode: &ExplodeLengths,
    later_explodes: &[ExplodeLengths],
    writer: &mut IntegerWriter,
) -> Result<()> {
    let mut repeat_counts = count_output_rows(later_explodes).into_iter();
    for &length in &explode.list_lengths {
        if length < explode.min_row_count {
            writer.write_nulls(repeat_counts.next().unwrap_or(1))?;
        } else if later_explodes.is_empty() {
            writer.write_run::<1>(0, length.into())?;
        } else {
            for (position, count) in (0..length).zip(&mut repeat_counts) {
                writer.write_run::<0>(position.into(), count)?;
            }
        }
    }
    Ok(())
}

/// Returns the number of rows that all of `explodes` produce from each input row of the first.
fn count_output_rows(explodes: &[ExplodeLengths]) -> Vec<u64> {
    let Some((last_explode, earlier_explodes)) = explodes.split_last() else {
        return Vec::new();
    };
    let last_counts = last_explode.iter_row_counts().map(u64::from).collect();
    earlier_explodes
        .iter()
        .rfold(last_counts, |counts: Vec<u64>, explode| {
            let mut counts = counts.into_iter();
            let row_counts = explode.iter_row_counts();
            row_counts
                .map(|row_count| counts.by_ref().take(row_count as usize).sum())
                .collect()
        })
}
