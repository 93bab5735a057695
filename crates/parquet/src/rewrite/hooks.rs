//! Selects the route that computes a call of a transform stage from pages, without Arrow.

use nestwright_schema_ops::plan::TransformFunction;

use crate::direct_call::DirectCall;
use crate::pivot::plan_pivot;
use crate::writer::ChunkBuilder;

/// Returns the builder of the output leaves of `call`, if its function has one for these types.
pub(super) fn plan_direct_call(call: &DirectCall) -> Option<Box<dyn ChunkBuilder>> {
    match call.call.function {
        TransformFunction::Pivot { .. } => plan_pivot(call),
        TransformFunction::ParseJson(_)
        | TransformFunction::ParseVariant(_)
        | TransformFunction::ToJson => None,
    }
}
