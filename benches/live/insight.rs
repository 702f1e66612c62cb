//! How long `explain` and the loss of a region take through gRPC, and whether they delay scheduling.

use std::time::{Duration, Instant};

use placement_hub::client::{Target, Token};
use placement_hub::grpc::proto::audit_service_client::AuditServiceClient;
use placement_hub::grpc::proto::{ExplainRequest, SimulateRequest};
use serde_json::{Value, json};

use crate::race::fleet::{Fleet, Shape, key};
use crate::rig::{ApiServer, Consumer, Hub, Setup, objects};

const PROBE: &str = "team-10/probe";
/// Between two relabels.
const PAUSE: Duration = Duration::from_millis(50);

#[derive(clap::Subcommand)]
pub enum Command {
    /// Time explain, the simulated loss of a region, and a relabel meanwhile
    Insight {
        #[command(flatten)]
        shape: Shape,
        /// How many Placements to explain, and how many relabels to time in each setting
        #[arg(long, default_value_t = 100, value_parser = clap::value_parser!(u32).range(1..))]
        samples: u32,
    },
}

impl Command {
    pub async fn run(self) -> Value {
        let Self::Insight { shape, samples } = self;
        let fleet = Fleet::generate(shape);
        let probe = objects::placement(PROBE, objects::matching(json!({"probe": "on"})));
        let api =
            ApiServer::start_with(Setup { stored: [fleet.objects(), vec![probe]].concat(), ..Setup::default() }).await;
        let consumer = Consumer::start(&api).await;
        let hub = Hub::on(&api).start().await;
        let keys: Vec<_> = fleet.placements.iter().map(key).collect();
        for key in &keys {
            consumer.until("the cold start", |view| view.is_answered(key)).await;
        }
        let settled_memory = hub.peak_memory_mib();

        let token = Some(Token::Text(api.token("admin").into()));
        let target = Target { server: hub.url(), ca_file: Some(hub.ca_file()), token, ..Target::default() };
        let client = AuditServiceClient::new(target.connect().await.unwrap()).max_decoding_message_size(usize::MAX);
        let cluster = key(&fleet.clusters[0]);
        let explain = async |sample: u32| {
            let (namespace, name) = keys[sample as usize % keys.len()].split_once('/').unwrap();
            let (namespace, placement, cluster) = (namespace.into(), name.into(), cluster.clone());
            client
                .clone()
                .explain(ExplainRequest { namespace, placement, cluster, ..Default::default() })
                .await
                .unwrap()
        };
        let request = SimulateRequest { losses: vec!["region=us-east".into()], ..Default::default() };
        let lose = async |_| client.clone().simulate(request.clone()).await.unwrap().into_inner();
        let relabels = async || {
            let mut times = Vec::new();
            for on in (0..samples.next_multiple_of(2)).map(|sample| sample % 2 == 0) {
                tokio::time::sleep(PAUSE).await;
                let started = Instant::now();
                api.label(&cluster, json!({"probe": on.then_some("on")})).await;
                consumer.until("the relabel", |view| view.selected(PROBE).contains(&cluster) == on).await;
                times.push(started.elapsed());
            }
            spread(times)
        };

        let quiet = relabels().await;
        let explanations = timed(samples, &explain).await;
        let losses = timed(samples.div_ceil(10), &lose).await;
        let loss = lose(0).await;
        let asking = async {
            for sample in 0.. {
                tokio::join!(lose(sample), explain(sample));
            }
        };
        let meanwhile = tokio::select! { times = relabels() => times, () = asking => unreachable!() };
        json!({
            "fleet": shape,
            "explain_ms": explanations,
            "lose_a_region_ms": losses,
            "the_loss": {"clusters": loss.clusters_changed, "placements": loss.effects.len(), "removals": loss.removals},
            "relabel_ms": {"quiet": quiet, "while_simulating": meanwhile},
            "peak_memory_mib": {"before": settled_memory.round(), "after": hub.peak_memory_mib().round()},
        })
    }
}

async fn timed<T>(samples: u32, work: impl AsyncFn(u32) -> T) -> Value {
    let mut times = Vec::new();
    for sample in 0..samples {
        let started = Instant::now();
        work(sample).await;
        times.push(started.elapsed());
    }
    spread(times)
}

fn spread(mut times: Vec<Duration>) -> Value {
    times.sort();
    let at = |percent: usize| times[(times.len() - 1) * percent / 100].as_micros() as f64 / 1000.0;
    json!({"p50": at(50), "p95": at(95), "max": at(100)})
}
