//! Recipes that reshape nested Arrow schemas, and the planner that resolves them.
//!
//! A [`Recipe`] is a list of steps. Planning it against a schema returns a [`Plan`], which back
//! ends apply to data, or an [`Error`] with every diagnostic that does not depend on data. This
//! crate uses no arrays and does no I/O.

#![forbid(unsafe_code)]

pub mod annotation;
mod context;
mod definition;
pub mod diff;
mod document;
mod edit;
mod error;
mod field_builder;
mod field_mapping;
mod hint;
mod invalid_columns;
mod key_filter;
mod limits;
mod literal;
mod name;
mod path;
mod path_matches;
pub mod plan;
mod planner;
mod positional;
mod recipe;
pub mod relational;
mod resolution;
mod resolver;
mod sensitive_paths;
mod stage_request;
mod step;
mod target_type;
pub mod text;
mod types;
pub mod value;

pub use definition::typed_items::{parse_typed_paths, resolve_typed_path};
pub use definition::{
    Argument, ArgumentError, Extra, NameFn, OptionDefinition, OptionKind, OptionScope, Step,
    StepOptions, StepSyntax, ValueKind,
};
pub use error::{Diagnostic, Error, ErrorKind, StepRef};
pub use field_mapping::{FieldMapping, FieldSource};
pub use hint::{Hint, HintPart, Setting};
pub use name::quote_name;
pub use path::split_paths;
pub use path_matches::PathMatches;
pub use plan::Plan;
pub use positional::PositionalBindings;
pub use recipe::Recipe;
pub use step::{
    Conform, ExplodeOptions, Flatten, MatchBy, OnCollision, OnInvalid, Parse, Pivot, Style,
    list_step_options, list_steps,
};
pub use target_type::Type;
pub use types::{can_cast, can_cast_epoch, can_hash, can_widen, get_plain_type};
