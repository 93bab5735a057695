//! Reads strings and binary values in any layout, without decoding a dictionary.

use arrow_array::cast::AsArray;
use arrow_array::{Array, ArrayRef};
use arrow_buffer::NullBuffer;
use arrow_cast::cast;
use arrow_schema::{ArrowError, DataType};
use nestwright_schema_ops::get_plain_type;

use crate::nulls::remove_source_text;

/// Returns the bytes of the value at an index.
pub(crate) type ByteAccessor<'a> = Box<dyn Fn(usize) -> &'a [u8] + 'a>;

/// Returns the accessor of a plain string or binary `array`, and `None` for any other type.
pub(crate) fn create_byte_accessor(array: &dyn Array) -> Option<ByteAccessor<'_>> {
    macro_rules! access {
        ($typed_array:expr) => {{
            let typed_array = $typed_array;
            Box::new(move |index| AsRef::<[u8]>::as_ref(typed_array.value(index)))
        }};
    }
    Some(match array.data_type() {
        DataType::Utf8 => access!(array.as_string::<i32>()),
        DataType::LargeUtf8 => access!(array.as_string::<i64>()),
        DataType::Utf8View => access!(array.as_string_view()),
        DataType::Binary => access!(array.as_binary::<i32>()),
        DataType::LargeBinary => access!(array.as_binary::<i64>()),
        DataType::BinaryView => access!(array.as_binary_view()),
        DataType::FixedSizeBinary(_) => access!(array.as_fixed_size_binary()),
        _ => return None,
    })
}

/// The slots of a string or binary array, each of which refers to an entry. Only in a dictionary
/// array can several slots refer to one entry.
pub(crate) struct ByteValues {
    /// A plain string or binary array.
    entries: ArrayRef,
    /// The entry of each slot of a dictionary array. Otherwise slot `n` has entry `n`.
    entry_indices: Option<Vec<usize>>,
    nulls: Option<NullBuffer>,
}

impl ByteValues {
    /// Reads `array`. It fails if that has values which are neither strings nor binary.
    pub(crate) fn new(array: &ArrayRef) -> Result<Self, ArrowError> {
        let array = remove_source_text(array.clone())?;
        let nulls = array.logical_nulls();
        let (mut entries, entry_indices) = match array.as_any_dictionary_opt() {
            Some(dictionary) if !dictionary.values().is_empty() => (
                dictionary.values().clone(),
                Some(dictionary.normalized_keys()),
            ),
            _ => (array, None),
        };
        if create_byte_accessor(&entries).is_none() {
            entries = cast(&entries, get_plain_type(entries.data_type()))?;
        }
        if entries.data_type().is_null() {
            entries = cast(&entries, &DataType::Utf8)?;
        }
        if create_byte_accessor(&entries).is_none() {
            return Err(ArrowError::InvalidArgumentError(format!(
                "the values have type {}, expected a string or binary type",
                entries.data_type()
            )));
        }
        Ok(Self {
            entries,
            entry_indices,
            nulls,
        })
    }

    #[cfg(feature = "json")]
    pub(crate) fn entries(&self) -> &ArrayRef {
        &self.entries
    }

    /// Returns the number of entries of a dictionary array, and `None` for any other array.
    pub(crate) fn get_dictionary_len(&self) -> Option<usize> {
        self.entry_indices.as_ref().map(|_| self.entries.len())
    }

    /// Returns the index of the entry of `slot`, or `None` if it is null.
    #[inline]
    pub(crate) fn get_entry_index(&self, slot: usize) -> Option<usize> {
        if self.nulls.as_ref().is_some_and(|nulls| nulls.is_null(slot)) {
            return None;
        }
        Some(
            self.entry_indices
                .as_ref()
                .map_or(slot, |indices| indices[slot]),
        )
    }

    /// Returns a function from the index of an entry to its bytes.
    pub(crate) fn create_entry_accessor(&self) -> ByteAccessor<'_> {
        create_byte_accessor(&self.entries).expect("the constructor checked the type")
    }

    /// Calls `visit` with the slot and the bytes of each of `slots` that is not null, except for
    /// the dictionary entries that an earlier one refers to.
    pub(crate) fn visit_referenced_entries<E>(
        &self,
        slots: impl Iterator<Item = usize>,
        mut visit: impl FnMut(usize, &[u8]) -> Result<(), E>,
    ) -> Result<(), E> {
        let get_entry = self.create_entry_accessor();
        let mut is_visited = vec![false; self.get_dictionary_len().unwrap_or(0)];
        for slot in slots {
            if let Some(entry_index) = self.get_entry_index(slot)
                && !is_visited
                    .get_mut(entry_index)
                    .is_some_and(|flag| std::mem::replace(flag, true))
            {
                visit(slot, get_entry(entry_index))?;
            }
        }
        Ok(())
    }
}
