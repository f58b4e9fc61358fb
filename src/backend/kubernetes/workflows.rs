//! The plugin's two workflows, each a fixed sequence of ordinary operations.

use async_trait::async_trait;
use serde::Deserialize;
use serde_json::{Value, json};

use super::manifest::PROPERTY;
use super::spec::mapping;
use crate::blueprint::Implementation;
use crate::engine::{Level, NodeInstance, Session, WorkflowHandler, decode};
use crate::sdk::{Error, Result};
use crate::topology::Values;
use crate::topology::python::is_truthy;
use crate::workflow::Call;
use crate::workflow::operation::{CHECK_DRIFT, CREATE, DELETE, POSTSTART, UPDATE};

const KUBECONFIG_SECRET: &str = "kubernetes_config";

/// The parameters of `update_resource_definition`.
#[derive(Deserialize)]
struct Update {
    node_instance_id: String,
    resource_definition_changes: Value,
}

/// The parameters of `refresh_and_store_token`.
#[derive(Deserialize)]
struct Refresh {
    kubernetes_cluster_node_instance_id: String,
    deployment_capability_name: String,
    service_account_node_instance_id: String,
    secret_token_node_instance_id: String,
    store_token_and_kubeconfig_id: String,
}

fn parameters<T: serde::de::DeserializeOwned>(session: &Session) -> Result<T> {
    Ok(decode(&format!("the parameters of `{}`", session.workflow), &session.parameters.clone().into())?)
}

/// The first instance that a parameter names, which must be installed.
fn instance(session: &Session, parameter: &str, name: &str) -> Result<NodeInstance> {
    let found = session.named(name).map_err(|why| Error::fatal(format!("`{parameter}`")).because(why))?;
    let installed = found.into_iter().find(|instance| instance.record().state.exists());
    installed.ok_or_else(|| Error::fatal(format!("`{parameter}`: `{name}` is not installed")))
}

/// Merges changes into a node's objects, and reads them again.
pub(super) struct UpdateDefinition;

#[async_trait]
impl WorkflowHandler for UpdateDefinition {
    async fn run(&self, session: &Session, _implementation: &Implementation) -> Result<()> {
        let given: Update = parameters(session)?;
        let changes = mapping("resource_definition_changes", Some(&given.resource_definition_changes))?;
        for instance in session.named(&given.node_instance_id)? {
            if Call::of_node(&instance.definition, UPDATE).is_none() {
                return Err(Error::fatal(format!("`{}` has no `update` operation", instance.node())));
            }
            session
                .execute(&instance, UPDATE, Values::from_iter([("definitions_additions".into(), json!(changes))]))
                .await?;
            session.execute(&instance, POSTSTART, Values::new()).await?;
        }
        Ok(())
    }
}

/// Renews the cluster's credential, makes the account's token Secret anew with it, and has the blueprint store both.
pub(super) struct RefreshToken;

#[async_trait]
impl WorkflowHandler for RefreshToken {
    async fn run(&self, session: &Session, _implementation: &Implementation) -> Result<()> {
        let given: Refresh = parameters(session)?;
        let cluster =
            instance(session, "kubernetes_cluster_node_instance_id", &given.kubernetes_cluster_node_instance_id)?;
        let account = instance(session, "service_account_node_instance_id", &given.service_account_node_instance_id)?;
        let secret = instance(session, "secret_token_node_instance_id", &given.secret_token_node_instance_id)?;
        let store = instance(session, "store_token_and_kubeconfig_id", &given.store_token_and_kubeconfig_id)?;
        let token = || secret.record().runtime_properties.get(PROPERTY).map(|stored| stored["data"]["token"].clone());
        let before = token();

        for operation in [POSTSTART, CHECK_DRIFT] {
            session.execute(&cluster, operation, Values::new()).await?;
        }
        let capability = session.capabilities().remove(&given.deployment_capability_name).unwrap_or_default();
        match &capability["file_content"] {
            Value::String(text) if !text.is_empty() => session.set_secret(KUBECONFIG_SECRET, Some(text)).await?,
            content if is_truthy(content) => session.set_secret(KUBECONFIG_SECRET, Some(&content.to_string())).await?,
            _ => {
                let name = &given.deployment_capability_name;
                session.say(Level::Warning, format!("there is no capability `{name}` with a `file_content` to store"));
            }
        }
        for (instance, operation) in
            [(&account, UPDATE), (&account, POSTSTART), (&secret, DELETE), (&secret, CREATE), (&store, CREATE)]
        {
            session.execute(instance, operation, Values::new()).await?;
        }

        let verdict = match token().filter(is_truthy) {
            None => format!("`{}` holds no token", secret.node()),
            now if now == before => {
                "the token is unchanged: Kubernetes issues the same one for as long as its account lasts".into()
            }
            Some(_) => "the token has changed".into(),
        };
        session.say(Level::Info, verdict);
        Ok(())
    }

    /// The plugin's rule asks for a SharedCluster, which no blueprint that the workflow is meant for has.
    fn ignores_required_types(&self) -> bool {
        true
    }
}
