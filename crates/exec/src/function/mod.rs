//! The functions that [`Expr::Call`](nestwright_schema_ops::plan::Expr::Call) applies.
//!
//! To add one, implement [`ScalarFunction`] in a new module, add a variant to [`Function`], and map
//! the variant to the implementation in [`resolve_function`].

mod cast;
#[cfg(feature = "hash")]
mod hash;
mod scalar;

use std::sync::Arc;

use arrow_schema::DataType;
use nestwright_schema_ops::plan::Function;

use self::cast::CastFunction;
#[cfg(feature = "hash")]
pub use self::hash::compute_key_check_values;
pub use self::scalar::{FunctionOutput, ScalarFunction};

/// Returns the implementation of `function` that maps `argument_type` to `output_type`, or `None`
/// if it does not support those types.
pub(crate) fn resolve_function(
    function: &Function,
    argument_type: &DataType,
    output_type: &DataType,
) -> Option<Arc<dyn ScalarFunction>> {
    Some(match function {
        Function::Cast { lossy } => {
            Arc::new(CastFunction::new(argument_type, output_type, *lossy)?)
        }
        Function::EpochCast { unit, lossy } => Arc::new(CastFunction::new_epoch(
            argument_type,
            output_type,
            *unit,
            *lossy,
        )?),
        Function::UuidCast => Arc::new(CastFunction::new_uuid(argument_type, output_type)?),
        #[cfg(feature = "hash")]
        Function::Hash { key } => {
            Arc::new(hash::HashFunction::new(key, argument_type, output_type)?)
        }
        #[cfg(not(feature = "hash"))]
        Function::Hash { .. } => return None,
    })
}
