//! One request for a page, by someone who has signed in.

use std::sync::Arc;

use axum::extract::FromRequestParts;
use axum::response::{IntoResponse, Response};
use http::request::Parts;
use jiff::Timestamp;
use maud::Markup;

use super::frame::Frame;
use super::link::Link;
use super::trouble::Trouble;
use super::{Console, session};
use crate::access::{Caller, Refusal};
use crate::grpc::Authentication;

pub struct Visit {
    pub console: Arc<Console>,
    pub caller: Caller,
    pub here: Link,
    pub now: Timestamp,
    live: bool,
}

impl FromRequestParts<Arc<Console>> for Visit {
    type Rejection = Response;

    async fn from_request_parts(parts: &mut Parts, console: &Arc<Console>) -> Result<Self, Response> {
        let here = Link::of(&parts.uri);
        match parts.extensions.remove::<Authentication>().map(|Authentication(outcome)| outcome) {
            Some(Ok(caller)) => Ok(Self { console: console.clone(), caller, here, now: Timestamp::now(), live: true }),
            None | Some(Err(Refusal::Unauthenticated(_))) => Err(session::form(console, &here.to_string(), None)),
            Some(Err(refusal)) => Err(Trouble::from(refusal).into_response()),
        }
    }
}

impl Visit {
    /// Without live updates.
    pub fn still(self) -> Self {
        Self { live: false, ..self }
    }

    pub fn show(&self, title: &str, content: Result<Markup, Trouble>) -> Response {
        let (path, user) = (self.here.path(), Some(self.caller.identity().user.as_str()));
        match content {
            Ok(content) => Frame { title, path, user, live: self.live }.around(content),
            Err(trouble) => trouble.page(path, user, self.live),
        }
    }
}
