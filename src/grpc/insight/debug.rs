//! `/debug/placements/`, with the requests, replies and rights of OCM's, since the ACM console calls it.

use std::collections::BTreeMap;
use std::sync::Arc;

use axum::Router;
use axum::extract::{Extension, Request, State};
use axum::response::{IntoResponse, Json, Response};
use axum::routing::any;
use http::{Method, StatusCode};
use itertools::Itertools;
use serde_json::{Value, json};

use super::{Insights, QueryError};
use crate::access::{Refusal, Right};
use crate::engine::insight::{Explanation, InsightError, Question};
use crate::grpc::Authentication;
use crate::model::{Key, Kind, Labels, Object, Placement};

const PATH: &str = "/debug/placements/";
const LARGEST_BODY: usize = 1 << 20;

/// To be put behind the [`crate::grpc::Gate`].
pub fn routes(insights: Insights) -> Router {
    Router::new().route(PATH, any(answer)).route(&format!("{PATH}{{*key}}"), any(answer)).with_state(insights)
}

async fn answer(
    State(insights): State<Insights>,
    Extension(Authentication(caller)): Extension<Authentication>,
    request: Request,
) -> Result<Json<Value>, Failure> {
    let caller = caller.map_err(QueryError::from)?;
    let question = Question { cluster: None, with_survivors: true };
    let (explanation, placement) = match *request.method() {
        Method::GET => {
            let key: Key = request.uri().path()[PATH.len()..].parse().map_err(Failure::bad_request)?;
            // Unlike OCM, before the look-up, so that a refusal does not tell which Placements exist.
            caller.require(&Right::get(Kind::Placement, &key.namespace, "")).await.map_err(QueryError::from)?;
            let explanation = insights.explain(&caller, &key, question).await?;
            let placement = insights.snapshot().await?.placement(&key).map(|view| view.placement().clone());
            (explanation, placement.ok_or(QueryError::from(InsightError::NotFound(key)))?)
        }
        Method::POST => {
            let placement = posted(request).await?;
            (insights.preview_decoded(&caller, placement.clone(), question).await?, placement)
        }
        ref other => return Err(Failure(StatusCode::METHOD_NOT_ALLOWED, format!("use GET or POST, not {other}"))),
    };
    Ok(Json(reply(&placement, &explanation)))
}

async fn posted(request: Request) -> Result<Arc<Placement>, Failure> {
    let body = axum::body::to_bytes(request.into_body(), LARGEST_BODY).await;
    let body = body.map_err(|_| Failure::bad_request(format!("the body is cut off, or over {LARGEST_BODY} bytes")))?;
    match Object::decode(Kind::Placement, &String::from_utf8_lossy(&body)) {
        Ok(Object::Placement(placement)) => Ok(placement),
        Ok(_) => unreachable!("an object decodes as the kind that is asked for"),
        Err(error) => Err(Failure::bad_request(format!("the body is not a Placement in JSON: {}", error.problem))),
    }
}

fn reply(placement: &Placement, explanation: &Explanation) -> Value {
    let by_total = explanation.ranking.iter().sorted_by_key(|ranked| (-ranked.total, &ranked.cluster)).collect_vec();
    let filters = explanation.funnel.iter().filter(|stage| stage.is_filter()).collect_vec();
    let filtered = filters.iter().enumerate().map(|(at, stage)| {
        let name = filters[..=at].iter().map(|stage| &stage.name).join(",");
        // OCM ranks the last list in place.
        match at + 1 == filters.len() {
            true => json!({"name": name, "filteredClusters": by_total.iter().map(|it| &it.cluster).collect_vec()}),
            false => json!({"name": name, "filteredClusters": stage.survivors}),
        }
    });
    let prioritized = explanation.prioritizers.iter().enumerate().map(|(at, by)| {
        let scores: BTreeMap<_, _> = by_total.iter().map(|ranked| (&ranked.cluster, ranked.scores[at])).collect();
        json!({"name": by.name, "weight": by.weight, "scores": scores})
    });
    let aggregated = by_total.iter().map(|ranked| json!({"clusterName": ranked.cluster, "score": ranked.total}));
    let map = |labels: &Labels| json!(labels.iter().collect::<BTreeMap<_, _>>());
    let metadata = json!({
        "name": placement.meta.key.name,
        "namespace": placement.meta.key.namespace,
        "labels": map(&placement.labels),
        "annotations": map(&placement.annotations),
    });
    without_empty_fields(json!({
        "placement": {
            "apiVersion": Kind::Placement.api_version(),
            "kind": Kind::Placement.name(),
            "metadata": without_empty_fields(metadata),
            "spec": placement.spec.as_ref().ok(),
        },
        "filteredPipelineResults": filtered.collect_vec(),
        "prioritizeResults": prioritized.collect_vec(),
        "aggregatedScores": aggregated.collect_vec(),
        "error": explanation.mistake,
    }))
}

fn without_empty_fields(mut object: Value) -> Value {
    let empty = [Value::Null, json!([]), json!({})];
    object.as_object_mut().into_iter().for_each(|fields| fields.retain(|_, value| !empty.contains(value)));
    object
}

struct Failure(StatusCode, String);

impl Failure {
    fn bad_request(problem: String) -> Self {
        Self(StatusCode::BAD_REQUEST, problem)
    }
}

impl From<QueryError> for Failure {
    fn from(error: QueryError) -> Self {
        use QueryError::{Refused, Unanswered};
        let code = match error {
            Refused(Refusal::Unauthenticated(_)) => StatusCode::UNAUTHORIZED,
            Refused(Refusal::Denied(_)) | Unanswered(InsightError::Denied(_)) => StatusCode::FORBIDDEN,
            Refused(Refusal::Exhausted(_)) | Unanswered(InsightError::OutOfTime) => StatusCode::TOO_MANY_REQUESTS,
            Refused(Refusal::Unavailable(_)) => StatusCode::SERVICE_UNAVAILABLE,
            Unanswered(InsightError::NotFound(_)) => StatusCode::NOT_FOUND,
            Refused(Refusal::Invalid(_)) | Unanswered(InsightError::Invalid(_)) => StatusCode::BAD_REQUEST,
        };
        Self(code, error.to_string())
    }
}

impl IntoResponse for Failure {
    fn into_response(self) -> Response {
        (self.0, Json(json!({"error": self.1}))).into_response()
    }
}
