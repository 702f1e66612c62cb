//! Why a page cannot be shown, and what to do about it.

use axum::response::{IntoResponse, Response};
use http::StatusCode;
use maud::{Markup, html};

use super::frame::Frame;
use super::widgets::{Tone, notice};
use crate::access::Refusal;
use crate::assignments::Failure;
use crate::engine::insight::InsightError;
use crate::grpc::insight::QueryError;
use crate::history::AuditError;
use crate::ports::NotReady;

#[derive(Clone, Debug)]
pub enum Trouble {
    Refused(Refusal),
    /// Also stands for what the visitor may not know to exist.
    Missing(String),
    Invalid(String),
    CrossSite,
}

impl Trouble {
    pub fn status(&self) -> StatusCode {
        match self {
            Self::Refused(Refusal::Unauthenticated(_)) => StatusCode::UNAUTHORIZED,
            Self::Refused(Refusal::Denied(_)) | Self::CrossSite => StatusCode::FORBIDDEN,
            Self::Refused(Refusal::Exhausted(_)) => StatusCode::TOO_MANY_REQUESTS,
            Self::Refused(Refusal::Unavailable(_)) => StatusCode::SERVICE_UNAVAILABLE,
            Self::Missing(_) => StatusCode::NOT_FOUND,
            Self::Refused(Refusal::Invalid(_)) | Self::Invalid(_) => StatusCode::BAD_REQUEST,
        }
    }

    pub fn is_denial(&self) -> bool {
        matches!(self, Self::Refused(Refusal::Denied(_)))
    }

    pub fn unavailable(cause: impl ToString) -> Self {
        Self::Refused(Refusal::Unavailable(cause.to_string()))
    }

    /// A title, the cause, and the next step.
    fn words(&self) -> (&'static str, &str, &'static str) {
        match self {
            Self::Refused(Refusal::Unauthenticated(cause)) => ("Not signed in", cause, "Sign in again."),
            Self::Refused(Refusal::Denied(cause)) => {
                ("Not allowed", cause, "Ask the hub's administrator for that right, or sign in as someone else.")
            }
            Self::Refused(Refusal::Exhausted(cause)) => ("Over a limit", cause, "Wait a moment, or ask for less."),
            Self::Refused(Refusal::Unavailable(cause)) => {
                ("Not available", cause, "Try again in a moment. If this lasts, read the hub's log.")
            }
            Self::Missing(cause) => ("Not found", cause, "Check the name, or search for it in the lists."),
            Self::Refused(Refusal::Invalid(cause)) | Self::Invalid(cause) => {
                ("Not understood", cause, "Correct that, and try again.")
            }
            Self::CrossSite => ("Refused", "the form was sent from another site", "Use the console's own form."),
        }
    }

    /// In place of one part of a page.
    pub fn inline(&self) -> Markup {
        let (title, cause, next) = self.words();
        html! { div data-trouble { (notice(Tone::Warn, title, html! { (cause) "\n" span.soft { (next) } })) } }
    }

    pub fn page(&self, path: &str, user: Option<&str>, live: bool) -> Response {
        let (title, cause, next) = self.words();
        let content = html! {
            section.card.narrow {
                .body { h1 { (title) } p { code { (cause) } } p.soft { (next) } a href="/" { "Go to the overview" } }
            }
        };
        (self.status(), Frame { title, path, user, live }.around(content)).into_response()
    }
}

impl IntoResponse for Trouble {
    fn into_response(self) -> Response {
        self.page("", None, false)
    }
}

impl From<Refusal> for Trouble {
    fn from(refusal: Refusal) -> Self {
        Self::Refused(refusal)
    }
}

impl From<NotReady> for Trouble {
    fn from(cause: NotReady) -> Self {
        Self::unavailable(cause)
    }
}

impl From<AuditError> for Trouble {
    fn from(error: AuditError) -> Self {
        match error {
            AuditError::Invalid(_) | AuditError::TooEarly(_) => Self::Invalid(error.to_string()),
            AuditError::Denied(cause) => Self::Refused(Refusal::Denied(cause)),
            AuditError::NotFound(cause) => Self::Missing(cause),
            AuditError::Unavailable(_) | AuditError::Store(_) => Self::unavailable(error),
        }
    }
}

impl From<Failure> for Trouble {
    fn from(failure: Failure) -> Self {
        match failure {
            Failure::Refused(refusal) => Self::Refused(refusal),
            Failure::NoSuchCluster(_) => Self::Missing(failure.to_string()),
            Failure::Invalid(cause) => Self::Invalid(cause),
        }
    }
}

impl From<QueryError> for Trouble {
    fn from(error: QueryError) -> Self {
        let cause = error.to_string();
        match error {
            QueryError::Refused(refusal) => Self::Refused(refusal),
            QueryError::Unanswered(InsightError::NotFound(_)) => Self::Missing(cause),
            QueryError::Unanswered(InsightError::Invalid(_)) => Self::Invalid(cause),
            QueryError::Unanswered(InsightError::Denied(_)) => Self::Refused(Refusal::Denied(cause)),
            QueryError::Unanswered(InsightError::OutOfTime) => Self::Refused(Refusal::Exhausted(cause)),
        }
    }
}
