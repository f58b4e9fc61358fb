//! Holders that give one field of a resource different values do not share it.

use serde_json::Value;

use super::{Context, Error, Level, Result};
use crate::blueprint::{NodeId, quoted};
use crate::state::{Claim, Identity, Resource};

/// What a step means to hold, said before anything runs.
pub struct Intent {
    pub identity: Identity,
    /// For people: `Deployment shop/web`.
    pub name: String,
    /// The values that the step gives it.
    pub fields: Value,
    /// It is a machine or a disk, of which each instance of a node needs its own.
    pub is_exclusive: bool,
    /// With the holders in other deployments.
    pub disputes: Vec<Dispute>,
}

/// Another holder of a resource, and the fields to which it gives other values.
pub struct Dispute {
    pub claim: Claim,
    pub fields: Vec<String>,
    /// Both held it before holders had to agree, so it goes on.
    pub is_tolerated: bool,
}

impl Dispute {
    pub fn describe(&self, name: &str) -> String {
        const MOST: usize = 5;
        let Claim { deployment, instance } = &self.claim;
        let fields = quoted(self.fields.iter().take(MOST));
        format!("{name} belongs to `{instance}` of deployment `{deployment}`, with other contents in {fields}")
    }

    pub fn refusal(&self, name: &str, node: &NodeId) -> Error {
        Error::fatal(self.describe(name))
            .advise(format!("choose another name, or move it here with `ctl install --take-over {node}`"))
    }
}

/// An instance of another deployment that claims a resource.
pub(crate) struct Rival {
    pub claim: Claim,
    /// As that instance spells it.
    pub identity: Identity,
    pub resource: Resource,
    /// It began to share the resource in agreement with its other holders.
    has_joined: bool,
}

/// The paths at which both give a value, and not the same one. The items of a list are told apart by `name`.
pub(crate) fn disputed_fields(one: &Value, other: &Value) -> Vec<String> {
    let mut found = Vec::new();
    find_disputed("", one, other, &mut found);
    found
}

fn find_disputed(path: &str, one: &Value, other: &Value, found: &mut Vec<String>) {
    let are_named = |items: &[Value]| items.iter().all(|item| item["name"].is_string());
    match (one, other) {
        (Value::Null, _) | (_, Value::Null) => {}
        (Value::Object(one), Value::Object(_)) => {
            let dot = if path.is_empty() { "" } else { "." };
            for (key, value) in one {
                find_disputed(&format!("{path}{dot}{key}"), value, &other[key], found);
            }
        }
        (Value::Array(one), Value::Array(other)) if are_named(one) && are_named(other) => {
            for item in one {
                let namesake = other.iter().find(|theirs| theirs["name"] == item["name"]).unwrap_or(&Value::Null);
                find_disputed(&format!("{path}[{}]", item["name"]), item, namesake, found);
            }
        }
        _ if one != other => found.push(path.into()),
        _ => {}
    }
}

impl Context {
    pub(crate) fn rivals(&self, identity: &Identity) -> Result<Vec<Rival>> {
        let (store, spellings) = (&self.environment.store, self.spellings(identity));
        let mut rivals = Vec::new();
        for claim in store.claims_on_any(self.deployment_id(), &spellings)? {
            let Some(record) = store.record(&claim.deployment, &claim.instance)? else { continue };
            if let Some((identity, resource)) = spellings.iter().find_map(|name| record.resources.get_key_value(name)) {
                let has_joined = record.has_joined(identity);
                rivals.push(Rival { claim, identity: identity.clone(), resource: resource.clone(), has_joined });
            }
        }
        Ok(rivals)
    }

    pub(crate) fn dispute_with(&self, rival: &Rival, identity: &Identity, fields: Vec<String>) -> Dispute {
        let own = self.this().record();
        let is_tolerated = own.resources.contains_key(identity) && !own.has_joined(identity) && !rival.has_joined;
        Dispute { claim: rival.claim.clone(), fields, is_tolerated }
    }

    /// Notes that the instance comes to a resource that other deployments hold.
    pub(crate) fn note_joining(&self, identity: &Identity) -> Result<()> {
        if !self.this().record().resources.contains_key(identity) {
            self.deployment.update(self.this().id(), |record| record.set_joined(identity))?;
        }
        Ok(())
    }

    /// Moves a rival's claim to this instance, which goes on from what the rival recorded unless it has its own.
    pub(crate) async fn take_over(&self, rival: Rival, identity: &Identity) -> Result<(), Error> {
        let (store, Claim { deployment, instance }) = (&self.environment.store, &rival.claim);
        let _lock = store.lock(deployment, "install --take-over").map_err(|busy| Error::transient(busy.to_string()))?;
        let Some(theirs) = store.record(deployment, instance)? else { return Ok(()) };
        let name = &rival.resource.description;
        self.log(Level::Warning, format!("taking {name} over from `{instance}` of deployment `{deployment}`"));
        if !self.this().record().resources.contains_key(identity) {
            self.amend(identity, rival.resource)?;
        }
        // Writes are committed in order, so at no instant does nobody hold it.
        store.update_instance(deployment, &mut theirs.into(), Some(&rival.identity), |record| {
            record.resources.shift_remove(&rival.identity);
        })?;
        Ok(self.flush().await?)
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    #[test]
    fn only_fields_that_both_give_can_be_disputed() {
        let one = json!({"size": 1, "own": 1, "ports": [80], "env": [{"name": "A", "value": "1"}, {"name": "B"}]});
        let other = json!({"size": 2, "other": 2, "ports": [80], "env": [{"name": "C"}, {"name": "A", "value": "2"}]});
        assert_eq!(super::disputed_fields(&one, &other), ["size", r#"env["A"].value"#]);
    }
}
