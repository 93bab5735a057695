//! Casts to dates, timestamps, times of day and durations.
//!
//! A cast between two timestamps with time zones preserves the instant. A cast between one with a
//! time zone and a date or a timestamp without one preserves the local time in that zone.

use arrow_array::Array;
use arrow_schema::{ArrowError, DataType};
use nestwright_schema_ops::value::{
    CastErrorKind, TemporalKind, TemporalParser, TemporalType, Zone,
};

use super::native::NativeInteger;
use super::output::{CastOutput, PrimitiveMapper};

/// Returns whether [`cast_to_temporal`] converts `source_type` to `target_type`.
pub(super) fn can_cast_to_temporal(source_type: &DataType, target_type: &DataType) -> bool {
    use TemporalKind::{Date, Timestamp};
    let get_kind = |data_type| Some(TemporalType::from_data_type(data_type)?.kind);
    match (get_kind(source_type), get_kind(target_type)) {
        (Some(Date | Timestamp), Some(Date | Timestamp)) => true,
        (Some(source_kind), Some(target_kind)) => source_kind == target_kind,
        (None, Some(_)) => source_type.is_string(),
        (_, None) => false,
    }
}

/// Casts the temporal values or strings of `input` to the temporal `target_type`. A `lossy` cast
/// truncates to the target's unit.
pub(super) fn cast_to_temporal(
    input: &dyn Array,
    target_type: &DataType,
    lossy: bool,
) -> Result<CastOutput, ArrowError> {
    let mapper = PrimitiveMapper { input, target_type };
    let source_width = input.data_type().primitive_width();
    match (source_width, target_type.primitive_width()) {
        (Some(4), Some(4)) => cast_to_native::<i32, i32>(mapper, lossy),
        (Some(4), _) => cast_to_native::<i32, i64>(mapper, lossy),
        (_, Some(4)) => cast_to_native::<i64, i32>(mapper, lossy),
        _ => cast_to_native::<i64, i64>(mapper, lossy),
    }
}

/// Casts strings, or temporal values that are stored as `I`, to a type that is stored as `O`.
fn cast_to_native<I: NativeInteger, O: NativeInteger>(
    mapper: PrimitiveMapper,
    lossy: bool,
) -> Result<CastOutput, ArrowError> {
    let to_native = |value: i128| O::try_from(value).map_err(|_| CastErrorKind::Overflow);
    let source = TemporalType::from_data_type(mapper.input.data_type());
    let target = TemporalType::from_data_type(mapper.target_type);
    let (Some(source), Some(target)) = (source, target) else {
        // This also returns the error for a target type that is not temporal.
        let parser = TemporalParser::new(mapper.target_type, lossy)?;
        return mapper.map_strings(|text| to_native(parser.parse(text)?.into()));
    };
    let rounding = target.kind.get_rounding(lossy);
    // A tick is the difference between two consecutive valid values of the target type.
    let tick_nanos = target.get_resolution_nanos();
    let units_per_tick = tick_nanos / target.unit_nanos;
    let store_ticks = |tick_count: i128| to_native(tick_count * units_per_tick);
    let zone = match (source.zone_name, target.zone_name) {
        (Some(name), None) | (None, Some(name)) => Zone::parse(name)?,
        _ => Zone::UTC,
    };
    if zone.is_utc() && source.unit_nanos >= tick_nanos {
        let factor = source.unit_nanos / tick_nanos;
        mapper.map_values(|value: I| store_ticks(value.into() * factor))
    } else if zone.is_utc() {
        let divisor = tick_nanos / source.unit_nanos;
        mapper.map_values(|value: I| store_ticks(rounding.divide(value.into(), divisor)?))
    } else if source.zone_name.is_some() {
        mapper.map_values(|value: I| {
            let local_nanos = zone.to_local_time(value.into() * source.unit_nanos);
            store_ticks(rounding.divide(local_nanos, tick_nanos)?)
        })
    } else {
        mapper.map_values(|value: I| {
            let utc_nanos = zone.to_instant(value.into() * source.unit_nanos, rounding)?;
            store_ticks(rounding.divide(utc_nanos, tick_nanos)?)
        })
    }
}
