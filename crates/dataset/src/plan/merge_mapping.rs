//! Maps the inputs of a run that merges or splits them to tasks with several inputs.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::mem;
use std::num::NonZeroU64;

use nestwright_io::storage::{FileMetadata, Location};

use super::file_mapping::{add_only_task, resolve_output};
use super::mapping::{KeyResolver, OutputMapping, OutputType};
use super::output_directory::{OutputDirectory, check_output_outside_input, resolve_output_links};
use super::partitions::{DirectoryMapper, PartitionKeys, PathColumns};
use crate::error::{Result, ResultExt};
use crate::list::{Dataset, Destination, ResolvedInput};
use crate::options::RewriteOptions;
use crate::reason::UsageReason;
use crate::resume::journal::check_no_unfinished_run;
use crate::table::data_file::get_file_name;
use crate::table::parts::{PartName, iter_later_parts};
use crate::task::{OutputFile, RewriteTask, TaskInput, TaskOutput};

/// A group is redone as a whole after an interruption, and ends with one small file. It has about
/// this many times the target file size of input, or [`MIN_GROUP_SIZE`] if that is more.
const TARGET_SIZES_PER_GROUP: u64 = 32;
const MIN_GROUP_SIZE: u64 = 256 << 20;

/// Maps all files of `dataset` to the one file or pipe `destination`.
pub(super) fn map_to_single_file(
    options: &RewriteOptions,
    mut dataset: Dataset,
    destination: Destination,
    is_distributed: bool,
) -> Result<OutputMapping> {
    dataset.check_plain_directory()?;
    dataset.table.root = dataset.table.root.canonicalize()?;
    let Dataset { table, listing, .. } = &dataset;
    check_no_unfinished_run(&table.root, &listing.other_entries, None)?;
    let output = resolve_output(options, destination, listing.files[0].format, None)?;
    match &output {
        TaskOutput::Pipe { .. } if is_distributed => return Err(UsageReason::PipeInJob.into()),
        TaskOutput::Pipe { .. } => {}
        TaskOutput::File(OutputFile { location, .. }) => {
            let directory = location.with_file_name("").canonicalize()?;
            check_output_outside_input(table, &directory, &[location.file_name()])?;
        }
    }
    let mapping = OutputMapping {
        partition_keys: PartitionKeys::new(&listing.files, PathColumns::from_options(options)),
        input_name: dataset.format_name(),
        warnings: dataset.listing.warnings,
        ..OutputMapping::default()
    };
    let mut task = RewriteTask {
        inputs: dataset.listing.files.into_iter().map(Into::into).collect(),
        outputs: vec![output],
    };
    if dataset.listing.other_entries.has_symlinks {
        resolve_output_links(std::slice::from_mut(&mut task))?;
    }
    add_only_task(options, mapping, task, is_distributed)
}

/// Maps each group of inputs to the first of its parts, of about `target_size` bytes each, in the
/// directory `destination`.
pub(super) fn map_to_parts(
    options: &RewriteOptions,
    mut input: ResolvedInput,
    destination: Destination,
    target_size: NonZeroU64,
    resolve_keys: &mut KeyResolver,
) -> Result<OutputMapping> {
    let location = destination
        .into_location()
        .ok_or(UsageReason::PartsToPipe)?;
    let output_type = OutputType::new(options.output_format, Some(&location.file_name()));
    let output_root = location.canonicalize()?;
    if let ResolvedInput::Dataset(dataset) = &mut input {
        dataset.check_plain_directory()?;
        dataset.table.root = dataset.table.root.canonicalize()?;
    }
    let dataset = match &input {
        ResolvedInput::Dataset(dataset) => Some(&**dataset),
        _ => None,
    };
    check_inputs_outside_output(&input, &output_root)?;
    let mut directory = OutputDirectory::open(output_root.clone(), dataset)?;

    let inputs = TaskInput::list_inputs(&input, options.input_format)?;
    let partition_keys = PartitionKeys::new(input.files(), PathColumns::from_options(options))
        .with_output_directory(&output_root, false)?;
    let mut mapper = DirectoryMapper::new(resolve_keys(input.files(), &partition_keys)?, false);
    let file_type = output_type.get_file_type(inputs[0].relative_path(), inputs[0].format());
    let extension = OutputType::format_extension(file_type);
    let mut partitions: BTreeMap<String, Vec<TaskInput>> = BTreeMap::new();
    for input in inputs {
        let output_directory = mapper.map_directory(input.relative_path());
        partitions.entry(output_directory).or_default().push(input);
    }

    let mut existing_files: HashMap<_, _> = mem::take(&mut directory.entries.files)
        .into_iter()
        .collect();
    let output_directories: HashSet<_> = partitions.keys().cloned().collect();
    let mut tasks = Vec::new();
    let mut output_paths = Vec::new();
    for (output_directory, inputs) in partitions {
        for (group_index, inputs) in divide_inputs(inputs, target_size).into_iter().enumerate() {
            let name = PartName {
                group_index,
                part_index: 0,
                extension: &extension,
            };
            let path = format!("{output_directory}{}", name.format());
            let location = output_root.join(&path);
            let existing = existing_files.remove(&path);
            let later_part_count = iter_later_parts(&location)
                .map_while(|part| {
                    existing_files.remove(&format!("{output_directory}{}", part.file_name()))
                })
                .count();
            let output = TaskOutput::File(OutputFile {
                location,
                format: file_type.format,
                existing,
                may_replace: options.overwrite,
                later_part_count,
            });
            tasks.push(RewriteTask {
                inputs,
                outputs: vec![output],
            });
            output_paths.push(path);
        }
    }
    if let Some(dataset) = dataset {
        check_output_outside_input(&dataset.table, &output_root, &output_paths)?;
    }

    // An earlier run may have had more groups, or another format.
    let may_remove = options.overwrite || directory.journal.previous_state().is_some();
    let first_paths: HashSet<_> = output_paths.into_iter().collect();
    let mut other_files = Vec::from_iter(existing_files);
    other_files.sort_by(|(left, _), (right, _)| left.cmp(right));
    let (obsolete_files, other_files): (Vec<(String, FileMetadata)>, _) =
        other_files.into_iter().partition(|(path, _)| {
            may_remove && is_obsolete_part(path, &output_directories, &first_paths)
        });
    directory.check_no_other_data(other_files, file_type.format)?;

    let input_root = dataset.map(|dataset| &dataset.table.root);
    let mut mapping = OutputMapping {
        tasks,
        directories: mapper.into_directories(input_root, &output_root),
        partition_keys,
        obsolete_outputs: obsolete_files
            .iter()
            .map(|(path, _)| output_root.join(path))
            .collect(),
        ..directory.into_mapping()?
    };
    match input {
        ResolvedInput::Pipe(pipe) => mapping.input_name = pipe.to_string(),
        ResolvedInput::File(file) => mapping.input_name = file.location.canonicalize()?.to_string(),
        ResolvedInput::Dataset(dataset) => {
            mapping.input_name = dataset.format_name();
            mapping.warnings = dataset.listing.warnings;
        }
    }
    Ok(mapping)
}

/// Fails if a file of `input` is below `output_root`, where the run replaces and removes parts.
fn check_inputs_outside_output(input: &ResolvedInput, output_root: &Location) -> Result<()> {
    for file in input.files() {
        let location = match input {
            ResolvedInput::Dataset(dataset) if !dataset.listing.other_entries.has_symlinks => {
                dataset.table.root.join(&file.relative_path)
            }
            _ => file.location.canonicalize()?,
        };
        if location.is_within(output_root) {
            return Err(UsageReason::MergeInPlace).with_path(output_root);
        }
    }
    Ok(())
}

/// Divides `inputs` into consecutive groups of similar size, for parts of `target_size` bytes.
pub(super) fn divide_inputs(
    inputs: Vec<TaskInput>,
    target_size: NonZeroU64,
) -> Vec<Vec<TaskInput>> {
    let nominal_size =
        (target_size.get().saturating_mul(TARGET_SIZES_PER_GROUP)).max(MIN_GROUP_SIZE);
    let total_size: u64 = inputs.iter().map(TaskInput::size).sum();
    let group_size = total_size
        .div_ceil((total_size / nominal_size).max(1))
        .max(1);
    let mut groups: Vec<Vec<TaskInput>> = Vec::new();
    let mut offset = 0;
    let mut last_slot = None;
    for input in inputs {
        // An input belongs to the range of `group_size` bytes that contains its middle.
        let slot = (offset + input.size() / 2).min(total_size.saturating_sub(1)) / group_size;
        offset += input.size();
        match groups.last_mut() {
            Some(group) if last_slot == Some(slot) => group.push(input),
            _ => groups.push(vec![input]),
        }
        last_slot = Some(slot);
    }
    groups
}

/// Returns whether `path` is a part in one of `output_directories` whose group the run does not
/// write. `first_paths` has the first part of each group that it writes.
fn is_obsolete_part(
    path: &str,
    output_directories: &HashSet<String>,
    first_paths: &HashSet<String>,
) -> bool {
    let file_name = get_file_name(path);
    let directory = &path[..path.len() - file_name.len()];
    output_directories.contains(directory)
        && PartName::parse(file_name).is_some_and(|name| {
            let first_name = PartName {
                part_index: 0,
                ..name
            };
            !first_paths.contains(&format!("{directory}{}", first_name.format()))
        })
}

#[cfg(test)]
mod tests {
    use nestwright_formats::Format;

    use super::*;
    use crate::table::data_file::DataFile;

    /// Returns the number of inputs in each group, for inputs of `sizes` MiB and 1 MiB parts.
    fn count_group_inputs(sizes: &[u64]) -> Vec<usize> {
        let create_input = |size: &u64| DataFile {
            view: Default::default(),
            relative_path: String::new(),
            location: Location::Local("in".into()),
            metadata: FileMetadata {
                size: size << 20,
                version: String::new(),
                local_metadata: None,
            },
            format: Format::Parquet,
        };
        let inputs = sizes.iter().map(create_input).map(Into::into).collect();
        let groups = divide_inputs(inputs, NonZeroU64::new(1 << 20).unwrap());
        groups.iter().map(Vec::len).collect()
    }

    #[test]
    fn groups_have_similar_sizes() {
        assert_eq!(count_group_inputs(&[0, 0]), [2]);
        assert_eq!(count_group_inputs(&[1; 511]), [511]);
        assert_eq!(count_group_inputs(&[1; 900]), [300, 300, 300]);
        assert_eq!(count_group_inputs(&[1, 1, 2000, 300, 0]), [2, 1, 2]);
    }
}
