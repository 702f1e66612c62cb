//! The files that are built into the binary.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::LazyLock;

use axum::Router;
use axum::routing::get;
use http::header::{CACHE_CONTROL, CONTENT_TYPE};

/// The path, media type and text of each.
const FILES: [(&str, &str, &str); 3] = [
    ("/assets/console.css", "text/css; charset=utf-8", include_str!("console.css")),
    ("/assets/console.js", "text/javascript; charset=utf-8", include_str!("console.js")),
    ("/assets/icon.svg", "image/svg+xml", include_str!("icon.svg")),
];

/// Changes with the files, so that a browser may keep them for good.
pub fn url(name: &str) -> String {
    static VERSION: LazyLock<u64> = LazyLock::new(|| fingerprint(FILES));
    format!("/assets/{name}?v={:x}", *VERSION)
}

pub fn fingerprint(content: impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    content.hash(&mut hasher);
    hasher.finish()
}

pub fn routes<S: Clone + Send + Sync + 'static>() -> Router<S> {
    FILES.into_iter().fold(Router::new(), |router, (path, kind, text)| {
        router.route(path, get(([(CONTENT_TYPE, kind), (CACHE_CONTROL, "max-age=31536000, immutable")], text)))
    })
}
