//! URLs, cut into parts as Go's `net/url` cuts them.
//!
//! The `url` crate follows the browsers' standard, which gives other answers: it drops a default port, lowers the
//! host's case, resolves `..`, and refuses a bare path.

use std::collections::BTreeMap;
use std::net::Ipv6Addr;

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_decode_str, percent_encode};

use super::convert::read;
use super::strings::walked;
use super::{Table, text, truth};
use crate::cel::budget::Budget;
use crate::cel::fault::Outcome;
use crate::cel::value::Value;

pub(super) const TABLE: Table = &[
    ("url(string) -> url", |a, budget| {
        budget.spend(30 + a[0].byte_size() * 2)?;
        let parse = |text: &str| is_url(text).then(|| Url::parse(text))?;
        read(&a[0], "an absolute URL or path", parse).map(|url| Value::Url(url.into()))
    }),
    ("isURL(string) -> bool", |a, budget| budget.spend(30).and(truth(is_url(walked(&a[0], budget)?)))),
    (".getScheme(url) -> string", |a, _| text(&a[0].url()?.scheme)),
    (".getHost(url) -> string", |a, _| text(&a[0].url()?.host)),
    (".getHostname(url) -> string", |a, _| text(split_port(&a[0].url()?.host).0.trim_matches(['[', ']']))),
    (".getPort(url) -> string", |a, _| text(split_port(&a[0].url()?.host).1)),
    (".getEscapedPath(url) -> string", |a, _| text(&a[0].url()?.escaped_path)),
    (".getQuery(url) -> map<string,list<string>>", |a, budget| query(&a[0].url()?.query, budget)),
];

/// Allowed as they are in a user name, a host and a path.
const COMMON_MARKS: &[u8] = b"-._~!$&'()*+,;=:%";

const ESCAPED_IN_PATH: &AsciiSet = &{
    let (mut set, mut kept): (_, &[u8]) = (NON_ALPHANUMERIC.union(AsciiSet::EMPTY), b"-._~$&+,/:;=@");
    while let [mark, rest @ ..] = kept {
        (set, kept) = (set.remove(*mark), rest);
    }
    set
};

#[derive(Debug, Default, PartialEq)]
pub struct Url {
    scheme: String,
    /// What follows the scheme, if that is no path, as in `mailto:a@b`.
    opaque: String,
    user: String,
    host: String,
    escaped_path: String,
    query: String,
    fragment: String,
}

impl Url {
    pub fn byte_size(&self) -> usize {
        let Self { scheme, opaque, user, host, escaped_path, query, fragment } = self;
        [scheme, opaque, user, host, escaped_path, query, fragment].iter().map(|part| part.len()).sum()
    }

    fn parse(text: &str) -> Option<Self> {
        let (text, fragment) = text.split_once('#').unwrap_or((text, ""));
        let url = Self::parse_without_fragment(text, true).filter(|_| has_valid_escapes(fragment))?;
        Some(Self { fragment: fragment.into(), ..url })
    }

    /// `bare_authority` reads `//a/b` as a host and a path, although it has no scheme.
    fn parse_without_fragment(text: &str, bare_authority: bool) -> Option<Self> {
        if text.bytes().any(|byte| byte.is_ascii_control()) {
            return None;
        }
        let is_scheme =
            |name: &str| name.starts_with(|c: char| c.is_ascii_alphabetic()) && consists_of(name, &[b"+-."]);
        let (scheme, rest) = text.split_once(':').filter(|(scheme, _)| is_scheme(scheme)).unwrap_or(("", text));
        let (mut path, query) = rest.split_once('?').unwrap_or((rest, ""));
        let mut url = Self { scheme: scheme.to_ascii_lowercase(), query: query.into(), ..Self::default() };
        if !path.starts_with('/') && text != "*" {
            return (!scheme.is_empty()).then(|| Self { opaque: path.into(), ..url });
        }
        let has_authority = !scheme.is_empty() || (bare_authority && !path.starts_with("///"));
        if let Some(rest) = path.strip_prefix("//").filter(|_| has_authority) {
            let authority;
            (authority, path) = rest.split_at(rest.find('/').unwrap_or(rest.len()));
            let (user, host) = authority.rsplit_once('@').unwrap_or(("", authority));
            let is_valid =
                consists_of(user, &[COMMON_MARKS, b"@"]) && has_valid_escapes(user) && is_host(host, &url.scheme);
            (url.user, url.host) =
                is_valid.then(|| (user.into(), percent_decode_str(host).decode_utf8_lossy().into()))?;
        }
        url.escaped_path = match consists_of(path, &[COMMON_MARKS, b"@/[]"]) {
            true => path.into(),
            false => percent_encode(&percent_decode_str(path).collect::<Vec<_>>(), ESCAPED_IN_PATH).collect(),
        };
        has_valid_escapes(path).then_some(url)
    }
}

/// Go's `ParseRequestURI`: an absolute URL or path, in which `#` is no separator.
pub(super) fn is_url(text: &str) -> bool {
    Url::parse_without_fragment(text, false).is_some()
}

/// Of ASCII letters, digits and the given marks.
fn consists_of(text: &str, marks: &[&[u8]]) -> bool {
    text.bytes().all(|byte| byte.is_ascii_alphanumeric() || marks.iter().any(|marks| marks.contains(&byte)))
}

fn has_valid_escapes(text: &str) -> bool {
    text.split('%').skip(1).all(|rest| rest.bytes().take(2).filter(u8::is_ascii_hexdigit).count() == 2)
}

fn split_port(host: &str) -> (&str, &str) {
    host.rsplit_once(':').filter(|(_, port)| port.bytes().all(|byte| byte.is_ascii_digit())).unwrap_or((host, ""))
}

fn is_host(host: &str, scheme: &str) -> bool {
    let (name, _) = split_port(host);
    if let Some(inner) = name.strip_prefix('[') {
        let address = inner.strip_suffix(']').and_then(|inner| inner.split("%25").next());
        return address.is_some_and(|address| address.parse::<Ipv6Addr>().is_ok()) && has_valid_escapes(name);
    }
    let escapes_no_ascii = name.split('%').skip(1).all(|rest| rest >= "8" || rest.starts_with("25"));
    let has_valid_port = !name.contains(':') || (name.len() < host.len() && !matches!(scheme, "http" | "https"));
    let ascii = name.replace(|c: char| !c.is_ascii(), "");
    has_valid_port && has_valid_escapes(name) && escapes_no_ascii && consists_of(&ascii, &[COMMON_MARKS, b"]<>\""])
}

/// Go skips a malformed pair.
fn query<'a>(query: &str, budget: &Budget) -> Outcome<Value<'a>> {
    budget.spend_on_characters(query)?;
    let mut values = BTreeMap::<_, Vec<_>>::new();
    for pair in query.split('&').filter(|pair| !pair.contains(';') && has_valid_escapes(pair)) {
        budget.spend(50)?;
        for (key, value) in url::form_urlencoded::parse(pair.as_bytes()) {
            values.entry(key).or_default().push(Value::new_text(value));
        }
    }
    let entries = values.into_iter().map(|(key, values)| Ok((Value::new_text(key), Value::new_list(values)?)));
    Value::new_map(entries.collect::<Outcome<_>>()?, budget)
}
