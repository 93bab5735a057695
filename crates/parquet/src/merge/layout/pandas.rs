//! Combines the `pandas` keys of the inputs.

use arrow_schema::Metadata;
use serde_json::Value;

pub(super) const PANDAS_KEY: &str = "pandas";

/// The pandas metadata of some inputs that agree on their columns.
#[derive(Clone)]
pub(super) struct PandasMetadata {
    /// The document of the first input without its range index, which describes only its own rows.
    document: Value,
    /// The unchanged text, if there is only one input.
    original_text: Option<String>,
    /// The name of a range index that was removed.
    range_index_name: Option<Value>,
}

impl PandasMetadata {
    /// Removes the pandas key from `metadata` and returns it, if it is valid.
    pub(super) fn new(metadata: &mut Metadata) -> Option<Self> {
        let mut document: Value = serde_json::from_str(metadata.get(PANDAS_KEY)?).ok()?;
        let levels = document.get_mut("index_columns")?.as_array_mut()?;
        let mut range_levels = levels.extract_if(.., |level| level["kind"] == "range");
        let range_index_name = range_levels
            .by_ref()
            .map(|level| level["name"].clone())
            .last();
        drop(range_levels);
        Some(Self {
            document,
            original_text: metadata.remove(PANDAS_KEY),
            range_index_name: range_index_name.filter(|name| !name.is_null()),
        })
    }

    /// Returns the metadata of the inputs of both, or `None` if pandas would read them differently.
    /// Library versions and category counts may differ.
    pub(super) fn merge(self, next: Self) -> Option<Self> {
        fn iter_types(document: &Value) -> impl Iterator<Item = [&Value; 4]> {
            let columns = document["columns"].as_array().into_iter().flatten();
            let keys = ["name", "field_name", "pandas_type", "numpy_type"];
            columns.map(move |column| keys.map(|key| &column[key]))
        }
        let is_equal = self.document["index_columns"] == next.document["index_columns"]
            && iter_types(&self.document).eq(iter_types(&next.document));
        is_equal.then(|| Self {
            document: self.document,
            original_text: None,
            range_index_name: self.range_index_name.or(next.range_index_name),
        })
    }

    /// Returns the value of the key. `may_split` is whether the rows may be in several outputs.
    pub(super) fn to_json(&self, may_split: bool) -> String {
        let original_text = self.original_text.clone().filter(|_| !may_split);
        original_text.unwrap_or_else(|| self.document.to_string())
    }

    /// Returns a message if several inputs are merged and one has a named range index.
    pub(super) fn describe_omitted_index(&self) -> Option<String> {
        let name = self
            .range_index_name
            .as_ref()
            .filter(|_| self.original_text.is_none())?;
        Some(format!(
            "the pandas range index {name} describes the rows of one input; it is omitted"
        ))
    }
}
