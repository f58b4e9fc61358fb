//! A plugin's workflow that runs one operation on the instances that `node_ids` and `node_instance_ids` choose.

use async_trait::async_trait;

use super::json::{get, items, omit, without_blanks};
use super::{Error, Result};
use crate::blueprint::Implementation;
use crate::engine::{NodeInstance, Session, WorkflowHandler};

const FILTERS: [&str; 2] = ["node_ids", "node_instance_ids"];

pub struct OnEach {
    pub types: &'static [&'static str],
    pub operation: &'static str,
}

#[async_trait]
impl WorkflowHandler for OnEach {
    async fn run(&self, session: &Session, _implementation: &Implementation) -> Result<()> {
        let mut inputs = without_blanks(omit(session.parameters.clone(), &FILTERS));
        // The workflow's defaults must not hide a node's own settings.
        inputs.retain(|name, _| session.was_parameter_given(name));
        for instance in instances(session, self.types)? {
            session.execute(&instance, self.operation, inputs.clone()).await?;
        }
        Ok(())
    }
}

/// The installed instances of these types, each after those that it depends on. With no filter, all of them.
fn instances(session: &Session, types: &[&str]) -> Result<Vec<NodeInstance>> {
    let has_type = |instance: &NodeInstance| types.iter().any(|name| instance.types().includes(name));
    let names = FILTERS.iter().flat_map(|filter| items(get(&session.parameters, filter)));
    let mut chosen = Vec::<NodeInstance>::new();
    for name in names.map(crate::topology::python::display) {
        for instance in session.named(&name)? {
            if !has_type(&instance) {
                return Err(Error::fatal(format!("`{name}` is not of the type {}", types.join(" or "))));
            }
            if !instance.record().state.exists() {
                return Err(Error::fatal(format!("`{name}` is not installed")));
            }
            if chosen.iter().all(|known| known.id() != instance.id()) {
                chosen.push(instance);
            }
        }
    }
    if chosen.is_empty() {
        chosen = session.instances();
        chosen.retain(|instance| has_type(instance) && instance.record().state.exists());
    }
    if chosen.is_empty() {
        return Err(Error::fatal(format!("no installed node is of the type {}", types.join(" or "))));
    }
    chosen.sort_by_cached_key(|instance| instance.dependencies().len());
    Ok(chosen)
}
