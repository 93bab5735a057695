//! The location of a file or a directory, and the operations on it.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::{fmt, io};

use super::error::{Error, ErrorKind};
use super::fault::{Operation, inject_fault};
use super::local::{self, LocalAtomicWriter};
use super::metadata::{FileMetadata, Listing};
#[cfg(feature = "stores")]
use super::store::{self, ObjectLocation, ObjectWriter, PrefetchReader};
use super::writer::{AtomicWriter, WriteOptions};
use crate::source::Source;

/// A local path or the URL of an object or prefix. Nothing needs to exist there.
///
/// Every error of its methods names the location.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Location {
    /// A path in the local file system.
    Local(PathBuf),
    /// A key in an object store.
    #[cfg(feature = "stores")]
    Remote(ObjectLocation),
}

/// Operations on the path alone.
impl Location {
    /// Returns the path, if the location is local.
    pub fn as_local(&self) -> Option<&Path> {
        match self {
            Self::Local(path) => Some(path),
            #[cfg(feature = "stores")]
            Self::Remote(_) => None,
        }
    }

    /// Returns the location of `relative_path` in this directory.
    pub fn join(&self, relative_path: &str) -> Self {
        match self {
            Self::Local(path) => Self::Local(path.join(relative_path)),
            #[cfg(feature = "stores")]
            Self::Remote(object) => Self::Remote(object.join(relative_path)),
        }
    }

    /// Returns the location without its last component. Symbolic links are not resolved.
    pub fn parent(&self) -> Option<Self> {
        match self {
            Self::Local(path) => path.parent().map(|parent| Self::Local(parent.to_owned())),
            #[cfg(feature = "stores")]
            Self::Remote(object) => object.parent().map(Self::Remote),
        }
    }

    /// Returns this location, and then each of its ancestors up to the root.
    pub fn ancestors(&self) -> impl Iterator<Item = Self> + use<> {
        std::iter::successors(Some(self.clone()), Self::parent)
    }

    /// Returns the location of `file_name` in the same directory. An empty `file_name` selects
    /// the directory itself.
    pub fn with_file_name(&self, file_name: &str) -> Self {
        self.parent()
            .unwrap_or_else(|| self.clone())
            .join(file_name)
    }

    /// Returns the last component, or an empty string if there is none.
    pub fn file_name(&self) -> String {
        match self {
            Self::Local(path) => local::get_file_name(path).into_owned(),
            #[cfg(feature = "stores")]
            Self::Remote(object) => object.file_name().to_owned(),
        }
    }

    /// Returns whether this is `directory` or one of its descendants. Both must be canonical.
    pub fn is_within(&self, directory: &Self) -> bool {
        self.ancestors().any(|ancestor| ancestor == *directory)
    }

    /// Returns an absolute path or a URL, which identifies this location in any process.
    pub fn to_absolute_string(&self) -> Result<String, Error> {
        let Some(path) = self.as_local() else {
            return Ok(self.to_string());
        };
        let absolute_path = self.attach_to_error(std::path::absolute(path))?;
        absolute_path.into_os_string().into_string().map_err(|_| {
            let message = "the absolute path is not valid UTF-8".to_owned();
            Error::new(ErrorKind::Rejected(message)).with_location(self)
        })
    }

    /// Returns whether a file can be created here on the condition that it does not exist.
    pub fn supports_atomic_create(&self) -> bool {
        match self {
            Self::Local(_) => true,
            #[cfg(feature = "stores")]
            Self::Remote(object) => object.supports_conditions(),
        }
    }

    /// Adds this location to the error of `result`.
    fn attach_to_error<T>(&self, result: io::Result<T>) -> Result<T, Error> {
        result.map_err(|error| Error::from(error).with_location(self))
    }
}

/// Operations that read storage.
impl Location {
    /// Returns the absolute location with symbolic links resolved, so that two names of one file
    /// compare equal. The file does not need to exist.
    pub fn canonicalize(&self) -> Result<Self, Error> {
        match self.as_local() {
            Some(path) => self.attach_to_error(local::canonicalize_path(path).map(Self::Local)),
            None => Ok(self.clone()),
        }
    }

    /// Returns the metadata, or `None` if no file, local directory or object exists here.
    pub fn get_metadata(&self) -> Result<Option<FileMetadata>, Error> {
        self.attach_to_error(match self {
            Self::Local(path) => local::get_metadata(path),
            #[cfg(feature = "stores")]
            Self::Remote(object) => object.get_metadata(),
        })
    }

    /// Lists this directory recursively, with the files sorted by path. A missing one is empty.
    ///
    /// Files and subdirectories whose relative paths `predicate` rejects are skipped.
    pub fn list_files(&self, predicate: &dyn Fn(&str) -> bool) -> Result<Listing, Error> {
        let mut listing = self.attach_to_error(match self {
            Self::Local(path) => local::list_directory(path, predicate),
            #[cfg(feature = "stores")]
            Self::Remote(object) => store::list_prefix(object, predicate),
        })?;
        listing
            .files
            .sort_unstable_by(|(left, _), (right, _)| left.cmp(right));
        Ok(listing)
    }

    /// Returns whether this is a directory with an entry whose name ends with `suffix`. In an object
    /// store, only the first page of keys is examined.
    pub fn contains_entry_with_suffix(&self, suffix: &'static str) -> Result<bool, Error> {
        match self {
            Self::Local(path) => Ok(local::contains_entry_with_suffix(path, suffix)),
            #[cfg(feature = "stores")]
            Self::Remote(object) => self.attach_to_error(object.contains_key_with_suffix(suffix)),
        }
    }

    /// Opens the file, and returns it with the metadata of the version that was opened.
    ///
    /// A local file is opened in its current version. An object is read in the version that
    /// `metadata` describes, and its prefetching buffers about `memory_limit` bytes.
    #[cfg_attr(not(feature = "stores"), allow(unused_variables))]
    pub fn open_source(
        &self,
        metadata: &FileMetadata,
        memory_limit: usize,
    ) -> Result<(Arc<dyn Source>, FileMetadata), Error> {
        match self {
            Self::Local(path) => self.attach_to_error(local::open_source(path)),
            #[cfg(feature = "stores")]
            Self::Remote(object) => {
                let reader = PrefetchReader::new(object.clone(), metadata, memory_limit);
                Ok((Arc::new(reader), metadata.clone()))
            }
        }
    }

    /// Reads all of a small file. Returns `None` if it does not exist.
    pub fn read_contents(&self) -> Result<Option<Vec<u8>>, Error> {
        let Some(metadata) = self.get_metadata()? else {
            return Ok(None);
        };
        let (source, metadata) = self.open_source(&metadata, 0)?;
        let mut contents = vec![0; metadata.size as usize];
        self.attach_to_error(source.read_at(0, &mut contents))?;
        Ok(Some(contents))
    }
}

/// Operations that modify storage.
impl Location {
    /// Creates a writer whose output appears at this location when it is committed.
    pub fn create_writer(&self, options: WriteOptions) -> Result<Box<dyn AtomicWriter>, Error> {
        match self {
            Self::Local(path) => {
                let writer = self.attach_to_error(LocalAtomicWriter::new(path, options))?;
                Ok(Box::new(writer))
            }
            #[cfg(feature = "stores")]
            Self::Remote(object) => Ok(Box::new(ObjectWriter::new(object.clone(), options))),
        }
    }

    /// Writes a small file atomically, in place of `replaced_file` if that is given. With
    /// `is_durable`, the file and its directory are synced.
    pub fn write_contents(
        &self,
        contents: &[u8],
        replaced_file: Option<&FileMetadata>,
        is_durable: bool,
    ) -> Result<(), Error> {
        let mut writer = self.create_writer(WriteOptions {
            replaced_file,
            is_durable,
            ..WriteOptions::default()
        })?;
        self.attach_to_error(writer.sink().write_all(contents))?;
        self.attach_to_error(writer.commit())?;
        if is_durable {
            self.with_file_name("").sync_directory()?;
        }
        Ok(())
    }

    /// Removes the file, if it exists.
    pub fn remove_file(&self) -> Result<(), Error> {
        self.attach_to_error(inject_fault(Operation::Remove))?;
        let result = match self {
            Self::Local(path) => std::fs::remove_file(path),
            #[cfg(feature = "stores")]
            Self::Remote(object) => object.delete_object(),
        };
        match result {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(()),
            result => self.attach_to_error(result),
        }
    }

    /// Creates a local directory and its ancestors, with no more permissions for group and others
    /// than the directory `template` has. An object store has no directories to create.
    pub fn create_directory(&self, template: Option<&Self>) -> Result<(), Error> {
        let Some(path) = self.as_local() else {
            return Ok(());
        };
        let template = template.and_then(Self::as_local);
        self.attach_to_error(local::create_directory(path, template))
    }

    /// Makes the renames in a local directory durable. It does nothing in an object store.
    pub fn sync_directory(&self) -> Result<(), Error> {
        match self.as_local() {
            Some(path) => self.attach_to_error(local::sync_directory(path)),
            None => Ok(()),
        }
    }
}

impl fmt::Display for Location {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Local(path) => local::or_current_directory(path).display().fmt(formatter),
            #[cfg(feature = "stores")]
            Self::Remote(object) => object.fmt(formatter),
        }
    }
}
