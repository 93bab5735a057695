//! Prints text in aligned columns.

use std::io::{self, Write};
use std::ops::Range;

use clap::builder::styling::Style;
use unicode_width::{UnicodeWidthChar, UnicodeWidthStr};

use crate::terminal::{BOLD, DIM, StandardOutput, StreamCapabilities, escape_control_characters};

/// The number of spaces between two columns.
const COLUMN_GAP: usize = 2;
const NULL_TEXT: &str = "null";

/// One column of a table. Its text is escaped for every kind of stream, because a tab or a line
/// break would break the alignment.
pub(crate) struct TableColumn {
    title: String,
    cells: Vec<Option<String>>,
    /// The display width of the widest cell or of the title.
    width: usize,
    is_right_aligned: bool,
}

impl TableColumn {
    /// Creates a left-aligned column. A `None` in `cells` is printed as a dimmed `null`.
    pub(crate) fn new<T: AsRef<str>>(
        title: &str,
        cells: impl IntoIterator<Item = Option<T>>,
    ) -> Self {
        let title = escape_control_characters(title).into_owned();
        let escape_cell = |text: T| escape_control_characters(text.as_ref()).into_owned();
        let cells: Vec<_> = cells
            .into_iter()
            .map(|cell| cell.map(escape_cell))
            .collect();
        let cell_widths = cells
            .iter()
            .map(|cell| cell.as_deref().unwrap_or(NULL_TEXT).width());
        let width = cell_widths.fold(title.width(), usize::max);
        Self {
            title,
            cells,
            width,
            is_right_aligned: false,
        }
    }

    pub(crate) fn with_right_alignment(self, is_right_aligned: bool) -> Self {
        Self {
            is_right_aligned,
            ..self
        }
    }
}

/// Prints `columns` side by side. On a narrower terminal the table continues in further blocks, and
/// a cell that is wider than the terminal is truncated.
pub(crate) fn print_table(stdout: &mut StandardOutput, columns: &[TableColumn]) -> io::Result<()> {
    let layout = TableLayout {
        capabilities: stdout.capabilities,
        max_width: stdout.terminal_width().unwrap_or(usize::MAX),
    };
    layout.write_table(stdout.raw_stream(), columns)
}

/// The properties of the stream that a table is written to.
struct TableLayout {
    capabilities: StreamCapabilities,
    max_width: usize,
}

impl TableLayout {
    fn write_table(&self, writer: &mut impl Write, columns: &[TableColumn]) -> io::Result<()> {
        for block_range in self.split_into_blocks(columns) {
            if block_range.start > 0 {
                writeln!(writer)?;
            }
            let block = &columns[block_range];
            let header = self.format_line(block, |column| (BOLD, column.title.clone()));
            let rule = self.format_line(block, |column| {
                (DIM, "-".repeat(column.width.min(self.max_width)))
            });
            writeln!(writer, "{header}\n{rule}")?;
            for row_index in 0..block[0].cells.len() {
                let line = self.format_line(block, |column| match &column.cells[row_index] {
                    Some(text) => (Style::new(), text.clone()),
                    None => (DIM, NULL_TEXT.to_owned()),
                });
                writeln!(writer, "{line}")?;
            }
        }
        Ok(())
    }

    /// Returns one line without trailing spaces. `get_cell` returns a column's style and text.
    fn format_line(
        &self,
        columns: &[TableColumn],
        get_cell: impl Fn(&TableColumn) -> (Style, String),
    ) -> String {
        let mut line = String::new();
        let mut pending_spaces = 0;
        for column in columns {
            let (style, text) = get_cell(column);
            let style = self.capabilities.resolve_style(style);
            let text = truncate_to_width(text, self.max_width);
            let padding = column
                .width
                .min(self.max_width)
                .saturating_sub(text.width());
            let left_padding = if column.is_right_aligned { padding } else { 0 };
            pending_spaces += left_padding;
            if !text.is_empty() {
                line += &format!("{}{style}{text}{style:#}", " ".repeat(pending_spaces));
                pending_spaces = 0;
            }
            pending_spaces += padding - left_padding + COLUMN_GAP;
        }
        line
    }

    /// Returns consecutive, non-empty ranges of `columns` that each fit in `self.max_width`.
    fn split_into_blocks(&self, columns: &[TableColumn]) -> Vec<Range<usize>> {
        let mut blocks: Vec<Range<usize>> = Vec::new();
        let mut block_width = 0;
        for (index, column) in columns.iter().enumerate() {
            block_width += COLUMN_GAP + column.width;
            match blocks.last_mut() {
                Some(block) if block_width <= self.max_width => block.end += 1,
                _ => {
                    blocks.push(index..index + 1);
                    block_width = column.width;
                }
            }
        }
        blocks
    }
}

/// Returns `text`, truncated with an ellipsis if its display width exceeds `max_width`.
fn truncate_to_width(text: String, max_width: usize) -> String {
    if text.width() <= max_width {
        return text;
    }
    let mut truncated = String::new();
    let mut width = 0;
    for character in text.chars() {
        width += character.width().unwrap_or(0);
        if width >= max_width {
            break;
        }
        truncated.push(character);
    }
    truncated + "…"
}

#[cfg(test)]
mod tests {
    use super::*;

    fn format_table(max_width: usize, columns: &[TableColumn]) -> String {
        let mut text = Vec::new();
        let layout = TableLayout {
            capabilities: StreamCapabilities::detect_for(&text),
            max_width,
        };
        layout.write_table(&mut text, columns).unwrap();
        String::from_utf8(text).unwrap()
    }

    #[test]
    fn aligns_by_display_width() {
        let columns = [
            TableColumn::new("city", [Some("東京都"), Some("a\tb"), Some("")]),
            TableColumn::new("n", [Some("7"), None, Some("12")]).with_right_alignment(true),
        ];
        assert_eq!(
            format_table(80, &columns),
            "city       n\n------  ----\n東京都     7\na\\tb    null\n          12\n"
        );
    }

    #[test]
    fn splits_into_blocks_and_truncates_wide_cells() {
        let columns =
            ["abc", "def", "a long value"].map(|cell| TableColumn::new("t", [Some(cell)]));
        assert_eq!(
            format_table(8, &columns),
            "t    t\n---  ---\nabc  def\n\nt\n--------\na long …\n"
        );
    }
}
