//! Appends a new footer to a Parquet file, and rolls back an append that was interrupted.
//!
//! Three synced writes keep the file readable throughout:
//!
//! 1. A trailer at the new end of the file that still points to the old footer.
//! 2. The new footer, in the gap before that trailer.
//! 3. The footer length in that trailer.
//!
//! Readers stop at the end of the Thrift struct, so they ignore the bytes between the old footer
//! and the new trailer.

use std::fs::File;
use std::io::{self, Read};
use std::sync::Arc;

use nestwright_io::Source;
use nestwright_io::storage::{Location, truncate_and_sync, write_at_and_sync};

use super::fingerprint::FileFingerprint;
use crate::error::Result;
use crate::reason::{RejectionReason, UsageReason};

const PARQUET_MAGIC: [u8; 4] = *b"PAR1";

/// The size of a trailer: the footer length, then the magic number.
const TRAILER_SIZE: u64 = 8;

/// The bytes that a patch appends to one file.
pub(crate) struct FooterPatch {
    old_size: u64,
    /// Padding, then the footer. The padding aligns the trailer so that it is within one sector.
    padded_footer: Vec<u8>,
    /// The footer length with which the new trailer points to the old footer.
    length_to_old_footer: u32,
    /// The length of the new footer.
    length_to_new_footer: u32,
}

impl FooterPatch {
    /// Returns the patch that appends `footer` to the Parquet file `source`.
    pub(crate) fn new(source: &dyn Source, footer: &[u8]) -> Result<Self> {
        let old_size = source.size();
        let (old_footer_length, _) = read_trailer(source)?;
        let unpadded_end = old_size + footer.len() as u64;
        let padding_size = unpadded_end.next_multiple_of(TRAILER_SIZE) - unpadded_end;
        let padded_footer = [&vec![0; padding_size as usize], footer].concat();
        let size = u64::from(old_footer_length) + TRAILER_SIZE + padded_footer.len() as u64;
        if size > i32::MAX as u64 {
            return Err(RejectionReason::FootersTooLarge { size }.into());
        }
        Ok(Self {
            old_size,
            padded_footer,
            length_to_old_footer: size as u32,
            length_to_new_footer: footer.len() as u32,
        })
    }

    /// Returns the size of the file after the patch.
    pub(crate) fn new_size(&self) -> u64 {
        self.trailer_offset() + TRAILER_SIZE
    }

    /// Returns a view of `source` as it will be after the patch.
    pub(crate) fn preview_source(&self, source: Arc<dyn Source>) -> Arc<dyn Source> {
        let trailer = encode_trailer(self.length_to_new_footer);
        Arc::new(AppendedSource {
            source,
            suffix: [self.padded_footer.as_slice(), &trailer].concat(),
        })
    }

    /// Appends the footer to `file`. If a write fails, truncates the file to its old size.
    pub(crate) fn apply_to(&self, file: &File) -> io::Result<()> {
        let writes: [(u64, &[u8]); 3] = [
            (
                self.trailer_offset(),
                &encode_trailer(self.length_to_old_footer),
            ),
            (self.old_size, &self.padded_footer),
            (
                self.trailer_offset(),
                &self.length_to_new_footer.to_le_bytes(),
            ),
        ];
        for (offset, bytes) in writes {
            if let Err(error) = write_at_and_sync(file, offset, bytes) {
                // If this fails too, the journal still has the old size.
                let _ = truncate_and_sync(file, self.old_size);
                return Err(error);
            }
        }
        Ok(())
    }

    fn trailer_offset(&self) -> u64 {
        self.old_size + self.padded_footer.len() as u64
    }
}

/// Opens the file at `location` for [`FooterPatch::apply_to`].
pub(crate) fn open_for_patch(location: &Location) -> Result<File> {
    let path = location
        .as_local()
        .ok_or(UsageReason::PatchRequiresLocalParquet)?;
    Ok(File::options().write(true).open(path)?)
}

/// Truncates the file at `location` to `fingerprint` if an interrupted patch has extended it.
///
/// `source` reads that file, and the caller holds its lock. Returns whether it was truncated.
pub(crate) fn roll_back_patch(
    location: &Location,
    source: &dyn Source,
    fingerprint: FileFingerprint,
) -> Result<bool> {
    let is_interrupted = source.size() > fingerprint.size
        && FileFingerprint::from_tail(source, fingerprint.size)? == fingerprint
        && !has_footer_after(source, fingerprint.size)?;
    if is_interrupted {
        truncate_and_sync(&open_for_patch(location)?, fingerprint.size)?;
    }
    Ok(is_interrupted)
}

/// Returns whether the trailer of `source` points to a footer at or after `offset`, as it does once
/// a patch of a file of that size is complete.
fn has_footer_after(source: &dyn Source, offset: u64) -> io::Result<bool> {
    let (footer_length, has_magic) = read_trailer(source)?;
    let footer_offset = source
        .size()
        .saturating_sub(TRAILER_SIZE + u64::from(footer_length));
    Ok(has_magic && footer_offset >= offset)
}

/// Returns the footer length in the trailer of `source`, and whether the magic number follows it.
fn read_trailer(source: &dyn Source) -> io::Result<(u32, bool)> {
    let mut trailer = [0; TRAILER_SIZE as usize];
    source.read_at(source.size().saturating_sub(TRAILER_SIZE), &mut trailer)?;
    let footer_length = u32::from_le_bytes([trailer[0], trailer[1], trailer[2], trailer[3]]);
    Ok((footer_length, trailer.ends_with(&PARQUET_MAGIC)))
}

fn encode_trailer(footer_length: u32) -> Vec<u8> {
    [footer_length.to_le_bytes(), PARQUET_MAGIC].concat()
}

/// The bytes of `source`, followed by `suffix`.
struct AppendedSource {
    source: Arc<dyn Source>,
    suffix: Vec<u8>,
}

impl Source for AppendedSource {
    fn size(&self) -> u64 {
        self.source.size() + self.suffix.len() as u64
    }

    fn read_at(&self, offset: u64, buffer: &mut [u8]) -> io::Result<()> {
        let source_size = self.source.size();
        let length_in_source = source_size.saturating_sub(offset).min(buffer.len() as u64);
        let (source_buffer, suffix_buffer) = buffer.split_at_mut(length_in_source as usize);
        self.source
            .read_at(offset.min(source_size), source_buffer)?;
        let suffix_offset = offset.saturating_sub(source_size) as usize;
        let mut suffix = self.suffix.get(suffix_offset..).unwrap_or_default();
        suffix.read_exact(suffix_buffer)
    }
}
