//! The steps that operations are made of. Each can be repeated after an interruption.

use serde_json::{Value, json};

use super::kinds::{self, Kind};
use super::links::{self, Link, Links};
use super::node::{ID, LATER, Node};
use super::resource::{self, Type, Wanted};
use super::values::{fields, get, omit, pick, text};
use super::{current, health, keys, legacy, machine, peering, tags, tasks};
use crate::client::aws;
use crate::engine::{Context, Failure, Mode, Result};
use crate::workflow::{Call, install, operation};

pub enum Step {
    /// Stores the parameters as `resource_config`.
    Prepare,
    Create(&'static Type),
    /// Waits until the resource is ready, and stores it as `resource`.
    Read(&'static Kind),
    /// Sends each attribute in the input with this name to the action.
    Modify(&'static Kind, &'static str, &'static str),
    Delete(&'static Type),
    Join(&'static Links),
    Unjoin(&'static Links),
    StartMachine,
    StopMachine,
    /// Fails if the private key could not be kept.
    ReserveKey,
    StoreKey,
    DiscardKey,
    FindImage,
    FindAccount,
    FindMainRouteTable,
    IssueKubeconfig,
    /// Whether the subnet is to be among its VPC's `subnets`.
    ListSubnet(bool),
    Snapshot,
    RequestPeering,
    AcceptPeering,
    DeletePeering,
    /// Fails if an external resource is missing.
    Validate,
    CheckStatus,
    CheckDrift,
}

impl Step {
    /// Whether it belongs to a node's install, and running it again brings that up to date.
    pub fn is_repeatable(&self) -> bool {
        use Step::*;
        let is_of_node = matches!(self, Prepare | Create(_) | Read(_) | Modify(..) | Join(_) | StartMachine);
        is_of_node
            || matches!(self, ReserveKey | StoreKey | FindImage | FindAccount | FindMainRouteTable | IssueKubeconfig)
    }

    async fn run(&self, node: &Node) -> Result<Value> {
        match *self {
            Step::Prepare => node.publish(json!({"resource_config": current::parameters(node)})),
            Step::Create(node_type) => create(node, node_type).await,
            Step::Read(kind) => node.publish(json!({"resource": read(node, kind).await?})),
            Step::Modify(kind, action, input) => modify(node, kind, action, &node.inputs[input]).await,
            Step::Delete(node_type) => delete(node, node_type).await,
            Step::Join(set) => (set.publish)(node, &links::converge(node, set.name, (set.wanted)(node)?).await?),
            Step::Unjoin(set) => {
                links::dissolve(node, set.name, unrecorded(node, set)?).await?;
                (set.publish)(node, &[])
            }
            Step::StartMachine => machine::start(node).await,
            Step::StopMachine => machine::stop(node).await,
            Step::ReserveKey => keys::reserve(node),
            Step::StoreKey => keys::store(node).await,
            Step::DiscardKey => keys::discard(node, None).await,
            Step::FindImage => current::find_image(node).await,
            Step::FindAccount => node.publish(json!({"account_id": node.cloud().await?.place.account})),
            Step::FindMainRouteTable => current::find_main_route_table(node).await,
            Step::IssueKubeconfig => issue_kubeconfig(node).await,
            Step::ListSubnet(is_listed) => current::list_subnet(node, is_listed),
            Step::Snapshot => legacy::snapshot(node).await,
            Step::RequestPeering => peering::request(node).await,
            Step::AcceptPeering => peering::accept(node).await,
            Step::DeletePeering => peering::delete(node).await,
            Step::Validate => health::validate(node).await,
            Step::CheckStatus => health::check_status(node).await,
            Step::CheckDrift => return health::drift(node).await,
        }
        .map(|()| Value::Null)
    }
}

/// The steps of the operation, less those that this node is spared.
pub fn of(node: &Node) -> &'static [Step] {
    let context = &node.context;
    let steps = tasks::steps(context.task()).unwrap_or_default();
    let is_creation = context.operation() == operation::CREATE;
    // Older blueprints create in `configure`, with inputs that the type's own `create` lacks.
    let is_put_off = is_creation
        && Call::of_node(&node.this().definition, operation::CONFIGURE)
            .is_some_and(|call| call.operation.implementation.task() == context.task());
    let is_link_only = matches!(steps, [Step::Join(_) | Step::Unjoin(_)]);
    let spares_external = match node.is_legacy() {
        true => context.target().is_some() || is_link_only,
        false => is_creation && is_link_only,
    };
    if is_put_off || spares_external && node.is_external() { &[] } else { steps }
}

pub async fn run(node: &Node) -> Result<Value> {
    if !node.is_legacy() && node.context.target().is_none() {
        node.publish(node.inputs["runtime_properties"].clone())?;
        if let Some(id) = text(&node.inputs[ID]) {
            node.publish(json!({ID: id}))?;
        }
    }
    let mut result = Value::Null;
    for step in of(node) {
        result = step.run(node).await?;
    }
    Ok(result)
}

/// The same instance in each of its install operations, as the definition on record has them.
pub fn installers(node: &Node) -> Result<Vec<Node>> {
    let session = node.this().session();
    let recorded = session.named(node.this().id().as_str())?.into_iter().next();
    let calls = recorded.iter().flat_map(|instance| install::calls(&instance.definition));
    let is_alike = |call: &Call| {
        call.link.as_ref().map(|(link, _)| &link.target) == node.context.target().map(|target| target.id())
            && tasks::steps(call.operation.implementation.task()).is_some()
    };
    calls
        .filter(is_alike)
        .map(|call| Node::new(&Context::new(session, &call, Mode::Preview(Default::default()))?))
        .collect()
}

/// The links to undo although they are not on record: Cloudify's, or those that an install step is to remove.
pub fn unrecorded(node: &Node, set: &Links) -> Result<Vec<Link>> {
    if operation::is_run_by_install(node.context.operation()) {
        return (set.wanted)(node);
    }
    if !node.is_imported() || node.is_external() {
        return Ok(vec![]);
    }
    let joins = |step: &Step| matches!(step, Step::Join(joined) if joined.name == set.name);
    let installer = installers(node)?.into_iter().find(|installer| of(installer).iter().any(joins));
    let mut links = installer.map(|installer| (set.wanted)(&installer)).transpose()?.unwrap_or_default();
    links.retain(|link| !link.mentions(LATER));
    Ok(links)
}

/// The id, or name, that the blueprint gives for an external resource.
pub fn external_id(node: &Node, kind: &Kind) -> Result<String> {
    let named = text(get(&current::parameters(node), kind.id)).filter(|_| kind.is_named_by_caller());
    let id = text(&node.inputs[ID]).or_else(|| node.resource_id()).or(named).or_else(|| text(&node.stored(ID)));
    id.ok_or_else(|| Failure::Fatal(format!("an external {} needs a `resource_id`", kind.noun)))
}

/// The node's own resource or its external one, in any state.
pub async fn describe(node: &Node, kind: &Kind, id: &str) -> Result<Value> {
    let mut scope = pick(&current::parameters(node), &["clusterName"]);
    scope.extend(text(&node.stored("cluster_name")).map(|name| ("clusterName".into(), name.into())));
    resource::require(node, kind, id, &scope).await
}

async fn read(node: &Node, kind: &Kind) -> Result<Value> {
    let found = describe(node, kind, &node.own_id()?).await?;
    resource::await_ready(node, kind, found.clone(), &fields(&found)).await
}

async fn create(node: &Node, node_type: &Type) -> Result<()> {
    let kind = node_type.kind;
    let found = if node.is_external() {
        resource::hand_over(node, kind)?;
        let found = describe(node, kind, &external_id(node, kind)?).await?;
        if kind.is_gone(&found) {
            return Err(Failure::Fatal(kind.status(&found)));
        }
        found
    } else {
        resource::create(node, &Wanted::of(node, node_type)?).await?
    };
    node.publish(json!({ID: kind.id_in(&found)}))?;
    if let Some(arn) = tags::arn(&found) {
        node.publish(json!({"aws_resource_arn": arn}))?;
    }
    node.publish(match (node.is_legacy(), kind.state(&found)) {
        (true, "") => Value::Null,
        (true, state) => json!({"aws_resource_state": state}),
        (false, _) => json!({"create_response": found}),
    })?;
    node.publish((node_type.publishes)(&found))
}

async fn delete(node: &Node, node_type: &Type) -> Result<()> {
    resource::delete(node, node_type.kind).await?;
    node.this().update_runtime_properties(|stored| match node.is_legacy() {
        true => _ = stored.shift_remove(ID),
        false => stored.clear(),
    })
}

async fn modify(node: &Node, kind: &Kind, action: &'static str, given: &Value) -> Result<()> {
    let attributes = omit(current::flattened(given), &[kind.id]);
    if attributes.is_empty() || node.is_external() && node.context.operation() == operation::CREATE {
        return Ok(());
    }
    // One request changes one attribute, which may be given as `Attribute` and `Value`.
    let changes: Vec<Vec<_>> = match attributes.contains_key("Attribute") {
        true => vec![attributes.into_iter().collect()],
        false => attributes.into_iter().map(|attribute| vec![attribute]).collect(),
    };
    for change in changes {
        let mut request = kind.service.request(action, json!({kind.id: node.own_id()?}));
        request.parameters.extend(change);
        node.cloud().await?.change(&request, &[]).await?;
    }
    Ok(())
}

/// On a relationship, the cluster is the target, and any other target is passed over.
async fn issue_kubeconfig(node: &Node) -> Result<()> {
    let instance = node.context.target().unwrap_or(node.this());
    if node.context.target().is_some() && !instance.types().includes(current::EKS_CLUSTER) {
        return Ok(());
    }
    let cluster = get(&instance.runtime_properties(), "resource").clone();
    if instance.properties()?.get("store_kube_config_in_runtime") == Some(&false.into())
        || cluster[kinds::CLUSTER.id].is_null()
    {
        return Ok(());
    }
    aws::issue_kubeconfig(instance, &cluster).await
}
