//! Parses and encodes a `SchemaElement`.

use nestwright_schema_ops::annotation::VARIANT_EXTENSION;

use crate::error::{DecodeError, DecodeResult};
use crate::thrift::enums::{converted_type, physical_type};
use crate::thrift::fields::{logical_type, schema_element, variant_type};
use crate::thrift::{
    EMPTY_STRUCT, FieldValue, ThriftReader, WireType, encode_struct, patch_struct,
};

/// The extension name of a group whose logical type has no Arrow extension type.
const ANNOTATED_GROUP_EXTENSION: &str = "parquet.annotated_group";

/// `FieldRepetitionType`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Repetition {
    Required = 0,
    Optional = 1,
    Repeated = 2,
}

impl Repetition {
    fn read(reader: &mut ThriftReader, wire_type: WireType) -> DecodeResult<Self> {
        let offset = reader.byte_offset();
        match reader.read_i64(wire_type)? {
            0 => Ok(Self::Required),
            1 => Ok(Self::Optional),
            2 => Ok(Self::Repeated),
            id => Err(
                DecodeError::value_out_of_range("repetition type", 0..=2, id).with_offset(offset),
            ),
        }
    }
}

/// The fields of a `SchemaElement` that steps change. All others form its annotation.
#[derive(Clone, Copy)]
pub(super) struct SchemaElement<'a> {
    pub name: &'a str,
    pub repetition: Option<Repetition>,
    pub child_count: usize,
    pub field_id: Option<i32>,
}

impl<'a> SchemaElement<'a> {
    /// Reads one element from `reader`, and returns it with its annotation.
    pub(super) fn read(reader: &mut ThriftReader<'a>) -> DecodeResult<(Self, Vec<u8>)> {
        use schema_element::*;
        let mut name = None;
        let mut repetition = None;
        let mut child_count = 0;
        let mut field_id = None;
        let annotation = reader.read_struct_with_passthrough(
            WireType::STRUCT,
            |reader, thrift_id, wire_type| {
                match thrift_id {
                    REPETITION_TYPE => repetition = Some(Repetition::read(reader, wire_type)?),
                    NAME => name = Some(read_name(reader, wire_type)?),
                    NUM_CHILDREN => child_count = reader.read_size(wire_type)?,
                    FIELD_ID => field_id = Some(reader.read_i32(wire_type)?),
                    _ => {}
                }
                Ok(())
            },
        )?;
        let element = Self {
            name: name.ok_or_else(|| DecodeError::missing_field("SchemaElement.name"))?,
            repetition,
            child_count,
            field_id,
        };
        Ok((element, annotation))
    }

    /// Appends this element, with the fields of `annotation`, to `output`.
    pub(super) fn write(&self, output: &mut Vec<u8>, annotation: &[u8]) -> DecodeResult<()> {
        use schema_element::*;
        let repetition = match self.repetition {
            Some(repetition) => FieldValue::I32(repetition as i32),
            None => FieldValue::Absent,
        };
        let child_count = match self.child_count {
            0 => FieldValue::Absent,
            count => FieldValue::I32(count as i32),
        };
        let fields = [
            (REPETITION_TYPE, repetition),
            (NAME, FieldValue::Binary(self.name.as_bytes())),
            (NUM_CHILDREN, child_count),
            (
                FIELD_ID,
                self.field_id.map_or(FieldValue::Absent, FieldValue::I32),
            ),
        ];
        patch_struct(output, annotation, &fields)
    }

    pub(super) fn is_repeated(&self) -> bool {
        self.repetition == Some(Repetition::Repeated)
    }
}

fn read_name<'a>(reader: &mut ThriftReader<'a>, wire_type: WireType) -> DecodeResult<&'a str> {
    let offset = reader.byte_offset();
    let bytes = reader.read_binary(wire_type)?;
    str::from_utf8(bytes).map_err(|_| {
        let message = format!(
            "expected a UTF-8 field name, found \"{}\"",
            bytes.escape_ascii()
        );
        DecodeError::invalid(message).with_offset(offset)
    })
}

/// The ids of the physical, converted and logical type in an annotation, without their parameters.
#[derive(Clone, Copy, Default)]
pub(crate) struct Annotation {
    physical_type: Option<i32>,
    converted_type: Option<i32>,
    /// The field id of the member of the `LogicalType` union.
    logical_type: Option<i16>,
}

impl Annotation {
    /// Parses the type ids in `encoded`. An id with the wrong wire type counts as absent here;
    /// parsing the type of a leaf reports it.
    pub(crate) fn from_encoded(encoded: &[u8]) -> Self {
        use schema_element::*;
        let mut annotation = Self::default();
        _ = ThriftReader::new(encoded).read_struct(
            WireType::STRUCT,
            |reader, field_id, wire_type| {
                match field_id {
                    TYPE => annotation.physical_type = Some(reader.read_i32(wire_type)?),
                    CONVERTED_TYPE => annotation.converted_type = Some(reader.read_i32(wire_type)?),
                    LOGICAL_TYPE => {
                        reader.read_struct(wire_type, |_, member_id, _| {
                            annotation.logical_type = Some(member_id);
                            Ok(())
                        })?;
                    }
                    _ => {}
                }
                Ok(())
            },
        );
        annotation
    }

    /// Returns the encoded annotation of a list.
    pub(super) fn encode_list() -> Vec<u8> {
        encode_group_annotation(
            FieldValue::I32(converted_type::LIST),
            logical_type::LIST,
            EMPTY_STRUCT,
        )
    }

    /// Returns the encoded annotation of a map.
    pub(super) fn encode_map() -> Vec<u8> {
        encode_group_annotation(
            FieldValue::I32(converted_type::MAP),
            logical_type::MAP,
            EMPTY_STRUCT,
        )
    }

    /// Returns the encoded annotation of a Variant group.
    pub(super) fn encode_variant() -> Vec<u8> {
        let parameters = encode_struct(&[(variant_type::SPECIFICATION_VERSION, FieldValue::I8(1))]);
        encode_group_annotation(FieldValue::Absent, logical_type::VARIANT, &parameters)
    }

    pub(super) fn is_primitive(self) -> bool {
        self.physical_type.is_some()
    }

    pub(super) fn is_list(self) -> bool {
        self.logical_type == Some(logical_type::LIST)
            || self.converted_type == Some(converted_type::LIST)
    }

    pub(super) fn is_map(self) -> bool {
        self.logical_type == Some(logical_type::MAP)
            || matches!(
                self.converted_type,
                Some(converted_type::MAP | converted_type::MAP_KEY_VALUE)
            )
    }

    pub(crate) fn is_int96(self) -> bool {
        self.physical_type == Some(physical_type::INT96)
    }

    /// Returns whether the logical type is `FILE`, whose values may be offsets into the same file.
    pub(crate) fn is_file_type(self) -> bool {
        self.logical_type == Some(logical_type::FILE)
    }

    /// For a group that is not a list or a map, returns the extension name that makes steps treat
    /// it as a leaf. Returns `None` if it has no logical type.
    pub(crate) fn extension_name(self) -> Option<&'static str> {
        Some(match self.logical_type? {
            logical_type::VARIANT => VARIANT_EXTENSION,
            _ => ANNOTATED_GROUP_EXTENSION,
        })
    }
}

/// Returns an annotation with `converted_type`, and with the encoded `parameters` as the member
/// `member_id` of the `LogicalType` union.
fn encode_group_annotation(
    converted_type: FieldValue,
    member_id: i16,
    parameters: &[u8],
) -> Vec<u8> {
    let logical_type = encode_struct(&[(member_id, FieldValue::Struct(parameters))]);
    encode_struct(&[
        (schema_element::CONVERTED_TYPE, converted_type),
        (
            schema_element::LOGICAL_TYPE,
            FieldValue::Struct(&logical_type),
        ),
    ])
}
