//! Standard output and standard error: color, terminal width, and escaping of control characters.

use std::borrow::Cow;
use std::fmt::Display;
use std::io::{self, BufWriter, Stdout, Write};

use anstream::stream::RawStream;
use anstream::{AutoStream, ColorChoice};
use clap::builder::styling::{AnsiColor, Style};

pub(crate) const BOLD: Style = Style::new().bold();
pub(crate) const DIM: Style = Style::new().dimmed();
pub(crate) const RED: Style = AnsiColor::Red.on_default();
pub(crate) const GREEN: Style = AnsiColor::Green.on_default();
pub(crate) const YELLOW: Style = AnsiColor::Yellow.on_default();
pub(crate) const CYAN: Style = AnsiColor::Cyan.on_default();

const STDOUT_BUFFER_BYTES: usize = 64 << 10;

/// Returns `text` with control characters and bidirectional overrides replaced by JSON escapes, so
/// that a terminal does not interpret them and JSON text keeps its meaning.
pub(crate) fn escape_control_characters(text: &str) -> Cow<'_, str> {
    if !text.contains(needs_escape) {
        return Cow::Borrowed(text);
    }
    let mut escaped = String::with_capacity(text.len());
    for character in text.chars() {
        match character {
            '\n' | '\r' | '\t' => escaped.extend(character.escape_default()),
            _ if needs_escape(character) => escaped += &format!("\\u{:04x}", character as u32),
            _ => escaped.push(character),
        }
    }
    Cow::Owned(escaped)
}

fn needs_escape(character: char) -> bool {
    character.is_control() || matches!(character, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

/// Whether a stream is a terminal, and whether color is enabled for it.
#[derive(Clone, Copy)]
pub(crate) struct StreamCapabilities {
    pub(crate) is_terminal: bool,
    has_color: bool,
}

impl StreamCapabilities {
    /// Uses only anstream's color detection: its stream wrappers would also strip escape sequences
    /// from values that are written to a pipe.
    pub(crate) fn detect_for(stream: &impl RawStream) -> Self {
        Self {
            is_terminal: stream.is_terminal(),
            has_color: AutoStream::choice(stream) != ColorChoice::Never,
        }
    }

    /// Returns `style`, or the plain style if color is disabled.
    pub(crate) fn resolve_style(self, style: Style) -> Style {
        if self.has_color { style } else { Style::new() }
    }
}

/// Buffered standard output, which receives the results of a command.
pub(crate) struct StandardOutput {
    pub(crate) capabilities: StreamCapabilities,
    /// Not a `StdoutLock`: with `-o -`, worker threads write the data to standard output.
    stream: BufWriter<Stdout>,
}

impl StandardOutput {
    pub(crate) fn new() -> Self {
        Self {
            capabilities: StreamCapabilities::detect_for(&io::stdout()),
            stream: BufWriter::with_capacity(STDOUT_BUFFER_BYTES, io::stdout()),
        }
    }

    /// Returns the width in columns, or `None` if standard output is not a terminal.
    pub(crate) fn terminal_width(&self) -> Option<usize> {
        terminal_size::terminal_size_of(io::stdout()).map(|(width, _)| width.0.into())
    }

    /// Writes `line` and a line break. Control characters are escaped only on a terminal.
    pub(crate) fn write_line(&mut self, style: Style, line: &str) -> io::Result<()> {
        let style = self.capabilities.resolve_style(style);
        let line = if self.capabilities.is_terminal {
            escape_control_characters(line)
        } else {
            line.into()
        };
        writeln!(self.stream, "{style}{line}{style:#}")
    }

    /// Writes each line of `text` with [`Self::write_line`]. Line breaks that come from user data
    /// must already be escaped.
    pub(crate) fn write_lines(&mut self, text: &str) -> io::Result<()> {
        for line in text.split_terminator('\n') {
            self.write_line(Style::new(), line)?;
        }
        Ok(())
    }

    /// Returns the underlying stream, for text that is already escaped.
    pub(crate) fn raw_stream(&mut self) -> &mut impl Write {
        &mut self.stream
    }

    pub(crate) fn flush(&mut self) -> io::Result<()> {
        self.stream.flush()
    }
}

/// Writes `message` to standard error, after `label` (such as `error`) unless that is empty.
///
/// Control characters are always escaped, because log files are also viewed in terminals.
pub(crate) fn print_message(label_style: Style, label: &str, message: impl Display) {
    let capabilities = StreamCapabilities::detect_for(&io::stderr());
    let label_style = capabilities.resolve_style(label_style.bold());
    let hint_style = capabilities.resolve_style(CYAN.bold());
    let styled_hint_label = format!("  {hint_style}hint:{hint_style:#} ");
    let mut text = String::new();
    if !label.is_empty() {
        text += &format!("{label_style}{label}:{label_style:#} ");
    }
    for line in message.to_string().split('\n') {
        text += &escape_control_characters(line).replacen("  hint: ", &styled_hint_label, 1);
        text.push('\n');
    }
    // A failure to write to standard error cannot be reported.
    let _ = io::stderr().write_all(text.as_bytes());
}
