//! Suggestions that accompany errors.

use std::fmt;
use std::ops::Deref;

/// An option or a step that a [`Hint`] refers to. Each front end spells it in its own syntax.
///
/// It serializes as its command-line spelling, and deserializes from that.
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::EnumIter)]
pub enum Setting {
    /// The step with this flag name, such as `drop`.
    #[strum(disabled)]
    Step(&'static str),
    /// Allows rounding and truncation in a cast.
    Lossy,
    /// Matches paths without regard to letter case.
    IgnoreCase,
    /// The separator of flattened names.
    Separator,
    /// Flattens the structs inside lists and maps.
    ThroughLists,
    /// Resolves a name collision with a numeric suffix.
    OnCollisionSuffix,
    /// Drops the fields or keys that the target schema, type or list of keys lacks.
    ExtraDrop,
    /// Keeps the fields that the target schema lacks.
    ExtraKeep,
    /// Matches fields by field id.
    MatchById,
    /// Matches fields by name.
    MatchByName,
    /// The format of the input.
    InputFormat,
    /// The format of the output.
    OutputFormat,
    /// The declared schema of JSON input.
    Schema,
    /// Replaces the input files.
    InPlace,
    /// Replaces an existing output.
    Overwrite,
    /// Continues an interrupted run.
    Resume,
    /// Appends a new footer to a Parquet file instead of rewriting it.
    PatchFooter,
    /// Writes CSV cells without the prefix that keeps them text in a spreadsheet.
    CsvRaw,
    /// The unit of the numbers in a cast to or from a timestamp or a date.
    EpochUnit,
    /// The environment variable that contains the key of the `hash` step.
    HashKeyEnv,
    /// The types of JSON fields that override inference.
    Type,
    /// Rejects JSON fields that have values of several kinds.
    OnConflictError,
    /// Reads the keys of `key=value` directories as columns.
    PartitionColumns,
    /// Adds a column with the path of the input file.
    FilenameColumn,
    /// Merges all inputs into one file.
    SingleFile,
    /// Merges and splits files to about this size.
    TargetFileSize,
    /// The number of rows in a row group.
    RowGroupSize,
    /// The compression codec of the output.
    Compression,
    /// Reads the output back and compares it with the input.
    Verify,
    /// Replaces a value that cannot be parsed with null.
    OnInvalidNull,
    /// The field of a list's entries that `pivot` uses as the key.
    KeyField,
    /// The field of a list's entries that `pivot` uses as the value.
    ValueField,
    /// The name of the position column that `explode` adds.
    Index,
    /// The root columns that every child table repeats.
    Key,
    /// The name of the root table.
    RootName,
    /// Prints `CREATE TABLE` statements for the tables.
    Ddl,
    /// The version of a table to read.
    TableVersion,
    /// Appends only what the source table gained since the last run.
    Incremental,
}

impl fmt::Display for Setting {
    /// Writes the command-line spelling, such as `--extra drop`.
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let flag = match self {
            Self::Step(name) => name,
            Self::Lossy => "lossy",
            Self::IgnoreCase => "ignore-case",
            Self::Separator => "separator",
            Self::ThroughLists => "through-lists",
            Self::OnCollisionSuffix => "on-collision suffix",
            Self::ExtraDrop => "extra drop",
            Self::ExtraKeep => "extra keep",
            Self::MatchById => "match id",
            Self::MatchByName => "match name",
            Self::InputFormat => "from",
            Self::OutputFormat => "to",
            Self::Schema => "schema",
            Self::InPlace => "in-place",
            Self::Overwrite => "overwrite",
            Self::Resume => "resume",
            Self::PatchFooter => "patch-footer",
            Self::CsvRaw => "csv-raw",
            Self::EpochUnit => "epoch-unit",
            Self::HashKeyEnv => "hash-key-env",
            Self::Type => "type",
            Self::OnConflictError => "on-conflict error",
            Self::PartitionColumns => "partition-columns",
            Self::FilenameColumn => "filename-column",
            Self::SingleFile => "single-file",
            Self::TargetFileSize => "target-file-size",
            Self::RowGroupSize => "row-group-size",
            Self::Compression => "compression",
            Self::Verify => "verify",
            Self::OnInvalidNull => "on-invalid null",
            Self::KeyField => "key-field",
            Self::ValueField => "value-field",
            Self::Index => "index",
            Self::Key => "key",
            Self::RootName => "root-name",
            Self::Ddl => "ddl",
            Self::TableVersion => "table-version",
            Self::Incremental => "incremental",
        };
        write!(formatter, "--{flag}")
    }
}

impl serde::Serialize for Setting {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

/// One part of a [`Hint`].
#[derive(Clone, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum HintPart {
    /// Text that every front end shows unchanged.
    Text(String),
    /// A setting that each front end spells in its own way.
    Setting(Setting),
}

impl From<Setting> for HintPart {
    fn from(setting: Setting) -> Self {
        Self::Setting(setting)
    }
}

impl From<String> for HintPart {
    fn from(text: String) -> Self {
        Self::Text(text)
    }
}

impl From<&str> for HintPart {
    fn from(text: &str) -> Self {
        Self::Text(text.to_owned())
    }
}

/// A suggestion for correcting an error, made of text and [`Setting`]s.
///
/// It dereferences, displays and serializes as the command-line text.
///
/// ```
/// use nestwright_schema_ops::{Setting, hint};
///
/// let hint = hint!("use ", Setting::Lossy, " to allow rounding");
/// assert_eq!(&*hint, "use --lossy to allow rounding");
/// let python_text = hint.render(|_| "lossy=True".into());
/// assert_eq!(python_text, "use lossy=True to allow rounding");
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Hint {
    /// Boxed to keep the error types that contain a hint small.
    contents: Box<HintContents>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
struct HintContents {
    parts: Vec<HintPart>,
    command_line_text: String,
}

/// Builds a [`Hint`] by concatenating strings and [`Setting`]s.
#[macro_export]
macro_rules! hint {
    ($($part:expr),+ $(,)?) => {
        $crate::Hint::new(vec![$($crate::HintPart::from($part)),+])
    };
}

pub(crate) use hint;

impl Hint {
    /// Creates a hint from `parts`. The [`hint!`] macro is shorter.
    pub fn new(parts: Vec<HintPart>) -> Self {
        let command_line_text = render_parts(&parts, |setting| setting.to_string());
        let contents = Box::new(HintContents {
            parts,
            command_line_text,
        });
        Self { contents }
    }

    /// Returns the parts, from which [`Hint::new`] rebuilds the hint. Unlike the hint itself, they
    /// serialize without losing the settings.
    pub fn parts(&self) -> &[HintPart] {
        &self.contents.parts
    }

    /// Returns the text, with each setting spelled by `format_setting`.
    pub fn render(&self, format_setting: impl Fn(Setting) -> String) -> String {
        render_parts(&self.contents.parts, format_setting)
    }

    /// Returns whether the hint refers to `setting`.
    pub fn contains_setting(&self, setting: Setting) -> bool {
        self.contents.parts.contains(&HintPart::Setting(setting))
    }
}

fn render_parts(parts: &[HintPart], format_setting: impl Fn(Setting) -> String) -> String {
    let mut text = String::new();
    for part in parts {
        match part {
            HintPart::Text(part) => text += part,
            HintPart::Setting(setting) => text += &format_setting(*setting),
        }
    }
    text
}

impl From<String> for Hint {
    fn from(text: String) -> Self {
        hint!(text)
    }
}

impl From<&str> for Hint {
    fn from(text: &str) -> Self {
        hint!(text)
    }
}

impl Deref for Hint {
    type Target = str;

    fn deref(&self) -> &str {
        &self.contents.command_line_text
    }
}

impl fmt::Display for Hint {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(self)
    }
}

impl serde::Serialize for Hint {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(self)
    }
}
