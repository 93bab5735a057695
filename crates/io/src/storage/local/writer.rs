//! Atomic writes of local files, through a temporary file in the same directory.

use std::fs::{File, OpenOptions};
use std::io::{self, IoSlice, Write};
#[cfg(unix)]
use std::os::unix::fs::{MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use tempfile::NamedTempFile;

#[cfg(unix)]
use super::attributes::{copy_attributes, restrict_group};
use super::files::{get_file_name, get_metadata, or_current_directory, sync_all};
use crate::digest::compute_digest;
use crate::source::{FileSource, Sink, Source};
use crate::storage::error::FileChanged;
use crate::storage::fault::{Operation, inject_fault};
use crate::storage::writer::{AtomicWriter, WriteOptions};

const TEMP_FILE_PREFIX: &str = ".nestwright-";
const TEMP_FILE_SUFFIX: &str = ".tmp";

/// Returns the name prefix of the temporary files for the output `file_name`. Its length does not
/// depend on `file_name`.
pub fn get_temp_file_prefix(file_name: &str) -> String {
    format!(
        "{TEMP_FILE_PREFIX}{}-",
        compute_digest(file_name.as_bytes())
    )
}

/// Returns whether `file_name` is the name of a temporary file of an [`AtomicWriter`].
pub fn is_temp_file_name(file_name: &str) -> bool {
    file_name.starts_with(TEMP_FILE_PREFIX) && file_name.ends_with(TEMP_FILE_SUFFIX)
}

/// Writes a hidden temporary file, and renames it to the output path on commit.
pub(crate) struct LocalAtomicWriter {
    temp_file: NamedTempFile,
    output_path: PathBuf,
    /// The version of the file that the output replaces.
    replaced_version: Option<String>,
    needs_sync: bool,
}

impl LocalAtomicWriter {
    /// Creates the temporary file for `output_path`. It gets the attributes of the replaced file,
    /// or else no more permissions than the input has.
    #[cfg_attr(not(unix), allow(unused_variables))]
    pub(crate) fn new(output_path: &Path, options: WriteOptions) -> io::Result<Self> {
        let replaced_metadata = options
            .replaced_file
            .and_then(|file| file.local_metadata.as_deref());
        let input_metadata = options
            .input
            .and_then(|file| file.local_metadata.as_deref());
        let mut open_options = OpenOptions::new();
        open_options.read(true).write(true).create_new(true);
        #[cfg(unix)]
        open_options.mode(match (replaced_metadata, input_metadata) {
            (Some(_), _) => 0o600,
            (None, Some(input)) => input.mode() & 0o666,
            (None, None) => 0o666,
        });
        let directory = or_current_directory(output_path.parent().unwrap_or(output_path));
        inject_fault(Operation::Create)?;
        let temp_file = tempfile::Builder::new()
            .prefix(&get_temp_file_prefix(&get_file_name(output_path)))
            .suffix(TEMP_FILE_SUFFIX)
            .make_in(directory, |path| open_options.open(path))?;
        #[cfg(unix)]
        match (replaced_metadata, input_metadata) {
            (Some(replaced), _) => copy_attributes(temp_file.as_file(), replaced, output_path)?,
            (None, Some(input)) => restrict_group(temp_file.as_file(), input)?,
            (None, None) => {}
        }
        Ok(Self {
            temp_file,
            output_path: output_path.to_owned(),
            replaced_version: options.replaced_file.map(|file| file.version.clone()),
            needs_sync: replaced_metadata.is_some() || options.is_durable,
        })
    }
}

impl Write for LocalAtomicWriter {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        inject_fault(Operation::Write)?;
        self.temp_file.as_file().write(bytes)
    }

    fn write_vectored(&mut self, buffers: &[IoSlice<'_>]) -> io::Result<usize> {
        inject_fault(Operation::Write)?;
        self.temp_file.as_file().write_vectored(buffers)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl Sink for LocalAtomicWriter {
    fn file(&self) -> Option<&File> {
        Some(self.temp_file.as_file())
    }
}

impl AtomicWriter for LocalAtomicWriter {
    fn sink(&mut self) -> &mut dyn Sink {
        self
    }

    fn open_uncommitted(&self) -> Option<io::Result<Arc<dyn Source>>> {
        let open_source = || -> io::Result<Arc<dyn Source>> {
            let file = self.temp_file.as_file().try_clone()?;
            Ok(Arc::new(FileSource::new(file)?))
        };
        Some(open_source())
    }

    fn sync_contents(&mut self) -> io::Result<()> {
        if self.needs_sync {
            self.needs_sync = false;
            sync_all(self.temp_file.as_file())?;
        }
        Ok(())
    }

    fn commit(mut self: Box<Self>) -> io::Result<()> {
        self.sync_contents()?;
        inject_fault(Operation::Commit)?;
        let Some(replaced_version) = self.replaced_version else {
            self.temp_file.persist_noclobber(self.output_path)?;
            return Ok(());
        };
        let current_metadata = get_metadata(&self.output_path)?;
        if current_metadata.is_none_or(|metadata| metadata.version != replaced_version) {
            return Err(io::Error::other(FileChanged));
        }
        self.temp_file.persist(self.output_path)?;
        Ok(())
    }
}
