//! Reconciles the units in which the INT96 timestamps of several files are decoded.
//!
//! Such a leaf is decoded as nanoseconds, or as microseconds in a file that has a value outside
//! their range, such as 9999-12-31. One sequence of batches needs one unit.

use arrow_schema::{DataType, Schema, SchemaRef, TimeUnit};
use nestwright_exec::retype::retype_schema;

/// Returns the unit of each timestamp of `schema` that has no time zone, depth first.
pub(super) fn list_time_units(schema: &Schema) -> Vec<TimeUnit> {
    let mut units = Vec::new();
    retype_schema(schema, &mut |data_type| {
        if let DataType::Timestamp(unit, None) = data_type {
            units.push(*unit);
        }
        None
    });
    units
}

/// Returns `schema` with the units of `other`, a schema with the same fields, wherever one has
/// nanoseconds and the other microseconds and `accepts_unit` is true for that of `other`.
pub(super) fn adopt_time_units(
    schema: &Schema,
    other: &Schema,
    accepts_unit: impl Fn(TimeUnit) -> bool,
) -> SchemaRef {
    let mut other_units = list_time_units(other).into_iter();
    retype_schema(schema, &mut |data_type| {
        let DataType::Timestamp(unit, None) = data_type else {
            return None;
        };
        let other_unit = other_units.next()?;
        let is_int96_unit = |unit| unit >= TimeUnit::Microsecond;
        (is_int96_unit(*unit) && is_int96_unit(other_unit) && accepts_unit(other_unit))
            .then_some(DataType::Timestamp(other_unit, None))
    })
}
