//! Converts maps and lists of entries to structs with one field for each key.

use ahash::AHashMap;
use arrow_array::cast::AsArray;
use arrow_array::{Array, ArrayRef, UInt64Array, make_array};
use arrow_buffer::{BooleanBufferBuilder, NullBuffer};
use arrow_schema::{ArrowError, DataType, Field, Fields};
use arrow_select::dictionary::garbage_collect_any_dictionary;

use crate::array_transform::{ArrayTransform, TransformError, TransformOutput};
use crate::byte_values::ByteValues;
use crate::error::ValueErrorKind;
use crate::list::ListParts;
use crate::nulls::{add_nulls, try_new_null_array};
use crate::retype::type_contains;
use crate::take::{build_struct, take_array};

/// The entries of an array of maps, or of lists of structs whose first field is the key.
pub(crate) struct KeyedEntries {
    lists: ListParts,
    nulls: Option<NullBuffer>,
    /// The key of each entry, which is null for a null entry.
    pub(crate) keys: ByteValues,
}

impl KeyedEntries {
    /// Reads `array`. It fails if that has another type.
    pub(crate) fn new(array: &ArrayRef) -> Result<Self, ArrowError> {
        let lists = ListParts::from_array(array).map(ListParts::trim_values);
        let entries = lists
            .as_ref()
            .and_then(|lists| lists.values().as_struct_opt());
        let Some(entries) = entries.filter(|entries| entries.num_columns() > 0) else {
            return Err(ArrowError::InvalidArgumentError(format!(
                "the pivoted field has type {}, expected a map or a list of structs",
                array.data_type()
            )));
        };
        let keys = match entries.nulls() {
            Some(nulls) => ByteValues::new(&add_nulls(entries.column(0), nulls)?)?,
            None => ByteValues::new(entries.column(0))?,
        };
        Ok(Self {
            lists: lists.expect("it has entries"),
            nulls: array.nulls().cloned(),
            keys,
        })
    }

    /// Returns the index of each list that is not null with the index of each of its entries.
    pub(crate) fn iter_entries(&self) -> impl Iterator<Item = (usize, usize)> {
        (0..self.lists.len())
            .filter(|&slot| self.nulls.as_ref().is_none_or(|nulls| nulls.is_valid(slot)))
            .flat_map(|slot| {
                self.lists
                    .get_element_range(slot)
                    .map(move |entry| (slot, entry))
            })
    }
}

/// Implements [`TransformFunction::Pivot`](nestwright_schema_ops::plan::TransformFunction::Pivot).
#[derive(Debug)]
pub(crate) struct Pivoter {
    fields: Fields,
    /// The index in `fields` of each key.
    field_indices: AHashMap<Box<[u8]>, usize>,
    drop_extra: bool,
}

impl Pivoter {
    /// Creates the function that outputs `result`. It fails unless that is a struct.
    pub(crate) fn new(result: &Field, drop_extra: bool) -> Result<Self, String> {
        let DataType::Struct(fields) = result.data_type() else {
            return Err(format!(
                "the result has type {}, expected a struct",
                result.data_type()
            ));
        };
        let keys = fields.iter().map(|field| field.name().as_bytes().into());
        Ok(Self {
            fields: fields.clone(),
            field_indices: keys.zip(0..).collect(),
            drop_extra,
        })
    }

    /// Returns, for each field, the index of each list that has its key and that of the entry.
    fn group_entries(
        &self,
        entries: &KeyedEntries,
    ) -> Result<Vec<Vec<(usize, usize)>>, TransformError> {
        let keys = &entries.keys;
        let get_key = keys.create_entry_accessor();
        let find_field = |key_index| self.field_indices.get(get_key(key_index)).copied();
        let mut fields_by_dictionary_index = vec![None; keys.get_dictionary_len().unwrap_or(0)];
        let mut groups = vec![Vec::<(usize, usize)>::new(); self.fields.len()];
        for (slot, entry) in entries.iter_entries() {
            let build_error = |kind, key| build_key_error(slot, kind, key);
            let Some(key_index) = keys.get_entry_index(entry) else {
                let reason = "an entry has a null key".into();
                return Err(TransformError::for_slot(
                    slot,
                    ValueErrorKind::NullKey,
                    reason,
                ));
            };
            let field_index = match fields_by_dictionary_index.get_mut(key_index) {
                Some(cached) => *cached.get_or_insert_with(|| find_field(key_index)),
                None => find_field(key_index),
            };
            match field_index.map(|index| &mut groups[index]) {
                Some(group)
                    if group
                        .last()
                        .is_some_and(|&(last_slot, _)| last_slot == slot) =>
                {
                    return Err(build_error(
                        ValueErrorKind::DuplicateKey,
                        get_key(key_index),
                    ));
                }
                Some(group) => group.push((slot, entry)),
                None if self.drop_extra => {}
                None => return Err(build_error(ValueErrorKind::ExtraKey, get_key(key_index))),
            }
        }
        Ok(groups)
    }
}

impl ArrayTransform for Pivoter {
    fn transform_array(&self, argument: &ArrayRef) -> Result<TransformOutput, TransformError> {
        let entries = KeyedEntries::new(argument)?;
        let Some(values) = entries.lists.values().as_struct().columns().get(1) else {
            let reason = "the entries of the pivoted field have no value";
            return Err(ArrowError::InvalidArgumentError(reason.into()).into());
        };
        let len = argument.len();
        let mut children = Vec::with_capacity(self.fields.len());
        // The fields of all absent keys share one array.
        let mut null_array: Option<ArrayRef> = None;
        for group in self.group_entries(&entries)? {
            children.push(match &null_array {
                _ if !group.is_empty() => scatter_values(values, &group, len)?,
                Some(array) => array.clone(),
                None => null_array
                    .insert(try_new_null_array(values.data_type(), len)?)
                    .clone(),
            });
        }
        Ok(build_struct(&self.fields, children, entries.nulls, len)?.into())
    }
}

/// Returns the error for `key`, which the list at `slot` repeats or the result lacks.
#[cold]
fn build_key_error(slot: usize, kind: ValueErrorKind, key: &[u8]) -> TransformError {
    const MAX_KEY_CHARS: usize = 60;
    let key: String = String::from_utf8_lossy(key)
        .chars()
        .take(MAX_KEY_CHARS)
        .collect();
    let reason = match kind {
        ValueErrorKind::DuplicateKey => format!("the key {key:?} occurs more than once"),
        _ => format!("the key {key:?} is not among the listed keys"),
    };
    TransformError::for_slot(slot, kind, reason)
}

/// Returns `len` slots that are null except for those of `group`, which is not empty and pairs each
/// with its index in `values`.
fn scatter_values(
    values: &ArrayRef,
    group: &[(usize, usize)],
    len: usize,
) -> Result<ArrayRef, ArrowError> {
    let mut indices = vec![group[0].1 as u64; len];
    let mut validity = BooleanBufferBuilder::new(len);
    validity.append_n(len, false);
    for &(slot, entry) in group {
        indices[slot] = entry as u64;
        validity.set_bit(slot, true);
    }
    let indices = UInt64Array::new(indices.into(), Some(validity.finish().into()));
    remove_unused_values(take_array(values, &indices)?)
}

/// Returns `array` without the dictionary entries that it does not refer to, at any depth. They are
/// the values of other keys, and an IPC file would store them.
fn remove_unused_values(array: ArrayRef) -> Result<ArrayRef, ArrowError> {
    let is_dictionary = |data_type: &DataType| matches!(data_type, DataType::Dictionary(..));
    match array.data_type() {
        DataType::Dictionary(..) => garbage_collect_any_dictionary(array.as_any_dictionary()),
        data_type if !type_contains(data_type, &is_dictionary) => Ok(array),
        _ => {
            let data = array.to_data();
            let children = data
                .child_data()
                .iter()
                .map(|child| Ok(remove_unused_values(make_array(child.clone()))?.into_data()));
            let children = children.collect::<Result<_, ArrowError>>()?;
            let builder = data.into_builder().child_data(children);
            // SAFETY: each child has the type, the length and the values of the one it replaces.
            Ok(make_array(unsafe { builder.build_unchecked() }))
        }
    }
}
