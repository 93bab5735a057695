//! The metadata of a file, and the listing of a directory.

use std::fs::Metadata;
#[cfg(unix)]
use std::os::unix::fs::MetadataExt;
use std::sync::Arc;
use std::time::UNIX_EPOCH;

/// The size and version of a file or an object.
#[derive(Clone, Debug)]
pub struct FileMetadata {
    /// The size in bytes.
    pub size: u64,
    /// Text that changes whenever the content does: the entity tag of an object, or the size,
    /// modification time and inode number of a local file.
    pub version: String,
    /// The file system's metadata, or `None` for an object.
    pub local_metadata: Option<Arc<Metadata>>,
}

impl FileMetadata {
    /// Returns whether this is a local directory. A prefix in an object store has no metadata.
    pub fn is_directory(&self) -> bool {
        self.local_metadata.as_deref().is_some_and(Metadata::is_dir)
    }

    /// Returns whether this is a named pipe or a device, which supports only sequential access.
    pub fn is_pipe(&self) -> bool {
        self.local_metadata
            .as_ref()
            .is_some_and(|metadata| !metadata.is_dir() && !metadata.is_file())
    }

    /// Returns the [`version`](Self::version) without the inode number, which can differ between
    /// the mounts of a file system.
    pub fn get_portable_version(&self) -> &str {
        match self.version.rsplit_once('-') {
            Some((version, _inode)) if self.local_metadata.is_some() => version,
            _ => &self.version,
        }
    }

    /// Returns for how many of the group and others the file is readable. It is 2 for an object
    /// and on Windows.
    pub fn count_read_permissions(&self) -> u32 {
        cfg_select! {
            unix => {
                let mode = self.local_metadata.as_deref().map_or(0o044, Metadata::mode);
                (mode & 0o044).count_ones()
            }
            _ => { 2 }
        }
    }

    /// Returns the number of hard links, which is 1 for an object and on Windows.
    pub fn hard_link_count(&self) -> u64 {
        cfg_select! {
            unix => { self.local_metadata.as_deref().map_or(1, Metadata::nlink) }
            _ => { 1 }
        }
    }
}

impl From<Metadata> for FileMetadata {
    fn from(metadata: Metadata) -> Self {
        let size = metadata.len();
        let modified_nanos = metadata
            .modified()
            .ok()
            .and_then(|time| time.duration_since(UNIX_EPOCH).ok())
            .unwrap_or_default()
            .as_nanos();
        let inode = cfg_select! { unix => { metadata.ino() } _ => { 0 } };
        Self {
            size,
            version: format!("{size}-{modified_nanos}-{inode}"),
            local_metadata: Some(Arc::new(metadata)),
        }
    }
}

/// The recursive contents of a directory. Paths are relative to it, with `/` as the separator.
#[derive(Clone, Debug, Default)]
pub struct Listing {
    /// The path and metadata of each file that is not hidden.
    pub files: Vec<(String, FileMetadata)>,
    /// Hidden files and directories, without the contents of those directories.
    pub hidden_entries: Vec<String>,
    /// Hidden files, and the files in directories whose names start with `_`.
    pub hidden_files: Vec<String>,
    /// Whether any path in `files` may lead through a symbolic link.
    pub has_symlinks: bool,
}

/// Returns whether readers of a dataset skip a file or directory named `name`. A partition
/// directory is never hidden, although its key may start with `_`.
pub(super) fn is_hidden_name(name: &str) -> bool {
    name.starts_with('.')
        || (name.starts_with('_') && !name.contains('='))
        || name.ends_with("._COPYING_")
}
