//! Splits nested rows into flat tables: one for the root, and one for each list or map.
//!
//! Every table is an ordinary [`Plan`](crate::Plan) of reshape and explode stages, so both back
//! ends compute it without further operations.

mod columns;
mod ddl;
mod fusion;
mod keys;
mod options;
mod planner;
mod table;

pub use columns::{INDEX_COLUMN, PARENT_ID_COLUMN, ROW_ID_COLUMN};
pub use ddl::ValueFormat;
pub use options::Relationalize;
pub use table::{RelationalPlan, Table, offset_row_ids};
