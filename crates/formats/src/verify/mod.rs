//! Checks that an output is the result of a plan for its input.
//!
//! The functions check `control.cancel`, report no progress, and keep only a few batches in memory.

mod fields;
mod rows;
mod values;

use std::sync::Arc;

use arrow_array::RecordBatchReader;
use arrow_schema::{DataType, Field, FieldRef, Fields, Schema, SchemaRef};
use nestwright_exec::Reshaper;
use nestwright_exec::retype::{get_child_fields, retype_schema, with_child_fields};
use nestwright_io::{Control, Source};
use nestwright_json::variant::is_variant;
use nestwright_parquet::ParquetFile;
use nestwright_parquet::verify::{
    AnnotationMismatch, Comparison, RewriteVerifier, build_decoding_comparisons, check_page_index,
    find_annotation_mismatch,
};
use nestwright_schema_ops::Plan;
use nestwright_schema_ops::value::source_text;

use self::fields::compare_fields;
use self::rows::compare_rows;
use crate::error::Error;
use crate::format::Format;
use crate::parquet::select_max_batch_rows;
use crate::reader::{BatchReader, remove_progress};

/// Checks that `output`, in `format`, decodes to the result of applying `plan` to `input` in
/// memory.
///
/// # Errors
///
/// [`Error::Mismatch`] for the first difference, or the error of reading either side.
pub fn verify_batches(
    input: BatchReader,
    plan: &Plan,
    format: Format,
    output: Arc<dyn Source>,
    control: &Control,
) -> Result<(), Error> {
    let control = &remove_progress(control);
    control.install(|| {
        let actual = if format == Format::JsonLines {
            format.read(output.clone(), Some(build_json_schema(plan)), control)?
        } else {
            let actual = format.read(output.clone(), None, control)?;
            compare_fields(plan.output().fields(), actual.schema().fields())?;
            actual
        };
        if format == Format::Parquet {
            let output = ParquetFile::open(output)?;
            check_annotations(find_annotation_mismatch(plan, &output))?;
            check_page_index(&output).map_err(convert_page_index_error)?;
        }
        let expected = Box::new(Reshaper::new(plan).reader(input));
        compare_rows(Comparison { expected, actual }, control)
    })
}

/// Checks that the Parquet file `output` is the result of `plan` for the Parquet file `input`.
///
/// A leaf that no step changes is compared by its physical values and its annotation.
///
/// # Errors
///
/// [`Error::Mismatch`] for the first difference, or the error of reading either file.
pub fn verify_rewrite(
    input: &ParquetFile,
    plan: &Plan,
    output: Arc<dyn Source>,
    control: &Control,
) -> Result<(), Error> {
    let output = ParquetFile::open(output)?;
    compare_fields(plan.output().fields(), output.schema().fields())?;
    let verifier = RewriteVerifier::new(input, plan, &output)?;
    check_annotations(verifier.find_annotation_mismatch())?;
    // A faithful copy has the same defects in its page index as the input.
    if let Err(error) = check_page_index(&output)
        && check_page_index(input).is_ok()
    {
        return Err(convert_page_index_error(error));
    }
    let row_count = input.num_rows().min(output.num_rows());
    let max_batch_rows = select_max_batch_rows(output.size(), row_count, output.schema());
    let control = &remove_progress(control);
    control.install(|| {
        for comparison in verifier.build_comparisons(max_batch_rows, control)? {
            compare_rows(comparison, control)?;
        }
        Ok(())
    })
}

/// Checks that the Parquet file `output`, which a merge has written, decodes to `expected`.
///
/// Its leaves keep the annotations of the inputs, and its copied row groups their page indexes, so
/// neither is checked.
///
/// # Errors
///
/// [`Error::Mismatch`] for the first difference, or the error of reading either side.
pub fn verify_merge(
    expected: BatchReader,
    output: Arc<dyn Source>,
    control: &Control,
) -> Result<(), Error> {
    let control = &remove_progress(control);
    control.install(|| {
        let actual = Format::Parquet.read(output, None, control)?;
        compare_fields(expected.schema().fields(), actual.schema().fields())?;
        compare_rows(Comparison { expected, actual }, control)
    })
}

/// Checks that decoding the leaves of `input` that `plan` reads loses no part of a stored value.
///
/// # Errors
///
/// [`Error::Mismatch`] for the first such value, or the error of reading `input`.
pub fn verify_decoding(input: &ParquetFile, plan: &Plan, control: &Control) -> Result<(), Error> {
    const MAX_BATCH_ROWS: usize = 8192;
    let control = &remove_progress(control);
    control.install(|| {
        for comparison in build_decoding_comparisons(input, plan, MAX_BATCH_ROWS, control)? {
            compare_rows(comparison, control)?;
        }
        Ok(())
    })
}

/// Returns the schema with which to read the JSON output of `plan`. It has no dictionaries, because
/// the values of several batches may exceed the key range of one.
fn build_json_schema(plan: &Plan) -> SchemaRef {
    let schema = retype_schema(plan.output(), &mut |data_type| match data_type {
        DataType::Dictionary(_, value_type) => Some(DataType::clone(value_type)),
        _ => None,
    });
    let fields: Fields = schema.fields().iter().map(replace_variants).collect();
    Arc::new(Schema::new(fields))
}

/// Returns `field` with each Variant replaced by a leaf that is read as its JSON text.
fn replace_variants(field: &FieldRef) -> FieldRef {
    if is_variant(field) {
        let text_type = source_text::build_type(DataType::Null);
        return Arc::new(Field::new(field.name(), text_type, true));
    }
    let children = get_child_fields(field.data_type());
    let children = children.iter().map(replace_variants).collect();
    let data_type = with_child_fields(field.data_type(), children);
    Arc::new(Field::clone(field).with_data_type(data_type))
}

/// Returns `mismatch` as an error, if there is one.
fn check_annotations(mismatch: Option<AnnotationMismatch>) -> Result<(), Error> {
    let Some(mismatch) = mismatch else {
        return Ok(());
    };
    Err(Error::Mismatch {
        path: Some(mismatch.path),
        row: None,
        property: mismatch.property,
        expected: mismatch.expected.into(),
        actual: mismatch.actual.into(),
    })
}

fn convert_page_index_error(error: nestwright_parquet::Error) -> Error {
    Error::from_mismatch("page index", "consistent with the pages", error)
}
