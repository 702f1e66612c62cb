//! Fuzzes CEL, or with `FUZZ_TARGET=quantity` the quantity parser. `fuzz/run` builds and starts it.
//!
//! It includes the few modules that it needs as source, to spare an optimised build of the whole hub.
#![no_main]
#![allow(dead_code, unused_imports)]

#[path = "../../src/api/mod.rs"]
mod api;
#[path = "../../src/cel/mod.rs"]
mod cel;
#[path = "../../src/model/mod.rs"]
mod model;

use std::sync::{Arc, LazyLock};

use model::{Cluster, Kind, Object, Quantity, ScoreCard};

static SAMPLE: LazyLock<(Arc<Cluster>, [Arc<ScoreCard>; 1])> = LazyLock::new(|| {
    let cluster = r#"{"metadata": {"name": "oslo", "labels": {"tier": "edge"}, "annotations": {"a": "{\"é\": [1]}"}},
        "spec": {"taints": [{"key": "a"}]}, "status": {"capacity": {"memory": "1Gi"}, "allocatable": {"memory": "1Gi"}}}"#;
    let card = r#"{"metadata": {"name": "load"}, "status": {"scores": [{"name": "cpu", "value": -5}]}}"#;
    match (Object::decode(Kind::Cluster, cluster), Object::decode(Kind::Score, card)) {
        (Ok(Object::Cluster(cluster)), Ok(Object::Score(card))) => (cluster, [card]),
        other => panic!("the samples decode as {other:?}"),
    }
});

static TARGET: LazyLock<fn(&str)> = LazyLock::new(|| match std::env::var("FUZZ_TARGET").as_deref() {
    Ok("quantity") => quantity,
    _ => expression,
});

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    if let Ok(text) = str::from_utf8(bytes) {
        TARGET(text);
    }
});

/// Nothing panics, and an error is short and the same each time.
fn expression(source: &str) {
    let (cluster, scores) = &*SAMPLE;
    let problem = match cel::Program::compile(source) {
        Err(error) => error.to_string(),
        Ok(program) => {
            let result = program.evaluate(&cluster.document, scores);
            assert_eq!(result, program.evaluate(&cluster.document, scores));
            result.err().map(|error| error.to_string()).unwrap_or_default()
        }
    };
    assert!(problem.len() < 2000 && !problem.contains(char::is_control), "{problem:?}");
}

/// The canonical form keeps the value, sums can be undone, and a plain number agrees with the nearest double.
fn quantity(text: &str) {
    let Ok(quantity) = text.parse::<Quantity>() else { return };
    assert_eq!(quantity.to_string().parse(), Ok(quantity));
    let other = SAMPLE.0.allocatable.get("memory").copied().expect("the sample cluster has memory");
    if let Some(sum) = quantity.checked_add(other) {
        assert_eq!(sum.checked_sub(other), Some(quantity));
        assert!(sum > quantity && sum.approximate().is_finite());
    }
    if let Some(integer) = quantity.as_integer() {
        assert_eq!(Quantity::from(integer), quantity);
    }
    if let Some(double) = text.parse::<f64>().ok().filter(|double| double.abs() < 1e29) {
        assert!((quantity.approximate() - double).abs() <= 1.001e-9 + double.abs() * 1e-15);
    }
}
