//! Splits the entries of an input row into the rows that a sequence of explodes produces.

use std::ops::Range;

use crate::error::DecodeError;
use crate::row_group::ExplodeLengths;

/// The effect of one explode on one leaf, and the position in its list lengths.
pub(super) struct ExplodeCursor<'a> {
    list_lengths: &'a [u32],
    /// The number of rows that a null or empty list produces.
    pub min_row_count: u32,
    next_index: usize,
    /// For a leaf inside the list, the highest repetition level that starts an element. `None` for
    /// a leaf whose rows are repeated.
    pub element_level: Option<u32>,
}

impl<'a> ExplodeCursor<'a> {
    /// Returns a cursor for each of `explodes`, for a leaf that is inside the lists of those with
    /// the indices `exploded_by`.
    pub(super) fn build_cursors(explodes: &'a [ExplodeLengths], exploded_by: &[u32]) -> Vec<Self> {
        let create_cursor = |(explode_index, explode): (u32, &'a ExplodeLengths)| {
            let depth = exploded_by.iter().position(|&index| index == explode_index);
            Self {
                list_lengths: &explode.list_lengths,
                min_row_count: explode.min_row_count,
                next_index: 0,
                element_level: depth.map(|depth| depth as u32 + 1),
            }
        };
        (0..).zip(explodes).map(create_cursor).collect()
    }

    /// Returns the number of rows that the next input row produces.
    #[inline(always)]
    pub(super) fn next_row_count(&mut self) -> Result<u32, DecodeError> {
        Ok(self.next_lengths(1)?[0].max(self.min_row_count))
    }

    /// Returns the number of rows that each of the next `row_count` input rows produces. Returns
    /// `None`, and does not advance, if one exceeds `max_count` or there are fewer rows.
    pub(super) fn try_next_row_counts(
        &mut self,
        row_count: usize,
        max_count: usize,
    ) -> Option<Vec<u32>> {
        let lengths = self
            .list_lengths
            .get(self.next_index..self.next_index + row_count)?;
        let counts: Vec<_> = lengths
            .iter()
            .map(|&length| length.max(self.min_row_count))
            .collect();
        (counts.iter().copied().fold(0, u32::max) as usize <= max_count).then(|| {
            self.next_index += row_count;
            counts
        })
    }

    /// Returns the list lengths of the next `row_count` input rows.
    #[inline(always)]
    pub(super) fn next_lengths(&mut self, row_count: usize) -> Result<&'a [u32], DecodeError> {
        let end = self.next_index + row_count;
        let Some(lengths) = self.list_lengths.get(self.next_index..end) else {
            let expected = self.list_lengths.len() as u64;
            return Err(DecodeError::list_length_mismatch(
                "rows", expected, end as u64,
            ));
        };
        self.next_index = end;
        Ok(lengths)
    }
}

/// Applies the explodes of `cursors` to the input rows that `row_offsets` delimits, and calls
/// `visit_row` with the entry range of each resulting row.
#[inline(always)]
pub(super) fn for_each_exploded_row<E: From<DecodeError>>(
    cursors: &mut [ExplodeCursor],
    repetition_levels: &[u32],
    row_offsets: &[u32],
    mut visit_row: impl FnMut(Range<u32>) -> Result<(), E>,
) -> Result<(), E> {
    let rows = row_offsets.windows(2).map(|bounds| bounds[0]..bounds[1]);
    if cursors.is_empty() {
        for entries in rows {
            visit_row(entries)?;
        }
    } else {
        for entries in rows {
            explode_row(cursors, repetition_levels, entries, &mut visit_row)?;
        }
    }
    Ok(())
}

fn explode_row<E: From<DecodeError>>(
    cursors: &mut [ExplodeCursor],
    repetition_levels: &[u32],
    entries: Range<u32>,
    visit_row: &mut impl FnMut(Range<u32>) -> Result<(), E>,
) -> Result<(), E> {
    let [cursor, later_cursors @ ..] = cursors else {
        return visit_row(entries);
    };
    let row_count = cursor.next_row_count()?;
    let element_count_error = |element_level: u32| {
        let levels = &repetition_levels[entries.start as usize..entries.end as usize];
        let actual = count_elements(levels, element_level);
        DecodeError::list_length_mismatch("elements", row_count.into(), actual as u64)
    };
    let mut remaining = entries.clone();
    for _ in 0..row_count {
        let row_entries = match cursor.element_level {
            None => entries.clone(),
            Some(level) if remaining.is_empty() => return Err(element_count_error(level).into()),
            Some(level) => {
                let next_start = (remaining.start + 1..remaining.end)
                    .find(|&entry| repetition_levels[entry as usize] <= level);
                let end = next_start.unwrap_or(remaining.end);
                std::mem::replace(&mut remaining.start, end)..end
            }
        };
        if later_cursors.is_empty() {
            visit_row(row_entries)?;
        } else {
            explode_row(later_cursors, repetition_levels, row_entries, visit_row)?;
        }
    }
    if let Some(level) = cursor.element_level
        && row_count > 0
        && !remaining.is_empty()
    {
        return Err(element_count_error(level).into());
    }
    Ok(())
}

/// Returns the number of elements in the non-empty list with the `repetition_levels`.
#[inline]
pub(super) fn count_elements(repetition_levels: &[u32], element_level: u32) -> usize {
    let levels = repetition_levels.iter();
    levels.filter(|&&level| level <= element_level).count()
}
