//! The client of one bucket.

use std::io;
use std::sync::Arc;

use object_store::ObjectStore;
use object_store::aws::{AmazonS3Builder, AmazonS3ConfigKey};
use object_store::azure::{AzureConfigKey, MicrosoftAzureBuilder};
use object_store::gcp::GoogleCloudStorageBuilder;

use super::azure_variables::read_azure_settings;
use super::error::to_io_error;
use super::http::{Backend, MiddlewareConnector};
use super::runtime::StoreRuntime;
use super::url::{ObjectUrl, Service};

/// If a variable of `object_store` sets one of these, those of the Azure tools are not read.
const AZURE_IDENTITY_KEYS: [AzureConfigKey; 2] =
    [AzureConfigKey::AccountName, AzureConfigKey::AccessKey];

/// A bucket or container, with its client and the runtime for its requests.
pub(super) struct Bucket {
    /// The normalized URL, without a trailing slash.
    pub(super) url: String,
    pub(super) client: Arc<dyn ObjectStore>,
    pub(super) backend: Backend,
    pub(super) runtime: Arc<StoreRuntime>,
}

impl Bucket {
    /// Creates a client for the bucket of `url`, configured by the store's environment variables.
    pub(super) fn from_environment(
        url: &ObjectUrl,
        runtime: Arc<StoreRuntime>,
    ) -> io::Result<Self> {
        let (client, backend) = build_client(url.service, &url.bucket_url).map_err(to_io_error)?;
        Ok(Self {
            url: url.bucket_url.clone(),
            client,
            backend,
            runtime,
        })
    }
}

fn build_client(
    service: Service,
    bucket_url: &str,
) -> object_store::Result<(Arc<dyn ObjectStore>, Backend)> {
    match service {
        Service::S3 => {
            let builder = AmazonS3Builder::from_env()
                .with_url(bucket_url)
                .with_http_connector(MiddlewareConnector);
            let supports_conditions = builder
                .get_config_value(&AmazonS3ConfigKey::ConditionalPut)
                .is_none_or(|value| value.trim() != "disabled");
            let client = builder.build()?;
            let backend = Backend::S3 {
                client: client.clone(),
                supports_conditions,
            };
            Ok((Arc::new(client), backend))
        }
        Service::Google => {
            let client = GoogleCloudStorageBuilder::from_env()
                .with_url(bucket_url)
                .with_http_connector(MiddlewareConnector)
                .build()?;
            Ok((Arc::new(client), Backend::Google))
        }
        Service::Azure => {
            let mut builder = MicrosoftAzureBuilder::from_env();
            if AZURE_IDENTITY_KEYS
                .iter()
                .all(|key| builder.get_config_value(key).is_none())
            {
                let get_variable =
                    |name: &str| std::env::var(name).ok().filter(|value| !value.is_empty());
                for (key, value) in read_azure_settings(bucket_url, get_variable) {
                    builder = builder.with_config(key, value);
                }
            }
            let client = builder
                .with_url(bucket_url)
                .with_http_connector(MiddlewareConnector)
                .build()?;
            let client = Arc::new(client);
            Ok((client.clone(), Backend::Azure(client)))
        }
    }
}
