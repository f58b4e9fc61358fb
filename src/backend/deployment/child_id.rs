//! Chooses the id of a new child, so that no other deployment is ever taken for it.

use std::collections::HashSet;

use super::config::Naming;
use crate::engine::{Context, ResourceGuard};
use crate::sdk::claims::Owner;
use crate::sdk::{Error, Result};
use crate::state::{DeploymentId, Summary};

/// Keep it from choosing an id until that is claimed, since nodes that run at once would choose the same.
pub async fn lock(context: &Context) -> Result<ResourceGuard> {
    Ok(context.lock("child-ids".into()).await?)
}

pub fn choose(context: &Context, naming: &Naming) -> Result<DeploymentId> {
    let base = naming.id.clone().unwrap_or_else(|| context.this().id().as_str().into());
    let existing = context.deployments.summaries()?;
    if naming.auto_inc_suffix {
        let taken: HashSet<_> = existing.iter().map(|summary| &summary.id).collect();
        for number in 0_u64.. {
            let id = DeploymentId::from(format!("{base}-{number}"));
            if !taken.contains(&id) && is_free(context, &id, &existing)? {
                return Ok(id);
            }
        }
    }
    if is_self_or_ancestor(context, &base, &existing) {
        return Err(Error::fatal("the deployments form a cycle").because(format!("`{base}` would be its own child")));
    }
    if !is_free(context, &base, &existing)? {
        return Err(Error::fatal(format!("deployment `{base}` exists already"))
            .advise("give the child another id, or set `auto_inc_suffix` or `external_resource`"));
    }
    Ok(base)
}

fn is_self_or_ancestor(context: &Context, id: &DeploymentId, existing: &[Summary]) -> bool {
    let parent_of = |child: &Summary| existing.iter().find(|other| Some(&other.id) == child.parent().as_ref()).cloned();
    // The limit ends the walk if stored parents go round in a circle.
    std::iter::successors(Some(context.summary()), parent_of).take(existing.len() + 1).any(|summary| summary.id == *id)
}

/// A child that this deployment is letting go of, or has forgotten, may be taken over.
fn is_free(context: &Context, id: &DeploymentId, existing: &[Summary]) -> Result<bool> {
    let identity = id.identity();
    let Some(found) = existing.iter().find(|summary| summary.id == *id) else {
        return Ok(!context.has_staying_owner(&identity)?);
    };
    if found.parent().as_ref() != Some(context.deployment_id()) {
        return Ok(false);
    }
    let claims = context.claims::<Naming>();
    if claims.peers(&identity)?.is_empty() {
        // One that a user installed, with `--parent`, has a working directory.
        return Ok(found.is_child());
    }
    Ok(matches!(claims.owner(&identity)?, Owner::This(_) | Owner::Predecessor(_)))
}
