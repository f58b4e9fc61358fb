//! The handler of every AWS operation, which runs its substeps in order.

use std::time::Duration;

use async_trait::async_trait;
use serde_json::{Value, json};

use super::context::{AwsContext, ID};
use super::operation::{Operation, Substep};
use super::{current, groups, health, holders, keys, legacy, lifecycle, links, machine, peering, preview};
use crate::engine::{Context, Handler, Holder, Policy, Preview, Provides, Reconciler, Survey};
use crate::sdk::json::{get, text};
use crate::sdk::{Error, Result, secrets};

#[async_trait]
impl Handler for Operation {
    async fn run(&self, context: &Context) -> Result<Value> {
        let aws = AwsContext::new(context, self.generation)?;
        if !aws.is_legacy() && context.target().is_none() {
            aws.publish(aws.inputs["runtime_properties"].clone())?;
            if let Some(id) = text(&aws.inputs[ID]) {
                aws.publish(json!({ID: id}))?;
            }
        }
        let mut result = Value::Null;
        for substep in self.substeps_for(&aws) {
            result = self.run_substep(&aws, substep).await?;
        }
        Ok(result)
    }

    fn validate(&self, context: &Context) -> Result<()> {
        refuse_unsupported(&AwsContext::new(context, self.generation)?)
    }

    fn provides(&self, context: &Context) -> Provides {
        let Ok(aws) = AwsContext::new(context, self.generation) else { return Provides::default() };
        secrets::provides_generated(context, keys::secret_name(&aws))
    }

    fn makes_data(&self) -> bool {
        self.substeps.iter().any(|substep| matches!(substep, Substep::Create(made) if made.kind.holds_data))
    }

    /// EKS may take far longer than anything else.
    fn policy(&self, context: &Context, usual: Policy) -> Policy {
        let timeout = if context.task().contains(".eks.") { Some(Duration::from_secs(90 * 60)) } else { usual.timeout };
        Policy { timeout, ..usual }
    }

    fn reconciler(&self) -> Option<&dyn Reconciler> {
        self.substeps.iter().all(Substep::is_repeatable).then_some(self)
    }
}

#[async_trait]
impl Reconciler for Operation {
    async fn diff(&self, context: &Context) -> Result<Option<Preview>> {
        preview::of(&AwsContext::new(context, self.generation)?, self).await
    }

    fn asks_only_for_drift(&self) -> bool {
        true
    }

    fn holder(&self) -> Option<&dyn Holder> {
        Some(self)
    }
}

#[async_trait]
impl Holder for Operation {
    async fn survey(&self, context: &Context) -> Result<Survey> {
        let aws = AwsContext::new(context, self.generation)?;
        let mut intents = Vec::new();
        if self.makes_a_resource() {
            // Connecting says where, before anything is made.
            aws.cloud().await?;
        }
        for substep in self.substeps_for(&aws) {
            if let Substep::Create(node_type) = substep {
                intents.extend(holders::intent(&aws, node_type).await?);
            }
        }
        let mistakes = Vec::from_iter(groups::obstacle_to_replacing(&aws)?.filter(|_| self.makes_a_resource()));
        Ok(Survey { mistakes, ..Survey::of_intents(intents) })
    }
}

impl Operation {
    fn makes_a_resource(&self) -> bool {
        self.substeps.iter().any(|substep| matches!(substep, Substep::Create(_)))
    }

    async fn run_substep(&self, aws: &AwsContext, substep: &Substep) -> Result<Value> {
        match *substep {
            Substep::Prepare => aws.publish(json!({"resource_config": current::parameters(aws)}))?,
            Substep::Create(node_type) => lifecycle::create(aws, node_type).await?,
            Substep::Read(kind) => lifecycle::read(aws, kind).await?,
            Substep::Modify { kind, action, input } => lifecycle::modify(aws, kind, action, &aws.inputs[input]).await?,
            Substep::Delete(node_type) => lifecycle::delete(aws, node_type).await?,
            Substep::Associate(set) => {
                let in_place = links::converge(aws, set.name, (set.wanted)(aws)?).await?;
                (set.publish)(aws, &in_place)?;
            }
            Substep::Disassociate(set) => {
                links::dissolve(aws, set.name, self.unrecorded_links(aws, set)?).await?;
                (set.publish)(aws, &[])?;
            }
            Substep::StartMachine => machine::start(aws).await?,
            Substep::StopMachine => machine::stop(aws).await?,
            Substep::ReserveKey => keys::reserve(aws)?,
            Substep::StoreKey => keys::store(aws).await?,
            Substep::DiscardKey => keys::discard(aws, None).await?,
            Substep::FindImage => current::find_image(aws).await?,
            Substep::FindAccount => aws.publish(json!({"account_id": aws.cloud().await?.location.account}))?,
            Substep::FindMainRouteTable => current::find_main_route_table(aws).await?,
            Substep::IssueKubeconfig => current::issue_kubeconfig(aws).await?,
            Substep::ListSubnet => current::list_subnet(aws, true)?,
            Substep::UnlistSubnet => current::list_subnet(aws, false)?,
            Substep::Snapshot => legacy::snapshot(aws).await?,
            Substep::RequestPeering => peering::request(aws).await?,
            Substep::AcceptPeering => peering::accept(aws).await?,
            Substep::DeletePeering => peering::delete(aws).await?,
            Substep::Validate => health::validate(aws, self.created_kind(aws)).await?,
            Substep::CheckStatus => health::check_status(aws, self.created_kind(aws)).await?,
            Substep::CheckDrift => return health::drift(aws, self.created_kind(aws)).await,
        }
        Ok(Value::Null)
    }
}

/// Refuses the settings that ctl does not act on.
fn refuse_unsupported(aws: &AwsContext) -> Result<()> {
    for name in ["use_unassociated_addresses", "attach_existing_address"] {
        if aws.properties[name] == true {
            return Err(Error::fatal(format!("ctl does not support `{name}`"))
                .advise("name the address in `resource_id`, with `use_external_resource: true`"));
        }
    }
    let parameters = current::parameters(aws);
    let counts =
        [get(&parameters, "MaxCount"), &aws.properties["parameters"]["max_count"], &aws.inputs["args"]["max_count"]];
    if counts.into_iter().filter_map(Value::as_u64).any(|count| count > 1) {
        return Err(Error::fatal("ctl makes one VM for each instance")
            .advise("scale the node instead of raising its `MaxCount`"));
    }
    Ok(())
}
