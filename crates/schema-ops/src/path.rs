//! Parses and formats field paths such as `user.geo.city`.

use std::fmt;

use crate::error::Diagnostic;
use crate::name::{parse_quoted_prefix, quote_name};

/// One dot-separated part of a [`Path`].
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Segment {
    /// A field name, without quoting.
    Name(String),
    /// An unquoted name that contains `*`. It matches the sibling with exactly this name or, if
    /// there is none, the names in which each `*` stands for any text.
    Pattern(String),
    /// `*`: any one name.
    AnyName,
    /// `**`: any number of names.
    AnyDepth,
}

impl Segment {
    fn parse(text: &str) -> Result<Self, Diagnostic> {
        match text.trim() {
            "*" => Ok(Self::AnyName),
            "**" => Ok(Self::AnyDepth),
            // A name with one of the other characters needs backticks, which a pattern cannot have.
            name if name.contains('*') && !name.contains(['`', ',', '=']) => {
                Ok(Self::Pattern(name.into()))
            }
            name => parse_name(name).map(Self::Name),
        }
    }

    /// Returns the field name, or `None` for a wildcard or a pattern.
    pub(crate) fn as_name(&self) -> Option<&str> {
        match self {
            Self::Name(name) => Some(name),
            Self::Pattern(_) | Self::AnyName | Self::AnyDepth => None,
        }
    }
}

/// A parsed field path.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Path {
    /// At least one segment after parsing, with no two consecutive [`Segment::AnyDepth`].
    pub(crate) segments: Vec<Segment>,
}

impl Path {
    /// Parses `text`. Returns a syntax error that quotes `text` if a segment is malformed.
    pub(crate) fn parse(text: &str) -> Result<Self, Diagnostic> {
        let mut segments = split_unquoted(text, '.')
            .into_iter()
            .map(Segment::parse)
            .collect::<Result<Vec<_>, _>>()
            .map_err(|mut diagnostic| {
                diagnostic.message = format!("invalid path '{text}': {}", diagnostic.message);
                diagnostic.with_path(text)
            })?;
        segments.dedup_by(|next, previous| *next == Segment::AnyDepth && next == previous);
        Ok(Self { segments })
    }

    /// Returns the path with each pattern replaced by the name that has the same text.
    pub(crate) fn without_patterns(mut self) -> Self {
        for segment in &mut self.segments {
            if let Segment::Pattern(text) = segment {
                *segment = Segment::Name(std::mem::take(text));
            }
        }
        self
    }

    /// Returns whether a segment is `*`, `**` or a pattern.
    pub(crate) fn has_wildcard(&self) -> bool {
        self.segments
            .iter()
            .any(|segment| segment.as_name().is_none())
    }

    /// Returns the name of the top-level column, or `None` if the first segment is a wildcard.
    pub(crate) fn column_name(&self) -> Option<&str> {
        self.segments[0].as_name()
    }
}

impl fmt::Display for Path {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let parts = self.segments.iter().map(|segment| match segment {
            Segment::Name(name) => quote_name(name),
            Segment::Pattern(text) => text.into(),
            Segment::AnyName => "*".into(),
            Segment::AnyDepth => "**".into(),
        });
        formatter.write_str(&parts.collect::<Vec<_>>().join("."))
    }
}

/// Returns the path whose segments are `names`, quoted where necessary.
pub(crate) fn join_names<'a>(names: impl IntoIterator<Item = &'a str>) -> String {
    names
        .into_iter()
        .map(quote_name)
        .collect::<Vec<_>>()
        .join(".")
}

/// Returns the path of the field `name` in `parent_path`, which is empty for the root.
pub(crate) fn append_name(parent_path: &str, name: &str) -> String {
    if parent_path.is_empty() {
        quote_name(name).into()
    } else {
        format!("{parent_path}.{}", quote_name(name))
    }
}

/// Parses one field name, with or without backticks. Surrounding whitespace is ignored.
pub(crate) fn parse_name(text: &str) -> Result<String, Diagnostic> {
    let text = text.trim();
    if let Some((name, "")) = parse_quoted_prefix(text) {
        return Ok(name);
    }
    if text.is_empty() {
        return Err(Diagnostic::syntax_error("a name is empty")
            .with_hint("use backticks for a name that contains a dot, a comma or ="));
    }
    if text.contains('`') {
        let message = format!("the backticks in '{text}' do not enclose a name");
        return Err(Diagnostic::syntax_error(message)
            .with_hint("put the whole name in backticks, and double each backtick inside it"));
    }
    if let Some((_, last_name)) = text.rsplit_once('.') {
        let message = format!("expected a single name, found the path '{text}'");
        let quoted = quote_name(text);
        return Err(Diagnostic::syntax_error(message).with_hint(format!(
            "write {last_name}, or {quoted} if the dot is part of the name"
        )));
    }
    Ok(text.into())
}

/// Splits `text` at the first `separator` outside backticks.
pub(crate) fn split_once_unquoted(text: &str, separator: char) -> Option<(&str, &str)> {
    let mut is_quoted = false;
    text.split_once(|character| {
        is_quoted ^= character == '`';
        !is_quoted && character == separator
    })
}

/// Splits `text` at every `separator` outside backticks.
pub(crate) fn split_unquoted(mut text: &str, separator: char) -> Vec<&str> {
    let mut parts = Vec::new();
    while let Some((part, remaining)) = split_once_unquoted(text, separator) {
        parts.push(part);
        text = remaining;
    }
    parts.push(text);
    parts
}

/// Splits a list of paths at each comma outside backticks, and removes the whitespace around them.
pub fn split_paths(text: &str) -> Vec<&str> {
    let paths = split_unquoted(text, ',').into_iter();
    paths.map(str::trim).collect()
}
