//! Converts arrays between transport types and the Arrow types that users see. A value that cannot
//! be converted exactly is an error.

use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::{IntervalDayTimeType, IntervalMonthDayNanoType, IntervalYearMonthType};
use arrow_array::{Array, ArrayRef, FixedSizeBinaryArray, make_array};
use arrow_buffer::{ArrowNativeType, Buffer, IntervalDayTime, IntervalMonthDayNano, NullBuffer};
use arrow_data::ArrayData;
use arrow_schema::{DataType, IntervalUnit, TimeUnit};
use nestwright_exec::retype::{
    ArrayReplacer, RetypeError, cast_strictly, get_native_values, replace_data,
};
use nestwright_schema_ops::value::{NANOS_PER_DAY, get_unit_nanos};

use super::calendar::{rebase_days_to_gregorian, rebase_days_to_legacy};
use super::{Dialect, INTERVAL_SIZE, get_transport_type};

const NANOS_PER_MILLI: i64 = 1_000_000;
const MILLIS_PER_DAY: i64 = 86_400_000;
/// The Julian day number of 1970-01-01.
const EPOCH_JULIAN_DAY: i128 = 2_440_588;

/// Returns the nanoseconds since the epoch of the INT96 `value`, which consists of the nanoseconds
/// of the day and a Julian day number.
#[inline]
pub(crate) fn decode_int96_nanos(value: &[u8; 12]) -> i128 {
    let [nanos_of_day @ .., _, _, _, _] = *value;
    let [_, _, _, _, _, _, _, _, julian_day @ ..] = *value;
    let days = i128::from(i32::from_le_bytes(julian_day)) - EPOCH_JULIAN_DAY;
    days * NANOS_PER_DAY + i128::from(i64::from_le_bytes(nanos_of_day))
}

/// An array to convert, and the type of the result.
#[derive(Clone, Copy)]
struct ArrayConversion<'a> {
    array: &'a dyn Array,
    output_type: &'a DataType,
    /// The nulls of the ancestors of `array`.
    parent_nulls: Option<&'a NullBuffer>,
}

impl ArrayConversion<'_> {
    /// Applies `convert` to each of `values`, which are those of the array. A null becomes the
    /// default value without a call.
    fn convert_values<I: Copy, O: Default>(
        self,
        values: &[I],
        convert: impl Fn(I) -> Result<O, String>,
    ) -> Result<Vec<O>, RetypeError> {
        let nulls = NullBuffer::union(self.parent_nulls, self.array.nulls());
        let mut output = Vec::with_capacity(values.len());
        for (index, &value) in values.iter().enumerate() {
            let is_null = nulls.as_ref().is_some_and(|nulls| nulls.is_null(index));
            output.push(if is_null {
                O::default()
            } else {
                convert(value).map_err(|message| RetypeError::new(message, None))?
            });
        }
        Ok(output)
    }

    /// Returns an array of the output type with `values` and the nulls of the input array.
    fn build_primitive<O: ArrowNativeType>(self, values: Vec<O>) -> Result<ArrayRef, RetypeError> {
        let builder = ArrayData::builder(self.output_type.clone())
            .len(self.array.len())
            .nulls(self.array.nulls().cloned());
        Ok(make_array(
            builder.add_buffer(Buffer::from_vec(values)).build()?,
        ))
    }

    /// Applies `convert` to a primitive array of the native type `I`, and returns one of `O`.
    fn map_primitive<I: ArrowNativeType, O: ArrowNativeType>(
        self,
        convert: impl Fn(I) -> Result<O, String>,
    ) -> Result<ArrayRef, RetypeError> {
        self.build_primitive(self.convert_values(&get_native_values::<I>(self.array), convert)?)
    }

    /// Applies `convert` to an array of 12-byte values, and returns a primitive array of `O`.
    fn map_fixed_size<O: ArrowNativeType>(
        self,
        convert: impl Fn(&[u8; 12]) -> Result<O, String>,
    ) -> Result<ArrayRef, RetypeError> {
        let (values, _) = self.array.as_fixed_size_binary().value_data().as_chunks();
        let values = &values[..self.array.len()];
        self.build_primitive(self.convert_values(values, |value| convert(&value))?)
    }
}

/// Converts `nanos` since the epoch to a count of `unit`. Returns an error message if the count is
/// not a 64-bit integer.
#[inline]
fn convert_nanos_to_unit(nanos: i128, unit: TimeUnit) -> Result<i64, String> {
    let unit_nanos = get_unit_nanos(unit);
    // 64-bit division is several times faster, and suffices for the years 1677 to 2262.
    let (count, remainder) = match i64::try_from(nanos) {
        Ok(nanos) => (Some(nanos / unit_nanos), nanos % unit_nanos),
        Err(_) => (
            i64::try_from(nanos / i128::from(unit_nanos)).ok(),
            (nanos % i128::from(unit_nanos)) as i64,
        ),
    };
    match count {
        Some(count) if remainder == 0 => Ok(count),
        _ => Err(format!(
            "the timestamp {nanos} ns after 1970 has no exact 64-bit representation in the \
             column's unit ({unit})"
        )),
    }
}

fn convert_days_to_date32(days: i64) -> Result<i32, String> {
    days.try_into()
        .map_err(|_| format!("the date {days} days after 1970 does not fit in 32 bits"))
}

/// Converts decoded arrays from their transport types to the types that a file of `dialect` is
/// read as.
pub(crate) struct ValueDecoder<'a> {
    pub dialect: &'a Dialect,
}

impl ArrayReplacer for ValueDecoder<'_> {
    fn should_replace(&self, data_type: &DataType) -> bool {
        matches!(data_type, DataType::Interval(_) | DataType::Timestamp(..))
            || self.dialect.calendar.needs_rebase(data_type)
    }

    fn replace_array(
        &mut self,
        array: ArrayRef,
        output_type: &DataType,
        parent_nulls: Option<&NullBuffer>,
    ) -> Result<ArrayRef, RetypeError> {
        let conversion = ArrayConversion {
            array: &array,
            output_type,
            parent_nulls,
        };
        let calendar = &self.dialect.calendar;
        match (array.data_type(), output_type) {
            (DataType::FixedSizeBinary(_), &DataType::Timestamp(unit, _)) => {
                let rebaser = calendar
                    .is_legacy_int96
                    .then(|| calendar.create_timestamp_rebaser());
                conversion.map_fixed_size(|value| {
                    let mut nanos = decode_int96_nanos(value);
                    if self.dialect.is_written_by_spark
                        && unit == TimeUnit::Microsecond
                        && i64::try_from(nanos).is_err()
                    {
                        // Spark's 64-bit arithmetic wraps in the last years of its range, both when
                        // it writes and when it reads.
                        nanos = i128::from((nanos / 1000) as i64) * 1000;
                    }
                    if let Some(rebaser) = &rebaser {
                        nanos = rebaser.to_gregorian(nanos)?;
                    }
                    convert_nanos_to_unit(nanos, unit)
                })
            }
            (DataType::FixedSizeBinary(_), &DataType::Interval(unit)) => {
                decode_intervals(conversion, unit)
            }
            (_, DataType::Interval(_)) => conversion.map_primitive(Ok::<i32, _>),
            _ if !calendar.needs_rebase(output_type) => Ok(array),
            (_, &DataType::Timestamp(unit, _)) => {
                let rebaser = calendar.create_timestamp_rebaser();
                let unit_nanos = i128::from(get_unit_nanos(unit));
                conversion.map_primitive(|value: i64| {
                    convert_nanos_to_unit(
                        rebaser.to_gregorian(i128::from(value) * unit_nanos)?,
                        unit,
                    )
                })
            }
            _ => conversion.map_primitive(|days: i32| {
                convert_days_to_date32(rebase_days_to_gregorian(days.into()))
            }),
        }
    }
}

/// Converts an array of Parquet `INTERVAL` values to Arrow intervals of `unit`.
fn decode_intervals(
    conversion: ArrayConversion,
    unit: IntervalUnit,
) -> Result<ArrayRef, RetypeError> {
    let split_parts =
        |value: &[u8; 12]| bytemuck::cast::<_, [[u8; 4]; 3]>(*value).map(i32::from_le_bytes);
    let describe_loss = |[months, days, millis]: [i32; 3]| {
        format!(
            "the interval of {months} months, {days} days and {millis} ms does not fit the \
             embedded type {}",
            conversion.output_type
        )
    };
    match unit {
        IntervalUnit::MonthDayNano => conversion.map_fixed_size(|value| {
            let [months, days, millis] = split_parts(value);
            Ok(IntervalMonthDayNano::new(
                months,
                days,
                i64::from(millis.cast_unsigned()) * NANOS_PER_MILLI,
            ))
        }),
        IntervalUnit::YearMonth => conversion.map_fixed_size(|value| match split_parts(value) {
            [months, 0, 0] => Ok(months),
            parts => Err(describe_loss(parts)),
        }),
        IntervalUnit::DayTime => conversion.map_fixed_size(|value| match split_parts(value) {
            [0, days, millis] => Ok(IntervalDayTime::new(days, millis)),
            parts => Err(describe_loss(parts)),
        }),
    }
}

/// Converts arrays to their [transport types](get_transport_type) for a file of `dialect`.
pub(crate) struct ValueEncoder<'a> {
    pub dialect: &'a Dialect,
}

impl ArrayReplacer for ValueEncoder<'_> {
    fn should_replace(&self, data_type: &DataType) -> bool {
        get_transport_type(data_type, self.dialect).is_some()
    }

    fn replace_array(
        &mut self,
        array: ArrayRef,
        output_type: &DataType,
        parent_nulls: Option<&NullBuffer>,
    ) -> Result<ArrayRef, RetypeError> {
        let conversion = ArrayConversion {
            array: &array,
            output_type,
            parent_nulls,
        };
        let calendar = &self.dialect.calendar;
        let is_rebased = calendar.needs_rebase(output_type);
        let encode_days = |days: i64| {
            convert_days_to_date32(if is_rebased {
                rebase_days_to_legacy(days)?
            } else {
                days
            })
        };
        let plain_type = match (array.data_type(), output_type) {
            (DataType::Dictionary(_, value_type), _) => value_type,
            (DataType::RunEndEncoded(_, values), _) => values.data_type(),
            (DataType::Interval(_), DataType::Int32) => {
                return conversion.map_primitive(Ok::<i32, _>);
            }
            (&DataType::Interval(unit), _) => return encode_intervals(conversion, unit),
            (DataType::Date32, _) => {
                return conversion.map_primitive(|days: i32| encode_days(days.into()));
            }
            (DataType::Date64, _) => {
                let result =
                    conversion.map_primitive(|millis: i64| match millis % MILLIS_PER_DAY {
                        0 => encode_days(millis / MILLIS_PER_DAY),
                        _ => Err(format!(
                            "the date {millis} ms after 1970 has a time of day, which a Parquet \
                             date cannot store"
                        )),
                    });
                return result.map_err(|error| {
                    RetypeError::new(error.message, Some("cast the field to timestamp".into()))
                });
            }
            (&DataType::Timestamp(unit, _), &DataType::Timestamp(stored_unit, _)) => {
                let rebaser = is_rebased.then(|| calendar.create_timestamp_rebaser());
                return conversion.map_primitive(|value: i64| {
                    let mut nanos = i128::from(value) * i128::from(get_unit_nanos(unit));
                    if let Some(rebaser) = &rebaser {
                        nanos = rebaser.to_legacy(nanos)?;
                    }
                    convert_nanos_to_unit(nanos, stored_unit)
                });
            }
            _ => return Ok(cast_strictly(&array, output_type)?),
        };
        Ok(make_array(replace_data(
            cast_strictly(&array, plain_type)?.to_data(),
            output_type,
            parent_nulls,
            self,
        )?))
    }
}

/// Converts an array of Arrow intervals of `unit` to Parquet `INTERVAL` values.
fn encode_intervals(
    conversion: ArrayConversion,
    unit: IntervalUnit,
) -> Result<ArrayRef, RetypeError> {
    let encode = |months: i32, days: i32, nanos: i64| {
        let millis = u32::try_from(nanos / NANOS_PER_MILLI);
        match (u32::try_from(months), u32::try_from(days), millis) {
            (Ok(months), Ok(days), Ok(millis)) if nanos % NANOS_PER_MILLI == 0 => {
                Ok([months, days, millis].map(u32::to_le_bytes))
            }
            _ => Err(format!(
                "the interval of {months} months, {days} days and {nanos} ns does not fit \
                 Parquet's INTERVAL, whose months, days and whole milliseconds are unsigned \
                 32-bit integers"
            )),
        }
    };
    let array = conversion.array;
    let values = match unit {
        IntervalUnit::YearMonth => conversion.convert_values(
            array.as_primitive::<IntervalYearMonthType>().values(),
            |months| encode(months, 0, 0),
        ),
        IntervalUnit::DayTime => conversion.convert_values(
            array.as_primitive::<IntervalDayTimeType>().values(),
            |value| {
                encode(
                    0,
                    value.days,
                    i64::from(value.milliseconds) * NANOS_PER_MILLI,
                )
            },
        ),
        IntervalUnit::MonthDayNano => conversion.convert_values(
            array.as_primitive::<IntervalMonthDayNanoType>().values(),
            |value| encode(value.months, value.days, value.nanoseconds),
        ),
    }?;
    let bytes = Buffer::from_vec(values.into_flattened().into_flattened());
    Ok(Arc::new(FixedSizeBinaryArray::try_new(
        INTERVAL_SIZE,
        bytes,
        array.nulls().cloned(),
    )?))
}
