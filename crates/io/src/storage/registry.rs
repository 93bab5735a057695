//! Resolution of paths and URLs to locations.

use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use super::error::Error;
use super::location::Location;
#[cfg(feature = "stores")]
use super::store::BucketCache;
use crate::control::Control;

/// Resolves paths and URLs to [`Location`]s, with one client for each bucket.
///
/// Use one registry for a whole run. Creating it is cheap: its async runtime starts with the first
/// URL of an object store, and ends when the registry and all of its locations are dropped.
pub struct StoreRegistry {
    #[cfg(feature = "stores")]
    buckets: BucketCache,
}

impl StoreRegistry {
    /// Creates a registry whose requests run on at most `jobs` threads. A wait for a response ends
    /// with an error once `cancel` is set.
    #[cfg_attr(not(feature = "stores"), allow(unused_variables))]
    pub fn new(jobs: usize, cancel: Arc<AtomicBool>) -> Self {
        Self {
            #[cfg(feature = "stores")]
            buckets: BucketCache::new(jobs, cancel),
        }
    }

    /// Returns the location of a local path, a `file:` URL or the URL of an object store.
    ///
    /// It sends no request. A new client is configured by the store's environment variables.
    pub fn resolve(&self, path_or_url: impl AsRef<Path>) -> Result<Location, Error> {
        let path = path_or_url.as_ref();
        match path.to_str().and_then(split_scheme) {
            None => Ok(Location::Local(path.to_owned())),
            Some(("file", path)) => Ok(Location::Local(path.into())),
            #[cfg(feature = "stores")]
            Some((scheme, bucket_and_key)) => self
                .buckets
                .resolve_url(scheme, bucket_and_key)
                .map(Location::Remote),
            #[cfg(not(feature = "stores"))]
            Some((scheme, _)) => {
                let message = format!("this build does not support {scheme}:// URLs");
                Err(Error::usage(message).with_hint("enable nestwright's `stores` feature"))
            }
        }
    }
}

impl Default for StoreRegistry {
    /// Creates a registry with the default thread count, whose requests cannot be cancelled.
    fn default() -> Self {
        Self::new(Control::default().jobs, Arc::default())
    }
}

/// Splits `url` into its scheme and the text after `://`. Returns `None` for a plain path.
///
/// `file:/path`, which is how Hadoop and Spark print a local path, has the scheme `file`.
pub fn split_scheme(url: &str) -> Option<(&str, &str)> {
    if let Some(path) = url.strip_prefix("file:")
        && path.starts_with('/')
    {
        return Some(("file", path.strip_prefix("//").unwrap_or(path)));
    }
    let (scheme, remainder) = url.split_once("://")?;
    // A single letter is a Windows drive.
    let is_scheme = scheme.len() > 1 && scheme.bytes().all(|byte| byte.is_ascii_alphanumeric());
    is_scheme.then_some((scheme, remainder))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn paths_and_file_urls_resolve_to_local_locations() {
        for (text, expected) in [
            ("data/a.parquet", "data/a.parquet"),
            ("file:/data/a", "/data/a"),
            ("file:///data/a", "/data/a"),
            ("file:a", "file:a"),
            ("c://data", "c://data"),
            ("data/s3://a", "data/s3://a"),
        ] {
            let location = StoreRegistry::default().resolve(text).unwrap();
            assert_eq!(location, Location::Local(expected.into()));
        }
    }
}
