//! Reads recipes and schemas from files.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use arrow_schema::SchemaRef;
use nestwright_formats::Format;
use nestwright_io::storage::{Location, split_scheme};
use nestwright_io::{Control, Source, spool_to_temp_file};
use nestwright_schema_ops::Recipe;
use nestwright_schema_ops::text::parse_schema;
use serde::Deserialize;
use serde::de::IgnoredAny;

use super::schema::plan_input;
use super::source::{InputOptions, run_with_default_scheduler};
use crate::error::{Error, Result, ResultExt};
use crate::list::ResolvedInput;
use crate::read::reader::InputReader;
use crate::reason::{RejectionReason, UsageReason};
use crate::table::data_file::{get_path_format, has_parquet_magic};

/// The maximum size of a recipe or schema text. A schema within the limits on leaves is smaller.
const MAX_TEXT_SIZE: u64 = 128 << 20;

/// Reads a recipe from the TOML file at `location`.
///
/// It also reads the schema files that the recipe names, relative to the recipe's directory.
pub fn load_recipe(location: impl AsRef<Path>) -> Result<Recipe, Error> {
    match InputOptions::new(location.as_ref()).resolve_input()? {
        ResolvedInput::File(file) => {
            let (source, _) = file.location.open_source(&file.metadata, 0)?;
            parse_recipe(&*source, Some(&file.location)).with_path(&file.location)
        }
        ResolvedInput::Pipe(pipe) => {
            let source = spool_to_temp_file(pipe.open_reader()?)?;
            parse_recipe(&*source, None).with_path(pipe)
        }
        ResolvedInput::Dataset(dataset) => {
            Err(UsageReason::RecipeIsDataset).with_path(dataset.table.root)
        }
    }
}

/// Reads the schema of the data file or dataset at `location`, or a file of Spark JSON or DDL.
///
/// ```
/// let schema = nestwright::load_schema("../../testdata/spark_people.parquet")?;
/// assert_eq!(schema.field(1).name(), "dob");
/// # Ok::<(), nestwright::Error>(())
/// ```
pub fn load_schema(location: impl AsRef<Path>) -> Result<SchemaRef, Error> {
    run_with_default_scheduler(|control| {
        read_schema(&InputOptions::new(location.as_ref()), control)
    })
}

/// Reads the schema of the input that `options` describe, which may be a schema file.
pub(super) fn read_schema(options: &InputOptions, control: &Control) -> Result<SchemaRef> {
    match options.resolve_input()? {
        ResolvedInput::File(file) => {
            let (source, _) = file.location.open_source(&file.metadata, 0)?;
            read_source_schema(options, source, control).with_path(&file.location)
        }
        ResolvedInput::Pipe(pipe) if options.format.is_none() => {
            let source = spool_to_temp_file(pipe.open_reader()?)?;
            read_source_schema(options, source, control).with_path(pipe)
        }
        input => {
            let plans = plan_input(options, input, &Recipe::new(), control)?;
            Ok(plans.unify_schemas()?.schema)
        }
    }
}

/// Parses `source` as a recipe. `location` is where it came from, unless that is a pipe.
fn parse_recipe(source: &dyn Source, location: Option<&Location>) -> Result<Recipe> {
    let load_named_schema = |path: &str| load_schema(resolve_schema_path(path, location));
    Ok(Recipe::from_toml(&read_text(source)?, load_named_schema)?)
}

/// Returns `path`, a schema file in a recipe, relative to the directory of `recipe_location`.
fn resolve_schema_path(path: &str, recipe_location: Option<&Location>) -> PathBuf {
    match recipe_location {
        Some(location) if split_scheme(path).is_none() => match location.as_local() {
            Some(recipe_path) => recipe_path.with_file_name("").join(path),
            None => location.with_file_name(path).to_string().into(),
        },
        _ => path.into(),
    }
}

/// Returns the schema of the data in `source`, or the schema that its text describes.
fn read_source_schema(
    options: &InputOptions,
    source: Arc<dyn Source>,
    control: &Control,
) -> Result<SchemaRef> {
    let format = match options.format.or(get_path_format(&options.path)) {
        Some(format) => format,
        None if has_parquet_magic(&*source)? => Format::Parquet,
        None => return parse_schema_text(&read_text(&*source)?),
    };
    // A `.json` file contains either rows or a Spark schema.
    let extension = options.path.extension().unwrap_or_default();
    let json_text = if extension.eq_ignore_ascii_case("json") {
        read_text(&*source).unwrap_or_default()
    } else {
        String::new()
    };
    if is_spark_schema(&json_text) {
        return parse_schema_text(&json_text);
    }
    let json_schema = options.create_json_schema(&Default::default())?;
    match InputReader::from_source(source, format, Some(&json_schema), control) {
        Ok(reader) => Ok(reader.schema().clone()),
        // The text is neither, and is more likely a schema with a syntax error.
        Err(_) if json_text.contains("\"fields\"") => parse_schema_text(&json_text),
        Err(error) => Err(error),
    }
}

/// Returns whether `json_text` is one object with the top-level keys of a Spark struct type.
fn is_spark_schema(json_text: &str) -> bool {
    #[derive(Deserialize)]
    struct StructType {
        r#type: Option<String>,
        fields: Option<Vec<IgnoredAny>>,
    }
    serde_json::from_str::<StructType>(json_text.trim_start_matches('\u{feff}'))
        .is_ok_and(|parsed| parsed.fields.is_some() || parsed.r#type.as_deref() == Some("struct"))
}

fn parse_schema_text(text: &str) -> Result<SchemaRef> {
    let schema = parse_schema(text).map_err(RejectionReason::InvalidSchemaText)?;
    Ok(Arc::new(schema))
}

/// Reads all of `source` as UTF-8.
fn read_text(source: &dyn Source) -> Result<String> {
    let size = source.size();
    if size > MAX_TEXT_SIZE {
        let max_size = MAX_TEXT_SIZE;
        return Err(RejectionReason::TextTooLarge { size, max_size }.into());
    }
    let mut bytes = vec![0; size as usize];
    source.read_at(0, &mut bytes)?;
    String::from_utf8(bytes).map_err(|error| {
        let offset = error.utf8_error().valid_up_to();
        RejectionReason::InvalidUtf8 { offset }.into()
    })
}
