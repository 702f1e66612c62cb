//! Keeps hold of a response for as long as it streams, which a plain layer does not.

use std::pin::Pin;
use std::task::{Context, Poll, ready};
use std::time::Duration;

use axum::body::Body;
use bytes::Bytes;
use futures::FutureExt;
use futures::future::BoxFuture;
use http::HeaderMap;
use http_body::{Frame, SizeHint};
use tokio::time::{Instant, Sleep, sleep};
use tokio_util::sync::CancellationToken;
use tonic::Status;

use super::limits::Ticket;
use crate::access::{Caller, Refusal};

/// How often the caller of an open stream is checked again.
const RECHECK: Duration = Duration::from_secs(10);
/// At shutdown, streams end at random times within this much for each that is open, up to [`LONGEST_DRAIN`].
const DRAIN_PER_STREAM: Duration = Duration::from_millis(1);
const LONGEST_DRAIN: Duration = Duration::from_secs(2);

/// A body that ends once its caller's access has, or the hub stops.
pub(super) struct Supervised {
    /// `None` once it has been cut off.
    body: Option<Body>,
    grpc: bool,
    caller: Option<Caller>,
    next_check: Pin<Box<Sleep>>,
    check: Option<BoxFuture<'static, Result<(), Refusal>>>,
    /// Owns the ticket.
    drained: BoxFuture<'static, ()>,
}

impl Supervised {
    pub fn new(body: Body, grpc: bool, caller: Option<Caller>, ticket: Ticket, stop: CancellationToken) -> Self {
        let drained = Box::pin(async move {
            stop.cancelled().await;
            let window = (DRAIN_PER_STREAM * ticket.open_in_all()).min(LONGEST_DRAIN);
            sleep(window.mul_f32(fastrand::f32())).await;
        });
        Self { body: Some(body), grpc, caller, next_check: Box::pin(sleep(RECHECK)), check: None, drained }
    }

    /// Pending while a check is under way, so that nothing is sent on access that may have lapsed.
    fn poll_access(&mut self, cx: &mut Context<'_>) -> Poll<Result<(), Refusal>> {
        let Some(caller) = &self.caller else { return Poll::Ready(Ok(())) };
        loop {
            if let Some(check) = &mut self.check {
                ready!(check.poll_unpin(cx))?;
                self.check = None;
                self.next_check.as_mut().reset(Instant::now() + RECHECK);
            }
            if self.next_check.poll_unpin(cx).is_pending() {
                return Poll::Ready(Ok(()));
            }
            let caller = caller.clone();
            self.check = Some(Box::pin(async move { caller.confirm().await }));
        }
    }

    fn cut_off(&mut self, refusal: Refusal) -> Result<Frame<Bytes>, axum::Error> {
        self.body = None;
        if !self.grpc {
            return Err(axum::Error::new(refusal));
        }
        let mut trailers = HeaderMap::new();
        Status::from(refusal).add_header(&mut trailers).map_err(axum::Error::new)?;
        Ok(Frame::trailers(trailers))
    }
}

impl http_body::Body for Supervised {
    type Data = Bytes;
    type Error = axum::Error;

    fn poll_frame(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Option<Result<Frame<Bytes>, axum::Error>>> {
        if self.body.is_some()
            && let Err(refusal) = ready!(self.poll_access(cx))
        {
            return Poll::Ready(Some(self.cut_off(refusal)));
        }
        let Some(body) = &mut self.body else { return Poll::Ready(None) };
        // An answer that is ready goes out even while the hub stops.
        if let Poll::Ready(frame) = Pin::new(body).poll_frame(cx) {
            return Poll::Ready(frame);
        }
        ready!(self.drained.poll_unpin(cx));
        Poll::Ready(Some(self.cut_off(Refusal::Unavailable("this replica is stopping; connect again".into()))))
    }

    fn is_end_stream(&self) -> bool {
        self.body.as_ref().is_none_or(Body::is_end_stream)
    }

    fn size_hint(&self) -> SizeHint {
        self.body.as_ref().map(Body::size_hint).unwrap_or_default()
    }
}
