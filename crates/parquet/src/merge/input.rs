//! The inputs of a merge, and the temporary files that are derived from them.

use std::borrow::Cow;
use std::fs::File;
use std::io::{self, Write};
use std::sync::Arc;

use arrow_array::{RecordBatchIterator, RecordBatchReader};
use arrow_schema::{Metadata, SchemaRef};
use bytes::Bytes;
use nestwright_io::{Control, FileSource, Options, Sink, Source, create_temp_file};
use nestwright_schema_ops::Plan;

use super::error::{MergeError, OpenError};
use crate::batches::write_batches;
use crate::error::{Error, Result};
use crate::file::ParquetFile;
use crate::levels::{LevelMap, LevelNode};
use crate::provenance::Provenance;
use crate::schema::{self, SchemaNode};

/// A file of at most this size is kept in memory while it is merged.
pub(super) const MAX_BUFFERED_FILE_SIZE: u64 = 4 << 20;

/// The inputs of one merge in row order, which are opened on demand.
///
/// All must produce the same field names, field order, nullability and types. The names of list
/// elements, and large, view and dictionary layouts, may differ.
pub trait MergeInputs: Sync {
    /// Returns the number of inputs.
    fn count(&self) -> usize;

    /// Returns the name of the input `index`, for errors.
    fn get_name(&self, index: usize) -> String;

    /// Returns the size of the input `index` in bytes. It limits the number of inputs that are
    /// open together, and is the unit of progress.
    fn get_size(&self, index: usize) -> u64;

    /// Returns whether opening an input mostly waits, so that many should be opened at once.
    fn is_remote(&self) -> bool {
        false
    }

    /// Opens the input `index`. It is called on several threads. One [`Merger`](super::Merger) may
    /// call it again for any input except the first.
    fn open(&self, index: usize) -> Result<MergeInput, OpenError>;
}

/// Inputs that are already open. They are named by their indices.
impl MergeInputs for Vec<MergeInput> {
    fn count(&self) -> usize {
        self.len()
    }

    fn get_name(&self, index: usize) -> String {
        format!("input {index}")
    }

    fn get_size(&self, index: usize) -> u64 {
        self[index].file.size()
    }

    fn open(&self, index: usize) -> Result<MergeInput, OpenError> {
        Ok(self[index].clone())
    }
}

/// Opens the input `index` of `inputs`.
pub(super) fn open_input(inputs: &dyn MergeInputs, index: usize) -> Result<MergeInput, MergeError> {
    let input = inputs.open(index);
    input.map_err(|source| MergeError::Open { index, source })
}

/// One input of a merge: a file, and the plan to apply to it first.
#[derive(Clone, Debug)]
pub struct MergeInput {
    pub(super) file: ParquetFile,
    pub(super) plan: Option<Arc<Plan>>,
    /// Whether `file` was encoded from record batches.
    pub(super) is_encoded: bool,
}

impl MergeInput {
    /// Returns the result of `plan` for `file`, whose schema must be the input schema of `plan`.
    pub fn new(file: ParquetFile, plan: Arc<Plan>) -> Self {
        Self {
            plan: Some(plan),
            ..Self::from_file(file)
        }
    }

    /// Returns the unchanged rows of `file`.
    pub fn from_file(file: ParquetFile) -> Self {
        Self {
            file,
            plan: None,
            is_encoded: false,
        }
    }

    /// Encodes `batches` to memory or to a temporary file, and returns their rows.
    pub fn from_batches(batches: impl RecordBatchReader + Send, control: &Control) -> Result<Self> {
        let file = write_temporary_file(|sink| {
            write_batches(batches, sink, &Options::default(), control).map(drop)
        })?;
        Ok(Self {
            is_encoded: true,
            ..Self::from_file(file)
        })
    }

    /// Returns an input without rows that has the same [`MergeLayout`](super::MergeLayout) as the
    /// result of [`from_batches`](Self::from_batches) for batches of `schema`.
    pub fn from_schema(schema: SchemaRef) -> Result<Self> {
        Self::from_batches(RecordBatchIterator::new([], schema), &Control::default())
    }

    /// Returns the schema metadata after the plan.
    pub(super) fn metadata(&self) -> &Metadata {
        let plan = self.plan.as_deref();
        plan.map_or(self.file.schema(), Plan::output).metadata()
    }

    /// Returns the columns after the plan.
    pub(super) fn plan_columns(&self) -> Result<PlannedColumns<'_>> {
        let Some(plan) = self.plan.as_deref() else {
            return Ok(PlannedColumns {
                columns: self.file.columns().into(),
                rewriting_plan: None,
            });
        };
        self.file.check_plan_input(plan)?;
        let columns = Provenance::new(&self.file, plan)?.columns;
        let mut copies_chunks = plan.as_reshape().is_some();
        schema::for_each_leaf(&columns, |path, leaf| {
            let nodes: Vec<LevelNode> = path.iter().flat_map(|node| node.level_nodes()).collect();
            copies_chunks &= leaf.input_index.is_some() && LevelMap::new(&nodes).is_identity();
        });
        Ok(PlannedColumns {
            columns: columns.into(),
            rewriting_plan: (!copies_chunks).then_some(plan),
        })
    }
}

/// The columns of an input after its plan.
pub(super) struct PlannedColumns<'a> {
    pub columns: Cow<'a, [SchemaNode]>,
    /// The plan, unless it only renames, moves or drops chunks, which a merge does by itself.
    pub rewriting_plan: Option<&'a Plan>,
}

/// Opens the Parquet file that `write_file` writes. It is deleted when the result is dropped.
pub(super) fn write_temporary_file(
    write_file: impl FnOnce(&mut dyn Sink) -> Result<()>,
) -> Result<ParquetFile> {
    let mut sink = TemporarySink::default();
    write_file(&mut sink)?;
    let source: Arc<dyn Source> = match sink.file {
        Some(file) => Arc::new(FileSource::new(file).map_err(Error::Write)?),
        None => Arc::new(Bytes::from(sink.buffer)),
    };
    ParquetFile::open(source)
}

/// A sink that moves from memory to a temporary file when it becomes large.
#[derive(Default)]
struct TemporarySink {
    buffer: Vec<u8>,
    file: Option<File>,
}

impl Write for TemporarySink {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        if self.file.is_none() && (self.buffer.len() + bytes.len()) as u64 > MAX_BUFFERED_FILE_SIZE
        {
            let file = self.file.insert(create_temp_file()?);
            file.write_all(&std::mem::take(&mut self.buffer))?;
        }
        match &mut self.file {
            Some(file) => file.write(bytes),
            None => self.buffer.write(bytes),
        }
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl Sink for TemporarySink {}
