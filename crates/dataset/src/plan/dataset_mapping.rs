//! Maps the files of a directory or a glob to their outputs.

use std::collections::{HashMap, HashSet};
use std::mem;

use nestwright_formats::FileType;
use nestwright_io::storage::Location;

use super::mapping::{KeyResolver, OutputMapping, OutputType};
use super::output_directory::{OutputDirectory, check_output_outside_input, resolve_output_links};
use super::partitions::{DirectoryMapper, PartitionKeys, PathColumns};
use super::validation::{check_in_place, check_overwrite_input};
use crate::error::{Result, ResultExt};
use crate::list::{Dataset, Destination};
use crate::options::RewriteOptions;
use crate::reason::{RejectionReason, UsageReason};
use crate::resume::journal::Journal;
use crate::table::data_file::DataFile;
use crate::table::glob::Glob;
use crate::table::markers::check_no_enclosing_table;
use crate::table::sidecars::{StaleSidecars, find_summaries};
use crate::task::{OutputFile, RewriteTask, TaskOutput};

/// Maps each file of `dataset` to `destination`, or to itself if that is `None`.
pub(super) fn map_dataset(
    options: &RewriteOptions,
    mut dataset: Dataset,
    destination: Option<Destination>,
    resolve_keys: &mut KeyResolver,
) -> Result<OutputMapping> {
    dataset.check_plain_directory()?;
    let specified_root = dataset.table.root.clone();
    dataset.table.root = specified_root.canonicalize()?;
    let Some(destination) = destination else {
        return map_in_place(options, dataset);
    };
    let location = destination
        .into_location()
        .ok_or(UsageReason::DatasetToPipe)?;
    let output_root = location.canonicalize()?;
    let keeps_format = options.output_format.is_none_or(|format| {
        dataset
            .listing
            .files
            .iter()
            .all(|file| file.format == format)
    });
    if output_root == dataset.table.root && keeps_format {
        check_overwrite_input(options, &specified_root)?;
        return map_in_place(options, dataset);
    }
    let output_type = OutputType::new(options.output_format, Some(&location.file_name()));
    map_to_directory(options, dataset, output_root, output_type, resolve_keys)
}

/// Maps each file of `dataset`, whose root is resolved, to itself.
fn map_in_place(options: &RewriteOptions, dataset: Dataset) -> Result<OutputMapping> {
    let Dataset { table, listing, .. } = dataset;
    let mut files = listing.files;
    let journal = Journal::open_for_dataset(&table.root)?;
    journal.check_no_other_run(&table.root, &listing.other_entries)?;

    let partition_keys = PartitionKeys::new(&files, PathColumns::from_options(options))
        .with_output_directory(&table.root, true)?;
    let links = if listing.other_entries.has_symlinks {
        resolve_input_links(&mut files)?
    } else {
        Vec::new()
    };
    check_in_place(options, &files, journal.previous_state().is_some())?;
    let summaries = find_summaries(&table.root, &listing.other_entries)?;
    Ok(OutputMapping {
        tasks: files.into_iter().map(RewriteTask::in_place).collect(),
        is_in_place: true,
        directories: Vec::new(),
        partition_keys,
        journal: Some(journal),
        input_name: table.glob.as_ref().map_or(".", Glob::as_str).to_owned(),
        output_table: Some(Box::new(table)),
        stale_sidecars: StaleSidecars { summaries, links },
        obsolete_outputs: Vec::new(),
        warnings: listing.warnings,
    })
}

/// Maps each file of `dataset` to the same relative path in `output_root`, with the partition keys
/// as the recipe leaves them. Both roots are resolved.
fn map_to_directory(
    options: &RewriteOptions,
    dataset: Dataset,
    output_root: Location,
    output_type: OutputType,
    resolve_keys: &mut KeyResolver,
) -> Result<OutputMapping> {
    let files = &dataset.listing.files;
    let mut directory = OutputDirectory::open(output_root.clone(), Some(&dataset))?;
    let partition_keys = PartitionKeys::new(files, PathColumns::from_options(options))
        .with_output_directory(&output_root, false)?;
    let mut mapper = DirectoryMapper::new(resolve_keys(files, &partition_keys)?, true);
    let mut output_paths: Vec<_> = files
        .iter()
        .map(|file| mapper.map_directory(&file.relative_path) + &output_type.get_output_name(file))
        .collect();
    if mapper.removes_key() {
        add_suffixes(&mut output_paths);
    }
    check_output_outside_input(&dataset.table, &output_root, &output_paths)?;

    let mut indices_by_path = HashMap::new();
    for (index, path) in output_paths.iter().enumerate() {
        if let Some(earlier_index) = indices_by_path.insert(path, index) {
            let reason = RejectionReason::DuplicateOutput {
                first_input: files[earlier_index].relative_path.clone(),
                second_input: files[index].relative_path.clone(),
            };
            return Err(reason).with_path(output_root.join(path));
        }
    }
    let mut existing_outputs = vec![None; files.len()];
    let mut other_files = Vec::new();
    for (path, metadata) in mem::take(&mut directory.entries.files) {
        match indices_by_path.get(&path) {
            Some(&index) => existing_outputs[index] = Some(metadata),
            None => other_files.push((path, metadata)),
        }
    }
    directory.check_no_other_data(other_files, output_type.get_format(&files[0]))?;

    let input_name = dataset.format_name();
    let Dataset { table, listing, .. } = dataset;
    let mut tasks = Vec::with_capacity(output_paths.len());
    for ((file, path), existing) in listing
        .files
        .into_iter()
        .zip(&output_paths)
        .zip(existing_outputs)
    {
        let output = OutputFile {
            location: output_root.join(path),
            format: output_type.get_format(&file),
            existing,
            may_replace: options.overwrite,
            later_part_count: 0,
        };
        tasks.push(RewriteTask::one_to_one(file, TaskOutput::File(output)));
    }
    if directory.entries.has_symlinks || listing.other_entries.has_symlinks {
        resolve_output_links(&mut tasks)?;
    }
    Ok(OutputMapping {
        tasks,
        directories: mapper.into_directories(Some(&table.root), &output_root),
        partition_keys,
        input_name,
        warnings: listing.warnings,
        ..directory.into_mapping()?
    })
}

/// Makes `paths` distinct. Each repetition gets a counter before its extension, as in `a-1.parquet`.
fn add_suffixes(paths: &mut [String]) {
    let mut used_paths: HashSet<_> = paths.iter().cloned().collect();
    let mut next_suffixes = HashMap::new();
    for path in paths {
        let suffix = next_suffixes.entry(path.clone()).or_insert(0_u64);
        if *suffix == 0 {
            *suffix = 1;
            continue;
        }
        let (stem, extension) = path.split_at(FileType::strip_extension(path).len());
        *path = loop {
            let candidate = format!("{stem}-{suffix}{extension}");
            *suffix += 1;
            if used_paths.insert(candidate.clone()) {
                break candidate;
            }
        };
    }
}

/// Resolves the symbolic links in the locations of `files`, and removes the resulting duplicates.
///
/// Returns the original locations that changed. Fails if a link leads into a table.
fn resolve_input_links(files: &mut Vec<DataFile>) -> Result<Vec<Location>> {
    let mut links = Vec::new();
    let mut target_directories = HashSet::new();
    for file in files.iter_mut() {
        let resolved_location = file.location.canonicalize()?;
        if resolved_location != file.location {
            target_directories.insert(resolved_location.with_file_name(""));
            links.push(mem::replace(&mut file.location, resolved_location));
        }
    }
    let mut visited = HashSet::new();
    files.retain(|file| visited.insert(file.location.clone()));
    for directory in &target_directories {
        check_no_enclosing_table(directory)?;
    }
    Ok(links)
}
