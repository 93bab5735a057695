//! Properties of Arrow data types: their children, and which leaf types convert to which.

mod conversion;
mod leaf;
mod shape;

pub use conversion::{can_cast, can_cast_epoch, can_hash, can_widen};
pub(crate) use conversion::{
    is_int96_to_spark_timestamp, matches_spark_type, parses_text, removes_zone,
};
pub use leaf::get_plain_type;
pub(crate) use leaf::{get_integer_range, get_precision_and_scale};
pub use shape::{MAX_DEPTH, MAX_LEAVES, Shape, with_children};
