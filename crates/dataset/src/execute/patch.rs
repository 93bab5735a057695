//! Applies a plan to a Parquet file in place by appending a new footer, without moving any data.

use nestwright_io::Control;

use super::content::OutputContent;
use super::conversion::Conversion;
use crate::error::{ErrorKind, Result};
use crate::plan::context::RunContext;
use crate::plan::rewriter::build_patch_footer;
use crate::read::reader::without_progress;
use crate::reason::UsageReason;
use crate::resume::fingerprint::FileFingerprint;
use crate::resume::footer_patch::{FooterPatch, open_for_patch};
use crate::table::sidecars::remove_checksum;

/// Appends the new footer to the input of `conversion`, whose lock the caller holds. Returns the
/// new size of the file, or 0 in a dry run.
///
/// Fails with [`ErrorKind::Changed`] unless the file still has the fingerprint in the journal,
/// because only that file could be rolled back after a crash.
pub(super) fn patch_footer(
    context: &RunContext,
    mut conversion: Conversion,
    control: &Control,
) -> Result<u64> {
    let footer = build_patch_footer(conversion.rewriter.as_ref())?;
    if context.options.dry_run {
        return Ok(0);
    }
    let (Some(version), Some(source)) =
        (&conversion.input.version, conversion.input.reader.source())
    else {
        return Err(UsageReason::PatchRequiresLocalParquet.into());
    };
    let input = version.input;
    let source = source.clone();

    let file = open_for_patch(&input.file.location)?;
    let patch = FooterPatch::new(&*source, &footer)?;
    if context.options.verify {
        let output = patch.preview_source(source.clone());
        conversion.verify_content(output, 0, &without_progress(control))?;
    }
    let fingerprint = FileFingerprint::from_tail(&*source, source.size())?;
    if input.fingerprint != Some(fingerprint) || file.metadata()?.len() != source.size() {
        return Err(ErrorKind::Changed.into());
    }
    context.options.check_cancelled()?;
    remove_checksum(&input.file.location)?;
    patch.apply_to(&file)?;
    Ok(patch.new_size())
}
