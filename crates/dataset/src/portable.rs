//! The serializable form of a task, which another process can load and run.

use nestwright_formats::Format;
use nestwright_io::storage::{FileMetadata, Location, StoreRegistry};
use serde::{Deserialize, Serialize};

use crate::error::{Error, Result};
use crate::plan::context::RunConfig;
use crate::plan::partitions::PartitionKeys;
use crate::resume::fingerprint::FileFingerprint;
use crate::scan::Resolutions;
use crate::scan::encoded_schema::EncodedSchema;
use crate::table::data_file::DataFile;
use crate::table::file_view::{DeletionVector, FileView};
use crate::task::{InputFile, OutputFile, RewriteTask, TaskInput, TaskOutput};

/// One unit of work of a [`Job`](crate::Job): one input file, or a group of files to merge. It
/// contains no credentials.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Task {
    inputs: Vec<PortableInput>,
    outputs: Vec<PortableOutput>,
    pub(crate) job: JobDescriptor,
}

/// The values that all tasks of a job have in common.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct JobDescriptor {
    /// A digest of the recipe and of the options that affect the output.
    pub(crate) settings_digest: String,
    /// The absolute path or URL of the root of the output table.
    pub(crate) output_root: Option<String>,
    pub(crate) partition_keys: PartitionKeys,
    pub(crate) resolutions: Resolutions,
    /// The schema of all outputs, if the job merges its inputs.
    pub(crate) unified_schema: Option<EncodedSchema>,
    pub(crate) config: RunConfig,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
struct PortableInput {
    /// An absolute path or a URL.
    location: String,
    relative_path: String,
    size: u64,
    format: Format,
    /// The portable version when the job was prepared. A footer patch has `fingerprint` instead,
    /// because a rollback changes the version.
    version: Option<String>,
    fingerprint: Option<FileFingerprint>,
    /// The absolute root of the file's table, and the descriptor of its deletion vector.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    deletion_vector: Option<(String, serde_json::Value)>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
struct PortableOutput {
    /// An absolute path or a URL.
    location: String,
    format: Format,
    /// The portable version of the existing file that the task may replace.
    replaced_version: Option<String>,
}

impl Task {
    /// Returns the path or URL of the first input file, which identifies the task in a report.
    pub fn input(&self) -> &str {
        self.inputs.first().map_or("", |input| &input.location)
    }

    /// Returns the total size of the input files.
    pub fn bytes(&self) -> u64 {
        self.inputs.iter().map(|input| input.size).sum()
    }

    /// Returns the portable form of `task`, which has no pipe and belongs to `job`.
    pub(crate) fn new(task: &RewriteTask, job: &JobDescriptor) -> Result<Self> {
        let mut inputs = Vec::new();
        for InputFile {
            file, fingerprint, ..
        } in task.input_files()
        {
            inputs.push(PortableInput {
                location: file.location.to_absolute_string()?,
                relative_path: file.relative_path.clone(),
                size: file.metadata.size,
                format: file.format,
                version: fingerprint.is_none().then(|| get_version(&file.metadata)),
                fingerprint: *fingerprint,
                deletion_vector: match &file.view.deletion_vector {
                    Some(vector) => Some((
                        vector.table_root.to_absolute_string()?,
                        vector.descriptor.clone(),
                    )),
                    None => None,
                },
            });
        }
        let mut outputs = Vec::new();
        for output in task.output_files() {
            outputs.push(PortableOutput {
                location: output.location.to_absolute_string()?,
                format: output.format,
                replaced_version: output.existing.as_ref().map(get_version),
            });
        }
        Ok(Self {
            inputs,
            outputs,
            job: job.clone(),
        })
    }

    /// Returns whether the task has one output, and one input unless its job merges. A
    /// deserialized one may not.
    pub(crate) fn is_well_formed(&self) -> bool {
        let may_have_several = self.job.unified_schema.is_some();
        self.outputs.len() == 1
            && (self.inputs.len() == 1 || (may_have_several && !self.inputs.is_empty()))
    }

    /// Reads the current metadata of the task's files, and returns the task to run.
    pub(crate) fn load_files(&self, registry: &StoreRegistry) -> Result<RewriteTask> {
        let mut inputs = Vec::new();
        for input in &self.inputs {
            inputs.push(input.load_file(registry)?);
        }
        let mut outputs = Vec::new();
        for output in &self.outputs {
            let file = output.load_file(registry.resolve(&output.location)?, &inputs)?;
            outputs.push(TaskOutput::File(file));
        }
        Ok(RewriteTask {
            inputs: inputs.into_iter().map(TaskInput::File).collect(),
            outputs,
        })
    }
}

impl PortableInput {
    fn load_file(&self, registry: &StoreRegistry) -> Result<InputFile> {
        let location = registry.resolve(&self.location)?;
        // The job's partition keys have the mapping.
        let mut view = FileView::default();
        if let Some((table_root, descriptor)) = &self.deletion_vector {
            view.deletion_vector = Some(Box::new(DeletionVector {
                table_root: registry.resolve(table_root)?,
                descriptor: descriptor.clone(),
            }));
        }
        let Some(metadata) = location.get_metadata()? else {
            return Err(Error::not_found("no such file").with_path(location));
        };
        Ok(InputFile {
            file: DataFile {
                view,
                relative_path: self.relative_path.clone(),
                location,
                metadata,
                format: self.format,
            },
            fingerprint: self.fingerprint,
            expected_version: self.version.clone(),
        })
    }
}

impl PortableOutput {
    /// Returns the output at `location`. It may replace one of `inputs`, whose version the task
    /// checks when it opens it, or the file that was there when the job was prepared.
    fn load_file(&self, location: Location, inputs: &[InputFile]) -> Result<OutputFile> {
        let replaced_input = inputs.iter().find(|input| input.file.location == location);
        let existing = match replaced_input {
            Some(input) => Some(input.file.metadata.clone()),
            None => location.get_metadata()?,
        };
        let is_unchanged = existing.as_ref().map(get_version) == self.replaced_version;
        Ok(OutputFile {
            location,
            format: self.format,
            existing,
            may_replace: replaced_input.is_some() || is_unchanged,
            later_part_count: 0,
        })
    }
}

fn get_version(metadata: &FileMetadata) -> String {
    metadata.get_portable_version().to_owned()
}
