//! Helpers that the properties of both back ends share.

use std::fmt::Display;

use arrow_schema::{ArrowError, SchemaRef};
use nestwright::{BatchError, ParquetError, Plan};
use nestwright_testkit::{Rng, StepChain, Table, choose_one};

pub(crate) fn pick_row_count(rng: &mut Rng) -> usize {
    choose_one(rng, &[0, 1, 2, 3, 5, 8, 9, 13, 20, 70])
}

/// Plans the recipe of `chain` for `schema`. Panics with a description of the case on an error.
#[track_caller]
pub(crate) fn plan_chain(chain: &StepChain, schema: SchemaRef) -> Plan {
    chain
        .to_recipe()
        .plan(schema.clone())
        .unwrap_or_else(|error| panic!("{error}\n{}", describe_case(chain, &schema)))
}

/// Formats the columns of `schema` and the steps of `chain` for a failure message.
pub(crate) fn describe_case(chain: &StepChain, schema: &SchemaRef) -> String {
    let mut text = String::from("for the columns\n");
    for field in schema.fields() {
        text += &format!("  {field}\n");
    }
    text += "and the steps\n";
    for step in chain.to_recipe().steps() {
        text += &format!("  {step:?}\n");
    }
    text
}

/// An error of either back end.
pub(crate) trait BackEndError: Display {
    /// Returns whether the value in one row caused the error.
    fn is_value_error(&self) -> bool;
}

impl BackEndError for BatchError {
    fn is_value_error(&self) -> bool {
        self.row().is_some()
    }
}

impl BackEndError for ArrowError {
    fn is_value_error(&self) -> bool {
        let Self::ExternalError(cause) = self else {
            return false;
        };
        cause.downcast_ref().is_some_and(BatchError::is_value_error)
    }
}

impl BackEndError for nestwright::Error {
    fn is_value_error(&self) -> bool {
        matches!(self.kind(), nestwright::ErrorKind::Batch(cause) if cause.is_value_error())
    }
}

impl BackEndError for &ParquetError {
    fn is_value_error(&self) -> bool {
        matches!(self, ParquetError::Value(cause) if cause.is_value_error())
    }
}

/// Asserts that `actual` equals the model's output for `chain`, or that both reject a value.
/// `schema` is the input schema, for the failure message.
#[track_caller]
pub(crate) fn assert_matches_model(
    actual: Result<Table, impl BackEndError>,
    chain: &StepChain,
    schema: &SchemaRef,
) {
    let difference = match (actual, &chain.expected) {
        (Ok(actual), Some(expected)) => actual.find_difference(expected),
        (Err(error), None) if error.is_value_error() => None,
        (Err(error), _) => Some(error.to_string()),
        (Ok(_), None) => Some("the model rejects a value that the back end accepted".into()),
    };
    if let Some(difference) = difference {
        panic!("{difference}\n{}", describe_case(chain, schema));
    }
}
