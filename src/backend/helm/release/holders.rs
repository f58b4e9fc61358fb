//! Whether the deployments that hold one release agree. A release has no separate fields: it is shared only whole.

use serde_json::json;

use super::apply::Wanted;
use super::state::ReleaseState;
use super::{Config, Release};
use crate::engine::{Context, Intent};
use crate::sdk::Result;
use crate::sdk::claims::Differing;

/// What one instance would install.
pub(super) struct Contents<'a> {
    pub release: &'a Release,
    pub config: &'a Config,
}

impl Differing<ReleaseState> for Contents<'_> {
    async fn fields(&self, theirs: &ReleaseState) -> Result<Vec<String>> {
        let mut wanted = Wanted::read(self.release, self.config).await?;
        if wanted.is(theirs) {
            return Ok(Vec::new());
        }
        let is_same = match (&theirs.left, self.release.status().await?) {
            (Some(left), Some(status)) if !status.phase.is_locked() => {
                self.release.render(&mut wanted, Some(&status)).await?.contents() == left.contents
            }
            _ => false,
        };
        Ok(if is_same { Vec::new() } else { vec!["chart".into(), "values".into()] })
    }
}

pub(super) async fn intents(context: &Context, config: &Config) -> Result<Vec<Intent>> {
    if config.is_external {
        return Ok(Vec::new());
    }
    let cluster = config.connect(context).await?;
    let place = config.place(&cluster);
    let (identity, name) = (place.identity(&cluster), place.to_string());
    let mut disputes = Vec::new();
    if !context.rivals(&identity)?.is_empty() {
        let release = &Release::open(context, config, cluster, place).await?;
        disputes = release.claims().disputes(&identity, &Contents { release, config }).await?;
    }
    let fields = json!({"chart": config.chart, "values_file": config.values_file});
    Ok(vec![Intent { identity, name, fields, is_exclusive: false, disputes }])
}
