//! Stable digests of recipes, plans and file versions. Journals and stamps store them.

use std::fmt::{self, Write};

const FNV_OFFSET_BASIS: u64 = 0xcbf2_9ce4_8422_2325;
const FNV_PRIME: u64 = 0x100_0000_01b3;
/// The byte that follows each value. It never occurs in UTF-8.
const VALUE_TERMINATOR: u8 = 0xff;

/// A 64-bit FNV-1a hasher. Unlike the standard hashers, its result is the same in every build.
pub struct Digest {
    hash: u64,
}

impl Digest {
    /// Creates the digest of no bytes.
    pub fn new() -> Self {
        Self {
            hash: FNV_OFFSET_BASIS,
        }
    }

    fn add_bytes(&mut self, bytes: &[u8]) {
        for &byte in bytes {
            self.hash = (self.hash ^ u64::from(byte)).wrapping_mul(FNV_PRIME);
        }
    }

    /// Adds the `Display` text of `value`, and a terminator that separates it from the next value.
    pub fn add_value(&mut self, value: impl fmt::Display) -> &mut Self {
        let _ = write!(self, "{value}");
        self.add_bytes(&[VALUE_TERMINATOR]);
        self
    }

    /// Returns the hash as 16 hexadecimal digits.
    pub fn finish(&self) -> String {
        format!("{:016x}", self.hash)
    }
}

impl Default for Digest {
    fn default() -> Self {
        Self::new()
    }
}

impl Write for Digest {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        self.add_bytes(text.as_bytes());
        Ok(())
    }
}

/// Returns the FNV-1a hash of `bytes` as 16 hexadecimal digits.
pub fn compute_digest(bytes: &[u8]) -> String {
    let mut hasher = Digest::new();
    hasher.add_bytes(bytes);
    hasher.finish()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn digests_match_the_fnv_1a_test_vectors() {
        assert_eq!(compute_digest(b""), "cbf29ce484222325");
        assert_eq!(compute_digest(b"foobar"), "85944171f73967e8");
        assert_eq!(
            Digest::new().add_value("a").add_value(1).finish(),
            compute_digest(b"a\xff1\xff")
        );
    }
}
