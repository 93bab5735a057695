//! The error of decoding, encoding and type inference.

use std::collections::TryReserveError;
use std::fmt;
use std::sync::Arc;

use arrow_schema::{ArrowError, DataType};
use jiter::{JiterError, JiterErrorType, JsonErrorType};
use nestwright_schema_ops::plan::{MAX_DEPTH, MAX_LEAVES};
use nestwright_schema_ops::text::format_type;
use nestwright_schema_ops::{Hint, Setting, hint, quote_name};

/// A failure to decode, encode or infer a JSON value, with its field path and line where known.
///
/// The details are boxed, so that a `Result` of the per-value functions fits in a register.
#[derive(Debug)]
pub struct Error(Box<ErrorDetails>);

#[derive(Debug)]
struct ErrorDetails {
    kind: ErrorKind,
    path: Option<String>,
    line: Option<u64>,
}

/// The cause of an [`Error`].
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[non_exhaustive]
pub enum ErrorKind {
    /// The text violates the JSON grammar. The field has the parser's message.
    #[error("invalid JSON: {0}")]
    Syntax(String),
    /// The text ends inside a value.
    #[error("invalid JSON: unexpected end of input inside a value")]
    UnexpectedEnd,
    /// A string is not UTF-8.
    #[error("the text is not valid UTF-8")]
    InvalidUtf8,
    /// An object has a key twice. JSON allows that, but a struct field stores one value.
    #[error("duplicate key in one object")]
    DuplicateKey,
    /// An object has a key that is not a field of its struct.
    #[error("the key is not a field of the schema")]
    UnknownField,
    /// An object lacks the key of a non-nullable field.
    #[error("the key is missing, but the field is not nullable")]
    MissingField,
    /// A non-nullable field has the value `null`.
    #[error("the value is null, but the field is not nullable")]
    UnexpectedNull,
    /// A value has no exact equivalent in the type of its field.
    #[error("the value {value} does not fit the type {}", format_type(data_type))]
    TypeMismatch {
        /// The JSON text of the value, truncated if it is long.
        value: String,
        /// The type of the field.
        data_type: DataType,
    },
    /// An array does not have the length of its fixed-size list type.
    #[error("expected an array of {expected} elements, found {actual}")]
    ListLengthMismatch {
        /// The length that the type declares.
        expected: usize,
        /// The length of the array.
        actual: usize,
    },
    /// A map with nested keys is given as an object, whose keys can only be strings.
    #[error("expected an array of entries for a map with nested keys, found an object")]
    MapRequiresEntries,
    /// With [`OnConflict::Error`](crate::OnConflict), fields have values of several kinds.
    #[error("{}", format_mixed_fields(.0))]
    MixedFields(Vec<MixedField>),
    /// An overridden type has a malformed path or type, or a path that occurs twice.
    #[error("{0}")]
    InvalidFieldType(String),
    /// The path of an overridden type matches no inferred field.
    #[error("a type is given for this path, but the input has no such field")]
    FieldNotFound,
    /// A value or a type has more than [`MAX_DEPTH`] levels.
    #[error("the nesting depth exceeds the limit of {MAX_DEPTH} levels")]
    TooDeep,
    /// Inference found more than [`MAX_LEAVES`] leaf fields.
    #[error("the number of leaf fields exceeds the limit of {MAX_LEAVES}")]
    TooManyFields,
    /// A value needs more array slots than `limit`, counting the nulls of missing keys.
    #[error("the number of values, including nulls for missing keys, exceeds the limit of {limit}")]
    TooManyValues {
        /// The maximum number of slots in all arrays of a decoder.
        limit: usize,
    },
    /// The decoder cannot produce this type.
    #[error("cannot decode JSON as the type {0}")]
    UnsupportedType(DataType),
    /// A struct to encode has two fields with one name.
    #[error("duplicate field name: the keys of a JSON object must be unique")]
    DuplicateFieldName,
    /// The bytes or the shredded columns of a Variant violate its specification.
    #[error("invalid Variant: {0}")]
    InvalidVariant(String),
    /// An array could not be built, or a value could not be formatted.
    #[error("{0}")]
    Conversion(String),
}

/// The kind of a non-null JSON value.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ValueKind {
    /// `true` or `false`.
    Boolean,
    /// A number.
    Number,
    /// A string that is not a [`NonFiniteString`](Self::NonFiniteString).
    String,
    /// An array.
    Array,
    /// An object.
    Object,
    /// `"NaN"`, `"Infinity"` or `"-Infinity"`: a number in a field of numbers, otherwise a string.
    NonFiniteString,
}

impl fmt::Display for ValueKind {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(match self {
            Self::Boolean => "a boolean",
            Self::Number => "a number",
            Self::String | Self::NonFiniteString => "a string",
            Self::Array => "an array",
            Self::Object => "an object",
        })
    }
}

/// The position of a top-level value in its input.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Location {
    /// The name of the input, if the caller supplied one.
    pub input_name: Option<Arc<str>>,
    /// The one-based line on which the value starts.
    pub line: u64,
}

impl fmt::Display for Location {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "line {}", self.line)?;
        if let Some(input_name) = &self.input_name {
            write!(formatter, " of {input_name}")?;
        }
        Ok(())
    }
}

/// A field whose values have several JSON kinds.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct MixedField {
    /// The path of the field.
    pub path: String,
    /// The kind and the location of the first non-null value.
    pub first: (ValueKind, Location),
    /// The kind and the location of the first value that conflicts with an earlier one.
    pub conflicting: (ValueKind, Location),
    /// The DDL of a type for the field that accepts all its values.
    pub suggested_type: String,
}

fn format_mixed_fields(fields: &[MixedField]) -> String {
    let mut text = String::from("these fields have values of several JSON kinds:");
    for MixedField {
        path,
        first,
        conflicting,
        ..
    } in fields
    {
        text += &format!(
            "\n  {path}: {} on {}, and {} on {}",
            first.0, first.1, conflicting.0, conflicting.1
        );
    }
    text
}

/// Returns the `Setting::Type` with the paths and the DDL types of `fields`, quoted for a shell.
pub(crate) fn build_type_hint<'a>(
    introduction: String,
    fields: impl IntoIterator<Item = (&'a str, &'a str)>,
) -> Hint {
    let items: Vec<_> = fields
        .into_iter()
        .map(|(path, ddl)| format!("{path}={ddl}"))
        .collect();
    let mut argument = items.join(",");
    if !argument
        .chars()
        .all(|character| character.is_alphanumeric() || "_.,=".contains(character))
    {
        argument = format!("'{}'", argument.replace('\'', r"'\''"));
    }
    hint!(introduction, Setting::Type, " ", argument)
}

impl Error {
    /// Returns whether the text is malformed, or its value does not fit the type. An extra key and
    /// a limit of the whole input are other errors.
    pub fn is_invalid_value(&self) -> bool {
        use ErrorKind::*;
        matches!(
            self.kind(),
            Syntax(_)
                | UnexpectedEnd
                | InvalidUtf8
                | DuplicateKey
                | MissingField
                | UnexpectedNull
                | TypeMismatch { .. }
                | ListLengthMismatch { .. }
                | MapRequiresEntries
                | InvalidVariant(_)
                | TooDeep
        )
    }

    /// Returns the cause.
    pub fn kind(&self) -> &ErrorKind {
        &self.0.kind
    }

    /// Returns the path of the field, or `None` for an error in the top-level value.
    pub fn path(&self) -> Option<&str> {
        self.0.path.as_deref()
    }

    /// Returns the one-based line on which the top-level value starts, if it is known.
    pub fn line(&self) -> Option<u64> {
        self.0.line
    }

    /// Returns a suggestion for correcting the error, if there is one.
    pub fn hint(&self) -> Option<Hint> {
        Some(match self.kind() {
            ErrorKind::InvalidUtf8 => {
                hint!("convert the input first, for example with `iconv -f cp1252 -t utf-8`")
            }
            ErrorKind::DuplicateKey => hint!(
                "remove one of the keys, or declare the object as a map or a string with ",
                Setting::Type,
                " or ",
                Setting::Schema
            ),
            ErrorKind::UnknownField => hint!(
                "add the field to the schema, as a string if its type does not matter; ",
                Setting::Step("drop"),
                " can then remove it"
            ),
            ErrorKind::TypeMismatch { data_type, .. } => build_type_mismatch_hint(data_type),
            ErrorKind::MixedFields(fields) => build_type_hint(
                "drop the fields, or declare their types with ".into(),
                fields
                    .iter()
                    .map(|field| (&*field.path, &*field.suggested_type)),
            ),
            ErrorKind::FieldNotFound => hint!(
                "the path is that of the input, before any step; it cannot lead into a mixed \
                 field, and continues with `value` after an inferred map"
            ),
            ErrorKind::TooManyFields => hint!(
                "if the keys are data, such as ids, declare their object as a map with ",
                Setting::Type,
                "; the keys of the top-level objects are always columns"
            ),
            ErrorKind::DuplicateFieldName => hint!(
                "rename the fields by position, with ",
                Setting::Step("names"),
                " or ",
                Setting::Step("cast")
            ),
            _ => return None,
        })
    }

    /// Sets the one-based `line` on which the top-level value starts.
    #[cold]
    pub fn with_line(mut self, line: u64) -> Self {
        self.0.line = Some(line);
        self
    }

    /// Sets the `path`, whose names are already quoted.
    #[cold]
    pub(crate) fn with_path(mut self, path: &str) -> Self {
        self.0.path = (!path.is_empty()).then(|| path.into());
        self
    }

    /// Prepends the field `name` to the path. Each level of a recursion calls it on return.
    #[cold]
    pub(crate) fn with_parent_field(mut self, name: &str) -> Self {
        self.0.path = Some(match &self.0.path {
            Some(child_path) => format!("{}.{child_path}", quote_name(name)),
            None => quote_name(name).to_string(),
        });
        self
    }

    /// Creates an [`ErrorKind::TypeMismatch`] for the value whose JSON text is `json`.
    #[cold]
    pub(crate) fn from_type_mismatch(json: &str, data_type: &DataType) -> Self {
        Self::from(ErrorKind::TypeMismatch {
            value: truncate_for_message(json),
            data_type: data_type.clone(),
        })
    }
}

fn build_type_mismatch_hint(data_type: &DataType) -> Hint {
    match data_type {
        DataType::Date32 | DataType::Date64 | DataType::Timestamp(..) => hint!(
            "dates and timestamps must be ISO 8601 strings, ",
            "such as \"2024-05-01\" or \"2024-05-01T09:30:00Z\""
        ),
        DataType::FixedSizeBinary(16) => hint!("values must be base64 strings or hyphenated UUIDs"),
        DataType::Binary
        | DataType::LargeBinary
        | DataType::BinaryView
        | DataType::FixedSizeBinary(_) => hint!("binary values must be base64 strings"),
        _ => hint!(
            "declare a wider type with ",
            Setting::Type,
            " or ",
            Setting::Schema,
            "; a string accepts any value as text"
        ),
    }
}

/// Returns the first 60 characters of `text`, with an ellipsis if it is longer.
pub fn truncate_for_message(text: &str) -> String {
    match text.char_indices().nth(60) {
        Some((end, _)) => format!("{}…", &text[..end]),
        None => text.into(),
    }
}

impl fmt::Display for Error {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(line) = self.line() {
            write!(formatter, "line {line}: ")?;
        }
        if let Some(path) = self.path() {
            write!(formatter, "field {path}: ")?;
        }
        self.kind().fmt(formatter)
    }
}

impl std::error::Error for Error {}

impl From<ErrorKind> for Error {
    #[cold]
    fn from(kind: ErrorKind) -> Self {
        Self(Box::new(ErrorDetails {
            kind,
            path: None,
            line: None,
        }))
    }
}

impl From<JiterError> for Error {
    #[cold]
    fn from(error: JiterError) -> Self {
        Self::from(match error.error_type {
            JiterErrorType::JsonError(
                JsonErrorType::EofWhileParsingList
                | JsonErrorType::EofWhileParsingObject
                | JsonErrorType::EofWhileParsingString
                | JsonErrorType::EofWhileParsingValue,
            ) => ErrorKind::UnexpectedEnd,
            JiterErrorType::JsonError(JsonErrorType::InvalidUnicodeCodePoint) => {
                ErrorKind::InvalidUtf8
            }
            error_type => ErrorKind::Syntax(error_type.to_string()),
        })
    }
}

impl From<ArrowError> for Error {
    #[cold]
    fn from(error: ArrowError) -> Self {
        ErrorKind::Conversion(error.to_string()).into()
    }
}

impl From<TryReserveError> for Error {
    #[cold]
    fn from(error: TryReserveError) -> Self {
        ErrorKind::Conversion(format!("cannot grow the output text: {error}")).into()
    }
}
