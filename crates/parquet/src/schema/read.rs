//! Builds the schema tree from the depth-first list of `SchemaElement`s in a footer.
//!
//! Lists are recognized by the backward-compatibility rules in the format's `LogicalTypes.md`, and
//! each becomes a node of the standard three-level layout. [`crate::types`] maps each leaf to its
//! Arrow type.
//!
//! Every `embedded_field` parameter is the corresponding field of the embedded schema, if any.

use std::collections::BTreeSet;
use std::sync::Arc;

use arrow_schema::{Field, FieldRef, Schema};
use bytes::Bytes;
use nestwright_schema_ops::plan::Shape;

use super::element::{Repetition, SchemaElement};
use super::field::{build_group_node, get_list_element, get_map_entries};
use super::leaf_builder::LeafBuilder;
use super::retype::apply_spark_types;
use super::write::is_legacy_element_name;
use super::{Annotation, NodeKind, SCHEMA_LOCATION, SchemaNode};
use crate::error::{DecodeError, DecodeResult, Error, Limit, Result};
use crate::footer::KeyValue;
use crate::thrift::ThriftReader;

/// The maximum number of children to allocate for before they are read.
const MAX_PREALLOCATED_CHILDREN: usize = 1024;

/// Everything that determines the Arrow fields of a file.
#[derive(Clone, Copy)]
pub(crate) struct SchemaSource<'a> {
    /// The encoded `SchemaElement`s, in depth-first order.
    pub elements: &'a [Bytes],
    /// The encoded `ColumnOrder` of each leaf.
    pub column_orders: Option<&'a [Bytes]>,
    pub embedded_schema: Option<&'a Schema>,
    pub key_value_metadata: &'a [KeyValue],
    /// The indices of the INT96 leaves to read as microseconds.
    pub microsecond_leaves: &'a BTreeSet<usize>,
}

/// Parses and validates the schema in `source`, and returns its top-level fields.
pub(crate) fn read_schema(source: SchemaSource) -> Result<Vec<SchemaNode>> {
    let mut reader = SchemaReader {
        elements: source.elements,
        next_index: 0,
        leaves: LeafBuilder::new(
            source.column_orders,
            source.key_value_metadata,
            source.microsecond_leaves,
        ),
    };
    let root = reader.next_element()?;
    let embedded_fields = source.embedded_schema.map(|schema| &schema.fields()[..]);
    let mut columns =
        reader.read_children(root.element.child_count, embedded_fields, Nesting::ROOT)?;
    check_count("schema elements", reader.next_index, source.elements.len())?;
    if let Some(column_orders) = source.column_orders {
        check_count(
            "column orders",
            reader.leaves.leaf_count(),
            column_orders.len(),
        )?;
    }
    apply_spark_types(&mut columns, source.key_value_metadata);
    Ok(columns)
}

/// Checks that the schema has the `expected` number of `subject`.
fn check_count(subject: &'static str, expected: usize, actual: usize) -> Result<()> {
    if actual != expected {
        let error = DecodeError::count_mismatch(subject, expected as u64, actual as u64);
        return Err(error.with_location(SCHEMA_LOCATION));
    }
    Ok(())
}

struct ParsedElement<'a> {
    element: SchemaElement<'a>,
    annotation: Vec<u8>,
    /// The index in the footer's list of elements.
    index: usize,
}

/// Converts `error` to an [`Error`] at `element`, which has `index` in the list of elements.
#[cold]
fn add_element_location(error: DecodeError, element: &SchemaElement, index: usize) -> Error {
    error.with_location(format!("schema element {index} ({:?})", element.name))
}

/// How deep in the schema a field is.
#[derive(Clone, Copy)]
struct Nesting {
    /// The number of optional and repeated fields that have been entered.
    definition_level: u8,
    /// The number of structs, lists and maps that have been entered.
    depth: usize,
}

impl Nesting {
    const ROOT: Self = Self {
        definition_level: 0,
        depth: 0,
    };

    /// Returns the nesting of the fields of a struct, or an error beyond the depth limit.
    fn enter_struct(self) -> Result<Self> {
        let depth = self.depth + 1;
        Limit::NestingDepth
            .check_value(depth as u64)
            .map_err(|error| error.with_location(SCHEMA_LOCATION))?;
        Ok(Self { depth, ..self })
    }

    /// Returns the nesting of the contents of a list or a map, or an error beyond the depth limit.
    fn enter_repeated(self) -> Result<Self> {
        Ok(self.enter_struct()?.add_level())
    }

    fn add_level(self) -> Self {
        Self {
            definition_level: self.definition_level + 1,
            ..self
        }
    }
}

/// A recursive descent parser over encoded `SchemaElement`s.
struct SchemaReader<'a> {
    elements: &'a [Bytes],
    /// The index of the next element to read.
    next_index: usize,
    leaves: LeafBuilder<'a>,
}

impl<'a> SchemaReader<'a> {
    /// Parses the next element without consuming it.
    fn peek_element(&self) -> Result<ParsedElement<'a>> {
        let index = self.next_index;
        let Some(encoded) = self.elements.get(index) else {
            let count = index as u64;
            let error = DecodeError::count_mismatch("schema elements", count + 1, count);
            return Err(error.with_location(SCHEMA_LOCATION));
        };
        let (element, annotation) = SchemaElement::read(&mut ThriftReader::new(encoded))
            .map_err(|error| error.with_location(format!("schema element {index}")))?;
        Ok(ParsedElement {
            element,
            annotation,
            index,
        })
    }

    fn next_element(&mut self) -> Result<ParsedElement<'a>> {
        let parsed = self.peek_element()?;
        self.next_index += 1;
        Ok(parsed)
    }

    /// Reads the next `child_count` fields. Each uses the one of `embedded_fields` at its index, if
    /// the counts and the names match.
    fn read_children(
        &mut self,
        child_count: usize,
        embedded_fields: Option<&'a [FieldRef]>,
        nesting: Nesting,
    ) -> Result<Vec<SchemaNode>> {
        let embedded_fields = embedded_fields.filter(|fields| fields.len() == child_count);
        let mut children = Vec::with_capacity(child_count.min(MAX_PREALLOCATED_CHILDREN));
        for index in 0..child_count {
            let parsed = self.next_element()?;
            let embedded_field = embedded_fields
                .map(|fields| &fields[index])
                .filter(|field| field.name() == parsed.element.name);
            children.push(self.read_field(parsed, embedded_field, nesting)?);
        }
        Ok(children)
    }

    /// Reads the field that starts with the element `parsed`. `nesting` excludes its repetition.
    fn read_field(
        &mut self,
        parsed: ParsedElement<'a>,
        embedded_field: Option<&'a FieldRef>,
        nesting: Nesting,
    ) -> Result<SchemaNode> {
        match parsed.element.repetition {
            Some(Repetition::Required) => self.read_type(parsed, embedded_field, nesting),
            Some(Repetition::Optional) => {
                self.read_type(parsed, embedded_field, nesting.add_level())
            }
            // Outside a list or a map, a repeated field is a required list of required elements.
            Some(Repetition::Repeated) => {
                let list = parsed.element;
                let first_index = parsed.index;
                let mut repeated = parsed;
                repeated.element.field_id = None;
                self.read_legacy_list(&list, first_index, repeated, embedded_field, nesting)
            }
            None => Err(add_element_location(
                DecodeError::missing_field("SchemaElement.repetition_type"),
                &parsed.element,
                parsed.index,
            )),
        }
    }

    /// Reads the leaf, struct, list or map that the annotation of `parsed` declares. `nesting`
    /// includes its repetition.
    fn read_type(
        &mut self,
        parsed: ParsedElement<'a>,
        embedded_field: Option<&'a FieldRef>,
        nesting: Nesting,
    ) -> Result<SchemaNode> {
        let annotation = Annotation::from_encoded(&parsed.annotation);
        if parsed.element.child_count == 0 {
            if !annotation.is_primitive() {
                let reason = "it is a group without fields, which Parquet forbids";
                return Err(Error::unsupported_field(parsed.element.name, reason));
            }
            let element = &parsed.element;
            return self
                .leaves
                .build_next_leaf(
                    element,
                    parsed.annotation,
                    embedded_field,
                    nesting.definition_level,
                )
                .map_err(|error| add_element_location(error, element, parsed.index));
        }
        if annotation.is_list() || annotation.is_map() {
            return self.read_list_or_map(parsed, annotation.is_map(), embedded_field, nesting);
        }
        let embedded_shape = embedded_field.map(|field| Shape::from_data_type(field.data_type()));
        let (embedded_field, embedded_children) = match embedded_shape {
            Some(Shape::Struct(children)) => (embedded_field, Some(children)),
            _ => (None, None),
        };
        let child_count = parsed.element.child_count;
        let children =
            self.read_children(child_count, embedded_children, nesting.enter_struct()?)?;
        Ok(build_group_node(
            &parsed.element,
            parsed.annotation,
            NodeKind::STRUCT,
            children,
            embedded_field,
            nesting.definition_level,
        ))
    }

    /// Reads the contents of the group `parsed`, which is annotated as a list or, if `is_map`, as
    /// a map. `nesting` includes its repetition.
    fn read_list_or_map(
        &mut self,
        parsed: ParsedElement<'a>,
        is_map: bool,
        embedded_field: Option<&'a FieldRef>,
        nesting: Nesting,
    ) -> Result<SchemaNode> {
        let group = &parsed.element;
        let repeated = self.next_element()?;
        let inner_nesting = nesting.enter_repeated()?;
        check_single_repeated_child(group, &repeated.element)
            .map_err(|error| add_element_location(error, group, parsed.index))?;

        let (kind, child) = if is_map && repeated.element.child_count == 2 {
            let embedded_entries = embedded_field.and_then(get_map_entries);
            let entries = self.read_map_entries(repeated, embedded_entries, inner_nesting)?;
            (NodeKind::Map, entries)
        } else if repeated.element.child_count != 1
            || self.peek_element()?.element.is_repeated()
            || is_legacy_element_name(repeated.element.name, group.name)
        {
            return self.read_legacy_list(group, parsed.index, repeated, embedded_field, nesting);
        } else {
            // This is a standard list, or a map without values, which is a list of its keys.
            let kind = NodeKind::List {
                repeated_group_name: repeated.element.name.into(),
                repeated_group_id: repeated.element.field_id,
            };
            let element = self.next_element()?;
            let embedded_element = embedded_field.and_then(get_list_element);
            (
                kind,
                self.read_field(element, embedded_element, inner_nesting)?,
            )
        };
        Ok(build_group_node(
            group,
            parsed.annotation,
            kind,
            vec![child],
            embedded_field,
            nesting.definition_level,
        ))
    }

    /// Reads the key and the value in the `repeated` group of a map, and returns their struct.
    fn read_map_entries(
        &mut self,
        repeated: ParsedElement<'a>,
        embedded_field: Option<&'a FieldRef>,
        nesting: Nesting,
    ) -> Result<SchemaNode> {
        let embedded_children = match embedded_field {
            Some(entries) => Shape::from_data_type(entries.data_type()).children(),
            None => &[],
        };
        let key = self.next_element()?;
        let mut key = self.read_field(key, embedded_children.first(), nesting)?;
        key.field = Arc::new(Field::clone(&key.field).with_nullable(false));
        let value = self.next_element()?;
        let value = self.read_field(value, embedded_children.get(1), nesting)?;
        Ok(build_group_node(
            &repeated.element,
            repeated.annotation,
            NodeKind::STRUCT,
            vec![key, value],
            embedded_field,
            nesting.definition_level,
        ))
    }

    /// Reads a list in a legacy layout, in which the `repeated` field is the required element.
    ///
    /// `list` has the name, nullability and field id of the list, and `nesting` includes that
    /// nullability. `first_index` is the index of its first `SchemaElement`.
    fn read_legacy_list(
        &mut self,
        list: &SchemaElement,
        first_index: usize,
        mut repeated: ParsedElement<'a>,
        embedded_field: Option<&'a FieldRef>,
        nesting: Nesting,
    ) -> Result<SchemaNode> {
        repeated.element.name = "element";
        let embedded_element = embedded_field.and_then(get_list_element);
        let element = self.read_type(repeated, embedded_element, nesting.enter_repeated()?)?;
        let mut node = build_group_node(
            list,
            Annotation::encode_list(),
            NodeKind::new_list(),
            vec![element],
            embedded_field,
            nesting.definition_level,
        );
        node.legacy_elements = Some(self.elements[first_index..self.next_index].to_vec());
        Ok(node)
    }
}

/// Checks that the list or map `group` has only `first_child`, and that this child is repeated.
fn check_single_repeated_child(
    group: &SchemaElement,
    first_child: &SchemaElement,
) -> DecodeResult<()> {
    if group.child_count != 1 {
        let child_count = group.child_count as u64;
        return Err(DecodeError::count_mismatch(
            "child fields in a list or map",
            1,
            child_count,
        ));
    }
    match first_child.repetition {
        Some(Repetition::Repeated) => Ok(()),
        Some(repetition) => Err(DecodeError::invalid(format!(
            "expected the child of a list or map to be Repeated, found {repetition:?}"
        ))),
        None => Err(DecodeError::missing_field("SchemaElement.repetition_type")),
    }
}
