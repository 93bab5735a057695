//! Parses Spark DDL to Arrow schemas and types.

use std::sync::Arc;

use arrow_schema::extension::EXTENSION_TYPE_NAME_KEY;
use arrow_schema::{DataType, Field, Schema};

use super::error::{ParseError, format_depth_error};
use super::keys::COMMENT_KEY;
use super::leaf_parser::{parse_arrow_type, parse_spark_leaf_type, parse_spatial_type};
use super::tokenizer::{Tokenizer, strip_byte_order_mark};
use crate::annotation::{UUID_EXTENSION, VARIANT_EXTENSION};
use crate::types::MAX_DEPTH;

/// Parses a type in Spark DDL, or by its Arrow name.
///
/// Fields are nullable unless they are declared `NOT NULL`, which is also accepted for a list's
/// element and a map's value. `timestamp` is microseconds in UTC. Lists and maps have Parquet's
/// wrapper names: `element`, and `key_value` with `key` and `value`.
///
/// ```
/// use arrow_schema::{DataType, TimeUnit};
/// use nestwright_schema_ops::text::parse_type;
///
/// assert_eq!(parse_type("DECIMAL(9, 2)"), Ok(DataType::Decimal128(9, 2)));
/// assert_eq!(parse_type("Duration(ms)"), Ok(DataType::Duration(TimeUnit::Millisecond)));
/// ```
///
/// # Errors
///
/// If `text` is not exactly one type, or is an extension type, which only a field can have.
pub fn parse_type(text: &str) -> Result<DataType, ParseError> {
    let mut tokenizer = Tokenizer::new(text);
    let field = parse_field_type(&mut tokenizer, String::new(), 0)?;
    if field.extension_type_name().is_some() {
        return Err(Tokenizer::new(text).build_error(
            "`uuid`, `variant`, `geometry` and `geography` can only be the type of a field in a \
             schema or a struct",
        ));
    }
    tokenizer.expect_end("the end of the type")?;
    Ok(field.data_type().clone())
}

/// Parses a schema in Spark DDL: `name type [NOT NULL] [COMMENT 'text'], …`, optionally in
/// parentheses or in `struct<…>`.
///
/// A comment is stored in the field's metadata, under `comment`.
///
/// # Errors
///
/// If `text` is not exactly one schema.
pub fn parse_ddl(text: &str) -> Result<Schema, ParseError> {
    let mut tokenizer = Tokenizer::new(strip_byte_order_mark(text));
    let mut lookahead = tokenizer;
    let fields = if lookahead.consume_keywords("struct") && lookahead.consume_symbol('<') {
        tokenizer = lookahead;
        parse_fields_until(&mut tokenizer, '>', 0)?
    } else if tokenizer.consume_symbol('(') {
        parse_fields_until(&mut tokenizer, ')', 0)?
    } else {
        parse_fields(&mut tokenizer, 0)?
    };
    tokenizer.consume_symbol(';');
    tokenizer.expect_end("`,` or the end of the schema")?;
    Ok(Schema::new(fields))
}

/// Parses `text` as one type, which may be an extension type. Returns an unnamed, nullable field.
pub(super) fn parse_unnamed_field(text: &str) -> Result<Field, ParseError> {
    let mut tokenizer = Tokenizer::new(text);
    let field = parse_field_type(&mut tokenizer, String::new(), 0)?;
    tokenizer.expect_end("the end of the type")?;
    Ok(field)
}

/// Returns the type of a list of `element`, with Parquet's wrapper name.
pub(super) fn build_list_type(element: Field) -> DataType {
    DataType::List(Arc::new(element.with_name("element")))
}

/// Returns the type of a map from `key` to `value`, with Parquet's wrapper names.
pub(super) fn build_map_type(key: Field, value: Field) -> DataType {
    let key = key.with_name("key").with_nullable(false);
    let value = value.with_name("value");
    let entries = Field::new_struct("key_value", vec![key, value], false);
    DataType::Map(Arc::new(entries), false)
}

/// Parses zero or more fields at nesting level `depth`, and then `terminator`.
fn parse_fields_until(
    tokenizer: &mut Tokenizer,
    terminator: char,
    depth: usize,
) -> Result<Vec<Field>, ParseError> {
    if tokenizer.consume_symbol(terminator) {
        return Ok(Vec::new());
    }
    let fields = parse_fields(tokenizer, depth)?;
    if !tokenizer.consume_symbol(terminator) {
        return Err(tokenizer.build_unexpected_token_error(&format!("`,` or `{terminator}`")));
    }
    Ok(fields)
}

/// Parses one or more comma-separated fields at nesting level `depth`. A trailing comma is allowed.
fn parse_fields(tokenizer: &mut Tokenizer, depth: usize) -> Result<Vec<Field>, ParseError> {
    let mut fields = Vec::new();
    loop {
        let name = tokenizer.read_name()?;
        tokenizer.consume_symbol(':');
        fields.push(parse_field_definition(tokenizer, name, depth)?);
        if !tokenizer.consume_symbol(',')
            || matches!(tokenizer.peek_char(), None | Some('>' | ')' | ';'))
        {
            return Ok(fields);
        }
    }
}

/// Parses the type of the field `name`, and any `NOT NULL` and `COMMENT` clauses.
fn parse_field_definition(
    tokenizer: &mut Tokenizer,
    name: String,
    depth: usize,
) -> Result<Field, ParseError> {
    let mut field = parse_field_type(tokenizer, name, depth)?;
    loop {
        if tokenizer.consume_keywords("not null") {
            field.set_nullable(false);
        } else if tokenizer.consume_keywords("comment") {
            let comment = tokenizer.read_string()?;
            field.metadata_mut().insert(COMMENT_KEY, comment);
        } else {
            return Ok(field);
        }
    }
}

/// Parses a type inside `depth` structs, lists and maps. Returns a nullable field named `name`.
fn parse_field_type(
    tokenizer: &mut Tokenizer,
    name: String,
    depth: usize,
) -> Result<Field, ParseError> {
    if depth > MAX_DEPTH {
        return Err(tokenizer.build_error(format_depth_error()));
    }
    let start = *tokenizer;
    let keyword = tokenizer.read_word().to_ascii_lowercase();
    let spark_type = match keyword.as_str() {
        // With parentheses, these are the names of Arrow types.
        "struct" | "map" | "timestamp" | "interval" if tokenizer.peek_char() == Some('(') => None,
        "struct" => {
            tokenizer.expect_symbol('<')?;
            let fields = parse_fields_until(tokenizer, '>', depth + 1)?;
            Some(DataType::Struct(fields.into()))
        }
        "array" => {
            tokenizer.expect_symbol('<')?;
            let element = parse_field_definition(tokenizer, String::new(), depth + 1)?;
            tokenizer.expect_symbol('>')?;
            Some(build_list_type(element))
        }
        "map" => {
            tokenizer.expect_symbol('<')?;
            let key = parse_field_definition(tokenizer, String::new(), depth + 1)?;
            tokenizer.expect_symbol(',')?;
            let value = parse_field_definition(tokenizer, String::new(), depth + 1)?;
            tokenizer.expect_symbol('>')?;
            Some(build_map_type(key, value))
        }
        "variant" => return Ok(build_variant_field(name)),
        "uuid" => {
            let field = Field::new(name, DataType::FixedSizeBinary(16), true);
            return Ok(field.with_metadata([(EXTENSION_TYPE_NAME_KEY, UUID_EXTENSION)]));
        }
        "geometry" | "geography" => {
            let metadata = parse_spatial_type(tokenizer, keyword == "geography")?.to_metadata();
            return Ok(Field::new(name, DataType::Binary, true).with_metadata(metadata));
        }
        _ => parse_spark_leaf_type(tokenizer, &keyword)?,
    };
    let data_type = match spark_type {
        Some(data_type) => data_type,
        None => {
            *tokenizer = start;
            parse_arrow_type(tokenizer, depth)?
        }
    };
    Ok(Field::new(name, data_type, true))
}

/// Returns a nullable, unshredded Variant field named `name`.
fn build_variant_field(name: String) -> Field {
    let children = vec![
        Field::new("metadata", DataType::Binary, false),
        Field::new("value", DataType::Binary, false),
    ];
    Field::new_struct(name, children, true)
        .with_metadata([(EXTENSION_TYPE_NAME_KEY, VARIANT_EXTENSION)])
}
