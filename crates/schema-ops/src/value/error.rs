//! The reasons why a conversion of one value fails.

/// Why a value has no equivalent in a target type. It displays as a predicate of the value.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum CastErrorKind {
    /// The value is too large or too small for the target type.
    #[error("is out of range")]
    Overflow,
    /// The value is text or bytes that do not parse as the target type.
    #[error("does not parse")]
    Invalid,
    /// The value would be rounded or truncated, which only a lossy conversion allows.
    #[error("would be rounded or truncated")]
    Inexact,
    /// The value is a local time that does not exist, or is ambiguous, in the target time zone.
    #[error("is skipped or repeated in that time zone")]
    Zone,
}
