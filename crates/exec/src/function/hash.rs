//! HMAC-SHA-256 of strings, binary values and integers.

use std::fmt;
use std::sync::Arc;

use ahash::AHashMap;
use arrow_array::cast::AsArray;
use arrow_array::{Array, ArrayRef, StringArray};
use arrow_buffer::{NullBuffer, OffsetBuffer};
use arrow_cast::cast;
use arrow_schema::{ArrowError, DataType};
use hmac::{Hmac, KeyInit, Mac};
use nestwright_schema_ops::plan::HashKey;
use nestwright_schema_ops::{Recipe, can_hash, get_plain_type};
use sha2::Sha256;

use super::scalar::{FunctionOutput, ScalarFunction};
use crate::byte_values::create_byte_accessor;
use crate::error::Error;

/// The number of hexadecimal digits of a digest.
const DIGEST_LEN: usize = 64;

/// The number of distinct values of a plain array whose digests are reused. Most repeated values
/// are found in a table of this size, which still fits in the processor's cache.
const MAX_CACHED_VALUES: usize = 1 << 14;

/// The message whose digest identifies a key. Stamps store that digest, so it must never change.
const KEY_CHECK_MESSAGE: &[u8] = b"nestwright hash key check value";

/// Returns a check value for the key of each `hash` step of `recipe`: the hexadecimal HMAC of a
/// fixed text. It can be stored, to detect that a later run or another process has another key.
///
/// # Errors
///
/// If the environment variable of a key is unset or empty.
pub fn compute_key_check_values(
    recipe: &Recipe,
) -> Result<Vec<String>, nestwright_schema_ops::Error> {
    let compute_check_value = |key| {
        let digest = HashFunction::from_key(key).compute_digest(KEY_CHECK_MESSAGE);
        digest.into_iter().map(char::from).collect()
    };
    Ok(recipe
        .read_hash_keys()?
        .iter()
        .map(compute_check_value)
        .collect())
}

/// Maps each value to its HMAC-SHA-256, as `Utf8`.
pub(super) struct HashFunction {
    /// The state after the key was absorbed, which is as secret as the key.
    keyed_state: Hmac<Sha256>,
}

impl fmt::Debug for HashFunction {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter
            .debug_struct("HashFunction")
            .finish_non_exhaustive()
    }
}

impl HashFunction {
    /// Returns `None` if `argument_type` cannot be hashed, or `output_type` is not `Utf8`.
    pub(super) fn new(
        key: &HashKey,
        argument_type: &DataType,
        output_type: &DataType,
    ) -> Option<Self> {
        (can_hash(argument_type) && *output_type == DataType::Utf8).then(|| Self::from_key(key))
    }

    fn from_key(key: &HashKey) -> Self {
        let keyed_state =
            Hmac::new_from_slice(key.expose_secret()).expect("HMAC accepts a key of any length");
        Self { keyed_state }
    }

    /// Returns the digest of `message` as lower-case hexadecimal digits.
    fn compute_digest(&self, message: &[u8]) -> [u8; DIGEST_LEN] {
        let to_digit = |nibble: u8| nibble + if nibble < 10 { b'0' } else { b'a' - 10 };
        let digest = self.keyed_state.clone().chain_update(message).finalize();
        let mut digits = [0; DIGEST_LEN];
        for (pair, byte) in digits.as_chunks_mut().0.iter_mut().zip(digest.into_bytes()) {
            *pair = [to_digit(byte >> 4), to_digit(byte & 0xf)];
        }
        digits
    }

    /// Returns `len` strings with `nulls`. Each other slot has the digest of `get_message(index)`.
    ///
    /// Each of the first `max_cached_values` distinct messages is hashed only once.
    fn hash_slots<'a>(
        &self,
        len: usize,
        nulls: Option<NullBuffer>,
        max_cached_values: usize,
        get_message: impl Fn(usize) -> &'a [u8],
    ) -> Result<StringArray, ArrowError> {
        let valid_count = len - nulls.as_ref().map_or(0, NullBuffer::null_count);
        let byte_count = valid_count.saturating_mul(DIGEST_LEN);
        if i32::try_from(byte_count).is_err() {
            return Err(ArrowError::OffsetOverflowError(byte_count));
        }
        let is_valid = |index| nulls.as_ref().is_none_or(|nulls| nulls.is_valid(index));
        let mut digits = Vec::with_capacity(byte_count);
        let mut digest_offsets = AHashMap::<&[u8], usize>::new();
        for message in (0..len).filter(|&index| is_valid(index)).map(get_message) {
            if let Some(&offset) = digest_offsets.get(message) {
                digits.extend_from_within(offset..offset + DIGEST_LEN);
                continue;
            }
            if digest_offsets.len() < max_cached_values {
                digest_offsets.insert(message, digits.len());
            }
            digits.extend_from_slice(&self.compute_digest(message));
        }
        let lengths = (0..len).map(|index| if is_valid(index) { DIGEST_LEN } else { 0 });
        let offsets = OffsetBuffer::from_lengths(lengths);
        StringArray::try_new(offsets, digits.into(), nulls)
    }

    fn hash_array(&self, array: &dyn Array) -> Result<StringArray, ArrowError> {
        let len = array.len();
        let nulls = array.logical_nulls();
        if nulls.as_ref().map_or(0, NullBuffer::null_count) == len {
            return Ok(StringArray::new_null(len));
        }
        if let Some(get_bytes) = create_byte_accessor(array) {
            return self.hash_slots(len, nulls, MAX_CACHED_VALUES, get_bytes);
        }
        // A dictionary is not decoded, and an entry that no slot refers to is not hashed.
        if let Some(dictionary) = array.as_any_dictionary_opt()
            && let Some(get_entry) = create_byte_accessor(dictionary.values())
        {
            let keys = dictionary.normalized_keys();
            return self.hash_slots(len, nulls, usize::MAX, |index| get_entry(keys[index]));
        }
        let plain_type = get_plain_type(array.data_type());
        if plain_type == array.data_type() {
            // Only integers remain.
            self.hash_array(&cast(array, &DataType::LargeUtf8)?)
        } else {
            self.hash_array(&cast(array, plain_type)?)
        }
    }
}

impl ScalarFunction for HashFunction {
    fn invoke_array(&self, argument: &ArrayRef) -> Result<FunctionOutput, ArrowError> {
        Ok(FunctionOutput {
            values: Arc::new(self.hash_array(argument)?),
            failures: None,
        })
    }

    fn build_error(&self, _value: &ArrayRef, _path: String, _row: u64) -> Error {
        unreachable!("hashing marks no slot as a failure")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn digest_matches_rfc_4231_test_case_2() {
        let function = HashFunction::from_key(&HashKey::new(b"Jefe").unwrap());
        assert_eq!(
            &function.compute_digest(b"what do ya want for nothing?"),
            b"5bdcc146bf60754e6a042426089575c75a003f089d2739839dec58b964ec3843"
        );
    }

    #[test]
    fn debug_output_omits_the_key() {
        let key = HashKey::new(b"secret").unwrap();
        let function = HashFunction::from_key(&key);
        assert_eq!(
            format!("{key:?} {function:?}"),
            "HashKey(..) HashFunction { .. }"
        );
    }
}
