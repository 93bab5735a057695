//! The secret key of the `hash` step.

use std::fmt;
use std::sync::Arc;

/// The key of [`Function::Hash`](super::Function::Hash). Its `Debug` output omits the bytes, and it
/// has no serialized form.
#[derive(Clone, PartialEq, Eq)]
pub struct HashKey(Arc<[u8]>);

impl HashKey {
    /// Creates a key from `bytes`. Returns `None` if `bytes` is empty.
    pub fn new(bytes: &[u8]) -> Option<Self> {
        (!bytes.is_empty()).then(|| Self(bytes.into()))
    }

    /// Returns the bytes of the key, which must not be written to any output or message.
    pub fn expose_secret(&self) -> &[u8] {
        &self.0
    }
}

impl fmt::Debug for HashKey {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_tuple("HashKey").finish_non_exhaustive()
    }
}
