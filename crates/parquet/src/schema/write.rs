//! Encodes a schema tree as the depth-first list of `SchemaElement`s in a footer.

use bytes::Bytes;
use parquet::file::metadata::ParquetMetaDataReader;
use parquet::schema::types::SchemaDescPtr;

use super::element::{Repetition, SchemaElement};
use super::field::get_field_id;
use super::node::STANDARD_REPEATED_GROUP_NAME;
use super::{Annotation, NodeKind, SCHEMA_LOCATION, SchemaNode};
use crate::error::{DecodeResult, Error, Result};
use crate::thrift::fields::{file_metadata, schema_element};
use crate::thrift::{
    EMPTY_STRUCT, FieldValue, ListBuilder, ThriftReader, WireType, encode_struct, patch_struct,
};
use crate::types::LeafType;

/// The encoded `SchemaElement`s of a schema, in depth-first order.
pub(crate) struct EncodedSchema {
    elements: ListBuilder,
}

impl EncodedSchema {
    /// Encodes `columns` under `root`, the encoded root element of the input file.
    pub(crate) fn new(root: &[u8], columns: &[SchemaNode]) -> Result<Self> {
        let elements = encode_schema(root, columns, SchemaTarget::File)?;
        Ok(Self { elements })
    }

    /// Encodes `columns` under a root element that is named "schema".
    pub(crate) fn with_default_root(columns: &[SchemaNode]) -> Result<Self> {
        Self::new(&encode_default_root(), columns)
    }

    pub(crate) fn as_list(&self) -> &ListBuilder {
        &self.elements
    }

    /// Returns a copy of each encoded element.
    pub(crate) fn split_elements(&self) -> Vec<Bytes> {
        let mut reader = ThriftReader::new(self.elements.encoded_elements());
        std::iter::from_fn(|| reader.skip_value(WireType::STRUCT).ok())
            .map(Bytes::copy_from_slice)
            .collect()
    }

    /// Returns the `path_in_schema` of each leaf.
    pub(crate) fn encode_column_paths(&self) -> DecodeResult<Vec<ListBuilder>> {
        let mut reader = ThriftReader::new(self.elements.encoded_elements());
        let (root, _) = SchemaElement::read(&mut reader)?;
        let mut paths = Vec::new();
        collect_column_paths(&mut reader, root.child_count, &mut Vec::new(), &mut paths)?;
        Ok(paths)
    }
}

/// Reads `field_count` sibling fields from `reader`, and appends the path of each leaf under them
/// to `paths`. `names` has the names of their ancestors.
fn collect_column_paths<'a>(
    reader: &mut ThriftReader<'a>,
    field_count: usize,
    names: &mut Vec<&'a str>,
    paths: &mut Vec<ListBuilder>,
) -> DecodeResult<()> {
    for _ in 0..field_count {
        let (element, _) = SchemaElement::read(reader)?;
        names.push(element.name);
        if element.child_count == 0 {
            let segments = names.iter().map(|name| FieldValue::Binary(name.as_bytes()));
            paths.push(ListBuilder::from_values(WireType::BINARY, segments));
        }
        collect_column_paths(reader, element.child_count, names, paths)?;
        names.pop();
    }
    Ok(())
}

/// Returns the schema of `columns` for the `parquet` crate. It has standard lists and transport
/// types, and the same levels as the schema in the file.
pub(crate) fn build_schema_descriptor(columns: &[SchemaNode]) -> Result<SchemaDescPtr> {
    let elements = encode_schema(&encode_default_root(), columns, SchemaTarget::Transport)?;
    let footer = encode_struct(&[
        (file_metadata::VERSION, FieldValue::I32(1)),
        (file_metadata::SCHEMA, FieldValue::List(&elements)),
    ]);
    ParquetMetaDataReader::decode_schema(&footer)
        .map_err(|error| Error::corrupt(SCHEMA_LOCATION, error))
}

/// Returns whether, by the backward-compatibility rules, a repeated group named `group_name` in a
/// list named `list_name` is the element itself.
pub(super) fn is_legacy_element_name(group_name: &str, list_name: &str) -> bool {
    group_name == "array" || group_name.strip_suffix("_tuple") == Some(list_name)
}

fn encode_default_root() -> Vec<u8> {
    encode_struct(&[(schema_element::NAME, FieldValue::Binary(b"schema"))])
}

/// The consumer of an encoded schema.
#[derive(Clone, Copy, PartialEq)]
enum SchemaTarget {
    /// The footer of an output file. Annotations and unchanged legacy lists are preserved.
    File,
    /// The `parquet` crate, which gets standard lists and transport types.
    Transport,
}

/// Returns the elements of `columns` for `target`, under the encoded element `root`.
fn encode_schema(root: &[u8], columns: &[SchemaNode], target: SchemaTarget) -> Result<ListBuilder> {
    let mut writer = SchemaWriter {
        elements: ListBuilder::new(WireType::STRUCT),
        target,
    };
    writer
        .write_root(root, columns)
        .map_err(|error| error.with_location(SCHEMA_LOCATION))?;
    Ok(writer.elements)
}

struct SchemaWriter {
    elements: ListBuilder,
    target: SchemaTarget,
}

impl SchemaWriter {
    fn write_root(&mut self, root: &[u8], columns: &[SchemaNode]) -> DecodeResult<()> {
        let child_count = FieldValue::I32(columns.len() as i32);
        let changes = [(schema_element::NUM_CHILDREN, child_count)];
        patch_struct(self.elements.start_element(), root, &changes)?;
        self.write_struct_fields(columns)
    }

    /// Writes the `fields` of a struct or of the root. Only here does a list keep its legacy
    /// layout: directly inside a list or a map, that layout could have another meaning.
    fn write_struct_fields(&mut self, fields: &[SchemaNode]) -> DecodeResult<()> {
        for node in fields {
            match &node.legacy_elements {
                Some(legacy_elements) if self.target == SchemaTarget::File => {
                    for encoded in legacy_elements {
                        self.elements.start_element().extend_from_slice(encoded);
                    }
                }
                _ => self.write_standard_layout(node)?,
            }
        }
        Ok(())
    }

    /// Writes `node` and its descendants, with `node` itself in the standard layout.
    fn write_standard_layout(&mut self, node: &SchemaNode) -> DecodeResult<()> {
        let repetition = if node.is_optional {
            Repetition::Optional
        } else {
            Repetition::Required
        };
        self.write_element(node, repetition)?;
        match &node.kind {
            NodeKind::Leaf(_) => Ok(()),
            NodeKind::Struct { .. } => self.write_struct_fields(&node.children),
            NodeKind::List {
                repeated_group_name: group_name,
                repeated_group_id: group_id,
            } => {
                // After a rename, the name of the repeated group may match a legacy rule.
                let name = if is_legacy_element_name(group_name, node.field.name()) {
                    STANDARD_REPEATED_GROUP_NAME
                } else {
                    group_name
                };
                let repeated_group = SchemaElement {
                    name,
                    repetition: Some(Repetition::Repeated),
                    child_count: 1,
                    field_id: *group_id,
                };
                repeated_group.write(self.elements.start_element(), EMPTY_STRUCT)?;
                self.write_standard_layout(&node.children[0])
            }
            NodeKind::Map => {
                let entries = &node.children[0];
                self.write_element(entries, Repetition::Repeated)?;
                for key_or_value in &entries.children {
                    self.write_standard_layout(key_or_value)?;
                }
                Ok(())
            }
        }
    }

    /// Writes only the `SchemaElement` of `node`, with `repetition`.
    fn write_element(&mut self, node: &SchemaNode, repetition: Repetition) -> DecodeResult<()> {
        let element = SchemaElement {
            name: node.field.name(),
            repetition: Some(repetition),
            child_count: node.children.len(),
            field_id: get_field_id(&node.field),
        };
        let output = self.elements.start_element();
        match self.target {
            SchemaTarget::File => element.write(output, &node.annotation),
            SchemaTarget::Transport => element.write(output, &encode_transport_annotation(node)?),
        }
    }
}

/// Returns the annotation of `node` for the `parquet` crate.
fn encode_transport_annotation(node: &SchemaNode) -> DecodeResult<Vec<u8>> {
    Ok(match node.kind {
        NodeKind::Struct { .. } => EMPTY_STRUCT.to_vec(),
        NodeKind::List { .. } => Annotation::encode_list(),
        NodeKind::Map => Annotation::encode_map(),
        NodeKind::Leaf(_) => LeafType::parse(&node.annotation)?
            .to_transport()
            .to_annotation(),
    })
}
