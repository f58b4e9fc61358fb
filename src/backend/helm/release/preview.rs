//! What an install would do to a release: the difference between rendered manifests, and any drift.

use indexmap::IndexMap;
use serde_json::json;

use super::apply::Wanted;
use super::manifest::{Document, is_kept};
use super::state::ReleaseState;
use super::status::Status;
use super::{Config, Release};
use crate::client::kubernetes;
use crate::engine::{Context, FieldDiff, Preview};
use crate::sdk::{Error, Result};
use crate::workflow::converge::Change;

pub(super) async fn preview(context: &Context, config: Config) -> Result<Preview> {
    let state = ReleaseState::of(context)?;
    let cluster = match config.connect(context).await {
        // A release can be planned before its cluster is there.
        Err(_) if state.is_none() => {
            return Ok(Preview { summary: format!("Helm release {}", config.name), ..Preview::default() });
        }
        connected => connected?,
    };
    let place = config.place(&cluster);
    if config.is_external {
        return Ok(Preview { summary: format!("{place} (external)"), ..Preview::default() });
    }
    let mut preview = Preview {
        change: Change::InPlace,
        summary: place.to_string(),
        resources: vec![place.identity(&cluster)],
        ..Preview::default()
    };
    let Some(state) = state else { return Ok(preview) };
    if cluster.has_moved() {
        return Ok(preview);
    }
    if state.place != place {
        let [old, new] = [&state.place, &place].map(|place| json!(place));
        return Ok(Preview {
            change: Change::Replace,
            diffs: FieldDiff::between("", Some(&old), Some(&new)),
            ..preview
        });
    }

    let release = Release::open(context, &config, cluster, place).await?;
    let status = release.status().await?;
    let mut wanted = Wanted::read(&release, &config).await?;
    // Of a release that Cloudify installed, only the blueprint's own changes are known.
    let is_applied = wanted.is_applied(&release, &state).await? || context.this().resources().is_empty();
    let is_altered = |status: &Status| state.left.as_ref().is_some_and(|left| left.contents != status.contents());
    preview.diffs = release.drift(&state, status.as_ref()).await?.diffs;
    if is_applied && preview.diffs.is_empty() {
        preview.change = Change::None;
    } else if let Some(status) =
        status.filter(|status| !status.phase.is_locked() && (!is_applied || is_altered(status)))
    {
        let rendered = release.render(&mut wanted, Some(&status)).await?;
        if let Some((old, new)) = state.pin.as_ref().zip(wanted.pin.as_ref()) {
            let [old, new] = [old, new].map(|pin| json!(pin.version));
            preview.diffs.extend(FieldDiff::between("chart version", Some(&old), Some(&new)));
        }
        release.compare(&status, &rendered, &mut preview);
        preview.diffs.extend(release.foresee_readers(&status, &rendered).await?);
    }
    for stale in release.stale_workloads().await? {
        preview.change = preview.change.max(Change::InPlace);
        preview.diffs.push(stale.remark());
    }
    Ok(preview)
}

impl Release {
    /// For a release that was locked, and so could not be rendered, when the run asked for consent.
    pub(super) async fn refuse_losses(
        &self,
        wanted: &mut Wanted,
        state: &ReleaseState,
        status: Option<&Status>,
    ) -> Result<()> {
        let mut preview = Preview::default();
        let held: Vec<_> = state.addresses.iter().filter(|address| address.holds_data()).collect();
        match status {
            Some(status) => self.compare(status, &self.render(wanted, Some(status)).await?, &mut preview),
            // Its history has just been dropped.
            None if !held.is_empty() => {
                let mut kept = ReleaseState::default();
                self.track(&mut kept, Some(&self.render(wanted, None).await?)).await?;
                let lost = held.iter().filter(|address| !kept.addresses.iter().any(|one| one.is_same(address)));
                preview.destroys.extend(lost.map(|address| format!("{address} of {}", self.place)));
            }
            None => {}
        }
        if preview.destroys.is_empty() { Ok(()) } else { Err(Error::needs_consent(&preview.destroys)) }
    }

    async fn foresee_readers(&self, old: &Status, new: &Status) -> Result<Vec<FieldDiff>> {
        let (old, mut remarks) = (old.documents(), Vec::new());
        for new in new.documents() {
            let is_edited = |old: &Document| {
                self.label(old) == self.label(&new) && kubernetes::has_other_data(&old.body, &new.body)
            };
            if old.iter().any(is_edited)
                && let Some(address) = self.cluster.address_of(&new.body, &self.place.namespace).await?
                && address.is_configuration()
            {
                remarks.extend(self.cluster.foresee_readers(self.context(), &address).await?);
            }
        }
        Ok(remarks)
    }

    fn compare(&self, old: &Status, new: &Status, preview: &mut Preview) {
        let by_label = |status: &Status| -> IndexMap<String, Document> {
            status.documents().into_iter().map(|document| (self.label(&document), document)).collect()
        };
        let mut old = by_label(old);
        for (label, new) in by_label(new) {
            match old.shift_remove(&label) {
                Some(old) => preview.diffs.extend(kubernetes::diffs(&label, &old.body, &new.body)),
                None => preview.diffs.push(FieldDiff { path: label, old: None, new: Some("(new)".into()) }),
            }
        }
        for (label, gone) in old {
            if kubernetes::holds_data(gone.kind()) && !is_kept(&gone.body) {
                preview.destroys.push(format!("{label} of {}", self.place));
            }
            preview.diffs.push(FieldDiff { path: label, old: Some("(no longer in the chart)".into()), new: None });
        }
    }
}
