//! What an operation is made of, and what it can learn of its node's other operations.

use super::context::{AwsContext, Generation, LATER};
use super::kinds::Kind;
use super::links::{Link, LinkSet};
use super::resource::NodeType;
use crate::engine::{Context, Mode};
use crate::sdk::Result;
use crate::workflow::{Call, install, operation};

/// One row of the table of tasks.
#[derive(Clone, Copy)]
pub struct Operation {
    pub generation: Generation,
    pub substeps: &'static [Substep],
    /// Gives the operation behind another task, if that is one of AWS's.
    pub look_up: fn(&str) -> Option<Operation>,
}

/// One part of an operation. Each can be repeated after an interruption.
pub enum Substep {
    /// Stores the parameters as `resource_config`.
    Prepare,
    Create(&'static NodeType),
    /// Waits until the resource is ready, and stores it as `resource`.
    Read(&'static Kind),
    /// Sends each attribute in the operation's `input` to the API's `action`.
    Modify {
        kind: &'static Kind,
        action: &'static str,
        input: &'static str,
    },
    Delete(&'static NodeType),
    Associate(&'static LinkSet),
    Disassociate(&'static LinkSet),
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
    /// Puts the subnet among its VPC's `subnets`.
    ListSubnet,
    UnlistSubnet,
    Snapshot,
    RequestPeering,
    AcceptPeering,
    DeletePeering,
    /// Fails if an external resource is missing.
    Validate,
    CheckStatus,
    CheckDrift,
}

impl Substep {
    /// Whether it belongs to a node's install, and running it again brings that up to date.
    pub fn is_repeatable(&self) -> bool {
        use Substep::*;
        let is_general = matches!(self, Prepare | Create(_) | Read(_) | Modify { .. } | Associate(_));
        let is_lookup = matches!(self, FindImage | FindAccount | FindMainRouteTable);
        is_general || is_lookup || matches!(self, StartMachine | ReserveKey | StoreKey | IssueKubeconfig)
    }
}

impl Operation {
    /// Its substeps, or none if this node is spared them.
    pub fn substeps_for(&self, aws: &AwsContext) -> &'static [Substep] {
        let context = &aws.context;
        let is_creation = context.operation() == operation::CREATE;
        // Older blueprints create in `configure`, with inputs that the type's own `create` lacks.
        let is_put_off = is_creation
            && Call::of_node(&aws.this().definition, operation::CONFIGURE)
                .is_some_and(|call| call.operation.implementation.task() == context.task());
        let is_link_only = matches!(self.substeps, [Substep::Associate(_) | Substep::Disassociate(_)]);
        let spares_external = match self.generation {
            Generation::Legacy => context.target().is_some() || is_link_only,
            Generation::Current => is_creation && is_link_only,
        };
        if is_put_off || spares_external && aws.is_external() { &[] } else { self.substeps }
    }

    /// The kind of resource that the node's install creates.
    pub fn created_kind(&self, aws: &AwsContext) -> Option<&'static Kind> {
        let calls = install::calls(&aws.this().definition);
        let operations = calls.iter().filter_map(|call| self.behind(call));
        operations.flat_map(|operation| operation.substeps).find_map(|substep| match substep {
            Substep::Create(node_type) => Some(node_type.kind),
            _ => None,
        })
    }

    /// The same instance in its first install operation with such a substep, as the definition on record has it.
    pub fn installer(&self, aws: &AwsContext, is_sought: impl Fn(&Substep) -> bool) -> Result<Option<AwsContext>> {
        let session = aws.this().session();
        let Some(recorded) = session.named(aws.this().id().as_str())?.into_iter().next() else { return Ok(None) };
        let own_target = aws.context.target().map(|target| target.id());
        for call in install::calls(&recorded.definition) {
            let Some(operation) = self.behind(&call) else { continue };
            if call.link.as_ref().map(|(link, _)| &link.target) != own_target {
                continue;
            }
            let context = Context::new(session, &call, Mode::Preview(Default::default()))?;
            let installer = AwsContext::new(&context, operation.generation)?;
            if operation.substeps_for(&installer).iter().any(&is_sought) {
                return Ok(Some(installer));
            }
        }
        Ok(None)
    }

    /// The links to undo although they are not on record: Cloudify's, or those that an install step is to remove.
    pub fn unrecorded_links(&self, aws: &AwsContext, set: &LinkSet) -> Result<Vec<Link>> {
        if operation::is_run_by_install(aws.context.operation()) {
            return (set.wanted)(aws);
        }
        if !aws.is_imported() || aws.is_external() {
            return Ok(vec![]);
        }
        let makes_set = |substep: &Substep| matches!(substep, Substep::Associate(other) if other.name == set.name);
        let Some(installer) = self.installer(aws, makes_set)? else { return Ok(vec![]) };
        let mut links = (set.wanted)(&installer)?;
        links.retain(|link| !link.mentions(LATER));
        Ok(links)
    }

    fn behind(&self, call: &Call) -> Option<Operation> {
        (self.look_up)(call.operation.implementation.task())
    }
}
