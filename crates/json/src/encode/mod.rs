//! Encodes Arrow values as JSON or as plain text.

mod json;
mod leaf;
mod text;

pub use self::json::JsonEncoder;
pub use self::text::{TextEncoder, TextKind};
