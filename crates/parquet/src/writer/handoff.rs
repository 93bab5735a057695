//! Passes a column's reader from the job of one output row group to the job of the next.
//!
//! When an input row group is split, its chunks are still read only once. Jobs start in order, so
//! the job that a reader comes from is already running when the next job waits for it.

use std::collections::HashMap;
use std::sync::mpsc::{Receiver, SyncSender, sync_channel};

use nestwright_io::scheduler::run_blocking;

use crate::error::{Error, Result};
use crate::row_group::RowGroupSlice;

/// For each column whose last job ends inside an input row group, the source of its reader.
pub(super) struct PendingReaders<R> {
    receivers: HashMap<usize, Receiver<R>>,
}

/// The connections of one job to the previous and the next job of its column.
pub(super) struct ReaderHandoff<R> {
    from_previous: Option<Receiver<R>>,
    to_next: Option<SyncSender<R>>,
}

impl<R> PendingReaders<R> {
    pub(super) fn new() -> Self {
        Self {
            receivers: HashMap::new(),
        }
    }

    /// Connects the job that reads `slices` for the output leaf `column_index`.
    pub(super) fn connect_job(
        &mut self,
        column_index: usize,
        slices: &[RowGroupSlice],
    ) -> ReaderHandoff<R> {
        let from_previous = self.receivers.remove(&column_index);
        let mut to_next = None;
        if slices.last().is_some_and(|slice| !slice.ends_row_group()) {
            let (sender, receiver) = sync_channel(1);
            self.receivers.insert(column_index, receiver);
            to_next = Some(sender);
        }
        ReaderHandoff {
            from_previous,
            to_next,
        }
    }
}

impl<R> ReaderHandoff<R> {
    /// Calls `read_slice` for each of `slices`, with the previous job's reader or a new one from
    /// `open_reader`. Passes the last reader to the next job.
    pub(super) fn for_each_slice(
        mut self,
        slices: &[RowGroupSlice],
        open_reader: impl Fn(&RowGroupSlice) -> Result<R>,
        mut read_slice: impl FnMut(&RowGroupSlice, &mut R) -> Result<()>,
    ) -> Result<()> {
        for slice in slices {
            let mut reader = match self.from_previous.take() {
                // If the previous job has failed, the pipeline returns its error, not this one.
                Some(receiver) => run_blocking(|| receiver.recv()).map_err(|_| Error::Cancelled)?,
                None => open_reader(slice)?,
            };
            read_slice(slice, &mut reader)?;
            if !slice.ends_row_group()
                && let Some(sender) = self.to_next.take()
            {
                // This never blocks. It fails only if the pipeline has stopped.
                drop(sender.send(reader));
            }
        }
        Ok(())
    }
}
