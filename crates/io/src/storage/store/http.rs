//! The HTTP features that `object_store` has no API for: response headers, tags, and conditional
//! completion of multipart uploads.

use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use http::header::AUTHORIZATION;
use http::{HeaderMap, HeaderName, HeaderValue, Method, Uri};
use object_store::aws::AmazonS3;
use object_store::azure::{AzureAuthorizer, AzureCredential, MicrosoftAzure};
use object_store::client::{
    HttpClient, HttpConnector, HttpError, HttpErrorKind, HttpRequest, HttpRequestBody,
    HttpResponse, HttpService, ReqwestConnector,
};
use object_store::path::Path as ObjectPath;
use object_store::signer::{SignedUrlOptions, Signer};
use object_store::{ClientOptions, Error, Result};

use super::upload_limit::UploadLimit;

/// A request with a smaller body does not count toward the [`UploadLimit`].
const LARGE_UPLOAD_SIZE: usize = 1 << 20;
/// How long the presigned URL of an S3 tags request is valid.
const SIGNED_URL_LIFETIME: Duration = Duration::from_secs(300);
/// The REST API version of an Azure tags request.
const AZURE_API_VERSION: &str = "2023-11-03";

/// The service-specific client of a bucket.
#[derive(Clone)]
pub(super) enum Backend {
    /// `supports_conditions` is false if `AWS_CONDITIONAL_PUT` is `disabled`.
    S3 {
        client: AmazonS3,
        supports_conditions: bool,
    },
    Azure(Arc<MicrosoftAzure>),
    Google,
}

/// A request and the headers of its response. It is in the `extensions` of each `GetResult`.
#[derive(Clone)]
pub(super) struct HttpExchange {
    client: HttpClient,
    uri: Uri,
    authorization: Option<HeaderValue>,
    pub(super) response_headers: HeaderMap,
}

/// A precondition header for the request that completes a multipart upload.
#[derive(Clone)]
struct CompletionCondition {
    name: HeaderName,
    value: HeaderValue,
    /// Present for Azure, whose shared-key signature covers precondition headers.
    azure_credential: Option<Arc<AzureCredential>>,
}

tokio::task_local! {
    static COMPLETION_CONDITION: CompletionCondition;
}

/// Creates HTTP clients that record each [`HttpExchange`], apply the task's
/// [`CompletionCondition`], and limit the concurrent uploads.
#[derive(Debug)]
pub(super) struct MiddlewareConnector;

impl HttpConnector for MiddlewareConnector {
    fn connect(&self, options: &ClientOptions) -> Result<HttpClient> {
        let inner = ReqwestConnector::default().connect(options)?;
        Ok(HttpClient::new(Middleware {
            inner,
            upload_limit: UploadLimit::new(),
        }))
    }
}

#[derive(Debug)]
struct Middleware {
    inner: HttpClient,
    upload_limit: UploadLimit,
}

impl Middleware {
    async fn send_request(&self, request: HttpRequest) -> Result<HttpResponse, HttpError> {
        if request.method() != Method::PUT {
            return self.inner.execute(request).await;
        }
        let result = if request.body().content_length() < LARGE_UPLOAD_SIZE {
            self.inner.execute(request).await
        } else {
            self.upload_limit
                .run_upload(self.inner.execute(request))
                .await
        };
        // `object_store` retries a conditional write only after this kind of error. A repetition is
        // safe, because the writer recognizes its own object.
        result.map_err(|error| HttpError::new(HttpErrorKind::Request, error))
    }
}

#[async_trait]
impl HttpService for Middleware {
    async fn call(&self, mut request: HttpRequest) -> Result<HttpResponse, HttpError> {
        let query = request.uri().query().unwrap_or_default();
        let is_completion = query.contains("uploadId=") || query.contains("comp=blocklist");
        if is_completion && let Ok(condition) = COMPLETION_CONDITION.try_get() {
            condition
                .add_to_request(&mut request)
                .map_err(|error| HttpError::new(HttpErrorKind::Unknown, error))?;
        }
        let uri = request.uri().clone();
        let authorization = request.headers().get(AUTHORIZATION).cloned();
        let mut response = self.send_request(request).await?;
        let response_headers = response.headers().clone();
        response.extensions_mut().insert(HttpExchange {
            client: self.inner.clone(),
            uri,
            authorization,
            response_headers,
        });
        Ok(response)
    }
}

impl CompletionCondition {
    fn add_to_request(self, request: &mut HttpRequest) -> Result<()> {
        request.headers_mut().insert(self.name, self.value);
        if let Some(credential) = self.azure_credential {
            renew_shared_key_signature(request, &credential)?;
        }
        Ok(())
    }
}

/// Signs a modified Azure request again. Bearer tokens and SAS tokens do not depend on the request,
/// and are left unchanged.
fn renew_shared_key_signature(
    request: &mut HttpRequest,
    credential: &AzureCredential,
) -> Result<()> {
    let authorization = request
        .headers()
        .get(AUTHORIZATION)
        .and_then(|value| value.to_str().ok());
    let Some((account, _)) =
        authorization.and_then(|value| value.strip_prefix("SharedKey ")?.split_once(':'))
    else {
        return Ok(());
    };
    let account = account.to_owned();
    request.headers_mut().remove(AUTHORIZATION);
    AzureAuthorizer::new(credential, &account).try_authorize(request)
}

/// Wraps `source` in the error type of `object_store`.
pub(super) fn to_store_error(source: impl Into<Box<dyn std::error::Error + Send + Sync>>) -> Error {
    Error::Generic {
        store: "HTTP",
        source: source.into(),
    }
}

impl Backend {
    /// Returns whether the store is configured to accept conditional writes.
    pub(super) fn supports_conditions(&self) -> bool {
        !matches!(
            self,
            Self::S3 {
                supports_conditions: false,
                ..
            }
        )
    }

    /// Runs `completion` with the precondition that the object has `expected_etag`, or is absent if
    /// that is `None`.
    ///
    /// Google Cloud Storage has no such precondition for multipart uploads, and runs `completion`
    /// without one.
    pub(super) async fn complete_conditionally<T>(
        &self,
        expected_etag: Option<String>,
        completion: impl Future<Output = Result<T>>,
    ) -> Result<T> {
        let azure_credential = match self {
            Self::S3 {
                supports_conditions: true,
                ..
            } => None,
            Self::Azure(client) => Some(client.credentials().get_credential().await?),
            Self::S3 { .. } | Self::Google => return completion.await,
        };
        let (name, value) = match expected_etag {
            Some(etag) => (
                http::header::IF_MATCH,
                HeaderValue::try_from(etag).map_err(to_store_error)?,
            ),
            None => (http::header::IF_NONE_MATCH, HeaderValue::from_static("*")),
        };
        let condition = CompletionCondition {
            name,
            value,
            azure_credential,
        };
        COMPLETION_CONDITION.scope(condition, completion).await
    }

    /// Downloads the XML document with the tags of `path`. `exchange` is an earlier request for
    /// that object.
    pub(super) async fn get_tags_document(
        &self,
        path: &ObjectPath,
        exchange: &HttpExchange,
    ) -> Result<bytes::Bytes> {
        let mut request = HttpRequest::new(HttpRequestBody::empty());
        match self {
            Self::S3 { client, .. } => {
                let options = SignedUrlOptions::default().with_query([("tagging", "")]);
                let url = client
                    .signed_url_opts(Method::GET, path, SIGNED_URL_LIFETIME, &options)
                    .await?;
                *request.uri_mut() = url.as_str().parse().map_err(to_store_error)?;
            }
            Self::Azure(client) => {
                let separator = if exchange.uri.query().is_some() {
                    '&'
                } else {
                    '?'
                };
                *request.uri_mut() = format!("{}{separator}comp=tags", exchange.uri)
                    .parse()
                    .map_err(to_store_error)?;
                request
                    .headers_mut()
                    .insert("x-ms-version", HeaderValue::from_static(AZURE_API_VERSION));
                if let Some(authorization) = exchange.authorization.clone() {
                    request.headers_mut().insert(AUTHORIZATION, authorization);
                }
                let credential = client.credentials().get_credential().await?;
                renew_shared_key_signature(&mut request, &credential)?;
            }
            Self::Google => {
                return Err(to_store_error("Google Cloud Storage objects have no tags"));
            }
        }
        let response = exchange
            .client
            .execute(request)
            .await
            .map_err(to_store_error)?;
        if !response.status().is_success() {
            let message = format!(
                "the request for the object's tags failed with status {}",
                response.status()
            );
            return Err(to_store_error(message));
        }
        response.into_body().bytes().await.map_err(to_store_error)
    }
}
