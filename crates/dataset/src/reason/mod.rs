//! The typed causes of the errors that this crate detects itself.

mod rejection;
mod table;
mod usage;

pub use rejection::{RejectionReason, TableFormat};
pub use table::TableReason;
pub use usage::UsageReason;
