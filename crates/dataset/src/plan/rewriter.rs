//! Sets up the writer of one output. This reads no data, so planning uses it to validate a run.

use nestwright_formats::Format;
use nestwright_io::{Options, StreamCompression};
use nestwright_parquet::Rewriter;
use nestwright_schema_ops::{Plan, Setting, hint};

use crate::error::{Error, Result};
use crate::options::RewriteOptions;
use crate::read::reader::InputReader;
use crate::reason::UsageReason;
use crate::resume::stamp::STAMP_KEY;

/// The format of one output, and the options to write it with.
pub(crate) struct OutputEncoding {
    pub(crate) format: Format,
    pub(crate) options: Options,
}

impl OutputEncoding {
    /// Fails if `format` does not support `options`. Only Parquet stores `stamp`.
    pub(crate) fn new(
        format: Format,
        stream_compression: Option<StreamCompression>,
        options: &RewriteOptions,
        stamp: Option<&str>,
    ) -> Result<Self> {
        let mut options = Options {
            compression: options.compression,
            stream_compression,
            csv_raw: options.csv_raw,
            ..Options::default()
        };
        format.check_options(&options)?;
        if format == Format::Parquet
            && let Some(stamp) = stamp
        {
            options
                .key_value_metadata
                .push((STAMP_KEY.to_owned(), stamp.to_owned()));
        }
        Ok(Self { format, options })
    }

    /// Returns the rewriter that applies `plan` to `reader`, if both formats are Parquet.
    pub(crate) fn create_rewriter(
        &self,
        reader: &InputReader,
        plan: &Plan,
    ) -> Result<Option<Rewriter>> {
        match reader.parquet_file() {
            Some(file) if self.format == Format::Parquet => {
                Ok(Some(Rewriter::new(file, plan, &self.options)?))
            }
            _ => Ok(None),
        }
    }
}

/// Returns the footer that applies the plan of `rewriter` to its input without moving any data.
pub(crate) fn build_patch_footer(rewriter: Option<&Rewriter>) -> Result<Vec<u8>> {
    let rewriter = rewriter.ok_or(UsageReason::PatchRequiresLocalParquet)?;
    rewriter.build_in_place_footer().map_err(|error| {
        let hint = hint!("omit ", Setting::PatchFooter, " to rewrite the whole file");
        Error::from(error).with_hint(hint)
    })
}
