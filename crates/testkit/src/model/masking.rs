//! The model of the steps that mask values.

use arrow_schema::DataType;
use hmac::{Hmac, KeyInit, Mac};
use sha2::Sha256;

use crate::cell::{Cell, CellKind, get_value_type};

/// The variable that contains the key of `hash`. Cargo sets it for every test, whereas setting a
/// variable in a running test is unsafe.
pub(crate) const HASH_KEY_VARIABLE: &str = "CARGO_PKG_NAME";

impl Cell {
    /// Makes this field nullable and null. [`Cell::normalize`] then clears its descendants.
    pub(crate) fn nullify_value(&mut self) {
        self.nullable = true;
        self.value = None;
    }

    /// Returns whether this is a string, binary or integer leaf, or a list of such leaves.
    pub(crate) fn can_hash(&self) -> bool {
        match &self.kind {
            CellKind::Leaf(data_type) => {
                let value_type = get_value_type(data_type);
                value_type.is_string() || value_type.is_integer() || is_binary(value_type)
            }
            CellKind::List(_) => self.children[0].can_hash(),
            CellKind::Struct | CellKind::Map | CellKind::MapEntry => false,
        }
    }

    /// Replaces the value of this leaf, or of each leaf in this list, with its HMAC under `key`.
    pub(crate) fn hash_values(&mut self, key: &str) {
        let CellKind::Leaf(data_type) = &self.kind else {
            for element in &mut self.children {
                element.hash_values(key);
            }
            return;
        };
        if let Some(text) = &mut self.value {
            let mut hmac = Hmac::<Sha256>::new_from_slice(key.as_bytes()).unwrap();
            if is_binary(get_value_type(data_type)) {
                hmac.update(&decode_hexadecimal(text));
            } else {
                hmac.update(text.as_bytes());
            }
            let digest = hmac.finalize().into_bytes();
            *text = digest.iter().map(|byte| format!("{byte:02x}")).collect();
        }
        self.kind = CellKind::Leaf(DataType::Utf8);
    }
}

fn is_binary(data_type: &DataType) -> bool {
    use DataType::*;
    matches!(
        data_type,
        Binary | LargeBinary | BinaryView | FixedSizeBinary(_)
    )
}

/// Returns the bytes of a binary cell, whose `text` is hexadecimal.
fn decode_hexadecimal(text: &str) -> Vec<u8> {
    (0..text.len())
        .step_by(2)
        .map(|index| u8::from_str_radix(&text[index..index + 2], 16).unwrap())
        .collect()
}
