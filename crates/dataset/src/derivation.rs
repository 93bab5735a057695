//! The interface through which a run writes a table that is derived from the recipe's result.

use nestwright_schema_ops::Plan;

use crate::error::Result;
use crate::read::reader::InputReader;

/// Derives the rows of one table from the rows that a recipe produces.
///
/// A `relative_path` is that of an input file, and is empty for a pipe.
pub(crate) trait Derivation: Send + Sync {
    /// Returns the settings that determine the table. Journals store them, and stamps hash them.
    fn describe_settings(&self) -> serde_json::Value;

    /// Returns the table's plan for the input of `plan`, the plan of the recipe.
    fn derive_plan(&self, plan: &Plan) -> Result<Plan>;

    /// Returns a digest of whatever else determines the rows of one input, for its output's stamp.
    fn get_input_digest(&self, relative_path: &str) -> &str;

    /// Returns a reader and its final plan, if the table's rows are not to be read from the input.
    fn open_rows(&self, relative_path: &str) -> Result<Option<(InputReader, Plan)>>;

    /// Returns `plan`, a result of [`derive_plan`](Self::derive_plan), for one input.
    fn bind_plan(&self, plan: Plan, relative_path: &str) -> Plan;
}
