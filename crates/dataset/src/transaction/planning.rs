//! Plans a run whose output is a Delta table: which files it reads, and what it commits.

use std::collections::HashMap;
use std::num::NonZeroU64;

use nestwright_delta::{AddFile, Revision, TableStorage, Transaction};
use nestwright_io::storage::Location;
use nestwright_schema_ops::Step;

use super::commit::PendingCommit;
use super::result::LogicalResult;
use super::target::check_new_table_root;
use crate::error::{Error, ErrorKind, Result, ResultExt};
use crate::list::{Destination, ResolvedInput};
use crate::options::{RewriteOptions, TableOutput};
use crate::plan::context::{RunConfig, RunContext};
use crate::plan::partitions::PartitionKeys;
use crate::plan::prepare::prepare_input;
use crate::plan::stage::{PlannedRun, plan_run};
use crate::reason::TableReason;
use crate::resume::settings::RunSettings;
use crate::resume::stamp::RunStamps;
use crate::table::delta::DeltaTable;

const RETENTION_WARNING: &str = "earlier versions of the table still contain the removed or masked \
                                 values, until VACUUM deletes their files";

/// How a run changes its output table.
enum Change {
    Create,
    /// Replaces the rows of another table than the input.
    Overwrite(DeltaTable),
    /// Adds the rows that the input gained after a version.
    Append {
        table: DeltaTable,
        source_version: u64,
    },
    /// Replaces the rows of the input.
    Edit(DeltaTable),
    /// Replaces files of the input with others that have the same rows.
    Compact {
        table: DeltaTable,
        target_size: NonZeroU64,
    },
}

/// Plans the run from `input` to the table at `root`, which is resolved and need not exist.
/// `has_destination` is false for a run in place.
pub(crate) fn plan_table_run(
    options: &RewriteOptions,
    mut input: ResolvedInput,
    root: Location,
    has_destination: bool,
    is_distributed: bool,
) -> Result<PlannedRun> {
    let source = input.as_delta_table().cloned();
    let application = match &source {
        Some(source) if options.incremental => Some((
            compute_application_id(options, source)?,
            source.snapshot.version(),
        )),
        _ => None,
    };
    let change = select_change(
        options,
        source.as_ref(),
        &root,
        has_destination,
        application.as_ref(),
    )
    .with_path(&root)?;
    let mut transaction = change.start_transaction(options, &root).with_path(&root)?;
    transaction.application_version = application;

    let mut files = None;
    if let Some(source) = &source {
        files = Some(match &change {
            Change::Append { source_version, .. } => {
                let files = source.snapshot.list_appended_files(*source_version);
                files.with_path(source.root())?
            }
            Change::Edit(_) | Change::Compact { .. } => transaction.removed_files.clone(),
            Change::Create | Change::Overwrite(_) => source.list_live_files()?,
        });
    } else if let ResolvedInput::Dataset(dataset) = &input {
        dataset.check_plain_directory()?;
    }
    let has_no_rows = files.as_ref().is_some_and(Vec::is_empty);
    if has_no_rows && let Change::Append { table, .. } | Change::Compact { table, .. } = &change {
        let mut run = create_run_without_tasks(options)?;
        if matches!(change, Change::Append { source_version, .. } if Some(source_version) != source.map(|source| source.snapshot.version()))
        {
            let schema = table.snapshot.schema().clone();
            run.transaction = Some(Box::new(PendingCommit::new(
                transaction,
                root,
                schema,
                &[],
                false,
            )));
        }
        return Ok(run);
    }
    if let (ResolvedInput::Dataset(dataset), Some(source), Some(files)) =
        (&mut input, &source, &files)
    {
        dataset.listing = source.create_listing(files)?;
    }

    let prepared = prepare_input(options, input)?;
    let result = LogicalResult::new(options, &prepared)?;
    let revision = change.revise_table(&result).with_path(&root)?;
    let schema = revision.parse_schema()?;
    let is_rename =
        revision.keeps_files && matches!(change, Change::Edit(_)) && !changes_files(options);
    if is_rename {
        transaction.removed_files.clear();
    }
    if !matches!(change, Change::Append { .. } | Change::Compact { .. }) {
        transaction.set_revision(revision);
    }
    transaction.check_append_only().with_path(&root)?;

    let mut run = if is_rename || has_no_rows {
        create_run_without_tasks(options)?
    } else {
        let mut options = options.clone();
        options.table_output = Some(TableOutput {
            root: root.clone(),
            run_id: transaction.id().simple().to_string(),
            mapping: schema.build_output_mapping(),
        });
        plan_run(
            &options,
            prepared,
            Some(Destination::File(root.clone())),
            is_distributed,
        )?
    };
    let removes_values = |step: &Step| step.selects_columns() || !step.dropped_paths().is_empty();
    if matches!(change, Change::Edit(_)) && options.recipe.steps().iter().any(removes_values) {
        run.report.add_warnings([RETENTION_WARNING.to_owned()]);
    }
    // Nothing of a run with a failure is committed, so it has no partial result.
    run.has_single_input = true;
    run.transaction = Some(Box::new(PendingCommit::new(
        transaction,
        root,
        schema,
        &run.tasks,
        options.target_file_size.is_some(),
    )));
    Ok(run)
}

fn create_run_without_tasks(options: &RewriteOptions) -> Result<PlannedRun> {
    let config = RunConfig {
        stamps: RunStamps::new(&RunSettings::new(options)?),
        skips_completed: false,
        has_journal: false,
        is_distributed: false,
    };
    Ok(PlannedRun::without_tasks(RunContext::new(
        options,
        config,
        PartitionKeys::default(),
    )?))
}

/// Returns the id under which the output records the version of `source` that it contains. Another
/// recipe or hash key has another id, so its rows are never mixed in.
fn compute_application_id(options: &RewriteOptions, source: &DeltaTable) -> Result<String> {
    let table_id = &source.snapshot.metadata().id;
    let digest = RunSettings::new(&RewriteOptions {
        recipe: options.recipe.clone(),
        filename_column: options.filename_column.clone(),
        ..RewriteOptions::default()
    })?
    .compute_digest();
    Ok(format!("nestwright:{table_id}:{digest}"))
}

/// Returns whether `options` request new files, even if the rows and the fields stay.
fn changes_files(options: &RewriteOptions) -> bool {
    options.changes_layout() || options.compression.is_some()
}

/// Returns how a run from the table `source`, if it is one, changes the table at `root`.
/// `application` is the id and the source version of an incremental run.
fn select_change(
    options: &RewriteOptions,
    source: Option<&DeltaTable>,
    root: &Location,
    has_destination: bool,
    application: Option<&(String, u64)>,
) -> Result<Change> {
    if !root.supports_atomic_create() {
        return Err(TableReason::NoConditionalWrites.into());
    }
    if let Some(source) = source
        && source.root().canonicalize()? == *root
    {
        if options.incremental {
            return Err(TableReason::IncrementalWithoutTables.into());
        } else if options.table_version.is_some() {
            return Err(TableReason::VersionInPlace.into());
        } else if has_destination && !options.overwrite {
            return Err(ErrorKind::Exists.into());
        }
        let table = source.clone();
        let keeps_rows = options.recipe.is_empty() && options.filename_column.is_none();
        return Ok(match options.target_file_size {
            Some(target_size) if keeps_rows => Change::Compact { table, target_size },
            _ => Change::Edit(table),
        });
    }
    let Some(table) = DeltaTable::open(root, None)? else {
        check_new_table_root(root)?;
        return Ok(Change::Create);
    };
    let Some((application_id, version)) = application else {
        return options
            .overwrite
            .then_some(Change::Overwrite(table))
            .ok_or(ErrorKind::Exists.into());
    };
    match table.snapshot.get_application_version(application_id)? {
        _ if options.overwrite => Ok(Change::Overwrite(table)),
        Some(source_version) if source_version <= *version => Ok(Change::Append {
            table,
            source_version,
        }),
        Some(recorded_version) => Err(TableReason::SourceBehind {
            recorded_version,
            version: *version,
        }
        .into()),
        None => Err(Error::from(TableReason::OtherSource)),
    }
}

impl Change {
    /// Returns the transaction with the files that the change removes.
    fn start_transaction(&self, options: &RewriteOptions, root: &Location) -> Result<Transaction> {
        let table = match self {
            Self::Create => return Ok(Transaction::create_table(&TableStorage::new(root)?)),
            Self::Append { table, .. } => return Ok(Transaction::update_table(&table.snapshot)?),
            Self::Overwrite(table) | Self::Edit(table) | Self::Compact { table, .. } => table,
        };
        let mut transaction = Transaction::update_table(&table.snapshot)?;
        transaction.removed_files = table.list_live_files()?;
        if let Self::Compact { target_size, .. } = self {
            transaction.changes_data = false;
            if options.compression.is_none() && options.row_group_size.is_none() {
                retain_compactable(table, &mut transaction.removed_files, target_size.get());
            }
        }
        Ok(transaction)
    }

    /// Returns the revision of the table that has the rows of `result`.
    fn revise_table(&self, result: &LogicalResult) -> Result<Revision> {
        let partition_columns = result.partition_columns.clone();
        Ok(match (self, &result.table_plan) {
            (Self::Create, _) => Revision::for_new_table(&result.schema, partition_columns)?,
            (Self::Compact { table, .. }, _) => Revision::from_snapshot(&table.snapshot),
            (Self::Append { table, .. }, _) => {
                Revision::for_append(&table.snapshot, &result.schema, &partition_columns)?
            }
            (Self::Edit(table), Some(plan)) => {
                Revision::for_plan(&table.snapshot, plan, partition_columns)?
            }
            (Self::Overwrite(table) | Self::Edit(table), _) => {
                Revision::for_overwrite(&table.snapshot, &result.schema, partition_columns)?
            }
        })
    }
}

/// Keeps the `files` of `table` that a compaction to `target_size` bytes improves: those that are
/// too large or have deleted rows, and small ones that can be merged with another.
fn retain_compactable(table: &DeltaTable, files: &mut Vec<AddFile>, target_size: u64) {
    let tolerance = target_size / 4;
    let needs_rewrite = |file: &AddFile| {
        file.size > target_size.saturating_add(tolerance) || file.deletion_vector.is_some()
    };
    files.retain(|file| needs_rewrite(file) || file.size < target_size - tolerance);
    let mut file_counts = HashMap::new();
    for file in files.iter() {
        *file_counts
            .entry(table.format_directory(file))
            .or_insert(0_usize) += 1;
    }
    files.retain(|file| needs_rewrite(file) || file_counts[&table.format_directory(file)] > 1);
}
