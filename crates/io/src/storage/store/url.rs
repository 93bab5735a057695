//! Parsing of object store URLs.

use crate::storage::error::Error;

/// The suffixes of the query parameter names that indicate a signed URL.
const CREDENTIAL_PARAMETERS: [&str; 4] = ["sig", "signature", "key", "token"];

/// The provider of an object store.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Service {
    S3,
    Google,
    Azure,
}

/// The parts of an object's URL.
#[derive(Debug, PartialEq, Eq)]
pub(super) struct ObjectUrl {
    pub(super) service: Service,
    /// The URL up to the key. Equivalent schemes, such as `s3` and `s3a`, are normalized to one.
    pub(super) bucket_url: String,
    /// The key, not percent-decoded: partition values contain `%`, and globs contain `?`.
    pub(super) key: String,
}

impl ObjectUrl {
    /// Parses the URL `scheme://bucket_and_key`. No error contains `bucket_and_key`, because it may
    /// contain a secret.
    pub(super) fn parse(scheme: &str, bucket_and_key: &str) -> Result<Self, Error> {
        let (bucket, key) = bucket_and_key
            .split_once('/')
            .unwrap_or((bucket_and_key, ""));
        let (service, scheme) = match scheme.to_ascii_lowercase().as_str() {
            "s3" | "s3a" => (Service::S3, "s3"),
            "gs" => (Service::Google, "gs"),
            "az" | "abfs" | "abfss" if bucket.contains('@') => (Service::Azure, "abfss"),
            "az" | "abfs" | "abfss" => (Service::Azure, "az"),
            _ => {
                let error = Error::usage(format!("unsupported URL scheme {scheme}://"));
                return Err(error.with_hint("use s3://, gs://, az:// or a local path"));
            }
        };
        // In an Azure URL, `@` separates the container from the account.
        let has_user_or_port =
            bucket.contains(':') || (bucket.contains('@') && service != Service::Azure);
        if has_user_or_port || has_credential_parameter(bucket_and_key) {
            let error = Error::usage(format!(
                "the URL contains credentials or a port: expected {scheme}://BUCKET/KEY"
            ));
            let hint = "set credentials and the endpoint in the store's environment variables";
            return Err(error.with_hint(hint));
        }
        if bucket.is_empty() || bucket.contains(['*', '?', '[', '{']) {
            return Err(Error::usage(format!(
                "the bucket name is empty or contains a wildcard: expected {scheme}://BUCKET/KEY"
            )));
        }
        Ok(Self {
            service,
            bucket_url: format!("{scheme}://{bucket}"),
            key: key.trim_end_matches('/').to_owned(),
        })
    }
}

fn has_credential_parameter(url: &str) -> bool {
    let Some((_, query)) = url.split_once('?') else {
        return false;
    };
    // After the wildcard `?`, a `key=value` directory follows a slash, which no parameter name has.
    let is_credential = |name: &str| {
        !name.contains('/')
            && CREDENTIAL_PARAMETERS
                .iter()
                .any(|suffix| name.ends_with(suffix))
    };
    let query = query.to_ascii_lowercase();
    let mut parameters = query
        .split(['&', '?'])
        .filter_map(|parameter| parameter.split_once('='));
    parameters.any(|(name, _)| is_credential(name))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::storage::error::ErrorKind;

    fn parse_url(url: &str) -> Result<ObjectUrl, Error> {
        let (scheme, bucket_and_key) = url.split_once("://").unwrap();
        ObjectUrl::parse(scheme, bucket_and_key)
    }

    #[test]
    fn urls_split_into_bucket_and_key() {
        for (url, service, bucket_url, key) in [
            ("s3://lake", Service::S3, "s3://lake", ""),
            (
                "s3a://lake/at=10%3A30/a b#1.parquet",
                Service::S3,
                "s3://lake",
                "at=10%3A30/a b#1.parquet",
            ),
            ("gs://lake/events/", Service::Google, "gs://lake", "events"),
            (
                "az://lake/day=?/store_key=5/*.parquet",
                Service::Azure,
                "az://lake",
                "day=?/store_key=5/*.parquet",
            ),
            (
                "abfs://lake@me.dfs.core.windows.net/a",
                Service::Azure,
                "abfss://lake@me.dfs.core.windows.net",
                "a",
            ),
        ] {
            let expected = ObjectUrl {
                service,
                bucket_url: bucket_url.into(),
                key: key.into(),
            };
            assert_eq!(parse_url(url).unwrap(), expected);
        }
    }

    #[test]
    fn errors_do_not_contain_the_url() {
        for url in [
            "s3://id:hunter2/x@lake/a",
            "az://lake/a?sv=1&sig=hunter2",
            "https://me:hunter2@host/a",
            "gs:///hunter2",
        ] {
            let error = parse_url(url).unwrap_err();
            assert!(matches!(error.kind, ErrorKind::Usage(_)), "{error}");
            assert!(!format!("{error} {error:?}").contains("hunter2"), "{error}");
        }
    }
}
