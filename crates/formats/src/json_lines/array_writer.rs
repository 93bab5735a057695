//! Converts JSON Lines to one array while they are written.

use std::io::{self, Write};

/// A writer that accepts JSON Lines, and writes an array with one element on each line.
pub(super) struct ArrayWriter<W> {
    output: W,
    has_elements: bool,
    is_inside_line: bool,
    /// The converted text of one write. It is kept to reuse its memory.
    converted_text: Vec<u8>,
}

impl<W: Write> ArrayWriter<W> {
    pub(super) fn new(output: W) -> Self {
        Self {
            output,
            has_elements: false,
            is_inside_line: false,
            converted_text: Vec::new(),
        }
    }

    /// Closes the array and flushes the output.
    pub(super) fn finish(mut self) -> io::Result<()> {
        let suffix = if self.has_elements { "\n]\n" } else { "[]\n" };
        self.output.write_all(suffix.as_bytes())?;
        self.output.flush()
    }
}

impl<W: Write> Write for ArrayWriter<W> {
    fn write(&mut self, buffer: &[u8]) -> io::Result<usize> {
        self.converted_text.clear();
        let mut remaining_text = buffer;
        while !remaining_text.is_empty() {
            if !self.is_inside_line {
                let prefix = if self.has_elements { b",\n" } else { b"[\n" };
                self.converted_text.extend_from_slice(prefix);
                self.has_elements = true;
            }
            let newline = memchr::memchr(b'\n', remaining_text);
            let line_length = newline.unwrap_or(remaining_text.len());
            self.converted_text
                .extend_from_slice(&remaining_text[..line_length]);
            self.is_inside_line = newline.is_none();
            remaining_text = remaining_text.get(line_length + 1..).unwrap_or_default();
        }
        self.output.write_all(&self.converted_text)?;
        Ok(buffer.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        self.output.flush()
    }
}
