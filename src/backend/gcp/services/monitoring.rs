//! Cloud Monitoring groups, uptime checks and time series.

use async_trait::async_trait;
use http::Method;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::backend::gcp::api::{Api, Link, Request, RequestId, Result};
use crate::backend::gcp::resource::Shape::{AsIs, Text};
use crate::backend::gcp::resource::{ANY, Edit, Kind, Naming, Precedence, Protocol, Update, Wanted};
use crate::backend::gcp::step::{Step, store, stored};
use crate::backend::gcp::values::{overlay, text};
use crate::engine;

const NOTE: &str = "gcp monitoring";

/// Google chooses the name, so the link ends in the instance's id, and the runtime property `name` has the real one.
const NAMED_BY_GOOGLE: Kind = Kind {
    naming: Naming::Own(|step| Ok(step.this().id().to_string())),
    publish: |_, _, found| {
        *found = json!({"name": found["name"]});
        Ok(())
    },
    ..Kind::PLAIN
};

pub const GROUP: Kind = Kind {
    label: "monitoring group",
    collection: |step| in_project(step, "groups"),
    fields: &[
        ("displayName", "display_name", Text),
        ("parentName", "parent_name", Text),
        ("filter", "filter_name", Text),
        ("isCluster", "is_cluster", AsIs),
    ],
    protocol: &Listed("group"),
    updates: &[(ANY, Update::Own(|edit| Box::pin(put(edit))))],
    ..NAMED_BY_GOOGLE
};

pub const UPTIME_CHECK: Kind = Kind {
    label: "uptime check",
    collection: |step| in_project(step, "uptimeCheckConfigs"),
    settings: ("uptime_check_config", Precedence::Under),
    protocol: &Listed("uptimeCheckConfigs"),
    ..NAMED_BY_GOOGLE
};

fn in_project(step: &Step, collection: &str) -> engine::Result<Link> {
    let project = step.input("project_id").map_or_else(|| step.config.project.clone(), Ok)?;
    Ok(Link::new(Api::Monitoring, &["projects", &project, collection]))
}

fn link_of(name: &Value) -> Link {
    Link::of_name(Api::Monitoring, &text(name))
}

async fn put(edit: &Edit<'_>) -> Result {
    let mut body = json!({"name": edit.current["name"]});
    overlay(&mut body, edit.new);
    edit.perform(Request::new(Method::PUT, &link_of(&edit.current["name"])).body(body)).await
}

pub async fn write_time_series(step: &Step) -> Result {
    let request = Request::post(&in_project(step, "timeSeries")?).body(step.mapping("time_series")?);
    step.google().send(&request).await.map(drop)
}

/// How to recognise what a create made, should its reply be lost.
#[derive(Serialize, Deserialize)]
struct Lookout {
    display_name: Value,
    /// Those that had this display name beforehand.
    others: Vec<Value>,
}

/// With the field of a listing that has the items.
struct Listed(&'static str);

impl Listed {
    async fn namesakes(&self, step: &Step, link: &Link, display_name: &Value) -> Result<Vec<Value>> {
        let all = step.google().list(Request::get(&link.up(1)), self.0).await?;
        Ok(all.into_iter().filter(|one| one["displayName"] == *display_name).collect())
    }
}

#[async_trait]
impl Protocol for Listed {
    async fn read(&self, step: &Step, link: &Link) -> Result<Option<Value>> {
        if let name @ Value::String(_) = step.stored("name") {
            return step.google().find(&link_of(&name)).await;
        }
        let Some(Ok(Lookout { display_name, mut others })) = step.this().note(NOTE).map(serde_json::from_value) else {
            return Ok(None);
        };
        let _turn = step.turn(&link.up(1)).await;
        others.extend(step.context.instances().iter().map(|instance| stored(instance, "name")));
        let found =
            self.namesakes(step, link, &display_name).await?.into_iter().find(|one| !others.contains(&one["name"]));
        store(step.this(), &json!({"name": found.as_ref().map(|found| &found["name"])}))?;
        Ok(found)
    }

    async fn insert(&self, step: &Step, wanted: &Wanted, _: &RequestId) -> Result {
        let (collection, display_name) = (wanted.link.up(1), wanted.body["displayName"].clone());
        let _turn = step.turn(&collection).await;
        let others = self.namesakes(step, &wanted.link, &display_name).await?;
        let lookout = Lookout { display_name, others: others.iter().map(|other| other["name"].clone()).collect() };
        store(step.this(), &json!({"name": null}))?;
        step.this().set_note(NOTE, Some(json!(lookout)))?;
        step.context.flush().await?;
        let made = step.google().send(&Request::post(&collection).body(wanted.body.clone()).once()).await?;
        store(step.this(), &json!({"name": made["name"]}))?;
        Ok(step.this().set_note(NOTE, None)?)
    }

    async fn delete(&self, step: &Step, link: &Link) -> Result {
        let Some(found) = self.read(step, link).await? else { return Ok(()) };
        step.google().send(&Request::new(Method::DELETE, &link_of(&found["name"]))).await.map(drop)
    }
}
