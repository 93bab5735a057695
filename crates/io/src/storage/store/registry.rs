//! The cache of clients behind a `StoreRegistry`.

use std::collections::HashMap;
use std::io;
use std::sync::atomic::AtomicBool;
use std::sync::{Arc, Mutex};

use super::bucket::Bucket;
use super::object::ObjectLocation;
use super::runtime::StoreRuntime;
use super::url::ObjectUrl;
use crate::scheduler::lock;
use crate::storage::error::Error;

/// Creates the client of each bucket on first use. All clients use one runtime.
pub(crate) struct BucketCache {
    jobs: usize,
    cancel: Arc<AtomicBool>,
    buckets_by_url: Mutex<HashMap<String, Arc<Bucket>>>,
}

impl BucketCache {
    /// Creates an empty cache. `jobs` and `cancel` configure its [`StoreRuntime`].
    pub(crate) fn new(jobs: usize, cancel: Arc<AtomicBool>) -> Self {
        Self {
            jobs,
            cancel,
            buckets_by_url: Mutex::default(),
        }
    }

    /// Returns the location of the URL `scheme://bucket_and_key`.
    pub(crate) fn resolve_url(
        &self,
        scheme: &str,
        bucket_and_key: &str,
    ) -> Result<ObjectLocation, Error> {
        let url = ObjectUrl::parse(scheme, bucket_and_key)?;
        match self.get_or_create_bucket(&url) {
            Ok(bucket) => Ok(ObjectLocation::new(bucket, url.key)),
            Err(error) => Err(Error::from(error).with_location(&url.bucket_url)),
        }
    }

    fn get_or_create_bucket(&self, url: &ObjectUrl) -> io::Result<Arc<Bucket>> {
        let mut buckets_by_url = lock(&self.buckets_by_url);
        if let Some(bucket) = buckets_by_url.get(&url.bucket_url) {
            return Ok(bucket.clone());
        }
        let runtime = match buckets_by_url.values().next() {
            Some(bucket) => bucket.runtime.clone(),
            None => Arc::new(StoreRuntime::new(self.jobs, self.cancel.clone())?),
        };
        let bucket = Arc::new(Bucket::from_environment(url, runtime)?);
        buckets_by_url.insert(url.bucket_url.clone(), bucket.clone());
        Ok(bucket)
    }
}
