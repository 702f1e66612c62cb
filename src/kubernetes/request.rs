//! One request to the API server, and how it can fail.

use std::time::Duration;

use bytes::Bytes;
use http::header::{ACCEPT, CONTENT_TYPE, RETRY_AFTER, USER_AGENT};
use http::{Method, Request};
use kube::Client;
use kube::client::Body;
use serde::Deserialize;

use crate::model::WriteError;
use crate::text::shortened;

pub(super) const JSON: &str = "application/json";
pub const MERGE_PATCH: &str = "application/merge-patch+json";

#[derive(Clone, Debug, thiserror::Error)]
pub enum ApiError {
    #[error("{message} (HTTP {code})")]
    Refused {
        code: u16,
        message: String,
        /// The resource that the refusal is about, such as `namespaces`. Empty if the URL itself is unknown.
        resource: String,
        retry_after: Option<Duration>,
    },
    /// No whole answer came, so the request may or may not have been carried out.
    #[error("{0}")]
    Unanswered(String),
}

impl ApiError {
    pub fn code(&self) -> Option<u16> {
        match self {
            Self::Refused { code, .. } => Some(*code),
            Self::Unanswered(_) => None,
        }
    }

    /// Whether something of `resource` was not found, as opposed to its namespace or its CRD.
    pub fn is_missing(&self, resource: &str) -> bool {
        matches!(self, Self::Refused { code: 404, resource: about, .. } if about == resource)
    }

    /// Whether it is certain that the request was not carried out, and will not be.
    pub fn is_final(&self) -> bool {
        self.code().is_some_and(|code| code < 500)
    }

    /// What it means for a conditional write to an object of `resource`.
    pub fn of_write(self, resource: &str) -> WriteError {
        match self {
            Self::Refused { code: 429, retry_after, .. } => {
                WriteError::Throttled { retry_after: retry_after.unwrap_or(Duration::from_secs(1)) }
            }
            _ if self.code() == Some(409) || self.is_missing(resource) => WriteError::Conflict,
            _ if self.is_final() => WriteError::Refused(self.to_string()),
            _ => WriteError::Failed(self.to_string()),
        }
    }

    /// Whether it takes an operator to mend: a CRD or a right is missing.
    pub fn is_lasting(&self) -> bool {
        matches!(self.code(), Some(403 | 404))
    }

    /// From a `Status` object, or from whatever a proxy has sent in its place.
    pub(super) fn from_status(code: u16, body: &[u8], retry_after: Option<Duration>) -> Self {
        #[derive(Default, Deserialize)]
        #[serde(default)]
        struct Status {
            code: Option<u16>,
            message: String,
            details: Details,
        }
        #[derive(Default, Deserialize)]
        #[serde(default)]
        struct Details {
            kind: String,
        }
        let status = serde_json::from_slice(body)
            .unwrap_or_else(|_| Status { message: String::from_utf8_lossy(body).trim().into(), ..Status::default() });
        let message = shortened(status.message, 1_000);
        Self::Refused { code: status.code.unwrap_or(code), message, resource: status.details.kind, retry_after }
    }

    pub(super) fn malformed(problem: impl std::fmt::Display) -> Self {
        Self::Unanswered(format!("the answer is malformed: {problem}"))
    }
}

impl From<kube::Error> for ApiError {
    fn from(error: kube::Error) -> Self {
        // The outer errors only name the layers of the client.
        Self::Unanswered(anyhow::Error::new(error).root_cause().to_string())
    }
}

/// One attempt within `limit`. `content` is a media type and a body.
pub async fn call(
    client: &Client,
    method: Method,
    path: &str,
    content: Option<(&'static str, Vec<u8>)>,
    limit: Duration,
) -> Result<Bytes, ApiError> {
    within(limit, async { Ok(open(client, method, path, content).await?.collect_bytes().await?) }).await
}

pub(super) async fn within<T>(limit: Duration, work: impl Future<Output = Result<T, ApiError>>) -> Result<T, ApiError> {
    let late = || Err(ApiError::Unanswered(format!("no answer within {limit:.0?}")));
    tokio::time::timeout(limit, work).await.unwrap_or_else(|_| late())
}

/// The body of a successful answer, still to be read.
pub(super) async fn open(
    client: &Client,
    method: Method,
    path: &str,
    content: Option<(&'static str, Vec<u8>)>,
) -> Result<Body, ApiError> {
    let request = Request::builder().method(method).uri(path).header(ACCEPT, JSON);
    let request = request.header(USER_AGENT, concat!("placement-hub/", env!("CARGO_PKG_VERSION")));
    let request = match content {
        Some((media, body)) => request.header(CONTENT_TYPE, media).body(body.into()),
        None => request.body(Body::empty()),
    };
    let request = request.map_err(|error| ApiError::Unanswered(format!("cannot ask for {path}: {error}")))?;
    let (head, body) = client.send(request).await?.into_parts();
    if head.status.is_success() {
        return Ok(body);
    }
    let retry_after = head.headers.get(RETRY_AFTER).and_then(|seconds| seconds.to_str().ok()?.parse().ok());
    Err(ApiError::from_status(head.status.as_u16(), &body.collect_bytes().await?, retry_after.map(Duration::from_secs)))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn outcome(code: u16, body: &str) -> WriteError {
        ApiError::from_status(code, body.as_bytes(), Some(Duration::from_secs(7))).of_write("placements")
    }

    #[test]
    fn only_a_missing_object_is_a_conflict() {
        assert_eq!(outcome(404, r#"{"details":{"kind":"placements"}}"#), WriteError::Conflict);
        assert!(matches!(outcome(404, r#"{"details":{"kind":"namespaces"}}"#), WriteError::Refused(_)));
        assert_eq!(outcome(404, "404 page not found\n"), WriteError::Refused("404 page not found (HTTP 404)".into()));
    }

    #[test]
    fn throttling_carries_the_servers_delay() {
        assert_eq!(outcome(429, "Too many requests"), WriteError::Throttled { retry_after: Duration::from_secs(7) });
    }
}
