//! Advisory locks that keep two processes from replacing one local file at the same time.

use std::fs::{File, TryLockError};
use std::io;
use std::path::Path;

/// An exclusive `flock` on a file, released on drop.
#[derive(Debug)]
pub struct FileLock {
    _file: Option<File>,
}

impl FileLock {
    /// Locks the file that is currently at `path`. Returns `None` if another process or thread
    /// holds the lock.
    ///
    /// Where locks are unavailable, the result holds none, and the version check before the rename
    /// is the only protection. On Windows a lock would block this process's own reads.
    pub fn try_acquire(path: &Path) -> io::Result<Option<Self>> {
        if !cfg!(unix) {
            return Ok(Some(Self { _file: None }));
        }
        loop {
            // NFS locks only files that are open for writing, but a read-only file can still be
            // replaced by a rename. So reading is tried first.
            let mut file = File::open(path)?;
            let mut result = file.try_lock();
            if matches!(result, Err(TryLockError::Error(_)))
                && let Ok(writable_file) = File::options().write(true).open(path)
            {
                file = writable_file;
                result = file.try_lock();
            }
            match result {
                Err(TryLockError::WouldBlock) => return Ok(None),
                Err(TryLockError::Error(_)) => return Ok(Some(Self { _file: None })),
                Ok(()) if is_at_path(&file, path)? => return Ok(Some(Self { _file: Some(file) })),
                // The previous holder replaced the file between the open and the lock.
                Ok(()) => {}
            }
        }
    }
}

/// Returns whether `path` still refers to the open `file`.
fn is_at_path(file: &File, path: &Path) -> io::Result<bool> {
    cfg_select! {
        unix => {
            use std::os::unix::fs::MetadataExt;
            Ok(file.metadata()?.ino() == std::fs::metadata(path)?.ino())
        }
        _ => { Ok(true) }
    }
}
