//! Operations on single local files and directories.

use std::borrow::Cow;
use std::fs::{self, DirBuilder, File};
use std::io::{self, ErrorKind, Seek, SeekFrom, Write};
#[cfg(unix)]
use std::os::unix::fs::{DirBuilderExt, MetadataExt};
use std::path::{Component, Path, PathBuf};
use std::sync::Arc;

use crate::scheduler::run_blocking;
use crate::source::{FileSource, Source};
use crate::storage::fault::{Operation, inject_fault};
use crate::storage::metadata::FileMetadata;

/// Returns `path`, or `.` if it is empty. The parent of a bare file name is the empty path, which
/// system calls reject.
pub(crate) fn or_current_directory(path: &Path) -> &Path {
    if path.as_os_str().is_empty() {
        Path::new(".")
    } else {
        path
    }
}

/// Returns the last component of `path`, or an empty string if there is none.
pub(crate) fn get_file_name(path: &Path) -> Cow<'_, str> {
    path.file_name().unwrap_or_default().to_string_lossy()
}

/// Returns the metadata of `path` with symbolic links followed, or `None` if it does not exist.
pub(crate) fn get_metadata(path: &Path) -> io::Result<Option<FileMetadata>> {
    match fs::metadata(or_current_directory(path)) {
        Ok(metadata) => Ok(Some(metadata.into())),
        Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => {
            Ok(None)
        }
        Err(error) => Err(error),
    }
}

/// Canonicalizes the longest prefix of `path` that exists, and appends the other components.
pub(crate) fn canonicalize_path(path: &Path) -> io::Result<PathBuf> {
    let error = match or_current_directory(path).canonicalize() {
        Err(error) if error.kind() == ErrorKind::NotFound => error,
        result => return result,
    };
    let Some((parent, last_component)) = path.parent().zip(path.components().next_back()) else {
        return Err(error);
    };
    let mut canonical_path = canonicalize_path(parent)?;
    if last_component == Component::ParentDir {
        canonical_path.pop();
    } else {
        canonical_path.push(last_component);
    }
    Ok(canonical_path)
}

/// Opens `path`, and returns it with the metadata of the open file.
pub(crate) fn open_source(path: &Path) -> io::Result<(Arc<dyn Source>, FileMetadata)> {
    let file = File::open(path)?;
    let metadata = file.metadata()?.into();
    Ok((Arc::new(FileSource::new(file)?), metadata))
}

/// Writes `bytes` at `offset` of `file`, and waits until they are durable.
pub fn write_at_and_sync(mut file: &File, offset: u64, bytes: &[u8]) -> io::Result<()> {
    inject_fault(Operation::Write)?;
    file.seek(SeekFrom::Start(offset))?;
    file.write_all(bytes)?;
    sync_data(file)
}

/// Truncates `file` to `size` bytes, and waits until that is durable.
pub fn truncate_and_sync(file: &File, size: u64) -> io::Result<()> {
    inject_fault(Operation::Truncate)?;
    file.set_len(size)?;
    sync_data(file)
}

fn sync_data(file: &File) -> io::Result<()> {
    inject_fault(Operation::Sync)?;
    run_blocking(|| file.sync_data())
}

/// Waits until the contents and the metadata of `file` are durable.
pub(super) fn sync_all(file: &File) -> io::Result<()> {
    inject_fault(Operation::Sync)?;
    run_blocking(|| file.sync_all())
}

/// Creates `path` and its ancestors. Group and others get the permissions of `template`, if any.
#[cfg_attr(not(unix), allow(unused_variables))]
pub(crate) fn create_directory(path: &Path, template: Option<&Path>) -> io::Result<()> {
    let mut builder = DirBuilder::new();
    #[cfg(unix)]
    if let Some(template) = template {
        let template_mode = fs::metadata(or_current_directory(template))?.mode();
        builder.mode(template_mode & 0o777 | 0o700);
    }
    inject_fault(Operation::Create)?;
    builder.recursive(true).create(or_current_directory(path))
}

/// Waits until the entries of the directory `path` are durable.
pub(crate) fn sync_directory(path: &Path) -> io::Result<()> {
    if !cfg!(unix) {
        return Ok(());
    }
    let directory = File::open(or_current_directory(path))?;
    sync_all(&directory).or_else(|error| match error.kind() {
        // Some network and FUSE file systems cannot sync a directory.
        ErrorKind::InvalidInput | ErrorKind::Unsupported => Ok(()),
        _ => Err(error),
    })
}
