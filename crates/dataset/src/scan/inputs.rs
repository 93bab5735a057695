//! Scans all inputs once for each unresolved step, and merges their results in path order.

use std::collections::HashMap;
use std::sync::Mutex;

use arrow_schema::SchemaRef;
use nestwright_exec::{Error as BatchError, ScanAccumulator};
use nestwright_io::Control;
use nestwright_io::scheduler::lock;
use nestwright_schema_ops::Recipe;
use nestwright_schema_ops::plan::{Literal, Scan};

use super::resolutions::Resolutions;
use super::rows::{scan_in_order, scan_rows};
use crate::error::{Result, ResultExt};
use crate::parallelism::limit_file_threads;
use crate::read::reader::{InputReader, without_progress};

/// An open input.
pub(crate) struct ScanInput {
    /// The location, for errors.
    pub(crate) name: String,
    pub(crate) reader: InputReader,
    /// The values of the plan's parameters for this input.
    pub(crate) parameters: HashMap<String, Option<Literal>>,
}

/// Returns the results that resolve `recipe` for all rows of `inputs`.
///
/// `open_input` is called once for each scan, and returns `None` for an input to skip. `plan_scan`
/// is [`Recipe::plan_next_scan`] for the schema of an input.
///
/// It fails if any input does, because a schema from the others could lack fields.
pub(crate) fn scan_inputs<T: Sync>(
    recipe: &Recipe,
    inputs: &[T],
    open_input: impl Fn(&T, &Control) -> Result<Option<ScanInput>> + Sync,
    plan_scan: impl Fn(&Recipe, &SchemaRef) -> Result<Option<Scan>> + Sync,
    control: &Control,
) -> Result<Resolutions> {
    let mut resolutions = Resolutions::default();
    let mut recipe = recipe.clone();
    while !recipe.is_resolved() {
        let scans = Mutex::new(HashMap::new());
        let get_scan = |schema: &SchemaRef| {
            let mut scans = lock(&scans);
            if !scans.contains_key(schema) {
                scans.insert(schema.clone(), plan_scan(&recipe, schema)?);
            }
            Ok(scans[schema].clone())
        };
        let fields = scan_step(inputs, &open_input, &get_scan, control)?.finish()?;
        resolutions.add_step(&fields)?;
        recipe = recipe.resolve_next_step(fields)?;
    }
    Ok(resolutions)
}

/// Runs the scan that `get_scan` returns for the schema of each of `inputs`.
fn scan_step<T: Sync>(
    inputs: &[T],
    open_input: &(impl Fn(&T, &Control) -> Result<Option<ScanInput>> + Sync),
    get_scan: &(impl Fn(&SchemaRef) -> Result<Option<Scan>> + Sync),
    control: &Control,
) -> Result<ScanAccumulator> {
    let scan_next_input = |input: &T, control: &Control| {
        let Some(mut input) = open_input(input, control)? else {
            return Ok(None);
        };
        let size = input.reader.source().map_or(0, |source| source.size());
        let control = limit_file_threads(control, size, inputs.len());
        let accumulator = scan_input(&mut input, get_scan, &control).with_path(&input.name)?;
        Ok(Some((input.name, accumulator)))
    };
    let mut total = ScanAccumulator::default();
    scan_in_order(
        inputs.iter(),
        &without_progress(control),
        scan_next_input,
        |result| match result {
            Some((name, accumulator)) => total.merge(accumulator).with_path(name),
            None => Ok(()),
        },
    )?;
    Ok(total)
}

fn scan_input(
    input: &mut ScanInput,
    get_scan: impl Fn(&SchemaRef) -> Result<Option<Scan>>,
    control: &Control,
) -> Result<ScanAccumulator> {
    match get_scan(input.reader.schema())? {
        Some(mut scan) if !scan.fields.is_empty() => {
            let bound_plan = scan.plan.bind_parameters(&input.parameters);
            scan.plan = bound_plan.map_err(BatchError::UnboundParameter)?;
            scan_rows(&mut input.reader, &scan, control)
        }
        _ => Ok(ScanAccumulator::default()),
    }
}
