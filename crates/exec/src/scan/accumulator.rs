//! The mergeable state of a scan.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;

use ahash::AHashSet;
use arrow_array::ArrayRef;
#[cfg(feature = "json")]
use nestwright_json::SchemaInferrer;
#[cfg(feature = "json")]
use nestwright_json::variant::VariantInferrer;
use nestwright_schema_ops::plan::{MAX_PIVOT_KEYS, Resolution, Scan, ScanKind};

use crate::array_transform::TransformError;
#[cfg(feature = "json")]
use crate::byte_values::ByteValues;
use crate::error::Error;
#[cfg(feature = "json")]
use crate::parse::convert_parse_error;
use crate::pivot::KeyedEntries;

/// What has been collected from consecutive rows for each field of one step's scans.
#[derive(Debug, Default)]
pub struct ScanAccumulator {
    /// The state of each field, by [`ScanField::path`](nestwright_schema_ops::plan::ScanField::path).
    fields: BTreeMap<String, FieldState>,
}

#[derive(Debug)]
pub(super) enum FieldState {
    #[cfg(feature = "json")]
    JsonType {
        inferrer: Box<SchemaInferrer>,
        skip_invalid: bool,
    },
    #[cfg(feature = "json")]
    VariantType {
        inferrer: Box<VariantInferrer>,
        skip_invalid: bool,
    },
    /// The distinct keys. None are added once there are more than [`MAX_PIVOT_KEYS`].
    PivotKeys(AHashSet<Box<[u8]>>),
}

impl ScanAccumulator {
    /// Adds the fields of `scan` without values, so that they get a result even if no row has them.
    ///
    /// # Errors
    ///
    /// If the scan needs the Cargo feature `json`, and that is off.
    pub fn add_fields(&mut self, scan: &Scan) -> Result<(), Error> {
        for field in &scan.fields {
            self.get_or_add_field(scan, &field.path)?;
        }
        Ok(())
    }

    /// Adds `keys`, which the caller has read from the pivoted field `path`.
    ///
    /// # Errors
    ///
    /// If the field then has too many keys.
    pub fn add_keys(
        &mut self,
        path: &str,
        keys: impl IntoIterator<Item = Box<[u8]>>,
    ) -> Result<(), Error> {
        self.merge_field(
            path.to_owned(),
            FieldState::PivotKeys(keys.into_iter().collect()),
        )
    }

    /// Adds the values that the caller has passed to `inferrer`, from the Variant field `path` of
    /// `scan`.
    ///
    /// # Errors
    ///
    /// If the field was scanned for something else.
    #[cfg(feature = "json")]
    pub fn add_variant_types(
        &mut self,
        scan: &Scan,
        path: &str,
        inferrer: VariantInferrer,
    ) -> Result<(), Error> {
        let state = FieldState::VariantType {
            inferrer: Box::new(inferrer),
            skip_invalid: scan.kind == ScanKind::VariantType { skip_invalid: true },
        };
        self.merge_field(path.to_owned(), state)
    }

    /// Adds the values of `later`, whose rows follow all rows so far. The order determines that of
    /// the fields of an inferred struct.
    ///
    /// # Errors
    ///
    /// If a field then has too many keys.
    pub fn merge(&mut self, later: Self) -> Result<(), Error> {
        let mut later_fields = later.fields.into_iter();
        later_fields.try_for_each(|(path, state)| self.merge_field(path, state))
    }

    /// Returns the path and the result of each field, for
    /// [`Recipe::resolve_next_step`](nestwright_schema_ops::Recipe::resolve_next_step).
    ///
    /// # Errors
    ///
    /// If no type can store the values of a field.
    pub fn finish(self) -> Result<Vec<(String, Resolution)>, Error> {
        let finish_field = |(path, state): (String, FieldState)| match state.into_resolution() {
            Ok(resolution) => Ok((path, resolution)),
            Err(reason) => Err(Error::Inference { path, reason }),
        };
        self.fields.into_iter().map(finish_field).collect()
    }

    pub(super) fn get_or_add_field(
        &mut self,
        scan: &Scan,
        path: &str,
    ) -> Result<&mut FieldState, Error> {
        Ok(match self.fields.entry(path.to_owned()) {
            Entry::Occupied(entry) => entry.into_mut(),
            Entry::Vacant(entry) => entry.insert(FieldState::new(scan)?),
        })
    }

    fn merge_field(&mut self, path: String, later: FieldState) -> Result<(), Error> {
        let state = match self.fields.entry(path.clone()) {
            Entry::Vacant(entry) => entry.insert(later),
            Entry::Occupied(entry) => {
                let state = entry.into_mut();
                if let Err(reason) = state.merge_state(later) {
                    return Err(Error::Inference { path, reason });
                }
                state
            }
        };
        state.check_limits(&path)
    }
}

impl FieldState {
    fn new(scan: &Scan) -> Result<Self, Error> {
        Ok(match scan.kind {
            ScanKind::PivotKeys => Self::PivotKeys(AHashSet::new()),
            #[cfg(feature = "json")]
            ScanKind::JsonType { skip_invalid } => Self::JsonType {
                inferrer: Box::new(
                    SchemaInferrer::new(None).with_key_filter(scan.key_filter.clone()),
                ),
                skip_invalid,
            },
            #[cfg(feature = "json")]
            ScanKind::VariantType { skip_invalid } => Self::VariantType {
                inferrer: Box::default(),
                skip_invalid,
            },
            #[cfg(not(feature = "json"))]
            _ => {
                let reason = format!("{} requires the Cargo feature `json`", scan.step);
                return Err(Error::InvalidPlan { reason });
            }
        })
    }

    /// Adds the values of `array` that are not null.
    pub(super) fn add_array(&mut self, array: &ArrayRef) -> Result<(), TransformError> {
        match self {
            #[cfg(feature = "json")]
            Self::JsonType {
                inferrer,
                skip_invalid,
            } => {
                let texts = ByteValues::new(array)?;
                texts.visit_referenced_entries(0..array.len(), |slot, text| {
                    let result = inferrer.scan_text(text, *skip_invalid);
                    result.map_err(|error| convert_parse_error(slot, &error))
                })
            }
            #[cfg(feature = "json")]
            Self::VariantType {
                inferrer,
                skip_invalid,
            } => inferrer
                .add_array(array, *skip_invalid)
                .map_err(|(slot, error)| convert_parse_error(slot, &error)),
            Self::PivotKeys(keys) => {
                let entries = KeyedEntries::new(array)?;
                let entry_indices = entries.iter_entries().map(|(_, entry_index)| entry_index);
                entries
                    .keys
                    .visit_referenced_entries(entry_indices, |_, key| {
                        if keys.len() <= MAX_PIVOT_KEYS && !keys.contains(key) {
                            keys.insert(key.into());
                        }
                        Ok(())
                    })
            }
        }
    }

    /// Returns an error if the field `path`, which has this state, has too many keys.
    pub(super) fn check_limits(&self, path: &str) -> Result<(), Error> {
        if matches!(self, Self::PivotKeys(keys) if keys.len() > MAX_PIVOT_KEYS) {
            return Err(Error::TooManyKeys {
                path: path.to_owned(),
            });
        }
        Ok(())
    }

    fn merge_state(&mut self, later: Self) -> Result<(), String> {
        match (self, later) {
            #[cfg(feature = "json")]
            (
                Self::JsonType { inferrer, .. },
                Self::JsonType {
                    inferrer: later, ..
                },
            ) => {
                inferrer.merge(*later).map_err(|error| error.to_string())?;
            }
            #[cfg(feature = "json")]
            (
                Self::VariantType { inferrer, .. },
                Self::VariantType {
                    inferrer: later, ..
                },
            ) => inferrer.merge(*later),
            (Self::PivotKeys(keys), Self::PivotKeys(later)) => keys.extend(later),
            #[cfg(feature = "json")]
            _ => return Err("the results of different steps were merged".into()),
        }
        Ok(())
    }

    fn into_resolution(self) -> Result<Resolution, String> {
        match self {
            #[cfg(feature = "json")]
            Self::JsonType { inferrer, .. } => inferrer
                .into_field()
                .map(Resolution::Type)
                .map_err(|error| error.to_string()),
            #[cfg(feature = "json")]
            Self::VariantType { inferrer, .. } => Ok(Resolution::Type(inferrer.into_field(""))),
            Self::PivotKeys(keys) => {
                let keys = keys
                    .into_iter()
                    .map(|key| String::from_utf8(key.into_vec()));
                let mut keys = keys
                    .collect::<Result<Vec<_>, _>>()
                    .map_err(|error| format!("a key is not valid UTF-8: {error}"))?;
                keys.sort_unstable();
                Ok(Resolution::Keys(keys))
            }
        }
    }
}
