//! The `on-collision` option, which resolves duplicate names with numeric suffixes.

use std::collections::{HashMap, HashSet};

use serde::{Deserialize, Serialize};
use strum::{EnumString, VariantNames};

use crate::definition::{OptionDefinition, OptionKind, OptionScope, build_choice_error};
use crate::error::Error;

pub(crate) const ON_COLLISION: OptionDefinition = OptionDefinition {
    name: "on-collision",
    help: "what to do when two fields would have the same name (default: error)",
    kind: OptionKind::Choice {
        value_name: "ACTION",
        choices: OnCollision::VARIANTS,
    },
    scope: OptionScope::AllSteps,
    only_suppresses_errors: false,
};

/// [`ON_COLLISION`] for the steps that only rename, where a suffix replaces an error and nothing else.
pub(crate) const ON_RENAME_COLLISION: OptionDefinition = OptionDefinition {
    only_suppresses_errors: true,
    ..ON_COLLISION
};

/// What a step that computes names does when two siblings would have the same name.
#[derive(
    Clone,
    Copy,
    Debug,
    Default,
    PartialEq,
    Eq,
    Serialize,
    Deserialize,
    strum::Display,
    EnumString,
    VariantNames,
)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
#[strum(parse_err_ty = Error, parse_err_fn = build_choice_error::<Self>)]
pub enum OnCollision {
    /// Report an error that names both.
    #[default]
    Error,
    /// Append `_2`, `_3` and so on. A field that is neither moved nor renamed keeps its name.
    Suffix,
}

/// Appends numeric suffixes until the `names` marked in `has_new_name` are unique. A suffix never
/// produces a name that another field has without one. `shorten_name` is applied to each name that
/// gets a suffix.
pub(crate) fn add_suffixes(
    names: &mut [String],
    has_new_name: &[bool],
    shorten_name: fn(String) -> String,
) {
    let mut used_names: HashSet<_> = names.iter().cloned().collect();
    let mut name_counts = HashMap::new();
    for (name, &is_new) in names.iter().zip(has_new_name) {
        if !is_new {
            name_counts.insert(name.clone(), 1);
        }
    }
    for (name, &is_new) in names.iter_mut().zip(has_new_name) {
        if !is_new {
            continue;
        }
        let count = name_counts.entry(name.clone()).or_insert(0);
        *count += 1;
        while *count > 1 {
            let candidate = shorten_name(format!("{name}_{count}"));
            if used_names.insert(candidate.clone()) {
                *name = candidate;
                break;
            }
            *count += 1;
        }
    }
}
