//! The document around every page.

use axum::response::{Html, IntoResponse, Response};
use http::header::ETAG;
use maud::{DOCTYPE, Markup, html};

use super::assets;

const SECTIONS: [(&str, &str); 5] = [
    ("/", "Overview"),
    ("/placements", "Placements"),
    ("/clusters", "Fleet"),
    ("/history", "History"),
    ("/what-if", "What if"),
];

pub struct Frame<'a> {
    pub title: &'a str,
    /// The path of the page, which marks its section.
    pub path: &'a str,
    /// Who is signed in.
    pub user: Option<&'a str>,
    /// Whether the script keeps the page up to date.
    pub live: bool,
}

impl Frame<'_> {
    pub fn around(&self, content: Markup) -> Response {
        let section = self.path.split('/').nth(1).unwrap_or_default();
        let page = html! {
            (DOCTYPE)
            html lang="en" {
                head {
                    meta charset="utf-8";
                    meta name="viewport" content="width=device-width, initial-scale=1";
                    title { (self.title) " · placement-hub" }
                    link rel="icon" href=(assets::url("icon.svg"));
                    link rel="stylesheet" href=(assets::url("console.css"));
                    script src=(assets::url("console.js")) {}
                }
                body {
                    a.skip href="#main" { "Skip to the content" }
                    header.top {
                        div {
                            a.brand href="/" {
                                img src=(assets::url("icon.svg")) alt="" width="18" height="18"; "placement-hub"
                            }
                            nav aria-label="Sections" {
                                @for (path, name) in SECTIONS.iter().filter(|_| self.user.is_some()) {
                                    a href=(path) aria-current=[(&path[1..] == section).then_some("page")] { (name) }
                                }
                            }
                            @if self.live { button #live hidden title="Pause or resume live updates" { "Live" } }
                            button #theme hidden title="Switch between light and dark" { "Theme" }
                            @if let Some(user) = self.user {
                                span.user title=(user) { (user) }
                                form method="post" action="/sign-out" { button { "Sign out" } }
                            }
                        }
                        p #stale role="status" {}
                    }
                    main #main tabindex="-1" { (content) }
                }
            }
        };
        ([(ETAG, format!("\"{:x}\"", assets::fingerprint(&page.0)))], Html(page.0)).into_response()
    }
}
