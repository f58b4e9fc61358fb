//! Whether the nodes that name one resource agree. Only kinds with a unique name can be named twice.

use super::context::AwsContext;
use super::resource::{NodeType, Wanted};
use super::resource_state::identity;
use super::state::ClaimState;
use crate::engine::{Intent, ResourceGuard, disputed_fields};
use crate::sdk::Result;
use crate::sdk::claims::Differing;

impl Differing<ClaimState> for Wanted {
    async fn fields(&self, theirs: &ClaimState) -> Result<Vec<String>> {
        let ClaimState::Resource(theirs) = theirs else { return Ok(Vec::new()) };
        Ok(disputed_fields(&self.parameters.clone().into(), &theirs.parameters.clone().into()))
    }
}

/// Keep the guard until the resource is on record.
pub async fn join(aws: &AwsContext, wanted: &Wanted) -> Result<Option<ResourceGuard>> {
    let Some(identity) = identity(&aws.cloud().await?.location, wanted.kind, &wanted.parameters) else {
        return Ok(None);
    };
    let guard = aws.context.lock(identity.clone()).await?;
    aws.claims().join(&identity, wanted).await?;
    Ok(Some(guard))
}

pub async fn intent(aws: &AwsContext, node_type: &NodeType) -> Result<Option<Intent>> {
    let kind = node_type.kind;
    if kind.unique.is_empty() || aws.is_external() || aws.context.target().is_some() {
        return Ok(None);
    }
    let wanted = Wanted::of(aws, node_type)?;
    let Some(identity) = identity(&aws.cloud().await?.location, kind, &wanted.parameters) else { return Ok(None) };
    let disputes = aws.claims().disputes(&identity, &wanted).await?;
    let name = format!("{} {}", kind.noun, identity.as_str().rsplit('/').next().unwrap_or_default());
    Ok(Some(Intent { identity, name, fields: wanted.parameters.into(), is_exclusive: false, disputes }))
}
