//! Asks the API server whose a token is, and what a user may do.

use std::net::IpAddr;
use std::sync::Arc;
use std::time::Duration;

use k8s_openapi::api::authentication::v1::{TokenReview, TokenReviewSpec};
use k8s_openapi::api::authorization::v1::{ResourceAttributes, SubjectAccessReview, SubjectAccessReviewSpec};
use k8s_openapi::api::core::v1::ServiceAccount;
use kube::api::{Api, PostParams};
use tokio::sync::Semaphore;

use super::cache::Verdicts;
use super::{Budgets, Identity, Rate, Refusal, Right, TokenDigest, token_digest};

/// With the listener's ten seconds between checks of a stream, and [`PATIENCE`], this stays under a minute.
const YES_LASTS: Duration = Duration::from_secs(40);
const NO_LASTS: Duration = Duration::from_secs(5);
const PATIENCE: Duration = Duration::from_secs(8);
const AT_ONCE: usize = 16;
const BAD_TOKENS_OF_ONE_ADDRESS: Rate = Rate { per_second: 2, burst: 20 };
const BAD_TOKENS_IN_ALL: Rate = Rate { per_second: 20, burst: 100 };

const ADD_ON_ACCOUNT: &str = "addon.open-cluster-management.io/token-infrastructure";

pub struct Reviews {
    client: kube::Client,
    turns: Semaphore,
    tokens: Verdicts<TokenDigest, Option<Arc<Identity>>>,
    rights: Verdicts<(Arc<Identity>, Right), bool>,
    bad_by_address: Budgets<IpAddr>,
    bad_in_all: Budgets<()>,
}

impl Reviews {
    pub fn new(client: kube::Client) -> Self {
        Self {
            client,
            turns: Semaphore::new(AT_ONCE),
            tokens: Verdicts::new(),
            rights: Verdicts::new(),
            bad_by_address: Budgets::new(BAD_TOKENS_OF_ONE_ADDRESS),
            bad_in_all: Budgets::new(BAD_TOKENS_IN_ALL),
        }
    }

    pub async fn identify(&self, token: &str, source: IpAddr) -> Result<Arc<Identity>, Refusal> {
        let verdict = self.tokens.get(token_digest(token), |before| {
            self.in_turn(async move {
                // A token that was good is reviewed again whatever others send, so a flood cuts nobody off.
                let was_good = before.flatten().is_some();
                if !(was_good || self.bad_by_address.has_room(&source) && self.bad_in_all.has_room(&())) {
                    return Err(Refusal::Exhausted("too many invalid tokens were tried; retry shortly".into()));
                }
                // Charged on drop, so that a caller who hangs up before the verdict pays too.
                let mut charge = Charge { reviews: self, source: (!was_good).then_some(source) };
                let verdict = self.review_token(token).await;
                if !matches!(verdict, Ok(None)) {
                    charge.source = None;
                }
                let identity = verdict?;
                let lasts = if identity.is_some() { YES_LASTS } else { NO_LASTS };
                Ok((identity.map(Arc::new), lasts))
            })
        });
        verdict.await?.ok_or_else(|| Refusal::Unauthenticated("the API server does not accept the token".into()))
    }

    pub async fn allows(&self, identity: &Arc<Identity>, right: &Right) -> Result<bool, Refusal> {
        let review = async {
            let given = |text: &str| (!text.is_empty()).then(|| text.to_owned());
            let spec = SubjectAccessReviewSpec {
                user: given(&identity.user),
                uid: identity.uid.clone(),
                groups: Some(identity.groups.clone()),
                extra: identity.extra.clone(),
                resource_attributes: Some(ResourceAttributes {
                    verb: given(right.verb),
                    group: given(crate::api::GROUP),
                    resource: given(right.kind.plural()),
                    namespace: given(&right.key.namespace),
                    name: given(&right.key.name),
                    ..ResourceAttributes::default()
                }),
                ..SubjectAccessReviewSpec::default()
            };
            let review = SubjectAccessReview { spec, ..SubjectAccessReview::default() };
            let review = Api::all(self.client.clone()).create(&PostParams::default(), &review).await;
            let allowed = review.map_err(failed("review a right"))?.status.is_some_and(|status| status.allowed);
            Ok((allowed, if allowed { YES_LASTS } else { NO_LASTS }))
        };
        self.rights.get((identity.clone(), right.clone()), |_| self.in_turn(review)).await
    }

    async fn in_turn<T>(&self, review: impl Future<Output = Result<T, Refusal>>) -> Result<T, Refusal> {
        let review = async {
            let _turn = self.turns.acquire().await;
            review.await
        };
        let late = |_| Refusal::Unavailable("the API server did not review the caller in time".into());
        tokio::time::timeout(PATIENCE, review).await.map_err(late)?
    }

    async fn review_token(&self, token: &str) -> Result<Option<Identity>, Refusal> {
        let spec = TokenReviewSpec { token: token.to_owned().into(), audiences: None };
        let review = TokenReview { spec, ..TokenReview::default() };
        let review = Api::all(self.client.clone()).create(&PostParams::default(), &review).await;
        let status = review.map_err(failed("review the token"))?.status.unwrap_or_default();
        let Some(user) = status.user.filter(|_| status.authenticated == Some(true)) else { return Ok(None) };

        let named = Identity::new(&user.username.unwrap_or_default(), user.groups.unwrap_or_default());
        let mut identity = Identity { uid: user.uid, extra: user.extra, ..named };
        if let Some((namespace, name)) = identity.possible_add_on_account() {
            let accounts = Api::<ServiceAccount>::namespaced(self.client.clone(), namespace);
            let account = accounts.get_opt(name).await.map_err(failed("read the token's ServiceAccount"))?;
            let labels = account.and_then(|account| account.metadata.labels).unwrap_or_default();
            if labels.get(ADD_ON_ACCOUNT).is_some_and(|value| value == "true") {
                identity.spoke = Some(namespace.into());
            }
        }
        Ok(Some(identity))
    }
}

/// Counts one bad token against `source`, unless that is cleared first.
struct Charge<'a> {
    reviews: &'a Reviews,
    source: Option<IpAddr>,
}

impl Drop for Charge<'_> {
    fn drop(&mut self) {
        if let Some(source) = self.source {
            self.reviews.bad_by_address.spend(source);
            self.reviews.bad_in_all.spend(());
        }
    }
}

/// The details are for the operator: the caller may be anyone.
fn failed(task: &'static str) -> impl Fn(kube::Error) -> Refusal {
    move |error| {
        tracing::warn!(%error, "cannot {task}");
        Refusal::Unavailable(format!("the hub could not get the API server to {task}; its log has the cause"))
    }
}
