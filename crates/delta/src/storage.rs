//! Maps the URLs of a table's files to locations, and reads them for `delta_kernel`.

use std::sync::Arc;

use bytes::Bytes;
use delta_kernel::actions::deletion_vector::DeletionVectorDescriptor;
use delta_kernel::{
    FileMeta, FileSlice, KernelError, KernelResult, KernelResultIterator, StorageHandler,
};
use nestwright_io::storage::{FileMetadata, Location, StoreRegistry};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};
use url::Url;

use crate::action::{DeletionVector, convert_action};
use crate::error::{Error, Result};

/// The directory in a table's root that contains its log.
pub const LOG_DIRECTORY: &str = "_delta_log";

/// The characters of a path that are percent-encoded in a URI reference.
const ENCODED_PATH_CHARACTERS: &AsciiSet = &NON_ALPHANUMERIC
    .remove(b'/')
    .remove(b'=')
    .remove(b'-')
    .remove(b'_')
    .remove(b'.')
    .remove(b'~');

/// The directory of a table. It is cheap to clone.
#[derive(Clone)]
pub struct TableStorage {
    root: Location,
    /// The absolute URL of `root`, with a trailing slash.
    root_url: Url,
    /// Resolves the absolute paths in the log, which a shallow clone has.
    registry: Arc<StoreRegistry>,
}

impl TableStorage {
    /// Creates the storage of the table at `root`, without reading anything.
    pub fn new(root: &Location) -> Result<Self> {
        let absolute_root = root.canonicalize()?.to_absolute_string()?;
        let root_url = match absolute_root.split_once("://") {
            Some((scheme, path)) if root.as_local().is_none() => {
                let path = path.trim_end_matches('/');
                let (authority, key) = path.split_at(path.find('/').unwrap_or(path.len()));
                Url::parse(&format!(
                    "{scheme}://{authority}{}/",
                    Self::encode_path(key)
                ))
                .ok()
            }
            _ => Url::from_directory_path(&absolute_root).ok(),
        };
        Ok(Self {
            root: root.clone(),
            root_url: root_url.ok_or_else(|| Error::Log(format!("{root} has no valid URL")))?,
            registry: Arc::default(),
        })
    }

    /// Returns the directory that contains the table.
    pub fn root(&self) -> &Location {
        &self.root
    }

    pub(crate) fn root_url(&self) -> &Url {
        &self.root_url
    }

    /// Converts `relative_path`, the path of a file below the root, to an
    /// [`AddFile::path`](crate::AddFile::path).
    pub fn encode_path(relative_path: &str) -> String {
        utf8_percent_encode(relative_path, ENCODED_PATH_CHARACTERS).to_string()
    }

    /// Returns the location of the [`AddFile::path`](crate::AddFile::path) `path`.
    pub fn resolve_path(&self, path: &str) -> Result<Location> {
        self.resolve_url(&delta_kernel::resolve_file_uri(&self.root_url, path)?)
    }

    /// Returns the indices of the rows in the [`DeletionVector`] that is serialized as `json`, in
    /// ascending order.
    pub fn read_deleted_rows(&self, json: &serde_json::Value) -> Result<Vec<u64>> {
        let deletion_vector: DeletionVector = convert_action(json)?;
        let descriptor = DeletionVectorDescriptor::try_new(
            deletion_vector.storage_type.parse()?,
            &deletion_vector.path_or_inline_dv,
            deletion_vector.offset,
            deletion_vector.size_in_bytes,
            deletion_vector.cardinality,
        )?;
        Ok(descriptor.row_indexes(Arc::new(self.clone()), &self.root_url)?)
    }

    /// Returns the location of `url`. The log of a table in an object store cannot refer to local
    /// files, which its author could otherwise copy into the output of another user.
    fn resolve_url(&self, url: &Url) -> Result<Location> {
        let text = decode_url(url)?;
        if let Some(relative_path) = text.strip_prefix(&decode_url(&self.root_url)?) {
            return Ok(self.root.join(relative_path.trim_end_matches('/')));
        }
        let location = self.registry.resolve(&text)?;
        if location.as_local().is_some() && self.root.as_local().is_none() {
            return Err(Error::Log(format!(
                "a table in an object store refers to the local file {location}"
            )));
        }
        Ok(location)
    }

    /// Returns the contents of the file at `url`.
    pub(crate) fn read_url(&self, url: &Url) -> KernelResult<Bytes> {
        let contents = self
            .resolve_url(url)?
            .read_contents()
            .map_err(Error::from)?;
        let contents = contents.ok_or_else(|| KernelError::file_not_found(url))?;
        Ok(contents.into())
    }
}

impl std::fmt::Debug for TableStorage {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(formatter, "TableStorage({})", self.root)
    }
}

fn decode_url(url: &Url) -> Result<String> {
    let text = percent_decode_str(url.as_str()).decode_utf8();
    Ok(text.map_err(Error::from_log_error)?.into_owned())
}

/// Describes a file of the log. Its modification time serves only time travel by timestamp.
fn describe_file(url: Url, metadata: &FileMetadata) -> FileMeta {
    FileMeta::new(url, 0, metadata.size)
}

/// Returns the error for a write by the kernel, which this crate never requests.
pub(crate) fn build_read_only_error() -> KernelError {
    KernelError::unsupported("this engine only reads")
}

impl StorageHandler for TableStorage {
    fn list_from(
        &self,
        start: &Url,
        end: Option<&Url>,
    ) -> KernelResult<Box<dyn KernelResultIterator<FileMeta>>> {
        let directory_url = start.join("./")?;
        let directory = self.resolve_url(&directory_url)?;
        let listing = directory.list_files(&|_| true).map_err(Error::from)?;
        let mut files = Vec::new();
        for (relative_path, metadata) in &listing.files {
            let url = directory_url.join(&Self::encode_path(relative_path))?;
            if url > *start && end.is_none_or(|end| url < *end) {
                files.push(Ok(describe_file(url, metadata)));
            }
        }
        Ok(Box::new(files.into_iter()))
    }

    fn read_files(
        &self,
        files: Vec<FileSlice>,
    ) -> KernelResult<Box<dyn KernelResultIterator<Bytes>>> {
        let storage = self.clone();
        Ok(Box::new(files.into_iter().map(move |(url, range)| {
            let contents = storage.read_url(&url)?;
            let Some(range) = range else {
                return Ok(contents);
            };
            let end = contents.len().min(range.end as usize);
            Ok(contents.slice(end.min(range.start as usize)..end))
        })))
    }

    fn head(&self, url: &Url) -> KernelResult<FileMeta> {
        let metadata = self.resolve_url(url)?.get_metadata().map_err(Error::from)?;
        let metadata = metadata.ok_or_else(|| KernelError::file_not_found(url))?;
        Ok(describe_file(url.clone(), &metadata))
    }

    fn copy_atomic(&self, _source: &Url, _destination: &Url) -> KernelResult<()> {
        Err(build_read_only_error())
    }

    fn put(&self, _url: &Url, _contents: Bytes, _overwrite: bool) -> KernelResult<()> {
        Err(build_read_only_error())
    }

    fn delete(&self, _url: &Url) -> KernelResult<()> {
        Err(build_read_only_error())
    }
}
