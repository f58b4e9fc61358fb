//! Whether the nodes that name one resource agree, judged by the bodies that they send.

use super::listing::if_readable;
use super::{Comparison, Kind, ResourceState, Wanted};
use crate::backend::gcp::api::Api;
use crate::backend::gcp::context::GcpContext;
use crate::engine::{Intent, Survey, disputed_fields};
use crate::sdk::changes::Effect;
use crate::sdk::claims::Differing;
use crate::sdk::{Error, Result};

impl Differing<ResourceState> for Wanted {
    async fn fields(&self, theirs: &ResourceState) -> Result<Vec<String>> {
        Ok(disputed_fields(&self.body, &theirs.body))
    }
}

/// A machine or a disk, of which a scaled node is meant to have several.
fn is_exclusive(kind: &Kind, wanted: &Wanted) -> bool {
    wanted.path.api == Api::Compute && ["instance", "disk"].contains(&kind.label)
}

/// Call under the resource's lock.
pub(super) async fn join(gcp: &GcpContext, kind: &Kind, wanted: &Wanted) -> Result<()> {
    let (claims, identity, node) = (gcp.claims(), wanted.path.identity(), gcp.this().node());
    if is_exclusive(kind, wanted) && claims.get(&identity)?.is_none() {
        let peers = claims.peers(&identity)?;
        if peers.iter().any(|(peer, _)| peer.node() == node && !gcp.context.is_leaving(peer.id())) {
            return Err(Error::fatal(format!("several instances of `{node}` name {}", kind.describe(&wanted.path)))
                .advise("give each a name of its own"));
        }
    }
    claims.join(&identity, wanted).await
}

pub async fn survey(gcp: &GcpContext, kind: &Kind) -> Result<Survey> {
    kind.paths(gcp)?.iter().for_each(|path| gcp.announce(path));
    if gcp.is_external() {
        return Ok(Survey::default());
    }
    // Such a body is not known yet, and a guess could be refused for nothing.
    let is_known = !super::preview::awaits_a_new_resource(gcp);
    let mut survey = Survey::default();
    for mut wanted in kind.wanted(gcp)? {
        if !is_known {
            wanted.body.take();
        }
        let (identity, name) = (wanted.path.identity(), kind.describe(&wanted.path));
        let disputes = gcp.claims().disputes(&identity, &wanted).await?;
        if let Some(state) = gcp.claims().get(&identity)?.filter(|_| is_known && !gcp.context.is_being_replaced())
            && Comparison::of(gcp, kind, &state, &wanted, None).effect() == Some(Effect::Unknown)
        {
            // The blueprint may only have caught up with a change that was made by hand.
            let found = if_readable(gcp, kind.label, kind.protocol.look(gcp, &wanted.path)).await?;
            let comparison = Comparison::of(gcp, kind, &state, &wanted, found.as_ref().and_then(Option::as_ref));
            if found != Some(None) {
                survey.mistakes.extend(comparison.require_in_place(gcp, &name).err());
            }
        }
        survey.intents.push(Intent {
            identity,
            name,
            is_exclusive: is_exclusive(kind, &wanted),
            fields: wanted.body,
            disputes,
        });
    }
    Ok(survey)
}
