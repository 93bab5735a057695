//! Casts of leaves that report every value that they would change.
//!
//! Arrow's cast kernel rounds, truncates and wraps silently, so it is used only where no value can
//! change.

mod arrow_kernel;
mod boolean;
mod epoch;
mod float;
mod integer;
mod native;
mod output;
mod temporal;
mod text;
mod uuid;

use arrow_array::{Array, ArrayRef};
use arrow_cast::cast;
use arrow_cast::display::{FormatOptions, array_value_to_string};
use arrow_schema::{ArrowError, DataType};
use nestwright_schema_ops::text::format_type;
use nestwright_schema_ops::value::{CastErrorKind, EpochUnit};
use nestwright_schema_ops::{can_cast_epoch, get_plain_type};

use self::arrow_kernel::{cast_with_arrow, convert_layout};
use self::output::CastOutput;
use super::scalar::{FunctionOutput, ScalarFunction};
use crate::display::create_formatter;
use crate::error::Error;
use crate::nulls::try_new_null_array;

/// The maximum number of characters of a value in an error message.
const MAX_DISPLAYED_CHARS: usize = 80;

/// Converts leaves to `target_type`.
#[derive(Debug)]
pub(super) struct CastFunction {
    target_type: DataType,
    kernel: CastKernel,
    /// Whether rounding and truncation are allowed.
    lossy: bool,
}

/// The implementation of a cast between two plain types.
#[derive(Clone, Copy, Debug)]
enum CastKernel {
    /// From the null type to any type.
    FromNull,
    /// Arrow's kernel, for types where it either preserves a value or returns null.
    Arrow,
    TemporalToText,
    /// To an integer or a decimal.
    ToInteger,
    ToFloat,
    NumberToBoolean,
    ToTemporal,
    /// From a number of this unit to a timestamp or a date.
    FromEpoch(EpochUnit),
    /// From a timestamp or a date to a number of this unit.
    ToEpoch(EpochUnit),
    UuidToText,
    TextToUuid,
}

impl CastKernel {
    /// Returns the kernel from the plain type `source` to the plain type `target`, if there is one.
    fn select_for(source: &DataType, target: &DataType) -> Option<Self> {
        let is_number = source.is_numeric() || *source == DataType::Boolean;
        Some(match target {
            _ if source.is_null() => Self::FromNull,
            _ if source == target || (is_byte_array(source) && is_byte_array(target)) => {
                Self::Arrow
            }
            _ if target.is_string() && source.is_temporal() => Self::TemporalToText,
            _ if target.is_string() && is_number => Self::Arrow,
            DataType::Boolean | DataType::Interval(_) if source.is_string() => Self::Arrow,
            DataType::Boolean if source.is_numeric() => Self::NumberToBoolean,
            _ if target.is_floating() && (is_number || source.is_string()) => Self::ToFloat,
            _ if target.is_numeric() && (is_number || source.is_string()) => Self::ToInteger,
            _ if temporal::can_cast_to_temporal(source, target) => Self::ToTemporal,
            _ => return None,
        })
    }
}

impl CastFunction {
    /// Returns `None` if there is no conversion from `source_type` to `target_type`. The planner
    /// may allow fewer pairs than this does.
    pub(super) fn new(source_type: &DataType, target_type: &DataType, lossy: bool) -> Option<Self> {
        let kernel =
            CastKernel::select_for(get_plain_type(source_type), get_plain_type(target_type))?;
        Some(Self {
            target_type: target_type.clone(),
            kernel,
            lossy,
        })
    }

    /// Returns `None` unless one type is numeric and the other is a timestamp or date type.
    pub(super) fn new_epoch(
        source_type: &DataType,
        target_type: &DataType,
        unit: EpochUnit,
        lossy: bool,
    ) -> Option<Self> {
        let kernel = if get_plain_type(source_type).is_numeric() {
            CastKernel::FromEpoch(unit)
        } else {
            CastKernel::ToEpoch(unit)
        };
        can_cast_epoch(source_type, target_type).then(|| Self {
            target_type: target_type.clone(),
            kernel,
            lossy,
        })
    }

    /// Returns `None` unless one type is a string type and the other is `FixedSizeBinary(16)`.
    pub(super) fn new_uuid(source_type: &DataType, target_type: &DataType) -> Option<Self> {
        let kernel = match (get_plain_type(source_type), get_plain_type(target_type)) {
            (DataType::FixedSizeBinary(16), target) if target.is_string() => CastKernel::UuidToText,
            (source, DataType::FixedSizeBinary(16)) if source.is_string() => CastKernel::TextToUuid,
            _ => return None,
        };
        Some(Self {
            target_type: target_type.clone(),
            kernel,
            lossy: false,
        })
    }

    /// Converts the values of `input`. The layout of the result may differ from the target type's.
    fn convert_values(&self, input: &ArrayRef) -> Result<CastOutput, ArrowError> {
        let source = get_plain_type(input.data_type());
        let target = get_plain_type(&self.target_type);
        let decode_input = || convert_layout(input, source);
        match self.kernel {
            CastKernel::FromNull => Ok(try_new_null_array(&self.target_type, input.len())?.into()),
            // A dictionary that only changes its key type is not decoded, so it keeps its order.
            CastKernel::Arrow
                if source == target
                    && is_dictionary(input.data_type())
                    && is_dictionary(&self.target_type) =>
            {
                Ok(input.clone().into())
            }
            CastKernel::Arrow => cast_with_arrow(&decode_input()?, target),
            CastKernel::TemporalToText => text::format_temporals(&decode_input()?),
            CastKernel::ToInteger => integer::cast_to_integer(
                &booleans_to_integers(decode_input()?)?,
                target,
                self.lossy,
            ),
            CastKernel::ToFloat => {
                float::cast_to_float(&booleans_to_integers(decode_input()?)?, target, self.lossy)
            }
            CastKernel::NumberToBoolean => boolean::cast_to_boolean(&decode_input()?, self.lossy),
            CastKernel::ToTemporal => {
                temporal::cast_to_temporal(&decode_input()?, target, self.lossy)
            }
            CastKernel::FromEpoch(unit) => {
                epoch::cast_from_epoch(&decode_input()?, target, unit, self.lossy)
            }
            CastKernel::ToEpoch(unit) => {
                epoch::cast_to_epoch(&decode_input()?, target, unit, self.lossy)
            }
            CastKernel::UuidToText => Ok(uuid::format_uuids(&decode_input()?)),
            CastKernel::TextToUuid => uuid::parse_uuids(&decode_input()?),
        }
    }
}

impl ScalarFunction for CastFunction {
    fn invoke_array(&self, argument: &ArrayRef) -> Result<FunctionOutput, ArrowError> {
        let CastOutput {
            mut values,
            failures,
        } = self.convert_values(argument)?;
        let plain_target_type = get_plain_type(&self.target_type);
        if get_plain_type(values.data_type()) != plain_target_type {
            values = convert_layout(&values, plain_target_type)?;
        }
        Ok(FunctionOutput {
            values: convert_layout(&values, &self.target_type)?,
            failures: failures.into_bitmap(argument.len()),
        })
    }

    fn build_error(&self, value: &ArrayRef, path: String, row: u64) -> Error {
        // Converting one value again is cheaper than storing the reason for every failed slot.
        let kind = match self.convert_values(value) {
            Ok(output) => output.failures.first_kind(),
            Err(cause) => return Error::Arrow { path, cause },
        };
        Error::Cast {
            path,
            row,
            value: format_first_value(value),
            target_type: match self.kernel {
                CastKernel::TextToUuid => "uuid".into(),
                _ => format_type(&self.target_type),
            },
            kind: kind.unwrap_or(CastErrorKind::Invalid),
        }
    }
}

/// Converts a boolean `array` to the integers 0 and 1, and returns any other array unchanged.
fn booleans_to_integers(array: ArrayRef) -> Result<ArrayRef, ArrowError> {
    match array.data_type() {
        DataType::Boolean => cast(&array, &DataType::UInt8),
        _ => Ok(array),
    }
}

/// Returns whether `data_type` is a string or binary type.
fn is_byte_array(data_type: &DataType) -> bool {
    use DataType::{Binary, BinaryView, FixedSizeBinary, LargeBinary};
    data_type.is_string()
        || matches!(
            data_type,
            Binary | LargeBinary | BinaryView | FixedSizeBinary(0..)
        )
}

fn is_dictionary(data_type: &DataType) -> bool {
    matches!(data_type, DataType::Dictionary(..))
}

/// Formats the first value of `array` for an error message. A temporal value that has no text form
/// is formatted as its stored integer.
fn format_first_value(array: &dyn Array) -> String {
    let mut text = create_formatter(array, FormatOptions::new())
        .and_then(|formatter| formatter.value(0).try_to_string())
        .or_else(|_| array_value_to_string(&cast(array, &DataType::Int64)?, 0))
        .unwrap_or_else(|_| "the value".into());
    if let Some((end, _)) = text.char_indices().nth(MAX_DISPLAYED_CHARS) {
        text.replace_range(end.., "…");
    }
    if get_plain_type(array.data_type()).is_string() {
        format!("{text:?}")
    } else {
        text
    }
}
