//! Maps the inputs of a run to new data files of a table with a log.
//!
//! The names of the files contain a random id of the run, so they replace nothing. No reader sees
//! them before the commit, so the run needs no journal.

use std::collections::BTreeMap;

use nestwright_formats::Format;

use super::mapping::{KeyResolver, OutputMapping};
use super::merge_mapping::divide_inputs;
use super::partitions::{DirectoryMapper, PartitionKeys, PathColumns};
use crate::error::Result;
use crate::list::ResolvedInput;
use crate::options::{RewriteOptions, TableOutput};
use crate::table::parts::PartName;
use crate::task::{OutputFile, RewriteTask, TaskInput, TaskOutput};

/// Maps each input, or each group of inputs if the run merges them, to a new file of `table`.
pub(super) fn map_to_table(
    options: &RewriteOptions,
    input: ResolvedInput,
    table: &TableOutput,
    resolve_keys: &mut KeyResolver,
) -> Result<OutputMapping> {
    let partition_keys = PartitionKeys::new(input.files(), PathColumns::from_options(options));
    let mut mapper = DirectoryMapper::new(resolve_keys(input.files(), &partition_keys)?, false);
    let mut partitions: BTreeMap<String, Vec<TaskInput>> = BTreeMap::new();
    for input in TaskInput::list_inputs(&input, options.input_format)? {
        let directory = mapper.map_directory(input.relative_path());
        partitions.entry(directory).or_default().push(input);
    }
    let extension = format!("{}.parquet", table.run_id);
    let mut tasks = Vec::new();
    for (directory, inputs) in partitions {
        let groups = match options.target_file_size {
            Some(target_size) => divide_inputs(inputs, target_size),
            None => inputs.into_iter().map(|input| vec![input]).collect(),
        };
        for (group_index, inputs) in groups.into_iter().enumerate() {
            let name = PartName {
                group_index,
                part_index: 0,
                extension: &extension,
            };
            let output = TaskOutput::File(OutputFile {
                location: table.root.join(&format!("{directory}{}", name.format())),
                format: Format::Parquet,
                existing: None,
                may_replace: false,
                later_part_count: 0,
            });
            tasks.push(RewriteTask {
                inputs,
                outputs: vec![output],
            });
        }
    }
    let mut mapping = OutputMapping {
        tasks,
        partition_keys,
        ..OutputMapping::default()
    };
    let mut input_root = None;
    if let ResolvedInput::Dataset(dataset) = input {
        mapping.warnings = dataset.listing.warnings;
        input_root = Some(dataset.table.root);
    }
    mapping.directories = mapper.into_directories(input_root.as_ref(), &table.root);
    Ok(mapping)
}
