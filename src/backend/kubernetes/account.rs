//! Service accounts' tokens: a SharedCluster's own, and those that older blueprints expect an account to come with.

use std::collections::{HashMap, HashSet};
use std::sync::{Arc, Mutex};

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde_json::{Value, json};

use super::context::KubeContext;
use super::manifest::{Manifest, PROPERTY, StoredAt};
use super::setup::Source;
use super::spec::Spec;
use crate::blueprint::Function;
use crate::client::kubernetes::is_account_token;
use crate::engine::{Context, Failure, Level, lock};
use crate::sdk::json::text_at;
use crate::sdk::{Error, Result};
use crate::standard;
use crate::state::RevisionId;
use crate::topology::{Topology, Values};
use crate::workflow::operation::POSTSTART;
use crate::yaml;

/// Names the account of a token's Secret.
pub(super) const ANNOTATION: &str = "kubernetes.io/service-account.name";
const TOKEN: &str = "k8s-service-account-token";
const AUTHORITY: &str = "k8s-cacert";
const RESPONSES: [&str; 3] = ["service_account_response", "cluster_role_binding_response", "secret_response"];

/// The types whose `poststart` renews a stored kubeconfig.
const MANAGED_CLUSTERS: [&str; 3] = [
    standard!("nodes.aws.eks.Cluster"),
    standard!("nodes.azure.compute.ManagedCluster"),
    standard!("azure.nodes.compute.ManagedCluster"),
];

fn token_secret(account: &str, namespace: &str) -> Value {
    json!({
        "apiVersion": "v1",
        "kind": "Secret",
        "type": "kubernetes.io/service-account-token",
        "metadata": {
            "name": format!("{account}-token"),
            "namespace": namespace,
            "annotations": {ANNOTATION: account},
        },
    })
}

/// An account named after the instance, that is an administrator of the cluster, and its token.
pub(super) fn shared_cluster_manifests(context: &Context, spec: &Spec) -> Result<Vec<Manifest>> {
    let name = context.this().id().as_str().to_lowercase().replace(|c: char| !c.is_ascii_alphanumeric(), "-");
    let (name, namespace) = (name.trim_matches('-'), spec.namespace());
    let bodies = [
        json!({"apiVersion": "v1", "kind": "ServiceAccount", "metadata": {"name": name}}),
        json!({
            "apiVersion": "rbac.authorization.k8s.io/v1",
            "kind": "ClusterRoleBinding",
            "metadata": {"name": name},
            "roleRef": {"apiGroup": "rbac.authorization.k8s.io", "kind": "ClusterRole", "name": "cluster-admin"},
            "subjects": [{"kind": "ServiceAccount", "name": name, "namespace": namespace}],
        }),
        token_secret(name, namespace),
    ];
    let manifest =
        |(body, property)| Manifest::new(body, StoredAt::Property(property), spec, "the shared cluster's account");
    bodies.into_iter().zip(RESPONSES).map(manifest).collect()
}

/// Masks a token, and gives a SharedCluster the runtime properties by which others connect.
pub(super) fn publish(kube: &KubeContext<'_>, object: &Value, properties: &mut Values) {
    if !is_account_token(object) {
        return;
    }
    let decoded = |key| STANDARD.decode(text_at(object, key)).ok().and_then(|bytes| yaml::decode(&bytes));
    let token = decoded("/data/token").unwrap_or_default();
    kube.context.mask().learn(&token);
    if kube.spec.setup.source == Source::Token {
        let published = [
            ("k8s-ip", json!(kube.cluster.server())),
            (TOKEN, json!(token)),
            (AUTHORITY, json!(decoded("/data/ca.crt"))),
        ];
        properties.extend(published.map(|(name, value)| (name.into(), value)));
    }
}

/// Whether a runtime property goes with a SharedCluster's token.
pub(super) fn is_published(name: &str) -> bool {
    name == TOKEN || name == AUTHORITY || RESPONSES.contains(&name)
}

/// Has the cluster's own deployment renew its kubeconfig, if it is of a kind that expires.
pub(super) async fn refresh_config(context: &Context) -> Result<()> {
    let properties = Value::from(context.this().properties()?);
    let id = text_at(&properties, "/resource_config/deployment/id").into();
    let Some(other) = context.deployments.values(&id)? else { return Ok(()) };
    let cluster = other.instances.iter().find(|record| {
        record.runtime_properties.contains_key("kubeconf")
            && record.applied.steps.keys().any(|step| step.operation == POSTSTART)
    });
    let Some(cluster) = cluster else { return Ok(()) };
    let parameters = Values::from_iter([
        ("operation".into(), json!(POSTSTART)),
        ("node_instance_ids".into(), json!([cluster.instance.id])),
        ("type_names".into(), json!(MANAGED_CLUSTERS)),
    ]);
    context.progress(format!("renewing the kubeconfig of `{id}`"));
    let renewed = context.without_slot(context.deployments.run_workflow(&id, "execute_operation", parameters)).await;
    // Tokens are renewed when they are used too, so a deployment that is busy need not stop this one.
    match renewed {
        Err(Failure::Interrupted) => return Err(Error::interrupted()),
        Err(failure) => context.log(Level::Warning, format!("cannot renew the kubeconfig of `{id}`: {failure}")),
        Ok(_) => {}
    }
    Ok(())
}

/// The nodes, each with a document's key or none, of which a blueprint reads `secrets`.
type Readers = HashSet<(String, Option<String>)>;

/// Spares each account a search of the whole blueprint.
#[derive(Default)]
struct ReadersByRevision(Mutex<HashMap<RevisionId, Arc<Readers>>>);

/// Since Kubernetes 1.24 an account comes with no token. Where the blueprint reads the name of one, ctl makes it.
pub(super) fn add_expected_secrets(context: &Context, spec: &Spec, manifests: &mut Vec<Manifest>) -> Result<()> {
    let (definition, mut secrets) = (&context.this().definition, Vec::new());
    for account in manifests.iter_mut().filter(|manifest| manifest.kind == "ServiceAccount") {
        let cache = context.cache::<ReadersByRevision>();
        let find = || readers(&definition.revision.topology).into();
        let readers = lock(&cache.0).entry(definition.revision_id.clone()).or_insert_with(find).clone();
        let key = if let StoredAt::Document(key) = &account.stored_at { Some(key.clone()) } else { None };
        if readers.contains(&(definition.instance.node.to_string(), key)) && !account.lists_secrets() {
            let body = token_secret(account.name(), &account.namespace);
            let secret = Manifest::new(body, StoredAt::Nowhere, spec, "the account's token")?.owned();
            account.token_secret = Some(secret.name().into());
            secrets.push(secret);
        }
    }
    manifests.extend(secrets);
    Ok(())
}

fn readers(topology: &Topology) -> Readers {
    let (blueprint, mut found) = (&topology.blueprint, Readers::new());
    for (name, template) in &blueprint.nodes {
        let inputs = template.all_operations().map(|(_, operation)| &operation.inputs);
        inputs.chain([&template.properties]).for_each(|value| collect(value, name.as_str(), &mut found));
    }
    let values = topology.inputs.values().chain(blueprint.outputs.values()).chain(blueprint.capabilities.values());
    values.for_each(|value| collect(value, "", &mut found));
    found
}

fn collect(value: &yaml::Node, owner: &str, found: &mut Readers) {
    if let Some((_, arguments)) = Function::called_by(value).filter(|(function, _)| function.reads_attributes()) {
        let path: Vec<_> = arguments.items().iter().map(|step| step.as_str().unwrap_or_default()).collect();
        let named = |node: &str| if node == "SELF" { owner.into() } else { node.into() };
        match path[..] {
            [node, PROPERTY, "secrets", ..] => {
                found.insert((named(node), None));
            }
            [node, PROPERTY, key, "secrets", ..] => {
                found.insert((named(node), Some(key.into())));
            }
            _ => {}
        }
    }
    value.items().iter().chain(value.entries().values()).for_each(|inner| collect(inner, owner, found));
}
