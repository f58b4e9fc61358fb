//! The plugin's workflows. Each runs one operation, with the workflow's parameters as its inputs.

use async_trait::async_trait;

use crate::blueprint::Implementation;
use crate::engine::{NodeInstance, Session, WorkflowHandler};
use crate::sdk::{Error, Result};

const INSTANCE: &str = "node_instance_id";

/// Runs one operation on the chosen instances of one type.
pub struct Workflow {
    pub type_name: &'static str,
    pub operation: &'static str,
}

#[async_trait]
impl WorkflowHandler for Workflow {
    async fn run(&self, session: &Session, _implementation: &Implementation) -> Result<()> {
        let mut inputs = session.parameters.clone();
        let name = inputs.shift_remove(INSTANCE).unwrap_or_default();
        for instance in self.select(session, name.as_str().unwrap_or_default())? {
            session.execute(&instance, self.operation, inputs.clone()).await?;
        }
        Ok(())
    }
}

impl Workflow {
    /// With no name, there must be just one instance of the type.
    fn select(&self, session: &Session, name: &str) -> Result<Vec<NodeInstance>> {
        let kind = self.type_name.rsplit('.').next().unwrap_or_default();
        let has_type = |instance: &NodeInstance| instance.types().includes(self.type_name);
        let instances = match name {
            "" => session.instances().into_iter().filter(has_type).collect(),
            name => session.named(name)?,
        };
        if name.is_empty() && instances.len() != 1 {
            return Err(Error::fatal(format!("there are {} instances of {kind}", instances.len()))
                .advise(format!("name one with `-p {INSTANCE}=NODE`")));
        }
        if !instances.iter().all(has_type) {
            return Err(Error::fatal(format!("`{name}` is not a Helm {kind}")));
        }
        if let Some(instance) = instances.iter().find(|instance| !instance.record().state.exists()) {
            return Err(Error::fatal(format!("`{}` is not installed", instance.node())));
        }
        Ok(instances)
    }
}
