//! IP addresses and CIDR ranges.

use std::net::IpAddr;

use ipnet::IpNet;

use super::convert::read;
use super::{Table, int, text, truth};
use crate::cel::budget::Budget;
use crate::cel::fault::Outcome;
use crate::cel::value::Value;

/// For reading or writing one address.
const STEPS: usize = 20;

pub(super) const TABLE: Table = &[
    ("ip(string) -> ip", |a, budget| address(&a[0], budget).map(Value::Ip)),
    ("isIP(string) -> bool", |a, budget| budget.spend(STEPS).and(truth(parse_address(a[0].text()?).is_some()))),
    ("ip.isCanonical(string) -> bool", |a, budget| truth(address(&a[0], budget)?.to_string() == a[0].text()?)),
    ("string(ip) -> string", |a, budget| budget.spend(STEPS).and(text(a[0].ip()?.to_string()))),
    (".family(ip) -> int", |a, _| int(if a[0].ip()?.is_ipv4() { 4 } else { 6 })),
    (".isUnspecified(ip) -> bool", |a, _| truth(a[0].ip()?.is_unspecified())),
    (".isLoopback(ip) -> bool", |a, _| truth(a[0].ip()?.is_loopback())),
    (".isLinkLocalUnicast(ip) -> bool", |a, _| truth(is_link_local(a[0].ip()?))),
    (".isLinkLocalMulticast(ip) -> bool", |a, _| match a[0].ip()? {
        IpAddr::V4(ip) => truth(matches!(ip.octets(), [224, 0, 0, _])),
        IpAddr::V6(ip) => truth(ip.segments()[0] & 0xff0f == 0xff02),
    }),
    (".isGlobalUnicast(ip) -> bool", |a, _| {
        let ip = a[0].ip()?;
        let is_broadcast = matches!(ip, IpAddr::V4(ip) if ip.is_broadcast());
        truth(!(is_broadcast || ip.is_unspecified() || ip.is_loopback() || ip.is_multicast() || is_link_local(ip)))
    }),
    ("cidr(string) -> cidr", |a, budget| range(&a[0], budget).map(Value::Cidr)),
    ("isCIDR(string) -> bool", |a, budget| budget.spend(STEPS).and(truth(parse_range(a[0].text()?).is_some()))),
    ("string(cidr) -> string", |a, budget| budget.spend(STEPS).and(text(a[0].cidr()?.to_string()))),
    (".containsIP(cidr, T) -> bool for string ip", |a, budget| truth(a[0].cidr()?.contains(&address(&a[1], budget)?))),
    (".containsCIDR(cidr, T) -> bool for string cidr", |a, budget| {
        truth(a[0].cidr()?.contains(&range(&a[1], budget)?))
    }),
    (".ip(cidr) -> ip", |a, _| Ok(Value::Ip(a[0].cidr()?.addr()))),
    (".masked(cidr) -> cidr", |a, _| Ok(Value::Cidr(a[0].cidr()?.trunc()))),
    (".prefixLength(cidr) -> int", |a, _| int(a[0].cidr()?.prefix_len().into())),
];

fn is_link_local(ip: IpAddr) -> bool {
    match ip {
        IpAddr::V4(ip) => ip.is_link_local(),
        IpAddr::V6(ip) => ip.is_unicast_link_local(),
    }
}

fn address(value: &Value<'_>, budget: &Budget) -> Outcome<IpAddr> {
    budget.spend(STEPS)?;
    if let Value::Ip(ip) = value { Ok(*ip) } else { read(value, "an IP address", parse_address) }
}

fn range(value: &Value<'_>, budget: &Budget) -> Outcome<IpNet> {
    budget.spend(STEPS)?;
    if let Value::Cidr(range) = value { Ok(*range) } else { read(value, "a CIDR range", parse_range) }
}

/// Kubernetes refuses an IPv4 address that is written as IPv6.
fn parse_address(text: &str) -> Option<IpAddr> {
    text.parse().ok().filter(|ip: &IpAddr| ip.to_canonical() == *ip)
}

/// Unlike ipnet's parser, this refuses leading zeros.
fn parse_range(text: &str) -> Option<IpNet> {
    let (address, bits) = text.split_once('/').filter(|(_, bits)| *bits == "0" || !bits.starts_with(['0', '+']))?;
    IpNet::new(parse_address(address)?, bits.parse().ok()?).ok()
}
