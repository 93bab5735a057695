//! Formats schemas and types as DDL, and as the tree of Spark's `printSchema`.

use arrow_schema::{DataType, Field, Schema};

use super::keys::COMMENT_KEY;
use super::spark::{SparkField, SparkTypeKind};
use super::type_names::{get_leaf_name, get_spark_name, to_sql_name};
use crate::name::quote_name;

/// Formats `schema` as Spark's `printSchema` does. Every line ends with a newline.
///
/// ```
/// use nestwright_schema_ops::text;
///
/// let schema = text::parse_ddl("ids array<bigint> not null")?;
/// let expected = "root
///  |-- ids: array (nullable = false)
///  |    |-- element: long (containsNull = true)
/// ";
/// assert_eq!(text::to_tree(&schema), expected);
/// # Ok::<(), text::ParseError>(())
/// ```
pub fn to_tree(schema: &Schema) -> String {
    let mut text = String::from("root\n");
    write_tree_children(&SparkField::from_schema(schema), " |", &mut text);
    text
}

/// Formats `schema` as Spark's `toDDL` does, on one line. As in Spark, the result omits the
/// nullability of list elements and map values.
pub fn to_ddl(schema: &Schema) -> String {
    let row = SparkField::from_schema(schema);
    if row.children.is_empty() {
        return "STRUCT<>".into();
    }
    let mut writer = DdlWriter::new(DdlStyle::Full);
    writer.write_fields(&row.children, " ", ",");
    writer.text
}

/// Formats `data_type` as compact, lower-case DDL, which [`parse_type`](super::parse_type) accepts.
///
/// ```
/// use nestwright_schema_ops::text;
///
/// let data_type = text::parse_type("STRUCT<a LONG, b ARRAY<UInt8>>")?;
/// assert_eq!(text::format_type(&data_type), "struct<a:bigint,b:array<UInt8>>");
/// # Ok::<(), text::ParseError>(())
/// ```
pub fn format_type(data_type: &DataType) -> String {
    let field = Field::new("", data_type.clone(), true);
    SparkField::from_declared_field(&field, None).format_type()
}

impl SparkField {
    /// Formats this field's type as compact, lower-case DDL.
    pub(crate) fn format_type(&self) -> String {
        let mut writer = DdlWriter::new(DdlStyle::Compact);
        writer.write_type(self);
        writer.text
    }
}

/// Appends a line for each descendant of `parent` to `text`. Each line starts with `prefix`.
fn write_tree_children(parent: &SparkField, prefix: &str, text: &mut String) {
    if matches!(parent.kind, SparkTypeKind::Udt { .. }) || parent.children.is_empty() {
        return;
    }
    let child_prefix = format!("{prefix}    |");
    for (position, child) in parent.logical_children().iter().enumerate() {
        let (name, nullability_label) = match (&parent.kind, position) {
            (SparkTypeKind::Array, _) => ("element", Some("containsNull")),
            (SparkTypeKind::Map, 0) => ("key", None),
            (SparkTypeKind::Map, _) => ("value", Some("valueContainsNull")),
            _ => (child.name.as_str(), Some("nullable")),
        };
        let name = escape_white_space(name);
        text.extend([prefix, "-- ", &name, ": ", &format_tree_type(&child.kind)]);
        if let Some(label) = nullability_label {
            text.push_str(&format!(" ({label} = {})", child.nullable));
        }
        text.push('\n');
        write_tree_children(child, &child_prefix, text);
    }
}

/// Returns the name that `printSchema` shows for `kind`.
fn format_tree_type(kind: &SparkTypeKind) -> String {
    match kind {
        SparkTypeKind::Struct => "struct".into(),
        SparkTypeKind::Array => "array".into(),
        SparkTypeKind::Map => "map".into(),
        SparkTypeKind::Named { name, collation } => match collation {
            Some(collation) => format!("{name} collate {}", strip_qualifier(collation)),
            None => name.clone(),
        },
        SparkTypeKind::Arrow(data_type) => get_leaf_name(data_type),
        SparkTypeKind::Udt { class, .. } => strip_qualifier(class)
            .trim_end_matches("Type")
            .trim_end_matches("UDT")
            .to_lowercase(),
    }
}

/// Returns the part of `name` after the last dot: a collation without its provider, or a class
/// without its package.
fn strip_qualifier(name: &str) -> &str {
    name.rsplit('.').next().unwrap_or(name)
}

/// Escapes the newlines, carriage returns and tabs in `text`.
fn escape_white_space(text: &str) -> String {
    text.replace('\n', r"\n")
        .replace('\r', r"\r")
        .replace('\t', r"\t")
}

#[derive(Clone, Copy, PartialEq)]
enum DdlStyle {
    /// `STRUCT<a: INT NOT NULL, b: INT>`
    Full,
    /// `struct<a:int,b:int>`
    Compact,
}

struct DdlWriter {
    text: String,
    style: DdlStyle,
}

impl DdlWriter {
    fn new(style: DdlStyle) -> Self {
        Self {
            text: String::new(),
            style,
        }
    }

    /// Writes the lower-case `keyword` in the letter case of the style.
    fn write_keyword(&mut self, keyword: &str) {
        match self.style {
            DdlStyle::Full => self.text.push_str(&keyword.to_ascii_uppercase()),
            DdlStyle::Compact => self.text.push_str(keyword),
        }
    }

    /// Writes the type of `field`. A user-defined type is written as its storage type.
    fn write_type(&mut self, field: &SparkField) {
        let (colon, comma) = match self.style {
            DdlStyle::Full => (": ", ", "),
            DdlStyle::Compact => (":", ","),
        };
        match &field.kind {
            SparkTypeKind::Named { name, collation } => {
                self.write_keyword(to_sql_name(name));
                if let Some(collation) = collation {
                    self.text.extend([" COLLATE ", strip_qualifier(collation)]);
                }
            }
            SparkTypeKind::Arrow(data_type) => match get_spark_name(data_type) {
                Some(name) => self.write_keyword(to_sql_name(&name)),
                None => self.text.push_str(&data_type.to_string()),
            },
            SparkTypeKind::Udt { .. } => {
                for storage_type in &field.children {
                    self.write_type(storage_type);
                }
            }
            SparkTypeKind::Struct => {
                self.write_keyword("struct<");
                self.write_fields(&field.children, colon, comma);
                self.text.push('>');
            }
            SparkTypeKind::Array | SparkTypeKind::Map => {
                self.write_keyword(&format_tree_type(&field.kind));
                for (child, delimiter) in field.logical_children().iter().zip(["<", comma]) {
                    self.text.push_str(delimiter);
                    self.write_type(child);
                }
                self.text.push('>');
            }
        }
    }

    /// Writes `fields`, with `type_separator` after each name and `field_separator` between fields.
    fn write_fields(&mut self, fields: &[SparkField], type_separator: &str, field_separator: &str) {
        for (position, field) in fields.iter().enumerate() {
            if position > 0 {
                self.text.push_str(field_separator);
            }
            self.text.push_str(&quote_identifier(&field.name));
            self.text.push_str(type_separator);
            self.write_type(field);
            if self.style == DdlStyle::Full {
                self.write_clauses(field);
            }
        }
    }

    /// Writes the `NOT NULL` and `COMMENT` clauses of `field`.
    fn write_clauses(&mut self, field: &SparkField) {
        if !field.nullable {
            self.text.push_str(" NOT NULL");
        }
        if let Some(serde_json::Value::String(comment)) = field.metadata.get(COMMENT_KEY) {
            let escaped = escape_white_space(&comment.replace('\\', r"\\").replace('\'', r"\'"));
            self.text.extend([" COMMENT '", &escaped, "'"]);
        }
    }
}

/// Quotes `name` as Spark requires: without backticks it must be ASCII, and not start with a digit.
fn quote_identifier(name: &str) -> String {
    let quoted = quote_name(name);
    let starts_with_digit = name.starts_with(|character: char| character.is_ascii_digit());
    if quoted.starts_with('`') || (name.is_ascii() && !starts_with_digit) {
        quoted.into_owned()
    } else {
        format!("`{name}`")
    }
}
