//! Recipe documents: TOML files, and the same structure through serde.
//!
//! A document has an array `steps`. Each element is a table with the name of one step as a key,
//! and that step's options as further keys.

mod read;
mod write;

use crate::definition::{OptionDefinition, OptionKind, OptionScope};

/// The option that every step has, and that the document has for all its steps.
const IGNORE_CASE: OptionDefinition = OptionDefinition {
    name: "ignore-case",
    help: "match names that differ only in letter case",
    kind: OptionKind::Switch,
    scope: OptionScope::AllSteps,
    only_suppresses_errors: false,
};
