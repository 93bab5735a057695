//! Objects in S3, Google Cloud Storage and Azure, behind blocking calls.

mod azure_variables;
mod bucket;
mod error;
mod http;
mod listing;
mod object;
mod properties;
mod reader;
mod registry;
mod runtime;
mod upload_limit;
mod url;
mod writer;

pub(super) use listing::list_prefix;
pub(super) use object::ObjectLocation;
pub(super) use reader::PrefetchReader;
pub(super) use registry::BucketCache;
pub(super) use writer::ObjectWriter;
