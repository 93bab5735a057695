//! Conversions between text and scalar values, without arrays.
//!
//! Casts, the default values of new fields, and the JSON reader and writer share this module, so a
//! value has the same text form everywhere.

mod decimal;
mod epoch;
mod error;
mod rounding;
pub mod source_text;
mod temporal;

pub use decimal::{DecimalDigits, UnscaledInteger, parse_integer};
pub use epoch::EpochUnit;
pub use error::CastErrorKind;
pub use rounding::Rounding;
pub use temporal::{
    NANOS_PER_DAY, NANOS_PER_SECOND, TemporalFormatter, TemporalKind, TemporalParser, TemporalType,
    Zone, get_unit_nanos,
};
