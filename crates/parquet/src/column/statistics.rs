//! Computes the minimum and maximum of physical values, in the sort order of their type.

use std::cmp::Ordering;

use parquet::basic::{self, LogicalType, Type};
use parquet::schema::types::ColumnDescriptor;

use super::values::ValueBuffer;

/// Longer bounds would enlarge the footer too much, so they are omitted.
const MAX_BOUND_SIZE: usize = 1024;
const SIGN_BIT: u64 = 1 << 63;

/// The most significant byte of a minimum of zero, which is written as -0.
pub(crate) const MIN_ZERO_SIGN: u8 = 0x80;
/// The most significant byte of a maximum of zero, which is written as +0.
pub(crate) const MAX_ZERO_SIGN: u8 = 0;

/// How the physical values of a column are compared.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum SortOrder {
    Signed,
    Unsigned,
    /// IEEE 754 total order.
    Float,
    /// Lexicographic order of unsigned bytes.
    Bytes,
    /// Big-endian two's complement integers of one length.
    Decimal,
}

/// A minimum and a maximum, without length prefixes.
#[derive(Clone, Default)]
pub(crate) struct Bounds<T = Vec<u8>> {
    pub min: T,
    pub max: T,
}

impl Bounds {
    pub(crate) fn as_slices(&self) -> Bounds<&[u8]> {
        Bounds {
            min: &self.min,
            max: &self.max,
        }
    }

    /// Returns whether a NaN is among the floats that these bounds were computed from. A NaN sorts
    /// outside the infinities, so it is always a bound.
    pub(crate) fn contains_nan(&self) -> bool {
        is_nan(&self.min) || is_nan(&self.max)
    }
}

impl SortOrder {
    /// Returns the order of `column`, or `None` if this module cannot compare its values.
    pub(crate) fn for_column(column: &ColumnDescriptor) -> Option<Self> {
        use basic::SortOrder::{SIGNED, UNSIGNED};

        let is_float16 = column.logical_type_ref() == Some(&LogicalType::Float16);
        match (column.physical_type(), column.sort_order()) {
            (Type::FLOAT | Type::DOUBLE, _) => Some(Self::Float),
            (Type::FIXED_LEN_BYTE_ARRAY, _) if is_float16 => Some(Self::Float),
            (Type::INT32 | Type::INT64, SIGNED) => Some(Self::Signed),
            (Type::INT32 | Type::INT64 | Type::BOOLEAN, UNSIGNED) => Some(Self::Unsigned),
            (Type::FIXED_LEN_BYTE_ARRAY, SIGNED) => Some(Self::Decimal),
            (Type::BYTE_ARRAY | Type::FIXED_LEN_BYTE_ARRAY, UNSIGNED) => Some(Self::Bytes),
            _ => None,
        }
    }

    /// Extends `bounds` to include the `values` with the ids `value_ids`.
    pub(crate) fn update_bounds(
        self,
        bounds: &mut Option<Bounds>,
        values: &ValueBuffer,
        value_ids: &[u32],
    ) {
        let is_numeric = !matches!(self, Self::Bytes | Self::Decimal);
        let value_size = value_ids.first().map(|&id| values.get_value(id).len());
        let new_bounds = match value_size {
            Some(4) if is_numeric => self.find_numeric_bounds::<4>(values, value_ids),
            Some(8) if is_numeric => self.find_numeric_bounds::<8>(values, value_ids),
            _ => self.find_bounds(value_ids.iter().map(|&id| values.get_value(id))),
        };
        let old_bounds = bounds.as_ref().map(Bounds::as_slices);
        *bounds = self.merge_bounds(old_bounds.into_iter().chain(new_bounds));
    }

    /// Returns the number of NaNs among the `values` with the ids `value_ids`, which `bounds`
    /// include.
    pub(crate) fn count_nans(
        self,
        bounds: &Option<Bounds>,
        values: &ValueBuffer,
        value_ids: &[u32],
    ) -> usize {
        if self != Self::Float || !bounds.as_ref().is_some_and(Bounds::contains_nan) {
            return 0;
        }
        let floats = value_ids.iter().map(|&id| values.get_value(id));
        floats.filter(|float| is_nan(float)).count()
    }

    /// Compares the values `left` and `right`, which have no length prefix.
    pub(crate) fn compare_values(self, left: &[u8], right: &[u8]) -> Ordering {
        let get_sign_byte = |value: &[u8]| value.first().map(|byte| byte.cast_signed());
        match self {
            Self::Bytes => left.cmp(right),
            Self::Decimal => (get_sign_byte(left), left).cmp(&(get_sign_byte(right), right)),
            _ => self.to_sort_key(left).cmp(&self.to_sort_key(right)),
        }
    }

    /// Returns the bounds that include all of `parts`, or `None` if there are none.
    pub(crate) fn merge_bounds<'a>(
        self,
        parts: impl Iterator<Item = Bounds<&'a [u8]>>,
    ) -> Option<Bounds> {
        let merged = self.find_bounds(parts.flat_map(|part| [part.min, part.max]))?;
        Some(Bounds {
            min: merged.min.to_vec(),
            max: merged.max.to_vec(),
        })
    }

    /// Returns `bounds` as they are written to statistics, or `None` if they must be omitted.
    pub(crate) fn finalize_bounds(self, mut bounds: Bounds) -> Option<Bounds> {
        if self == Self::Float {
            // Readers that prune by statistics disagree about NaN.
            if bounds.contains_nan() {
                return None;
            }
            bounds.min = normalize_zero(&bounds.min, MIN_ZERO_SIGN);
            bounds.max = normalize_zero(&bounds.max, MAX_ZERO_SIGN);
        }
        (bounds.min.len().max(bounds.max.len()) <= MAX_BOUND_SIZE).then_some(bounds)
    }

    fn find_bounds<'a>(self, values: impl Iterator<Item = &'a [u8]>) -> Option<Bounds<&'a [u8]>> {
        // The first byte decides most comparisons without a call to `memcmp`.
        let get_first_byte = |value: &[u8]| value.first().copied();
        match self {
            Self::Bytes => find_bounds_by_key(values, |value| (get_first_byte(value), value)),
            Self::Decimal => find_bounds_by_key(values, |value| {
                (get_first_byte(value).map(u8::cast_signed), value)
            }),
            _ => find_bounds_by_key(values, |value| self.to_sort_key(value)),
        }
    }

    fn find_numeric_bounds<'a, const WIDTH: usize>(
        self,
        values: &'a ValueBuffer,
        value_ids: &[u32],
    ) -> Option<Bounds<&'a [u8]>> {
        let (numbers, _) = values.as_bytes().as_chunks::<WIDTH>();
        let numbers = value_ids.iter().map(|&id| &numbers[id as usize]);
        let bounds = find_bounds_by_key(numbers, |number| self.to_sort_key(number))?;
        Some(Bounds {
            min: bounds.min,
            max: bounds.max,
        })
    }

    /// Returns an unsigned integer that sorts like the little-endian `number`.
    #[inline(always)]
    fn to_sort_key(self, number: &[u8]) -> u64 {
        let bits = load_left_aligned(number);
        match self {
            Self::Float => bits ^ (SIGN_BIT | (bits.cast_signed() >> 63).cast_unsigned()),
            Self::Signed => bits ^ SIGN_BIT,
            _ => bits,
        }
    }
}

/// Returns the little-endian float `bound`, with `zero_sign` as its top byte if it is zero.
pub(crate) fn normalize_zero(bound: &[u8], zero_sign: u8) -> Vec<u8> {
    match bound {
        [low_bytes @ .., MIN_ZERO_SIGN | MAX_ZERO_SIGN]
            if low_bytes.iter().all(|&byte| byte == 0) =>
        {
            [low_bytes, &[zero_sign]].concat()
        }
        _ => bound.to_vec(),
    }
}

/// Returns whether `number`, a little-endian float of 2, 4 or 8 bytes, is a NaN.
fn is_nan(number: &[u8]) -> bool {
    let infinity = match number.len() {
        2 => 0x7c00 << 48,
        4 => u64::from(f32::INFINITY.to_bits()) << 32,
        _ => f64::INFINITY.to_bits(),
    };
    load_left_aligned(number) & !SIGN_BIT > infinity
}

/// Loads a little-endian `number` of up to eight bytes, with its sign in the top bit.
#[inline(always)]
fn load_left_aligned(number: &[u8]) -> u64 {
    let mut bytes = [0; 8];
    bytes[8 - number.len()..].copy_from_slice(number);
    u64::from_le_bytes(bytes)
}

fn find_bounds_by_key<T: Copy, K: Ord + Copy>(
    mut values: impl Iterator<Item = T>,
    get_key: impl Fn(T) -> K,
) -> Option<Bounds<T>> {
    let first_value = values.next()?;
    let mut bounds = Bounds {
        min: first_value,
        max: first_value,
    };
    let mut min_key = get_key(first_value);
    let mut max_key = min_key;
    for value in values {
        let key = get_key(value);
        if key < min_key {
            min_key = key;
            bounds.min = value;
        } else if key > max_key {
            max_key = key;
            bounds.max = value;
        }
    }
    Some(bounds)
}
