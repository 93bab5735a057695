//! The type argument of steps such as `cast` and `add`.

use arrow_schema::{DataType, Field, FieldRef};

use crate::error::Diagnostic;
use crate::limits::LimitChecker;
use crate::text::{format_type, parse_ddl};

/// The type that a field is cast to or added with.
#[derive(Clone, Debug, PartialEq)]
pub enum Type {
    /// Spark DDL, such as `struct<a: int>`. In a cast, Spark type names such as `string` and
    /// `timestamp` match every layout and unit.
    Ddl(String),
    /// An Arrow type, whose leaf types are matched exactly.
    Arrow(DataType),
    /// The Arrow type and the metadata of a field, which is how `arrow-schema` represents an
    /// extension type.
    Field(FieldRef),
}

impl From<&str> for Type {
    fn from(ddl: &str) -> Self {
        Self::Ddl(ddl.into())
    }
}

impl From<String> for Type {
    fn from(ddl: String) -> Self {
        Self::Ddl(ddl)
    }
}

impl From<DataType> for Type {
    fn from(data_type: DataType) -> Self {
        Self::Arrow(data_type)
    }
}

impl From<Field> for Type {
    /// Ignores the name and the nullability of `field`.
    fn from(field: Field) -> Self {
        if field.metadata().is_empty() {
            Self::Arrow(field.data_type().clone())
        } else {
            Self::Field(field.into())
        }
    }
}

impl Type {
    /// Returns the type of `field`: as DDL, which is readable in a recipe file, if that is exact.
    pub(crate) fn from_inferred(field: Field) -> Self {
        let ddl = Self::Ddl(format_type(field.data_type()));
        match ddl.to_field("") {
            Ok(parsed)
                if parsed.data_type() == field.data_type()
                    && parsed.metadata() == field.metadata() =>
            {
                ddl
            }
            _ => field.into(),
        }
    }

    /// Returns a field of this type. DDL may declare it `NOT NULL` or add a comment.
    ///
    /// `path` identifies the field in the error for a malformed or oversized type.
    pub(crate) fn to_field(&self, path: &str) -> Result<Field, Diagnostic> {
        match self {
            Self::Ddl(ddl) => parse_field(ddl, path),
            Self::Arrow(data_type) => build_field(data_type, path),
            Self::Field(field) => {
                Ok(build_field(field.data_type(), path)?.with_metadata(field.metadata().clone()))
            }
        }
    }

    /// Returns whether the type is an Arrow type, or DDL that consists of an Arrow type name.
    pub(crate) fn is_exact(&self) -> bool {
        match self {
            // `Binary` is also Spark's name, which is case-insensitive.
            Self::Ddl(ddl) => ddl.trim() != "Binary" && ddl.parse::<DataType>().is_ok(),
            Self::Arrow(_) | Self::Field(_) => true,
        }
    }
}

fn build_field(data_type: &DataType, path: &str) -> Result<Field, Diagnostic> {
    LimitChecker::default()
        .add_type(data_type, 0)
        .map_err(|diagnostic| diagnostic.with_path(path))?;
    Ok(Field::new("", data_type.clone(), true))
}

fn parse_field(ddl: &str, path: &str) -> Result<Field, Diagnostic> {
    let build_error = |reason: &str| {
        Diagnostic::syntax_error(format!("invalid type for {path}: {reason}"))
            .with_path(path)
            .with_hint(
                "types are Spark DDL, such as bigint, decimal(9,2) or array<struct<a: string>>",
            )
    };
    let schema = parse_ddl(&format!("x: {ddl}")).map_err(|error| build_error(&error.message))?;
    match &schema.fields()[..] {
        [field] => Ok(field.as_ref().clone()),
        _ => Err(build_error(&format!("expected one type, found '{ddl}'"))),
    }
}
