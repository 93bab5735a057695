//! The location of an object, and the single requests about it.

use std::fmt;
use std::hash::{Hash, Hasher};
use std::io::{self, ErrorKind};
use std::sync::Arc;

use futures::StreamExt;
use object_store::path::Path as ObjectPath;
use object_store::{Attribute, GetOptions, ObjectMeta, ObjectStore, ObjectStoreExt};

use super::bucket::Bucket;
use super::error::to_io_error;
use crate::storage::metadata::FileMetadata;

/// The number of keys that [`ObjectLocation::contains_key_with_suffix`] examines: one page.
const MAX_PROBED_KEYS: usize = 1000;

/// The key of an object, or a key prefix, in a bucket.
#[derive(Clone)]
pub struct ObjectLocation {
    pub(super) bucket: Arc<Bucket>,
    /// Without a trailing slash. It is empty for the root of the bucket.
    pub(super) key: String,
}

impl ObjectLocation {
    pub(super) fn new(bucket: Arc<Bucket>, key: String) -> Self {
        Self { bucket, key }
    }

    pub(crate) fn join(&self, relative_path: &str) -> Self {
        let key = format!("{}/{relative_path}", self.key);
        Self::new(self.bucket.clone(), key.trim_matches('/').to_owned())
    }

    pub(crate) fn parent(&self) -> Option<Self> {
        if self.key.is_empty() {
            return None;
        }
        let parent_key = self.key.rsplit_once('/').map_or("", |(parent, _)| parent);
        Some(Self::new(self.bucket.clone(), parent_key.to_owned()))
    }

    pub(crate) fn file_name(&self) -> &str {
        self.key.rsplit('/').next().unwrap_or_default()
    }

    pub(crate) fn supports_conditions(&self) -> bool {
        self.bucket.backend.supports_conditions()
    }

    pub(super) fn to_object_path(&self) -> io::Result<ObjectPath> {
        ObjectPath::parse(&self.key)
            .map_err(|error| io::Error::new(ErrorKind::InvalidFilename, error))
    }

    /// Runs the future that `create_request` returns for the client and this key, and waits for it.
    pub(super) fn send_request<T, F>(
        &self,
        create_request: impl FnOnce(Arc<dyn ObjectStore>, ObjectPath) -> F,
    ) -> io::Result<T>
    where
        T: Send + 'static,
        F: Future<Output = object_store::Result<T>> + Send + 'static,
    {
        let request = create_request(self.bucket.client.clone(), self.to_object_path()?);
        let result = self.bucket.runtime.run_cancellable(request)?;
        result.map_err(to_io_error)
    }

    /// Returns the metadata of the object, or `None` if the key is missing or is a directory.
    pub(crate) fn get_metadata(&self) -> io::Result<Option<FileMetadata>> {
        match self.request_metadata() {
            // Credentials for `prefix/*` may list that prefix, but may not read the key `prefix`.
            Err(error) if error.kind() == ErrorKind::PermissionDenied => {
                match self.contains_key_with_suffix("") {
                    Ok(has_keys) if has_keys || !self.file_name().contains('.') => Ok(None),
                    _ => Err(error),
                }
            }
            result => result,
        }
    }

    /// Like [`Self::get_metadata`], but a denied request is always an error.
    pub(super) fn request_metadata(&self) -> io::Result<Option<FileMetadata>> {
        if self.key.is_empty() {
            return Ok(None);
        }
        let result = self.send_request(|client, path| async move {
            let head = client
                .get_opts(&path, GetOptions::new().with_head(true))
                .await?;
            let marker = head
                .attributes
                .get(&Attribute::Metadata("hdi_isfolder".into()));
            let is_directory = marker.is_some_and(|value| value.eq_ignore_ascii_case("true"));
            Ok((head.meta, is_directory))
        });
        match result {
            // A store with a hierarchical namespace reports a directory as an empty object.
            Ok((meta, is_directory))
                if meta.size == 0 && (is_directory || self.contains_key_with_suffix("")?) =>
            {
                Ok(None)
            }
            Ok((meta, _)) => Ok(Some(to_file_metadata(&meta))),
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
            Err(error) => Err(error),
        }
    }

    /// Returns whether one of the first keys below this prefix ends with `suffix`.
    pub(crate) fn contains_key_with_suffix(&self, suffix: &'static str) -> io::Result<bool> {
        self.send_request(|client, prefix| async move {
            let mut objects = client.list(Some(&prefix)).take(MAX_PROBED_KEYS);
            while let Some(result) = objects.next().await {
                let key = match result {
                    Ok(meta) => meta.location,
                    // A key such as `a//b` ends the listing. No table format creates one.
                    Err(object_store::Error::InvalidPath { .. }) => return Ok(suffix.is_empty()),
                    Err(error) => return Err(error),
                };
                if key != prefix && key.as_ref().ends_with(suffix) {
                    return Ok(true);
                }
            }
            Ok(false)
        })
    }

    pub(crate) fn delete_object(&self) -> io::Result<()> {
        self.send_request(|client, path| async move { client.delete(&path).await })
    }
}

/// Returns the entity tag of `meta` without quotes, which listings and headers use inconsistently.
pub(super) fn get_version(meta: &ObjectMeta) -> &str {
    meta.e_tag.as_deref().unwrap_or_default().trim_matches('"')
}

pub(super) fn to_file_metadata(meta: &ObjectMeta) -> FileMetadata {
    FileMetadata {
        size: meta.size,
        version: get_version(meta).to_owned(),
        local_metadata: None,
    }
}

impl fmt::Display for ObjectLocation {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{}/{}", self.bucket.url, self.key)
    }
}

impl fmt::Debug for ObjectLocation {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, formatter)
    }
}

impl PartialEq for ObjectLocation {
    fn eq(&self, other: &Self) -> bool {
        self.bucket.url == other.bucket.url && self.key == other.key
    }
}

impl Eq for ObjectLocation {}

impl Hash for ObjectLocation {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.key.hash(state);
    }
}
