//! Accumulates the keys and the kinds of JSON values, across threads and inputs.

use std::fmt;
use std::sync::Arc;

use arrow_schema::Field;
use nestwright_schema_ops::plan::{KeyFilter, MAX_LEAVES};

use super::field_types::FieldTypes;
use super::node::{TreeState, TypeNode};
use super::options::InferenceOptions;
use super::scanner::{MAX_NODE_COUNT, ValueScanner};
use super::schema::InferredSchema;
use super::type_selector::{InputNames, TypeSelector};
use crate::error::{Error, ErrorKind};
use crate::parser::{Parser, validate_text};

/// Collects the keys and the value kinds of consecutive JSON values, and infers their common type.
///
/// The values are either rows ([`scan_value`](Self::scan_value) and
/// [`into_schema`](Self::into_schema)), or the values of one field ([`scan_text`](Self::scan_text)
/// and [`into_field`](Self::into_field)). After an error the inferrer must be discarded.
#[derive(Default)]
pub struct SchemaInferrer {
    root: TypeNode,
    state: TreeState,
    /// The number of first occurrences of keys and kinds.
    next_order: u64,
    input_names: InputNames,
    has_rows: bool,
    /// The node count after the last search for objects to collapse.
    collapsed_node_count: usize,
}

impl SchemaInferrer {
    /// Creates an inferrer. If inferrers with different names are merged, the locations of mixed
    /// values have their `input_name`.
    pub fn new(input_name: Option<Arc<str>>) -> Self {
        Self {
            input_names: InputNames::new(input_name),
            ..Self::default()
        }
    }

    /// Sets the keys that are reported as hidden keys of an inferred map. With a filter, all keys
    /// in JSON text are reported too. All inferrers that are merged must have the same filter.
    pub fn with_key_filter(mut self, key_filter: Option<KeyFilter>) -> Self {
        self.state.key_filter = key_filter;
        self
    }

    /// Returns an inferrer without values, which must later be merged into this one. It has the same
    /// key filter, and does not store the keys of the objects that are already known to be maps.
    pub fn create_part(&self) -> Self {
        let mut part = Self::default().with_key_filter(self.state.key_filter.clone());
        let root = self.root.copy_collapsed_objects(&mut part.state.node_count);
        part.root = root.unwrap_or_default();
        part
    }

    /// Returns whether another object has become known to be a map since the last call.
    pub fn take_has_new_map(&mut self) -> bool {
        std::mem::take(&mut self.state.has_new_collapse)
    }

    /// Scans the row at the start of `text`, and returns the offset of its end.
    ///
    /// `get_line` returns the one-based line of the row. It is called only for the first occurrence
    /// of a key or a kind, so the caller can count lines lazily.
    ///
    /// # Errors
    ///
    /// If the value is malformed, or exceeds the depth or the field limit. The error has no line.
    #[inline]
    pub fn scan_value(&mut self, text: &[u8], get_line: &dyn Fn() -> u64) -> Result<usize, Error> {
        self.has_rows = true;
        let parser = self.scan_first_value(text, get_line)?;
        Ok(text.len() - parser.remaining_text().len())
    }

    /// Scans `text`, which must be exactly one JSON value of any kind. With `skip_invalid`, a text
    /// that is malformed or too deep is ignored.
    ///
    /// # Errors
    ///
    /// As for [`scan_value`](Self::scan_value).
    #[inline]
    pub fn scan_text(&mut self, text: &[u8], skip_invalid: bool) -> Result<(), Error> {
        if skip_invalid && validate_text(text).is_err() {
            return Ok(());
        }
        self.scan_first_value(text, &|| 0)?.expect_end()
    }

    /// Scans the value at the start of `text`, and returns a parser of the remainder.
    fn scan_first_value<'a>(
        &mut self,
        text: &'a [u8],
        get_line: &dyn Fn() -> u64,
    ) -> Result<Parser<'a>, Error> {
        let mut scanner = ValueScanner {
            state: &mut self.state,
            next_order: &mut self.next_order,
            get_line,
            is_row: self.has_rows,
        };
        let mut parser = Parser::new(text);
        scanner.scan_value(&mut self.root, &mut parser, 0)?;
        self.limit_tree_size()?;
        Ok(parser)
    }

    /// Adds the values of `later`, which follow those of `self`.
    ///
    /// # Errors
    ///
    /// If there are too many fields.
    pub fn merge(&mut self, mut later: Self) -> Result<(), Error> {
        later.root.shift_order(self.next_order);
        self.input_names.append(later.input_names, self.next_order);
        self.next_order += later.next_order;
        self.has_rows |= later.has_rows;
        self.state.has_new_collapse |= later.state.has_new_collapse;
        self.state.key_filter = self.state.key_filter.take().or(later.state.key_filter);
        self.state.node_count += later.state.node_count + 1;
        self.root.merge_node(later.root, &mut self.state);
        self.limit_tree_size()
    }

    /// Collapses the objects that are too wide, if the tree has grown enough to amortize that.
    #[inline(always)]
    fn limit_tree_size(&mut self) -> Result<(), Error> {
        if self.state.node_count <= self.collapsed_node_count + MAX_LEAVES / 4 {
            return Ok(());
        }
        self.collapse_wide_objects()
    }

    #[cold]
    fn collapse_wide_objects(&mut self) -> Result<(), Error> {
        if let Some(object) = &mut self.root.object {
            if self.has_rows {
                if let Some(member) = object.members.get(MAX_LEAVES) {
                    return Err(Error::from(ErrorKind::TooManyFields).with_line(member.first.line));
                }
            } else if object.is_too_wide() {
                object.collapse(&mut self.state);
            }
        }
        self.root.collapse_wide_descendants(&mut self.state);
        self.collapsed_node_count = self.state.node_count;
        if self.state.node_count > MAX_NODE_COUNT {
            return Err(ErrorKind::TooManyFields.into());
        }
        Ok(())
    }

    /// Returns a nullable field for the scanned values. It has the null type if there are none.
    ///
    /// Each mixed field and inferred map in it has the metadata
    /// [`HIDDEN_KEYS_KEY`](nestwright_schema_ops::annotation::HIDDEN_KEYS_KEY).
    ///
    /// # Errors
    ///
    /// If the type has too many leaves.
    pub fn into_field(self) -> Result<Field, Error> {
        TypeSelector::new(self.state, self.input_names, FieldTypes::default())
            .select_field("value", self.root)
    }

    /// Returns the schema of the scanned rows, with a nullable field for each key.
    ///
    /// With `allow_missing_paths`, a path in `options` that matches no field is ignored.
    ///
    /// # Errors
    ///
    /// If the schema has too many leaves, or if a type in `options` is invalid.
    pub fn into_schema(
        self,
        options: &InferenceOptions,
        allow_missing_paths: bool,
    ) -> Result<InferredSchema, Error> {
        let mut selector =
            TypeSelector::new(self.state, self.input_names, FieldTypes::new(options)?);
        let fields = selector.select_struct_fields(*self.root.object.unwrap_or_default())?;
        if self.has_rows && !allow_missing_paths {
            selector.field_types.check_all_used()?;
        }
        Ok(InferredSchema::new(
            fields,
            selector.findings,
            options.on_conflict,
        ))
    }
}

impl fmt::Debug for SchemaInferrer {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter
            .debug_struct("SchemaInferrer")
            .field("node_count", &self.state.node_count)
            .finish_non_exhaustive()
    }
}
