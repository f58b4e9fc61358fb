//! EKS's updates, which moto lacks or takes too easily. What they change is laid over moto's descriptions.

use std::collections::HashMap;

use serde_json::{Value, json};

/// An error's code and message.
pub type Refusal = (&'static str, String);

/// EKS takes one kind of update in a request, and these are another kind than the rest of `resourcesVpcConfig`.
/// See `internal/service/eks/cluster.go` in terraform-provider-aws.
const OF_NETWORK: [&str; 2] = ["subnetIds", "securityGroupIds"];

#[derive(Default)]
pub struct Updates {
    /// By the path of a cluster or a node group.
    changed: HashMap<String, Value>,
    /// The paths whose update is still running. Each ends when it, or its subject, has been looked at once.
    running: Vec<String>,
}

fn lay(over: &Value, under: &mut Value) {
    match (over.as_object(), under.is_object()) {
        (Some(fields), true) => fields.iter().for_each(|(name, value)| lay(value, &mut under[name])),
        _ => *under = over.clone(),
    }
}

fn invalid(message: String) -> Refusal {
    ("InvalidParameterException", message)
}

fn kinds_of_update(change: &Value) -> usize {
    let vpc = Vec::from_iter(change["resourcesVpcConfig"].as_object().into_iter().flat_map(|vpc| vpc.keys()));
    let of_network = vpc.iter().filter(|field| OF_NETWORK.contains(&field.as_str())).count();
    change.as_object().unwrap().len() + usize::from(of_network > 0 && of_network < vpc.len())
}

impl Updates {
    /// The path of what a POST to `path` updates, unless moto can do that.
    pub fn subject_of(path: &str) -> Option<&str> {
        let of_cluster = path.strip_suffix("/update-config").filter(|subject| !subject.contains("/node-groups/"));
        of_cluster.or(path.strip_suffix("/updates")).or(path.strip_suffix("/update-version"))
    }

    /// `current` is the subject's description.
    pub fn begin(&mut self, subject: &str, current: &Value, mut change: Value) -> Result<Value, Refusal> {
        change.as_object_mut().unwrap().remove("clientRequestToken");
        let (is_cluster, mut after) = (!subject.contains("/node-groups/"), current.clone());
        lay(&change, &mut after);
        if current["status"] == "UPDATING" {
            return Err(("ResourceInUseException", "Cannot update because it has an update in progress".into()));
        }
        if is_cluster && kinds_of_update(&change) != 1 {
            return Err(invalid("Only one type of update can be allowed.".into()));
        }
        match change["version"].as_str().filter(|_| is_cluster && after == *current) {
            // rancher/rancher#21043
            Some(same) => {
                return Err(invalid(format!("Unsupported Kubernetes minor version update from {same} to {same}")));
            }
            // aws/aws-cdk#10142
            None if is_cluster && after == *current => {
                return Err(invalid("Cluster is already at the desired configuration".into()));
            }
            None => {}
        }
        self.set(subject, &change);
        self.running.push(subject.into());
        Ok(json!({"update": {"id": "update-1", "status": "InProgress"}}))
    }

    /// The answer to DescribeUpdate.
    pub fn finish(&mut self, cluster: &str) -> Value {
        self.running.retain(|subject| !subject.starts_with(cluster));
        json!({"update": {"id": "update-1", "status": "Successful"}})
    }

    pub fn set(&mut self, subject: &str, change: &Value) {
        lay(change, self.changed.entry(subject.into()).or_default());
    }

    pub fn forget(&mut self, subject: &str) {
        self.changed.remove(subject);
    }

    /// Makes moto's description that of EKS.
    pub fn amend(&mut self, subject: &str, description: &mut Value) {
        self.changed.get(subject).into_iter().for_each(|changed| lay(changed, description));
        if self.running.extract_if(.., |running| running == subject).count() > 0 {
            description["status"] = "UPDATING".into();
        }
    }
}
