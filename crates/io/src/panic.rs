//! Conversion of a third-party decoder's panic into an error.

use std::panic::{AssertUnwindSafe, catch_unwind};

/// The error of a decoder that panicked.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("the decoder panicked: {message}")]
pub struct DecoderPanic {
    /// The panic message.
    pub message: String,
}

/// Calls `decode`, and returns its panic as an error.
///
/// The `parquet` and `arrow-ipc` crates panic on some corrupt input. After an error, the caller
/// must discard any state that `decode` modified.
///
/// ```
/// let error = nestwright_io::catch_decoder_panic(|| panic!("offset {}", 7)).unwrap_err();
/// assert_eq!(error.message, "offset 7");
/// ```
pub fn catch_decoder_panic<T>(decode: impl FnOnce() -> T) -> Result<T, DecoderPanic> {
    catch_unwind(AssertUnwindSafe(decode)).map_err(|payload| {
        let message = payload
            .downcast_ref::<String>()
            .map(String::as_str)
            .or_else(|| payload.downcast_ref::<&str>().copied())
            .unwrap_or("no message");
        DecoderPanic {
            message: message.to_owned(),
        }
    })
}
