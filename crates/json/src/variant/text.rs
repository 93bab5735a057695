//! Writes Variant values as JSON text.

use std::fmt::Write;

use arrow_array::Array;
use arrow_cast::base64::{BASE64_STANDARD, Engine};
use arrow_schema::{DataType, Field};
use jiter::JsonWriter;
use nestwright_schema_ops::plan::Shape;
use nestwright_schema_ops::value::TemporalFormatter;
use uuid::Uuid;

use super::reader::{Value, VariantReader};
use super::scalar::Scalar;
use crate::error::Error;
use crate::field_names::{FieldNames, KeyMatch};

/// Encodes the values of one Variant array as JSON, in any order.
///
/// Keys are sorted, decimals have no trailing zeros, and other scalars have the same text as the
/// Arrow type that corresponds to them.
pub struct VariantEncoder<'a> {
    reader: VariantReader<'a>,
    target: Target<'a>,
    /// The buffer for the text of one scalar.
    scalar_text: String,
}

impl<'a> VariantEncoder<'a> {
    /// Creates the encoder of `array`, which may be shredded.
    ///
    /// # Errors
    ///
    /// If the type of `array` is not the storage type of a Variant.
    pub fn new(array: &'a dyn Array) -> Result<Self, Error> {
        Ok(Self {
            reader: VariantReader::new(array)?,
            target: Target::Other,
            scalar_text: String::new(),
        })
    }

    /// Adapts the text for a [`JsonDecoder`](crate::JsonDecoder) of `field`: a float widens to a
    /// double exactly, and a string converts to binary as its UTF-8 bytes. If `drop_extra` is set,
    /// the keys that a struct in `field` lacks are omitted.
    #[must_use]
    pub fn with_target(self, field: &'a Field, drop_extra: bool) -> Self {
        Self {
            target: Target::new(field.data_type(), drop_extra),
            ..self
        }
    }

    /// Appends the value at `index` to `output` as one JSON document, without whitespace.
    ///
    /// # Errors
    ///
    /// If the value violates the Variant specification.
    pub fn encode_value(&mut self, index: usize, output: &mut Vec<u8>) -> Result<(), Error> {
        let mut writer = JsonWriter::new(output);
        self.write_value(index, &mut writer)?;
        writer.finish();
        Ok(())
    }

    pub(crate) fn write_value(
        &mut self,
        index: usize,
        writer: &mut JsonWriter,
    ) -> Result<(), Error> {
        match self.reader.read_value(index)? {
            Some(value) => write_json(value, &mut self.target, &mut self.scalar_text, writer),
            None => Ok(writer.write_null()?),
        }
    }
}

/// The type that a value's text will be decoded as, where it affects that text.
enum Target<'a> {
    Struct {
        names: FieldNames<&'a str>,
        fields: Vec<Self>,
        drop_extra: bool,
    },
    /// A map, with the target of its values.
    Map(Box<Self>),
    List(Box<Self>),
    Double,
    Binary,
    Other,
}

impl<'a> Target<'a> {
    fn new(data_type: &'a DataType, drop_extra: bool) -> Self {
        use DataType::*;
        let build_child = |field: &'a Field| Self::new(field.data_type(), drop_extra);
        match (data_type, Shape::from_data_type(data_type)) {
            (_, Shape::Struct(fields)) => {
                let mut names = FieldNames::default();
                for field in fields {
                    names.add_name(field.name().as_str());
                }
                Self::Struct {
                    names,
                    fields: fields.iter().map(|field| build_child(field)).collect(),
                    drop_extra,
                }
            }
            (Map(entries, _), _) if let [_, value] = Shape::from_field(entries).children() => {
                Self::Map(Box::new(build_child(value)))
            }
            (_, Shape::List(element)) => Self::List(Box::new(build_child(element))),
            (Dictionary(_, value_type), _) => Self::new(value_type, drop_extra),
            (RunEndEncoded(_, values), _) => build_child(values),
            (Float64, _) => Self::Double,
            (Binary | LargeBinary | BinaryView, _) => Self::Binary,
            _ => Self::Other,
        }
    }
}

fn write_json(
    value: Value,
    target: &mut Target,
    scalar_text: &mut String,
    writer: &mut JsonWriter,
) -> Result<(), Error> {
    let mut no_target = Target::Other;
    match value {
        Value::Scalar(scalar) => write_scalar(scalar, target, scalar_text, writer),
        Value::Array(elements) => {
            let element_target = match target {
                Target::List(element_target) => element_target,
                _ => &mut no_target,
            };
            writer.start_array()?;
            elements
                .visit_elements(|value| write_json(value, element_target, scalar_text, writer))?;
            Ok(writer.end_array()?)
        }
        Value::Object(object) => {
            let mut expected_index = 0;
            writer.start_object()?;
            object.visit_fields(|key, value| {
                let field_target = match target {
                    Target::Struct {
                        names,
                        fields,
                        drop_extra,
                    } => match names.find_key(key, expected_index) {
                        KeyMatch::Field(index) => {
                            expected_index = index + 1;
                            &mut fields[index]
                        }
                        KeyMatch::Unknown(_) if *drop_extra => return Ok(()),
                        KeyMatch::Unknown(_) => &mut no_target,
                    },
                    Target::Map(value_target) => value_target,
                    _ => &mut no_target,
                };
                writer.write_key(key)?;
                write_json(value, field_target, scalar_text, writer)
            })?;
            Ok(writer.end_object()?)
        }
    }
}

/// Writes `scalar` for `target`, and uses `text` as a buffer.
#[inline]
fn write_scalar(
    scalar: Scalar,
    target: &Target,
    text: &mut String,
    writer: &mut JsonWriter,
) -> Result<(), Error> {
    let scalar = match (scalar, target) {
        (Scalar::Float(value), Target::Double) => Scalar::Double(value.into()),
        (Scalar::String(value), Target::Binary) => Scalar::Binary(value.as_bytes()),
        _ => scalar,
    };
    text.clear();
    let result = match scalar {
        Scalar::Null => writer.write_null(),
        Scalar::Boolean(value) => writer.write_bool(value),
        Scalar::Integer(value) => writer.write_i64(value),
        Scalar::Float(value) if value.is_finite() => writer.write_f32(value),
        Scalar::Float(value) => writer.write_str(format_non_finite(value.into())),
        Scalar::Double(value) if value.is_finite() => writer.write_f64(value),
        Scalar::Double(value) => writer.write_str(format_non_finite(value)),
        Scalar::String(value) => writer.write_str(value),
        Scalar::Decimal(decimal) => {
            // Writing to a `String` cannot fail.
            let _ = write!(text, "{}", decimal.validate()?);
            writer.write_raw(text)
        }
        Scalar::Temporal(temporal_type, value) => {
            temporal_type.check_range(value)?;
            if let Some(formatter) = TemporalFormatter::new(temporal_type.to_data_type()) {
                formatter.write(value, text)?;
            }
            writer.write_str(text)
        }
        Scalar::Binary(bytes) => {
            BASE64_STANDARD.encode_string(bytes, text);
            writer.write_str(text)
        }
        Scalar::Uuid(bytes) => {
            let uuid = Uuid::from_bytes(bytes).hyphenated();
            writer.write_str(uuid.encode_lower(&mut Uuid::encode_buffer()))
        }
    };
    Ok(result?)
}

/// Returns the string that stands for `value`, which is NaN or an infinity.
fn format_non_finite(value: f64) -> &'static str {
    match value {
        f64::INFINITY => "Infinity",
        f64::NEG_INFINITY => "-Infinity",
        _ => "NaN",
    }
}
