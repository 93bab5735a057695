//! The names and the locations of the tables.

use std::collections::HashMap;
use std::fmt::Write;
use std::path::Path;

use nestwright_formats::{FileType, Format};
use nestwright_io::storage::Location;
use nestwright_schema_ops::relational::{RelationalPlan, ValueFormat};

use crate::error::{Result, ResultExt};
use crate::list::{Destination, ResolvedInput};
use crate::options::RewriteOptions;
use crate::plan::mapping::OutputType;
use crate::reason::RejectionReason;
use crate::report::TableReport;
use crate::task::TaskInput;

/// Where and as what a run writes its tables.
pub(super) struct OutputLayout {
    directory: Location,
    pub(super) file_type: FileType,
    /// Whether each table is a directory instead of a file.
    has_table_directories: bool,
}

impl OutputLayout {
    /// Returns the layout in `directory` for `input`, which starts with `first_input`.
    pub(super) fn new(
        options: &RewriteOptions,
        input: &ResolvedInput,
        first_input: &TaskInput,
        directory: Location,
    ) -> Self {
        let output_type = OutputType::new(options.output_format, Some(&directory.file_name()));
        let is_dataset = matches!(input, ResolvedInput::Dataset(_));
        Self {
            directory,
            file_type: output_type.get_file_type(first_input.relative_path(), first_input.format()),
            has_table_directories: options.target_file_size.is_some()
                || (is_dataset && !options.single_file),
        }
    }

    /// Returns the file or the directory of the table `name`.
    pub(super) fn get_destination(&self, name: &str) -> Destination {
        let location = self.get_location(name);
        if self.has_table_directories {
            Destination::Location {
                location,
                has_trailing_separator: true,
            }
        } else {
            Destination::File(location)
        }
    }

    fn get_location(&self, name: &str) -> Location {
        let mut file_name = encode_file_name(name);
        if !self.has_table_directories {
            file_name = format!(
                "{file_name}.{}",
                OutputType::format_extension(self.file_type)
            );
        }
        self.directory.join(&file_name)
    }

    /// Returns the report of each table of `plan`, without counts. With `has_ddl`, it includes the
    /// `CREATE TABLE` statement.
    pub(super) fn describe_tables(
        &self,
        plan: &RelationalPlan,
        has_ddl: bool,
    ) -> Result<Vec<TableReport>> {
        if cfg!(any(target_os = "macos", windows)) && self.directory.as_local().is_some() {
            self.check_distinct_ignoring_case(plan)?;
        }
        let value_format = match self.file_type.format {
            Format::Parquet | Format::IpcFile | Format::IpcStream => ValueFormat::Typed,
            Format::JsonLines | Format::Csv | Format::Tsv => ValueFormat::Text,
        };
        let statements = has_ddl.then(|| plan.format_ddl(value_format)).transpose()?;
        let mut statements = statements.into_iter().flatten();
        let tables = plan.tables();
        let reports = tables.iter().map(|table| TableReport {
            name: table.name().to_owned(),
            parent: table
                .parent_index()
                .map(|index| tables[index].name().to_owned()),
            location: self.get_location(table.name()).to_string(),
            columns: table.list_column_names(),
            ddl: statements.next(),
            ..TableReport::default()
        });
        Ok(reports.collect())
    }

    /// Fails if two tables of `plan` would share a file on a file system that ignores letter case.
    fn check_distinct_ignoring_case(&self, plan: &RelationalPlan) -> Result<()> {
        let mut names = HashMap::new();
        for table in plan.tables() {
            if let Some(first_name) = names.insert(table.name().to_lowercase(), table.name()) {
                let reason = RejectionReason::DuplicateOutput {
                    first_input: first_name.to_owned(),
                    second_input: table.name().to_owned(),
                };
                return Err(reason).with_path(self.get_location(table.name()));
            }
        }
        Ok(())
    }
}

/// Returns the name of the file or directory `input` without its extensions, unless that is empty.
pub(super) fn find_input_stem(input: &ResolvedInput) -> Result<Option<String>> {
    let stem = match input {
        ResolvedInput::Pipe(_) => return Ok(None),
        ResolvedInput::File(file) if FileType::from_path(&file.relative_path).is_none() => {
            let stem = Path::new(&file.relative_path).file_stem();
            stem.map_or_default(|stem| stem.display().to_string())
        }
        ResolvedInput::File(file) => FileType::strip_extension(&file.relative_path).to_owned(),
        ResolvedInput::Dataset(dataset) => {
            let mut name = dataset.table.root.file_name();
            if matches!(name.as_str(), "" | "." | "..") {
                name = dataset.table.root.canonicalize()?.file_name();
            }
            FileType::strip_extension(&name).to_owned()
        }
    };
    Ok(Some(stem).filter(|stem| !stem.is_empty()))
}

/// Returns `name` with path separators, `%` and control characters percent-encoded.
fn encode_file_name(name: &str) -> String {
    let mut encoded = String::with_capacity(name.len());
    for character in name.chars() {
        if character == '%' || character.is_control() || std::path::is_separator(character) {
            for byte in character.encode_utf8(&mut [0; 4]).bytes() {
                // Writing to a `String` cannot fail.
                let _ = write!(encoded, "%{byte:02X}");
            }
        } else {
            encoded.push(character);
        }
    }
    encoded
}
