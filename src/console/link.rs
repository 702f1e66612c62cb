//! The addresses of views. All of a view's state is in its address.

use std::fmt::{self, Display};

use http::Uri;
use jiff::Timestamp;
use maud::{Markup, Render, html};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use url::form_urlencoded;

use crate::model::Key;

const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b':');

#[derive(Clone, Debug, Default)]
pub struct Link {
    path: String,
    /// Without blank values, which mean the same as none.
    query: Vec<(String, String)>,
}

impl Link {
    pub fn to(path: &str) -> Self {
        Self { path: path.into(), query: Vec::new() }
    }

    pub fn of(uri: &Uri) -> Self {
        let pairs = form_urlencoded::parse(uri.query().unwrap_or_default().as_bytes());
        let query =
            pairs.filter(|(_, value)| !value.trim().is_empty()).map(|(name, value)| (name.into(), value.into()));
        Self { path: uri.path().into(), query: query.collect() }
    }

    pub fn cluster(name: &str) -> Self {
        Self::to("/clusters").below(name)
    }

    pub fn placement(key: &Key) -> Self {
        Self::to("/placements").below(&key.namespace).below(&key.name)
    }

    /// A Placement as it was at one moment.
    pub fn moment(key: &Key, at: Timestamp) -> Self {
        Self::placement(key).with("at", at)
    }

    fn below(mut self, segment: &str) -> Self {
        self.path.push('/');
        self.path.extend(utf8_percent_encode(segment, ESCAPED));
        self
    }

    pub fn path(&self) -> &str {
        &self.path
    }

    /// The same parameters on another page.
    pub fn at(&self, path: &str) -> Self {
        Self { path: path.into(), query: self.query.clone() }
    }

    pub fn get(&self, name: &str) -> Option<&str> {
        self.query.iter().find(|(known, _)| known == name).map(|(_, value)| value.trim())
    }

    pub fn without(&self, name: &str) -> Self {
        let query = self.query.iter().filter(|(known, _)| known != name).cloned().collect();
        Self { path: self.path.clone(), query }
    }

    pub fn with(&self, name: &str, value: impl Display) -> Self {
        let mut link = self.without(name);
        link.query.extend(Some((name.into(), value.to_string())).filter(|(_, value)| !value.is_empty()));
        link
    }

    /// Hidden fields, by which a form keeps these parameters.
    pub fn kept(&self, names: &[&str]) -> Markup {
        html! {
            @for name in names {
                @if let Some(value) = self.get(name) { input type="hidden" name=(name) value=(value); }
            }
        }
    }
}

impl Display for Link {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.path)?;
        for (at, (name, value)) in self.query.iter().enumerate() {
            let (name, value) = (utf8_percent_encode(name, ESCAPED), utf8_percent_encode(value, ESCAPED));
            write!(f, "{}{name}={value}", if at == 0 { '?' } else { '&' })?;
        }
        Ok(())
    }
}

impl Render for Link {
    fn render_to(&self, buffer: &mut String) {
        self.to_string().render_to(buffer);
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(crate::seeded(256))]

        #[test]
        fn any_text_comes_back_from_an_address(name in ".+", value in ".*") {
            let link = Link::cluster(&name).with("q", &value).with("page", 2);
            let back = Link::of(&link.to_string().parse().unwrap());
            prop_assert_eq!(back.path().matches('/').count(), 2);
            prop_assert_eq!(back.get("q").unwrap_or_default(), value.trim());
            prop_assert_eq!(back.get("page"), Some("2"));
        }
    }
}
