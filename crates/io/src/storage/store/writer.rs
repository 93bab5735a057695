//! Writes an object: a small one in one request, and a large one as a multipart upload whose parts
//! are sent while the next ones are produced.

use std::collections::VecDeque;
use std::io::{self, ErrorKind, Write};
use std::mem;
use std::time::{Duration, Instant};

use bytes::Bytes;
use object_store::path::Path as ObjectPath;
use object_store::{
    Error as StoreError, MultipartUpload, ObjectStore, ObjectStoreExt, PutMode,
    PutMultipartOptions, PutOptions,
};
use tokio::task::JoinHandle;

use super::error::to_io_error;
use super::object::ObjectLocation;
use super::properties::{ObjectProperties, inspect_version};
use crate::source::Sink;
use crate::storage::fault::{Operation, inject_fault};
use crate::storage::metadata::FileMetadata;
use crate::storage::writer::{AtomicWriter, WriteOptions};

const MIN_PART_SIZE: usize = 8 << 20;
/// The part size doubles after this many parts. Stores accept 10,000 parts, and an output can be
/// much larger than the input from which the first part size is estimated.
const PARTS_PER_SIZE: usize = 2000;
const MIN_CONCURRENT_PARTS: usize = 2;
const MAX_CONCURRENT_PARTS: usize = 16;
/// How long to wait for the store to confirm that it has aborted a failed upload.
const ABORT_TIMEOUT: Duration = Duration::from_secs(20);

/// The [`AtomicWriter`] for an object. Dropping it aborts its multipart upload.
pub(crate) struct ObjectWriter {
    object: ObjectLocation,
    /// The version of the object that the upload replaces.
    replaced_file: Option<FileMetadata>,
    keeps_properties: bool,
    memory_limit: usize,
    part_size: usize,
    buffer: Vec<u8>,
    part_count: usize,
    /// Present from the first part until the upload is complete.
    multipart: Option<Box<dyn MultipartUpload>>,
    parts_in_flight: VecDeque<JoinHandle<object_store::Result<()>>>,
}

impl ObjectWriter {
    pub(crate) fn new(object: ObjectLocation, options: WriteOptions) -> Self {
        let input_size = options.input.map_or(0, |input| input.size);
        // An output of up to 9/8 of the input's size has parts of one size.
        let estimated_part_size = (input_size / PARTS_PER_SIZE as u64 * 9 / 8) as usize;
        Self {
            object,
            replaced_file: options.replaced_file.cloned(),
            keeps_properties: options.is_in_place,
            memory_limit: options.memory_limit,
            part_size: estimated_part_size.max(MIN_PART_SIZE),
            buffer: Vec::with_capacity(input_size.min(MIN_PART_SIZE as u64) as usize),
            part_count: 0,
            multipart: None,
            parts_in_flight: VecDeque::new(),
        }
    }

    /// Starts to upload the buffer as the next part, as soon as the memory limit allows it.
    fn send_part(&mut self) -> io::Result<()> {
        let max_concurrent_parts =
            (self.memory_limit / self.part_size).clamp(MIN_CONCURRENT_PARTS, MAX_CONCURRENT_PARTS);
        self.wait_for_parts(max_concurrent_parts - 1)?;
        let multipart = match &mut self.multipart {
            Some(multipart) => multipart,
            None => self.multipart.insert(self.start_multipart()?),
        };
        inject_fault(Operation::Write)?;
        let request = multipart.put_part(mem::take(&mut self.buffer).into());
        let task = self.object.bucket.runtime.spawn_task(request);
        self.parts_in_flight.push_back(task);
        self.part_count += 1;
        if self.part_count.is_multiple_of(PARTS_PER_SIZE) {
            self.part_size *= 2;
        }
        Ok(())
    }

    /// Waits for the oldest parts until at most `max_remaining` are in flight.
    fn wait_for_parts(&mut self, max_remaining: usize) -> io::Result<()> {
        while self.parts_in_flight.len() > max_remaining
            && let Some(task) = self.parts_in_flight.pop_front()
        {
            let task_result = self.object.bucket.runtime.run_cancellable(task)?;
            task_result?.map_err(to_io_error)?;
        }
        Ok(())
    }

    fn start_multipart(&self) -> io::Result<Box<dyn MultipartUpload>> {
        let properties = match &self.replaced_file {
            Some(replaced) if self.keeps_properties => {
                inspect_version(&self.object, replaced, true)?.properties
            }
            _ => ObjectProperties::default(),
        };
        let options = PutMultipartOptions {
            attributes: properties.attributes,
            tags: properties.tags,
            ..PutMultipartOptions::default()
        };
        inject_fault(Operation::Create)?;
        self.object.send_request(|client, path| async move {
            client.put_multipart_opts(&path, options).await
        })
    }

    /// Fails with [`ErrorKind::AlreadyExists`] if the object exists.
    fn check_object_absent(&self) -> io::Result<()> {
        match self.object.request_metadata()? {
            Some(_) => Err(ErrorKind::AlreadyExists.into()),
            None => Ok(()),
        }
    }

    /// Uploads the buffer as the whole object, in one conditional request.
    fn put_buffer(&mut self) -> io::Result<()> {
        let mut options = PutOptions::from(PutMode::Create);
        if let Some(replaced) = &self.replaced_file {
            let current = inspect_version(&self.object, replaced, self.keeps_properties)?;
            options.mode = PutMode::Update(current.precondition);
            options.attributes = current.properties.attributes;
            options.tags = current.properties.tags;
        }
        if !self.object.bucket.backend.supports_conditions() {
            if self.replaced_file.is_none() {
                self.check_object_absent()?;
            }
            options.mode = PutMode::Overwrite;
        }
        let contents = Bytes::from(mem::take(&mut self.buffer));
        inject_fault(Operation::Commit)?;
        self.object.send_request(|client, path| async move {
            let result = client
                .put_opts(&path, contents.clone().into(), options)
                .await;
            // If the response to a successful attempt was lost, the retry fails its precondition.
            if let Err(StoreError::AlreadyExists { .. } | StoreError::Precondition { .. }) = &result
                && has_contents(&*client, &path, &contents).await?
            {
                return Ok(());
            }
            result.map(drop)
        })
    }

    /// Sends the last part, and completes the upload unless the object has changed.
    fn complete_multipart(&mut self) -> io::Result<()> {
        self.send_part()?;
        self.wait_for_parts(0)?;
        // Some stores have no precondition for the completion, so the version is also checked
        // directly before it.
        let expected_etag = match &self.replaced_file {
            Some(replaced) => {
                let current = inspect_version(&self.object, replaced, false)?;
                current.precondition.e_tag
            }
            None => {
                self.check_object_absent()?;
                None
            }
        };
        inject_fault(Operation::Commit)?;
        let Some(mut multipart) = self.multipart.take() else {
            return Ok(());
        };
        let bucket = &self.object.bucket;
        let backend = bucket.backend.clone();
        let completion = async move {
            let result = backend
                .complete_conditionally(expected_etag, multipart.complete())
                .await;
            result.map_err(|error| (error, multipart))
        };
        // Cancelling the completion would leave its outcome unknown.
        let Err((error, multipart)) = bucket.runtime.run_abortable(completion, || false)? else {
            return Ok(());
        };
        self.multipart = Some(multipart);
        match error {
            StoreError::Precondition { .. } if self.replaced_file.is_none() => {
                Err(ErrorKind::AlreadyExists.into())
            }
            error => Err(to_io_error(error)),
        }
    }
}

/// Returns whether the object at `path` exists and equals `expected`.
async fn has_contents(
    client: &dyn ObjectStore,
    path: &ObjectPath,
    expected: &[u8],
) -> object_store::Result<bool> {
    match client.get(path).await {
        Ok(object) => {
            Ok(object.meta.size == expected.len() as u64 && object.bytes().await? == expected)
        }
        Err(StoreError::NotFound { .. }) => Ok(false),
        Err(error) => Err(error),
    }
}

impl Write for ObjectWriter {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        if self.buffer.len() == self.part_size {
            self.send_part()?;
            self.buffer.reserve_exact(self.part_size);
        }
        let length = bytes.len().min(self.part_size - self.buffer.len());
        self.buffer.extend_from_slice(&bytes[..length]);
        Ok(length)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl Sink for ObjectWriter {}

impl AtomicWriter for ObjectWriter {
    fn sink(&mut self) -> &mut dyn Sink {
        self
    }

    fn commit(mut self: Box<Self>) -> io::Result<()> {
        if self.multipart.is_some() {
            self.complete_multipart()
        } else {
            self.put_buffer()
        }
    }
}

impl Drop for ObjectWriter {
    fn drop(&mut self) {
        let Some(mut multipart) = self.multipart.take() else {
            return;
        };
        for task in &self.parts_in_flight {
            task.abort();
        }
        let deadline = Instant::now() + ABORT_TIMEOUT;
        let abort_request = async move { multipart.abort().await };
        // A failure to abort is ignored: the caller reports the error that caused the drop.
        let runtime = &self.object.bucket.runtime;
        let _ = runtime.run_abortable(abort_request, || Instant::now() > deadline);
    }
}
