//! The plugin's workflows. Each runs one operation, with the workflow's parameters as its inputs.

use super::{release, repository};
use crate::engine::{Failure, NodeInstance, Result, Session};

const INSTANCE: &str = "node_instance_id";

pub struct Workflow {
    type_name: &'static str,
    operation: &'static str,
}

impl Workflow {
    pub fn of(task: &str) -> Option<Workflow> {
        match task.strip_prefix("cloudify_helm.workflows.")? {
            "update_repositories" => Some(Workflow { type_name: repository::TYPE, operation: "helm.update_repo" }),
            "upgrade_release" => Some(Workflow { type_name: release::TYPE, operation: "helm.upgrade_release" }),
            _ => None,
        }
    }

    pub async fn run(&self, session: &Session) -> Result<()> {
        let mut inputs = session.parameters.clone();
        let name = inputs.shift_remove(INSTANCE).unwrap_or_default();
        for instance in self.select(session, name.as_str().unwrap_or_default())? {
            session.execute(&instance, self.operation, inputs.clone()).await?;
        }
        Ok(())
    }

    /// With no name, there must be just one instance of the type.
    fn select(&self, session: &Session, name: &str) -> Result<Vec<NodeInstance>> {
        let kind = self.type_name.rsplit('.').next().unwrap_or_default();
        let has_type = |instance: &NodeInstance| instance.types().includes(self.type_name);
        let instances = match name {
            "" => session.instances().into_iter().filter(has_type).collect(),
            name => session.named(name)?,
        };
        let problem = if name.is_empty() && instances.len() != 1 {
            format!("there are {} instances of {kind}; name one with `-p {INSTANCE}=NODE`", instances.len())
        } else if !instances.iter().all(has_type) {
            format!("`{name}` is not a Helm {kind}")
        } else if let Some(instance) = instances.iter().find(|instance| !instance.record().state.exists()) {
            format!("`{}` is not installed", instance.node())
        } else {
            return Ok(instances);
        };
        Err(Failure::Fatal(problem))
    }
}
