//! Takes JSON values from a response as it arrives, so that no list is ever held whole.

use std::time::Duration;

use bytes::{Buf, BytesMut};
use futures::FutureExt;
use http_body_util::BodyExt;
use kube::client::Body;
use serde::Deserialize;
use serde_json::value::RawValue;

use super::request::{ApiError, within};

/// Far above the 1.5 MiB that etcd stores by default.
const LARGEST_VALUE: usize = 64 << 20;

pub(super) struct JsonStream {
    body: Body,
    buffer: BytesMut,
    /// How long the server may be silent.
    patience: Duration,
    ended: bool,
}

impl JsonStream {
    pub fn new(body: Body, patience: Duration) -> Self {
        Self { body, buffer: BytesMut::new(), patience, ended: false }
    }

    /// Waits for more bytes. False at the end of the body.
    pub async fn fill(&mut self) -> Result<bool, ApiError> {
        if self.buffer.len() > LARGEST_VALUE {
            return Err(ApiError::malformed(format_args!("an object is larger than {} MiB", LARGEST_VALUE >> 20)));
        }
        if !self.ended {
            match within(self.patience, async { Ok(self.body.frame().await.transpose()?) }).await? {
                Some(frame) => self.buffer.extend_from_slice(frame.data_ref().map_or(&[], |data| data)),
                None => self.ended = true,
            }
        }
        Ok(!self.ended)
    }

    /// Like [`Self::fill`], but also false if nothing has reached this machine yet.
    pub async fn fill_at_once(&mut self) -> Result<bool, ApiError> {
        // The connection's own task hands over one chunk each time that it runs.
        tokio::task::yield_now().await;
        self.fill().now_or_never().unwrap_or(Ok(false))
    }

    /// The next line, if all of it is here.
    pub fn line(&mut self) -> Option<BytesMut> {
        let length = std::io::BufRead::skip_until(&mut &self.buffer[..], b'\n').ok()?;
        self.buffer[..length].ends_with(b"\n").then(|| self.buffer.split_to(length))
    }

    /// Takes `mark` if it comes next, after any white space.
    pub async fn take(&mut self, mark: u8) -> Result<bool, ApiError> {
        loop {
            self.buffer.advance(self.buffer.len() - self.buffer.trim_ascii_start().len());
            if let Some(&next) = self.buffer.first() {
                self.buffer.advance(usize::from(next == mark));
                return Ok(next == mark);
            }
            self.need_more().await?;
        }
    }

    pub async fn expect(&mut self, mark: u8) -> Result<(), ApiError> {
        let found = self.take(mark).await?;
        found.then_some(()).ok_or_else(|| ApiError::malformed(format_args!("expected {}", char::from(mark))))
    }

    /// Gives the text of the next value to `read`. It must not be a number, whose end could not be told.
    pub async fn value<T>(&mut self, read: impl FnOnce(&str) -> T) -> Result<T, ApiError> {
        loop {
            self.buffer.advance(self.buffer.len() - self.buffer.trim_ascii_start().len());
            match <&RawValue>::deserialize(&mut serde_json::Deserializer::from_slice(&self.buffer)) {
                Ok(value) => {
                    let (length, outcome) = (value.get().len(), read(value.get()));
                    self.buffer.advance(length);
                    return Ok(outcome);
                }
                Err(error) if error.is_eof() || error.column() >= self.last_line_length() => {
                    // Each attempt starts over, so it is worth making only on much more text.
                    let enough = (self.buffer.len() * 2).max(32 << 10);
                    self.need_more().await?;
                    while self.buffer.len() < enough && self.fill().await? {}
                }
                Err(error) => return Err(ApiError::malformed(error)),
            }
        }
    }

    /// serde_json calls a number that is cut after its sign or point invalid, rather than unfinished.
    fn last_line_length(&self) -> usize {
        self.buffer.iter().rev().take_while(|&&byte| byte != b'\n').count()
    }

    async fn need_more(&mut self) -> Result<(), ApiError> {
        self.fill().await?.then_some(()).ok_or_else(|| ApiError::malformed("it ends early"))
    }
}
