//! The option `extra`, which `conform`, `parse-json`, `parse-variant` and `pivot` share.

use serde::{Deserialize, Serialize};
use strum::{EnumString, VariantNames};

use super::options::{OptionDefinition, OptionKind, OptionScope, build_choice_error};
use crate::error::{Diagnostic, Error};
use crate::hint::{Setting, hint};

pub(crate) const EXTRA: OptionDefinition = OptionDefinition {
    name: "extra",
    help: "what to do with fields or keys that the target lacks (default: error)",
    kind: OptionKind::Choice {
        value_name: "ACTION",
        choices: Extra::VARIANTS,
    },
    scope: OptionScope::PrecedingStep,
    only_suppresses_errors: false,
};

/// What a step does with an input field or key that its target schema, type or key list lacks.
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
pub enum Extra {
    /// Report an error.
    #[default]
    Error,
    /// Drop the field.
    Drop,
    /// Keep the field, after the target's fields. Only [`Recipe::conform`](crate::Recipe::conform)
    /// supports this.
    Keep,
}

impl Extra {
    /// Returns an error if this is [`Self::Keep`], for a step that finds extra keys in the data.
    pub(crate) fn reject_keep(self) -> Option<Diagnostic> {
        (self == Self::Keep).then(|| {
            Diagnostic::syntax_error("extra keys cannot be kept").with_hint(hint!(
                "omit the type or the keys to take them from the data, or use ",
                Setting::ExtraDrop
            ))
        })
    }
}
