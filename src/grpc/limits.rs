//! What one identity may use.

use std::collections::HashMap;
use std::net::IpAddr;
use std::sync::Arc;

use axum::body::Body;
use http_body_util::{BodyExt, LengthLimitError, Limited};
use parking_lot::Mutex;
use prometheus_client::metrics::gauge::Gauge;
use tonic::Status;

use crate::access::{Budgets, Caller, Rate, Refusal};
use crate::model::Name;

/// For people and tools, who may send manifests.
const LARGE_REQUEST: usize = 4 << 20;
const SMALL_REQUEST: usize = 64 << 10;
/// A burst may be this many seconds' worth of requests.
const BURST_SECONDS: u32 = 5;

#[derive(Clone, Copy, Debug)]
pub struct Limits {
    pub requests_per_second: u32,
    /// Requests that are being answered, streams included.
    pub streams: u32,
}

/// Whom a request is counted against.
#[derive(Clone, PartialEq, Eq, Hash)]
enum Account {
    User { user: Name, spoke: Option<Name> },
    Anonymous(IpAddr),
}

pub(super) struct Limiter {
    limits: Limits,
    rates: Budgets<Account>,
    open: Mutex<HashMap<Account, u32>>,
    pub open_in_all: Gauge,
}

/// One open request, counted until this is dropped.
pub(super) struct Ticket {
    limiter: Arc<Limiter>,
    account: Account,
}

impl Limiter {
    pub fn new(limits: Limits) -> Arc<Self> {
        let per_second = limits.requests_per_second;
        let rates = Budgets::new(Rate { per_second, burst: per_second.saturating_mul(BURST_SECONDS) });
        Arc::new(Self { limits, rates, open: Mutex::default(), open_in_all: Gauge::default() })
    }

    pub fn admit(self: &Arc<Self>, caller: Option<&Caller>, address: IpAddr) -> Result<Ticket, Refusal> {
        let account = caller.map_or(Account::Anonymous(address), |caller| Account::User {
            user: caller.identity().user.clone(),
            spoke: caller.spoke().cloned(),
        });
        let Limits { requests_per_second, streams } = self.limits;
        let mut open = self.open.lock();
        if !self.rates.has_room(&account) {
            return Err(Refusal::Exhausted(format!("over the limit of {requests_per_second} requests a second")));
        }
        if open.get(&account).is_some_and(|open| *open >= streams) {
            return Err(Refusal::Exhausted(format!("over the limit of {streams} open streams")));
        }
        self.rates.spend(account.clone());
        *open.entry(account.clone()).or_default() += 1;
        self.open_in_all.inc();
        Ok(Ticket { limiter: self.clone(), account })
    }
}

impl Ticket {
    pub fn open_in_all(&self) -> u32 {
        self.limiter.open_in_all.get().try_into().unwrap_or(0)
    }

    /// The body of the request, which fails once it is larger than this caller may send.
    pub fn bound(&self, body: Body) -> Body {
        let limit =
            if matches!(self.account, Account::User { spoke: None, .. }) { LARGE_REQUEST } else { SMALL_REQUEST };
        Body::new(Limited::new(body, limit).map_err(move |error| match error.is::<LengthLimitError>() {
            true => Status::resource_exhausted(format!("the request is over the limit of {limit} bytes")).into(),
            false => error,
        }))
    }
}

impl Drop for Ticket {
    fn drop(&mut self) {
        self.limiter.open_in_all.dec();
        let mut open = self.limiter.open.lock();
        match open.get_mut(&self.account) {
            Some(count) if *count > 1 => *count -= 1,
            _ => _ = open.remove(&self.account),
        }
    }
}
