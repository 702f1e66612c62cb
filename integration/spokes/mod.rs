//! Spokes and their assignments, over real TLS.

mod access;
mod capacity;
mod clients;
mod listener;
mod replicas;

use std::path::Path;

use placement_hub::client::{ClientIdentity, Target, Token, assignment_client};
use placement_hub::grpc::proto::{
    Assignment, GetAssignmentsRequest, WatchAssignmentsRequest, WatchAssignmentsResponse,
};
use rcgen::{CertificateParams, DistinguishedName, DnType, ExtendedKeyUsagePurpose};
use serde_json::json;
use tempfile::TempDir;
use tonic::{Code, Status, Streaming};

use crate::rig::{CertificateAuthority, Hub, HubBuilder, Identity, PATIENCE, command, objects, scratch, until};

const OCM: &str = "system:open-cluster-management";

/// A klusterlet's certificate, with both of its groups.
fn klusterlet(cluster: &str) -> CertificateParams {
    let mut params = CertificateParams::default();
    params.distinguished_name = DistinguishedName::new();
    params.distinguished_name.push(DnType::OrganizationName, format!("{OCM}:managed-clusters"));
    // The organisation again, under its number, since rcgen keeps one value for each key.
    params.distinguished_name.push(DnType::CustomDnType(vec![2, 5, 4, 10]), format!("{OCM}:{cluster}"));
    params.distinguished_name.push(DnType::CommonName, format!("{OCM}:{cluster}:k7x2p"));
    params.extended_key_usages = vec![ExtendedKeyUsagePurpose::ClientAuth];
    params
}

fn anonymous(hub: &Hub) -> Target {
    Target { server: hub.url(), ca_file: Some(hub.ca_file()), ..Target::default() }
}

fn with_token(hub: &Hub, token: &str) -> Target {
    Target { token: Some(Token::Text(token.into())), ..anonymous(hub) }
}

fn with_certificate(hub: &Hub, identity: &Identity) -> Target {
    let (certificate, key) = identity.save(hub.data_dir.parent().unwrap(), &uuid::Uuid::new_v4().to_string());
    Target { identity: Some(ClientIdentity { certificate, key }), ..anonymous(hub) }
}

fn names(assignments: &[impl std::borrow::Borrow<Assignment>]) -> Vec<String> {
    assignments
        .iter()
        .map(|it| it.borrow())
        .map(|assignment| format!("{}/{}", assignment.namespace, assignment.name))
        .collect()
}

fn about(cluster: &str) -> GetAssignmentsRequest {
    GetAssignmentsRequest { cluster: cluster.into(), ..Default::default() }
}

async fn get(target: &Target, request: GetAssignmentsRequest) -> Result<Vec<String>, Status> {
    let channel = target.connect().await.map_err(|error| Status::unavailable(error.to_string()))?;
    Ok(names(&assignment_client(channel).get_assignments(request).await?.into_inner().assignments))
}

async fn await_assignments(target: &Target, cluster: &str, expected: &[&str]) {
    let what = format!("{expected:?} on {cluster:?}");
    until(&what, async || get(target, about(cluster)).await.is_ok_and(|names| names == expected)).await;
}

#[track_caller]
fn assert_refused<T: std::fmt::Debug>(outcome: Result<T, Status>, code: Code, words: &str) {
    let status = outcome.expect_err(words);
    assert!(status.code() == code && status.message().contains(words), "wanted {code:?} with {words:?}: {status:?}");
}

/// A stream that has given its first message.
async fn watch(target: &Target, cluster: &str) -> Result<Streaming<WatchAssignmentsResponse>, Status> {
    let request = WatchAssignmentsRequest { cluster: cluster.into(), ..Default::default() };
    let mut stream = assignment_client(target.connect().await.unwrap()).watch_assignments(request).await?.into_inner();
    stream.message().await?.expect("a watch starts with a message");
    Ok(stream)
}

async fn end_of(mut stream: Streaming<WatchAssignmentsResponse>) -> Result<(), Status> {
    let drain = async {
        while stream.message().await?.is_some() {}
        Ok(())
    };
    tokio::time::timeout(PATIENCE, drain).await.expect("the stream stayed open")
}

/// The standard output of a command that succeeds.
async fn output(command: std::process::Command) -> String {
    let output = tokio::process::Command::from(command).kill_on_drop(true).output().await.unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}

fn cli(home: &Path, arguments: &[&str]) -> std::process::Command {
    let mut command = command(home);
    command.args(arguments);
    command
}

/// A hub on a folder, with the cluster `east`, and a CA for clients.
struct FolderHub {
    hub: Hub,
    authority: CertificateAuthority,
    folder: TempDir,
}

impl FolderHub {
    async fn start(configure: impl FnOnce(HubBuilder, &Path) -> HubBuilder) -> Self {
        let folder = scratch();
        let authority = CertificateAuthority::new(folder.path(), "clients");
        write_fleet(folder.path(), &["web"]);
        let builder = Hub::on_folder(&folder.path().join("fleet.json")).arg("--client-ca-file").arg(&authority.file);
        Self { hub: configure(builder, folder.path()).start().await, authority, folder }
    }

    fn east(&self) -> Target {
        with_certificate(&self.hub, &self.authority.sign(&klusterlet("east")))
    }
}

fn write_fleet(folder: &Path, placements: &[&str]) {
    let mut items = [objects::bound_set("team").to_vec(), vec![objects::cluster("east", json!({}))]].concat();
    for name in placements {
        let labelled = json!({"metadata": {"labels": {"app": name}}, "spec": {}});
        items.push(objects::object("Placement", &format!("team/{name}"), labelled));
    }
    let list = json!({"apiVersion": "v1", "kind": "List", "items": items});
    std::fs::write(folder.join("fleet.json"), list.to_string()).unwrap();
}
