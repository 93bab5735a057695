//! Reads every row of every input for the steps whose output schema depends on the data.
//!
//! `inputs` runs one scan for each such step, `rows` scans one input in parallel, and
//! `resolutions` stores the results for journals and distributed tasks.

pub(crate) mod encoded_schema;
mod inputs;
mod resolutions;
mod rows;

pub(crate) use inputs::{ScanInput, scan_inputs};
pub(crate) use resolutions::Resolutions;
pub(crate) use rows::scan_in_order;
