//! The names of the files that a run with a target file size writes.
//!
//! The inputs of each partition are divided into *groups*, and the rows of each group into *parts*.
//! A part is named `part-GROUP-PART.EXTENSION`, so the names of a partition sort in row order.

use nestwright_io::storage::{FileMetadata, Location};

use crate::error::Result;

const NAME_PREFIX: &str = "part-";

/// The number of digits of an index, unless it needs more.
const INDEX_WIDTH: usize = 5;

/// Precedes an index with more digits. It sorts after every digit.
const LONG_INDEX_PREFIX: char = 'x';

/// The name of one part.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct PartName<'a> {
    pub(crate) group_index: usize,
    pub(crate) part_index: usize,
    /// Everything after the first dot, such as `jsonl.gz`.
    pub(crate) extension: &'a str,
}

impl<'a> PartName<'a> {
    /// Parses `file_name`. Returns `None` unless [`format`](Self::format) produces that name.
    pub(crate) fn parse(file_name: &'a str) -> Option<Self> {
        let (stem, extension) = file_name.split_once('.')?;
        let (group, part) = stem.strip_prefix(NAME_PREFIX)?.split_once('-')?;
        let parse_index = |text: &str| text.trim_start_matches(LONG_INDEX_PREFIX).parse().ok();
        let name = Self {
            group_index: parse_index(group)?,
            part_index: parse_index(part)?,
            extension,
        };
        (name.format() == file_name).then_some(name)
    }

    pub(crate) fn format(self) -> String {
        let [group, part] = [self.group_index, self.part_index].map(format_index);
        format!("{NAME_PREFIX}{group}-{part}.{}", self.extension)
    }
}

fn format_index(index: usize) -> String {
    let digits = format!("{index:0INDEX_WIDTH$}");
    if digits.len() == INDEX_WIDTH {
        digits
    } else {
        format!("{LONG_INDEX_PREFIX}{index:020}")
    }
}

/// Returns the locations of the parts that follow `part` in its group, without end. There are none
/// if `part` does not have the name of a part.
pub(crate) fn iter_later_parts(part: &Location) -> impl Iterator<Item = Location> + use<> {
    let get_next = |part: &Location| {
        let file_name = part.file_name();
        let mut name = PartName::parse(&file_name)?;
        name.part_index += 1;
        Some(part.with_file_name(&name.format()))
    };
    std::iter::successors(get_next(part), get_next)
}

/// Returns the consecutive parts that exist after `part`.
pub(crate) fn list_later_parts(part: &Location) -> Result<Vec<(Location, FileMetadata)>> {
    let mut parts = Vec::new();
    for location in iter_later_parts(part) {
        match location.get_metadata()? {
            Some(metadata) => parts.push((location, metadata)),
            None => break,
        }
    }
    Ok(parts)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_sort_by_their_indices_and_parse() {
        let indices = [0, 9, 10, 99_999, 100_000, 1_000_000];
        let mut file_names = Vec::new();
        for group_index in indices {
            for part_index in indices {
                let name = PartName {
                    group_index,
                    part_index,
                    extension: "jsonl.gz",
                };
                assert_eq!(PartName::parse(&name.format()), Some(name));
                file_names.push(name.format());
            }
        }
        assert!(file_names.is_sorted());
    }

    #[test]
    fn names_of_other_writers_do_not_parse() {
        for file_name in ["part-0-1.parquet", "part-00000-1a2b-c000.snappy.parquet"] {
            assert_eq!(PartName::parse(file_name), None);
        }
    }
}
