//! Dates, times, timestamps and durations: their units, time zones and text forms.

mod calendar;
mod format;
mod parse;
mod syntax;
mod types;
mod zone;

pub use calendar::{NANOS_PER_DAY, NANOS_PER_SECOND};
pub use format::TemporalFormatter;
pub use parse::TemporalParser;
pub use types::{TemporalKind, TemporalType, get_unit_nanos};
pub use zone::Zone;
