//! Presents the files of a Delta table as those of a partitioned directory.

use std::collections::HashMap;
use std::sync::Arc;

use arrow_schema::Schema;
use nestwright_delta::{AddFile, LOG_DIRECTORY, Snapshot, TableStorage};
use nestwright_formats::{FileType, Format};
use nestwright_io::digest::compute_digest;
use nestwright_io::storage::{FileMetadata, Listing, Location};
use nestwright_schema_ops::{Setting, hint};

use super::data_file::DataFile;
use super::file_view::{DeletionVector, FileView};
use super::interface::TableListing;
use super::partition_path::format_partition;
use crate::error::{Error, Result, ResultExt};
use crate::parallelism::map_requests;

/// One version of a Delta table.
#[derive(Clone)]
pub(crate) struct DeltaTable {
    pub(crate) snapshot: Snapshot,
}

impl DeltaTable {
    /// Opens `version` of the table at `root`, or its latest version. Returns `None` if `root` has
    /// no commit and no checkpoint.
    pub(crate) fn open(root: &Location, version: Option<u64>) -> Result<Option<Self>> {
        let log_directory = root.join(LOG_DIRECTORY);
        let has_entry = |suffix| {
            let result = log_directory.contains_entry_with_suffix(suffix);
            result.ignore_permission_denied()
        };
        if !has_entry(".json")? && !has_entry(".parquet")? {
            return Ok(None);
        }
        let snapshot =
            TableStorage::new(root).and_then(|storage| Snapshot::open(&storage, version));
        Ok(Some(Self {
            snapshot: snapshot.with_path(root)?,
        }))
    }

    pub(crate) fn root(&self) -> &Location {
        self.snapshot.storage().root()
    }

    /// Returns the live files.
    pub(crate) fn list_live_files(&self) -> Result<Vec<AddFile>> {
        self.snapshot.list_files().with_path(self.root())
    }

    /// Returns the listing of `files`, in their order within each partition. Without files it has a
    /// placeholder, so that the table still has a schema.
    ///
    /// The relative path of a file consists of its partition values and its name, wherever it is.
    pub(crate) fn create_listing(&self, files: &[AddFile]) -> Result<TableListing> {
        let view = FileView {
            mapping: Some(self.snapshot.schema().build_input_mapping()),
            ..FileView::default()
        };
        let mut data_files = map_requests(self.root(), files, |file| {
            self.describe_file(file, view.clone())
        })?;
        if data_files.is_empty() {
            data_files.push(self.create_placeholder(view));
        }
        let mut path_counts = HashMap::new();
        for file in &mut data_files {
            let count = path_counts.entry(file.relative_path.clone()).or_insert(0);
            if *count > 0 {
                file.relative_path = append_to_stem(&file.relative_path, &count.to_string());
            }
            *count += 1;
        }
        data_files.sort_by(|left, right| get_directory(left).cmp(get_directory(right)));
        Ok(TableListing {
            files: data_files,
            other_entries: Listing::default(),
            warnings: Vec::new(),
        })
    }

    fn describe_file(&self, file: &AddFile, mut view: FileView) -> Result<DataFile> {
        let storage = self.snapshot.storage();
        let location = storage.resolve_path(&file.path).with_path(self.root())?;
        let Some(metadata) = location.get_metadata()? else {
            return Err(Error::not_found(
                "the log of the table lists this file, but it does not exist",
            )
            .with_hint(hint!(
                "VACUUM removes the files of earlier versions; see ",
                Setting::TableVersion
            ))
            .with_path(location));
        };
        let mut relative_path = self.format_directory(file) + &location.file_name();
        if let Some(deletion_vector) = &file.deletion_vector {
            let descriptor = serde_json::json!(deletion_vector);
            // An output of the file must not count as current once more of its rows are deleted.
            let digest = compute_digest(descriptor.to_string().as_bytes());
            relative_path = append_to_stem(&relative_path, &digest);
            view.deletion_vector = Some(Box::new(DeletionVector {
                table_root: self.root().clone(),
                descriptor,
            }));
        }
        Ok(DataFile {
            relative_path,
            location,
            metadata,
            format: Format::Parquet,
            view,
        })
    }

    fn create_placeholder(&self, mut view: FileView) -> DataFile {
        let fields = self.snapshot.schema().build_file_schema().fields().clone();
        view.placeholder_schema = Some(Arc::new(Schema::new(fields)));
        DataFile {
            relative_path: self.format_directory(&AddFile::default()) + "empty.parquet",
            location: self.root().clone(),
            metadata: FileMetadata {
                size: 0,
                version: self.snapshot.version().to_string(),
                local_metadata: None,
            },
            format: Format::Parquet,
            view,
        }
    }

    /// Returns the partition directories of `file`, each with a trailing slash.
    pub(crate) fn format_directory(&self, file: &AddFile) -> String {
        let mut directory = String::new();
        for column in self.snapshot.schema().partition_columns() {
            let mut values = file.partition_values.iter();
            let value = values
                .find(|(name, _)| name.eq_ignore_ascii_case(&column.physical_name))
                .and_then(|(_, value)| value.as_deref())
                .filter(|value| !value.is_empty());
            directory += &format_partition(&column.logical_name, value);
            directory.push('/');
        }
        directory
    }
}

fn get_directory(file: &DataFile) -> &str {
    file.relative_path.rsplit_once('/').unwrap_or_default().0
}

/// Returns `path` with a hyphen and `suffix` before its extension.
fn append_to_stem(path: &str, suffix: &str) -> String {
    let (stem, extension) = path.split_at(FileType::strip_extension(path).len());
    format!("{stem}-{suffix}{extension}")
}
