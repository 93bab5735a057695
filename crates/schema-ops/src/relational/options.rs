//! The options that name the tables and select the repeated columns.

/// Splits rows into a root table, and a child table for each list or map at every depth.
///
/// ```
/// use std::sync::Arc;
/// use nestwright_schema_ops::relational::Relationalize;
/// use nestwright_schema_ops::{Recipe, text::parse_ddl};
///
/// let schema = Arc::new(parse_ddl("id int, items array<struct<sku: string>>")?);
/// let options = Relationalize::new().root_name("orders").keys(["id"]);
/// let plan = options.plan(&Recipe::new().plan(schema)?)?;
///
/// let items = &plan.tables()[1];
/// assert_eq!(items.name(), "orders__items");
/// assert_eq!(items.list_column_names(), ["_parent_id", "_index", "id", "sku"]);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[must_use]
pub struct Relationalize {
    root_name: Option<String>,
    keys: Vec<String>,
}

impl Relationalize {
    /// Creates options without a root name or keys.
    pub fn new() -> Self {
        Self::default()
    }

    /// Sets the `name` of the root table, which is the prefix of all other names. The default is
    /// the stem of the input file or directory, and `root` for other input.
    pub fn root_name(mut self, name: impl Into<String>) -> Self {
        self.root_name = Some(name.into());
        self
    }

    /// Sets the root columns that every child table repeats. Each of `paths` is a path after the
    /// steps, or the name of a flattened column.
    pub fn keys(mut self, paths: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.keys = paths.into_iter().map(Into::into).collect();
        self
    }

    /// Returns the name that [`root_name`](Self::root_name) has set.
    pub fn get_root_name(&self) -> Option<&str> {
        self.root_name.as_deref()
    }

    /// Returns the paths that [`keys`](Self::keys) has set.
    pub fn get_keys(&self) -> &[String] {
        &self.keys
    }
}
