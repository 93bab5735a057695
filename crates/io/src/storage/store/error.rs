//! Conversion of `object_store` errors to I/O errors that contain no credentials.

use std::io::{self, ErrorKind};

use object_store::Error as StoreError;

use crate::storage::error::FileChanged;

/// A shorter value of a secret variable is not redacted, because it could match ordinary text.
const MIN_SECRET_LENGTH: usize = 8;

/// Converts `error` to an I/O error of the corresponding kind, with a redacted message.
pub(super) fn to_io_error(error: StoreError) -> io::Error {
    let kind = match error {
        StoreError::Precondition { .. } => return io::Error::other(FileChanged),
        StoreError::NotFound { .. } => ErrorKind::NotFound,
        StoreError::AlreadyExists { .. } => ErrorKind::AlreadyExists,
        StoreError::PermissionDenied { .. } | StoreError::Unauthenticated { .. } => {
            ErrorKind::PermissionDenied
        }
        _ => ErrorKind::Other,
    };
    let variables = std::env::vars_os()
        .filter_map(|(name, value)| Some((name.into_string().ok()?, value.into_string().ok()?)));
    let message = redact_message(&format_with_root_cause(&error), variables);
    io::Error::new(kind, message)
}

/// Formats `error`. Its own message includes the first causes, but may omit the root cause, such
/// as a failed connection.
fn format_with_root_cause(error: &StoreError) -> String {
    let mut root_cause: &dyn std::error::Error = error;
    while let Some(source) = root_cause.source() {
        root_cause = source;
    }
    let message = error.to_string();
    let root_message = root_cause.to_string();
    if message.contains(&root_message) {
        message
    } else {
        format!("{message}: {root_message}")
    }
}

/// Returns `message` without the values of secret environment `variables`, the user information
/// and query of any URL, and all of an XML response except its error code.
fn redact_message(message: &str, variables: impl Iterator<Item = (String, String)>) -> String {
    // A response may quote the signed request, with its key id and session token.
    let response_start = message
        .find("<?xml")
        .or_else(|| message.find("<Error>"))
        .unwrap_or(message.len());
    let (message, response) = message.split_at(response_start);
    let error_code = response
        .split_once("<Code>")
        .and_then(|(_, element)| element.split_once('<'))
        .map_or("", |(code, _)| code);
    let words: Vec<_> = message.split(' ').map(redact_url).collect();
    let mut redacted = words.join(" ") + error_code;
    for (name, value) in variables {
        if is_secret_variable(&name) && value.len() >= MIN_SECRET_LENGTH {
            redacted = redacted.replace(&value, &format!("${name}"));
        }
    }
    redacted
}

/// Returns `word` without the user information and the query, if it is a URL.
fn redact_url(word: &str) -> String {
    let Some((scheme, remainder)) = word.split_once("://") else {
        return word.to_owned();
    };
    let without_query = remainder.split('?').next().unwrap_or_default();
    let authority = without_query.split('/').next().unwrap_or_default();
    let host_start = authority.rfind('@').map_or(0, |index| index + 1);
    format!("{scheme}://{}", &without_query[host_start..])
}

fn is_secret_variable(name: &str) -> bool {
    const PREFIXES: [&str; 3] = ["AWS_", "AZURE_", "GOOGLE_"];
    const KEYWORDS: [&str; 4] = ["CONNECTION_STRING", "KEY", "SECRET", "TOKEN"];
    PREFIXES.iter().any(|prefix| name.starts_with(prefix))
        && KEYWORDS.iter().any(|keyword| name.contains(keyword))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn redact_message_removes_credentials() {
        let message = "GET https://me:pw@host/a@b?sig=s3cret as AKIAEXAMPLE: 403: \
                       <?xml?><Error><Code>Denied</Code><Token>t0ken</Token></Error>";
        let variables = [("AWS_ACCESS_KEY_ID".to_owned(), "AKIAEXAMPLE".to_owned())];
        assert_eq!(
            redact_message(message, variables.into_iter()),
            "GET https://host/a@b as $AWS_ACCESS_KEY_ID: 403: Denied"
        );
    }
}
