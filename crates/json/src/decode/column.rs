//! Builders for struct, list, map and leaf arrays, which consume values from a parser.
//!
//! A column is padded with nulls only when its next value arrives, so a missing key costs no time.
//! Each `slot_count` parameter is the decoder's running total of array slots. A function that is
//! not inlined takes the parser by value and returns it, so that it stays in registers.

use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::{ArrayRef, ListArray, MapArray, StructArray, make_array};
use arrow_buffer::{NullBuffer, OffsetBuffer};
use arrow_cast::{CastOptions, cast_with_options};
use arrow_schema::{DataType, Field, FieldRef, Fields};
use nestwright_schema_ops::annotation::JSON_EXTENSION;
use nestwright_schema_ops::plan::{MAX_DEPTH, Shape};
use nestwright_schema_ops::value::source_text;

use super::buffers::{ByteValues, NullBitmap};
use super::options::DecodeOptions;
use super::scalar::ScalarBuilder;
use super::source_text::SourceTextBuilder;
use crate::error::{Error, ErrorKind};
use crate::field_names::{FieldNames, KeyMatch};
use crate::parser::Parser;
use crate::source_text_plan::DECLARED_TYPE_KEY;
use crate::variant::{VariantColumnBuilder, is_variant};

/// The maximum number of slots. Without it, one short array of empty objects could need any
/// amount of memory for its nulls.
const MAX_SLOT_COUNT: usize = 1 << 28;

/// Builds the array of one field.
pub(super) struct ColumnBuilder<'a> {
    field: &'a Field,
    /// The type of the field, or of its values if it is dictionary or run-end encoded.
    value_type: &'a DataType,
    is_required: bool,
    /// The number of values, without the trailing nulls that have not been appended yet.
    length: usize,
    nulls: NullBitmap,
    values: ValueBuilder<'a>,
}

enum ValueBuilder<'a> {
    Scalar(ScalarBuilder),
    Struct(StructBuilder<'a>),
    List(ListBuilder<'a>),
    /// The texts, and the parsed values unless their type is `Null`.
    SourceText(SourceTextBuilder, Option<Box<ColumnBuilder<'a>>>),
    Variant(VariantColumnBuilder),
}

impl<'a> ColumnBuilder<'a> {
    /// Creates the builder of `field`, which has `depth` ancestors.
    pub(super) fn new(
        field: &'a Field,
        options: DecodeOptions,
        depth: usize,
    ) -> Result<Self, Error> {
        let value_type = match field.data_type() {
            DataType::Dictionary(_, value_type) => value_type,
            DataType::RunEndEncoded(_, values) => values.data_type(),
            data_type => data_type,
        };
        let is_json_text = field.extension_type_name() == Some(JSON_EXTENSION);
        let create_json_text_builder =
            || ValueBuilder::Scalar(ScalarBuilder::JsonText(ByteValues::default()));
        let values = match (Shape::from_data_type(value_type), value_type) {
            _ if is_variant(field) => ValueBuilder::Variant(VariantColumnBuilder::new(value_type)?),
            _ if is_json_text && options.keeps_json_text && value_type.is_string() => {
                create_json_text_builder()
            }
            (Shape::Leaf, _) => match ScalarBuilder::new(value_type) {
                Some(scalars) => ValueBuilder::Scalar(scalars),
                None => return Err(ErrorKind::UnsupportedType(field.data_type().clone()).into()),
            },
            (_, DataType::Struct(fields))
                if let Some(parsed_type) = source_text::get_value_type(value_type) =>
            {
                let mut parsed_values = None;
                if !parsed_type.is_null() {
                    let mut builder = Self::new(&fields[source_text::VALUE_INDEX], options, depth)?;
                    let is_declared = field.metadata().contains_key(DECLARED_TYPE_KEY);
                    if is_json_text && !is_declared && parsed_type.is_string() {
                        builder.values = create_json_text_builder();
                    }
                    parsed_values = Some(Box::new(builder));
                }
                ValueBuilder::SourceText(SourceTextBuilder::new(field, parsed_type), parsed_values)
            }
            // A map is one level for `MAX_DEPTH` but two here, and the row is one more. This only
            // bounds the recursion: planning enforces the exact limit.
            _ if depth > 2 * MAX_DEPTH + 1 => return Err(ErrorKind::TooDeep.into()),
            (Shape::Struct(_), DataType::Struct(fields)) => {
                let builder = StructBuilder::new(fields, options, depth + 1)?;
                ValueBuilder::Struct(builder)
            }
            (shape, _) => {
                let builder = ListBuilder::new(&shape.children()[0], options, depth + 1)?;
                ValueBuilder::List(builder)
            }
        };
        Ok(Self {
            field,
            value_type,
            is_required: !field.is_nullable() && !value_type.is_null(),
            length: 0,
            nulls: NullBitmap::default(),
            values,
        })
    }

    pub(super) fn len(&self) -> usize {
        self.length
    }

    /// Returns the number of slots that one value occupies, without the elements of its lists.
    #[inline]
    pub(super) fn slots_per_value(&self) -> usize {
        match &self.values {
            ValueBuilder::Struct(builder) => 1 + builder.slots_per_value,
            _ => 1,
        }
    }

    /// Appends nulls until the column has `length` values.
    #[inline(always)]
    pub(super) fn pad_with_nulls(&mut self, length: usize) {
        if self.length != length {
            self.append_nulls(length);
        }
    }

    #[inline(never)]
    fn append_nulls(&mut self, length: usize) {
        self.nulls.set_nulls(self.length..length);
        self.length = length;
        match &mut self.values {
            ValueBuilder::Scalar(scalars) => scalars.resize(length),
            ValueBuilder::Variant(variants) => variants.resize(length),
            ValueBuilder::SourceText(source, _) => source.texts.resize(length),
            ValueBuilder::Struct(_) => {}
            ValueBuilder::List(list) => {
                list.offsets.resize(length + 1, list.elements.length as i32);
            }
        }
    }

    /// Skips the values of the keys that `input_type` has in addition to the field's type, which
    /// must be a projection of it.
    pub(super) fn skip_other_fields(&mut self, input_type: &'a DataType) {
        let input_fields = Shape::from_data_type(input_type).children();
        match &mut self.values {
            ValueBuilder::Struct(builder) => {
                for (position, field) in input_fields.iter().enumerate() {
                    match builder.names.find_key(field.name(), position) {
                        KeyMatch::Field(index) => {
                            builder.columns[index].skip_other_fields(field.data_type());
                        }
                        KeyMatch::Unknown(_) => drop(builder.names.add_name(field.name())),
                    }
                }
            }
            ValueBuilder::List(list) => {
                list.elements.skip_other_fields(input_fields[0].data_type())
            }
            _ => {}
        }
    }

    /// Reserves memory for `factor` times the current values of each leaf.
    pub(super) fn reserve_multiple(&mut self, factor: f64) {
        match &mut self.values {
            ValueBuilder::Scalar(scalars) => scalars.reserve_multiple(factor),
            ValueBuilder::SourceText(source, _) => source.texts.reserve_multiple(factor),
            ValueBuilder::Struct(builder) => {
                for column in &mut builder.columns {
                    column.reserve_multiple(factor);
                }
            }
            ValueBuilder::List(list) => list.elements.reserve_multiple(factor),
            ValueBuilder::Variant(_) => {}
        }
    }

    /// Removes the values from the index `length` on, and any part of a value that failed.
    pub(super) fn truncate(&mut self, length: usize) {
        let length = length.min(self.length);
        self.length = length;
        self.nulls.truncate(length);
        match &mut self.values {
            ValueBuilder::Scalar(scalars) => scalars.resize(length),
            ValueBuilder::Variant(variants) => variants.resize(length),
            ValueBuilder::SourceText(source, parsed_values) => {
                source.texts.resize(length);
                if let Some(values) = parsed_values {
                    values.truncate(length);
                }
            }
            ValueBuilder::Struct(builder) => {
                for column in &mut builder.columns {
                    column.truncate(length);
                }
            }
            ValueBuilder::List(list) => {
                list.offsets.truncate(length + 1);
                list.elements.truncate(list.offsets[length] as usize);
            }
        }
    }

    /// Parses and appends the next value of `parser`.
    #[inline(always)]
    pub(super) fn append_value(
        &mut self,
        parser: &mut Parser,
        slot_count: &mut usize,
    ) -> Result<(), Error> {
        let first_byte = parser.peek()?;
        if first_byte == b'n' {
            parser.skip_literal(b"null")?;
            if self.is_required {
                return Err(ErrorKind::UnexpectedNull.into());
            }
            self.append_nulls(self.length + 1);
            return Ok(());
        }
        match &mut self.values {
            ValueBuilder::Scalar(scalars) => {
                scalars.append_value(parser, first_byte, self.value_type)?;
            }
            ValueBuilder::Struct(builder) if first_byte == b'{' => {
                *parser = builder.append_object(*parser, self.length, slot_count)?;
            }
            ValueBuilder::Struct(builder) => {
                *parser = skip_empty_array(*parser, first_byte, self.value_type)?;
                builder.check_required_fields(self.length)?;
            }
            ValueBuilder::List(list) => {
                *parser = list.append_list(*parser, first_byte, self.value_type, slot_count)?;
            }
            ValueBuilder::Variant(variants) => {
                variants.append_json(parser.call_with_copy(Parser::skip_value)?)?;
            }
            ValueBuilder::SourceText(texts, parsed_values) => {
                let start = *parser;
                match parsed_values {
                    Some(values) => {
                        *parser = values.append_at_index(self.length, *parser, slot_count)?
                    }
                    None => drop(parser.call_with_copy(Parser::skip_value)?),
                }
                texts.append_json(parser.get_text_since(start))?;
            }
        }
        self.length += 1;
        Ok(())
    }

    /// Pads the column up to `index` and appends a value. It is not inlined, because it makes
    /// [`append_value`](Self::append_value) recursive.
    #[inline(never)]
    fn append_at_index<'t>(
        &mut self,
        index: usize,
        mut parser: Parser<'t>,
        slot_count: &mut usize,
    ) -> Result<Parser<'t>, Error> {
        self.pad_with_nulls(index);
        self.append_value(&mut parser, slot_count)?;
        Ok(parser)
    }

    /// Returns an array of the field's type, padded with nulls to `length` values.
    pub(super) fn build_array(mut self, length: usize) -> Result<ArrayRef, Error> {
        self.pad_with_nulls(length);
        let nulls = self.nulls.build_buffer(length);
        let array = match self.values {
            ValueBuilder::Scalar(scalars) => scalars.build_array(length, nulls, self.value_type)?,
            ValueBuilder::SourceText(texts, parsed_values) => {
                let parsed_values = parsed_values.map(|values| values.build_array(length));
                texts.build_array(parsed_values.transpose()?, nulls, self.value_type)?
            }
            ValueBuilder::Variant(variants) => variants.build_array(nulls)?,
            ValueBuilder::Struct(builder) => builder.build_array(length, nulls)?,
            ValueBuilder::List(list) => list.build_array(self.value_type, nulls)?,
        };
        if array.data_type() == self.field.data_type() {
            return Ok(array);
        }
        let values = convert_layout(array, self.value_type)?;
        convert_layout(values, self.field.data_type())
    }
}

/// Builds the children of a struct array.
struct StructBuilder<'a> {
    fields: &'a Fields,
    /// The names of `fields`, followed by those of the keys that are skipped.
    names: FieldNames<&'a str>,
    columns: Vec<ColumnBuilder<'a>>,
    required_count: usize,
    drop_extra: bool,
    /// The sum of [`ColumnBuilder::slots_per_value`] over `columns`.
    slots_per_value: usize,
}

impl<'a> StructBuilder<'a> {
    fn new(fields: &'a Fields, options: DecodeOptions, depth: usize) -> Result<Self, Error> {
        let mut names = FieldNames::default();
        let mut columns = Vec::with_capacity(fields.len());
        for field in fields {
            names.add_name(field.name().as_str());
            let column = ColumnBuilder::new(field, options, depth);
            columns.push(column.map_err(|error| error.with_parent_field(field.name()))?);
        }
        Ok(Self {
            fields,
            names,
            required_count: columns.iter().filter(|column| column.is_required).count(),
            drop_extra: options.drop_extra,
            slots_per_value: columns.iter().map(ColumnBuilder::slots_per_value).sum(),
            columns,
        })
    }

    /// Stores the members of the object at `parser` at `row_index` of their columns.
    #[inline(never)]
    fn append_object<'t>(
        &mut self,
        mut parser: Parser<'t>,
        row_index: usize,
        slot_count: &mut usize,
    ) -> Result<Parser<'t>, Error> {
        let mut previous_index = None;
        let mut required_count = 0;
        let mut has_member = parser.start_object()?;
        while has_member {
            let index = match self.names.skip_predicted_key(&mut parser, previous_index) {
                Some(index) => index,
                None => match parser
                    .call_with_copy(|parser| self.names.parse_key(parser, previous_index))?
                {
                    KeyMatch::Field(index) => index,
                    KeyMatch::Unknown(_) if self.drop_extra => usize::MAX,
                    KeyMatch::Unknown(name) => {
                        return Err(Error::from(ErrorKind::UnknownField).with_parent_field(&name));
                    }
                },
            };
            previous_index = Some(index);
            let Some(column) = self.columns.get_mut(index) else {
                parser.call_with_copy(Parser::skip_value)?;
                has_member = parser.continue_object()?;
                continue;
            };
            let result = if column.length > row_index {
                Err(ErrorKind::DuplicateKey.into())
            } else {
                column.pad_with_nulls(row_index);
                column.append_value(&mut parser, slot_count)
            };
            result.map_err(|error| error.with_parent_field(self.fields[index].name()))?;
            required_count += usize::from(column.is_required);
            has_member = parser.continue_object()?;
        }
        if required_count < self.required_count {
            self.check_required_fields(row_index)?;
        }
        Ok(parser)
    }

    /// Fails if a non-nullable field has no value at `row_index`.
    #[cold]
    fn check_required_fields(&self, row_index: usize) -> Result<(), Error> {
        let is_missing = |column: &&ColumnBuilder| column.is_required && column.length <= row_index;
        match self.columns.iter().find(is_missing) {
            Some(column) => {
                Err(Error::from(ErrorKind::MissingField).with_parent_field(column.field.name()))
            }
            None => Ok(()),
        }
    }

    fn build_array(self, length: usize, nulls: Option<NullBuffer>) -> Result<ArrayRef, Error> {
        let mut arrays = Vec::with_capacity(self.columns.len());
        for (column, field) in self.columns.into_iter().zip(self.fields) {
            let array = column.build_array(length);
            arrays.push(array.map_err(|error| error.with_parent_field(field.name()))?);
        }
        let array = StructArray::try_new_with_length(self.fields.clone(), arrays, nulls, length)?;
        Ok(Arc::new(array))
    }
}

/// Builds the offsets and the elements of a list array of any layout, or of a map array.
struct ListBuilder<'a> {
    element_field: &'a FieldRef,
    offsets: Vec<i32>,
    elements: Box<ColumnBuilder<'a>>,
}

impl<'a> ListBuilder<'a> {
    fn new(
        element_field: &'a FieldRef,
        options: DecodeOptions,
        depth: usize,
    ) -> Result<Self, Error> {
        Ok(Self {
            element_field,
            offsets: vec![0],
            elements: Box::new(ColumnBuilder::new(element_field, options, depth)?),
        })
    }

    /// Appends the array that starts with `first_byte`. If `list_type` is a map, it may be an object.
    #[inline(never)]
    fn append_list<'t>(
        &mut self,
        mut parser: Parser<'t>,
        first_byte: u8,
        list_type: &DataType,
        slot_count: &mut usize,
    ) -> Result<Parser<'t>, Error> {
        let start = self.elements.length;
        let slots_per_element = self.elements.slots_per_value();
        match (first_byte, list_type) {
            (b'[', _) => {
                let mut has_element = parser.start_array()?;
                while has_element {
                    add_slots(slot_count, slots_per_element)?;
                    self.elements.append_value(&mut parser, slot_count)?;
                    has_element = parser.continue_array()?;
                }
            }
            (b'{', DataType::Map(..)) => parser = self.append_map_entries(parser, slot_count)?,
            _ => return Err(build_type_mismatch_error(parser, list_type)),
        }
        if let DataType::FixedSizeList(_, size) = list_type {
            let expected = *size as usize;
            let actual = self.elements.length - start;
            if actual != expected {
                return Err(ErrorKind::ListLengthMismatch { expected, actual }.into());
            }
        }
        self.offsets.push(self.elements.length as i32);
        Ok(parser)
    }

    /// Appends one map entry for each member of the object at `parser`.
    fn append_map_entries<'t>(
        &mut self,
        mut parser: Parser<'t>,
        slot_count: &mut usize,
    ) -> Result<Parser<'t>, Error> {
        let slots_per_entry = self.elements.slots_per_value();
        let ValueBuilder::Struct(entries) = &mut self.elements.values else {
            return Err(ErrorKind::MapRequiresEntries.into());
        };
        let [keys, values] = &mut entries.columns[..] else {
            return Err(ErrorKind::MapRequiresEntries.into());
        };
        let mut has_member = parser.start_object()?;
        while has_member {
            let ValueBuilder::Scalar(key_scalars) = &mut keys.values else {
                return Err(ErrorKind::MapRequiresEntries.into());
            };
            key_scalars
                .append_string(&parser.parse_key()?, keys.value_type)
                .map_err(|error| error.with_parent_field("key"))?;
            keys.length += 1;
            add_slots(slot_count, slots_per_entry)?;
            parser = values
                .append_at_index(self.elements.length, parser, slot_count)
                .map_err(|error| error.with_parent_field("value"))?;
            self.elements.length += 1;
            has_member = parser.continue_object()?;
        }
        Ok(parser)
    }

    /// Returns a `MapArray` if `list_type` is a map, and otherwise a `ListArray`.
    fn build_array(
        self,
        list_type: &DataType,
        nulls: Option<NullBuffer>,
    ) -> Result<ArrayRef, Error> {
        let field = self.element_field.clone();
        let offsets = OffsetBuffer::new(self.offsets.into());
        let element_count = self.elements.length;
        let elements = self.elements.build_array(element_count)?;
        if let DataType::Map(_, is_sorted) = list_type
            && let Some(entries) = elements.as_struct_opt()
        {
            let map = MapArray::try_new(field, offsets, entries.clone(), nulls, *is_sorted)?;
            return Ok(Arc::new(map));
        }
        Ok(Arc::new(ListArray::try_new(
            field, offsets, elements, nulls,
        )?))
    }
}

/// Adds `increment` to `slot_count`, and fails if the sum exceeds [`MAX_SLOT_COUNT`].
#[inline]
fn add_slots(slot_count: &mut usize, increment: usize) -> Result<(), Error> {
    *slot_count += increment;
    if *slot_count > MAX_SLOT_COUNT {
        let limit = MAX_SLOT_COUNT;
        return Err(ErrorKind::TooManyValues { limit }.into());
    }
    Ok(())
}

/// Consumes `[]`, which PHP prints for an empty object. Any other value is not a `struct_type`.
#[cold]
fn skip_empty_array<'t>(
    start: Parser<'t>,
    first_byte: u8,
    struct_type: &DataType,
) -> Result<Parser<'t>, Error> {
    let mut parser = start;
    if first_byte == b'[' && !parser.start_array()? {
        return Ok(parser);
    }
    Err(build_type_mismatch_error(start, struct_type))
}

/// Skips the next value, and returns the error that it is not a `data_type`.
#[cold]
fn build_type_mismatch_error(mut parser: Parser, data_type: &DataType) -> Error {
    match parser.skip_value() {
        Ok(json) => Error::from_type_mismatch(&String::from_utf8_lossy(json), data_type),
        Err(error) => error,
    }
}

/// Converts `array` to `data_type`, which has the same values in another layout.
fn convert_layout(array: ArrayRef, data_type: &DataType) -> Result<ArrayRef, Error> {
    let options = CastOptions {
        safe: false,
        ..CastOptions::default()
    };
    let array = cast_with_options(&array, data_type, &options)?;
    if array.data_type() == data_type {
        return Ok(array);
    }
    // Arrow's cast chooses its own child fields for a run-end encoded array.
    let builder = array.to_data().into_builder().data_type(data_type.clone());
    Ok(make_array(builder.build()?))
}
