//! One watch request.

use std::time::Duration;

use http::Method;
use kube::Client;
use serde::Deserialize;
use serde_json::value::RawValue;

use super::json_stream::JsonStream;
use super::list::{Collection, meta_of};
use super::request::{ApiError, open, within};
use crate::model::Version;

/// A quiet kind gets no bookmarks. So the server is asked to end each watch this soon, and one that is still silent
/// after [`GRACE`] more is dead.
const SECONDS: std::ops::Range<u64> = 20..30;
const GRACE: Duration = Duration::from_secs(10);

/// The events after which a batch is passed on, even if more are waiting.
const BATCH: usize = 1_000;

pub(super) struct Watch {
    json: JsonStream,
    /// Up to which every event has been read.
    pub version: Version,
    /// Held back until the events before it have been passed on.
    failure: Option<ApiError>,
}

#[derive(Deserialize)]
struct Event<'a> {
    r#type: &'a str,
    #[serde(borrow)]
    object: &'a RawValue,
}

impl Watch {
    pub async fn open(client: &Client, collection: &Collection, version: Version) -> Result<Self, ApiError> {
        let seconds = fastrand::u64(SECONDS);
        let url = collection.url(&[
            ("watch", "true"),
            ("allowWatchBookmarks", "true"),
            ("resourceVersion", &version.to_string()),
            ("timeoutSeconds", &seconds.to_string()),
        ]);
        let body = within(GRACE, open(client, Method::GET, &url, None)).await?;
        Ok(Self { json: JsonStream::new(body, Duration::from_secs(seconds) + GRACE), version, failure: None })
    }

    /// Waits for an event or a bookmark, then reads all that have arrived. False once the server has ended the watch.
    ///
    /// `see` gets each object, and whether it was deleted, and gives its version.
    pub async fn next_batch(&mut self, mut see: impl FnMut(&str, bool) -> Version) -> Result<bool, ApiError> {
        let mut count = 0;
        while count < BATCH && self.failure.is_none() {
            let more = match self.json.line() {
                Some(line) => self.read(&line, &mut see).map(|()| count += 1).map(|()| true),
                None if count == 0 => self.json.fill().await,
                None => self.json.fill_at_once().await,
            };
            match more {
                Ok(true) => {}
                Ok(false) => break,
                Err(error) => self.failure = Some(error),
            }
        }
        self.failure.take_if(|_| count == 0).map_or(Ok(count > 0), Err)
    }

    fn read(&mut self, line: &[u8], see: &mut impl FnMut(&str, bool) -> Version) -> Result<(), ApiError> {
        let event: Event<'_> = serde_json::from_slice(line).map_err(ApiError::malformed)?;
        let object = event.object.get();
        let version = match event.r#type {
            "ERROR" => return Err(ApiError::from_status(500, object.as_bytes(), None)),
            "BOOKMARK" => meta_of(object).unwrap_or_default().version,
            kind => see(object, kind == "DELETED"),
        };
        self.version = self.version.max(version);
        Ok(())
    }
}
