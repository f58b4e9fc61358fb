//! Cloud Monitoring groups, uptime checks and time series.

use async_trait::async_trait;
use http::Method;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::backend::gcp::api::{Api, ApiResult, Request, RequestId, ResourcePath};
use crate::backend::gcp::context::{GcpContext, store, stored};
use crate::backend::gcp::resource::Shape::{AsIs, Text};
use crate::backend::gcp::resource::{
    ANY, Edit, Kind, Naming, Precedence, Protocol, Update, Wanted, in_place, listing, replaced,
};
use crate::backend::gcp::values::text;
use crate::sdk::Result;
use crate::sdk::json::overlay;

const NOTE: &str = "gcp monitoring";

/// Google chooses the name, so the path ends in the instance's id, and the runtime property `name` has the real one.
const NAMED_BY_GOOGLE: Kind = Kind {
    naming: Naming::Own(|gcp| Ok(gcp.this().id().to_string())),
    publish: |_, _, found| {
        *found = json!({"name": found["name"]});
        Ok(())
    },
    ..Kind::PLAIN
};

pub const GROUP: Kind = Kind {
    label: "monitoring group",
    collection: |gcp| in_project(gcp, "groups"),
    fields: &[
        ("displayName", "display_name", Text),
        ("parentName", "parent_name", Text),
        ("filter", "filter_name", Text),
        ("isCluster", "is_cluster", AsIs),
    ],
    protocol: &Listed("group"),
    changes: &[in_place(ANY, Update::Requests(put))],
    ..NAMED_BY_GOOGLE
};

pub const UPTIME_CHECK: Kind = Kind {
    label: "uptime check",
    collection: |gcp| in_project(gcp, "uptimeCheckConfigs"),
    settings: ("uptime_check_config", Precedence::Under),
    protocol: &Listed("uptimeCheckConfigs"),
    changes: &[
        replaced(&["checkerType", "monitoredResource", "resourceGroup", "syntheticMonitor"]),
        in_place(ANY, Update::Requests(|edit| vec![edit.masked(&path_of(&edit.current["name"]))])),
    ],
    unread: &["name"],
    ..NAMED_BY_GOOGLE
};

fn in_project(gcp: &GcpContext, collection: &str) -> Result<ResourcePath> {
    let project = gcp.input("project_id").map_or_else(|| gcp.config.project.clone(), Ok)?;
    Ok(ResourcePath::new(Api::Monitoring, &["projects", &project, collection]))
}

fn path_of(name: &Value) -> ResourcePath {
    ResourcePath::of_name(Api::Monitoring, &text(name))
}

fn put(edit: &Edit<'_>) -> Vec<Request> {
    let mut body = json!({"name": edit.current["name"]});
    overlay(&mut body, &edit.new);
    vec![Request::new(Method::PUT, &path_of(&edit.current["name"])).body(body)]
}

pub async fn write_time_series(gcp: &GcpContext) -> Result<()> {
    let request = Request::post(&in_project(gcp, "timeSeries")?).body(gcp.mapping("time_series")?);
    gcp.google().send(&request).await?;
    Ok(())
}

/// How to recognise what a create made, should its reply be lost.
#[derive(Serialize, Deserialize)]
struct Lookout {
    display_name: Value,
    /// Those that had this display name beforehand.
    others: Vec<Value>,
}

/// A resource that Google names, and that a listing finds again. This is the field that has the listed items.
struct Listed(&'static str);

impl Listed {
    async fn namesakes(&self, gcp: &GcpContext, path: &ResourcePath, display_name: &Value) -> ApiResult<Vec<Value>> {
        let all = gcp.google().list(Request::get(&path.up(1)), self.0).await?;
        Ok(all.into_iter().filter(|one| one["displayName"] == *display_name).collect())
    }
}

#[async_trait]
impl Protocol for Listed {
    async fn read(&self, gcp: &GcpContext, path: &ResourcePath) -> ApiResult<Option<Value>> {
        if let name @ Value::String(_) = gcp.stored("name") {
            return gcp.google().find(&path_of(&name)).await;
        }
        let Some(Ok(Lookout { display_name, mut others })) = gcp.this().note(NOTE).map(serde_json::from_value) else {
            return Ok(None);
        };
        let _guard = gcp.lock(&path.up(1)).await?;
        others.extend(gcp.context.instances().iter().map(|instance| stored(instance, "name")));
        let found =
            self.namesakes(gcp, path, &display_name).await?.into_iter().find(|one| !others.contains(&one["name"]));
        store(gcp.this(), &json!({"name": found.as_ref().map(|found| &found["name"])}))?;
        Ok(found)
    }

    async fn look(&self, gcp: &GcpContext, _: &ResourcePath) -> ApiResult<Option<Value>> {
        match gcp.stored("name") {
            Value::Null => Ok(None),
            name => listing::look_up(gcp, &path_of(&name)).await,
        }
    }

    async fn insert(&self, gcp: &GcpContext, wanted: &Wanted, _: &RequestId) -> ApiResult<()> {
        let (collection, display_name) = (wanted.path.up(1), wanted.body["displayName"].clone());
        let _guard = gcp.lock(&collection).await?;
        let others = self.namesakes(gcp, &wanted.path, &display_name).await?;
        let lookout = Lookout { display_name, others: others.iter().map(|other| other["name"].clone()).collect() };
        store(gcp.this(), &json!({"name": null}))?;
        gcp.this().set_note(NOTE, Some(json!(lookout)))?;
        gcp.context.flush().await?;
        let made = gcp.google().send(&Request::post(&collection).body(wanted.body.clone()).once()).await?;
        store(gcp.this(), &json!({"name": made["name"]}))?;
        Ok(gcp.this().set_note(NOTE, None)?)
    }

    async fn delete(&self, gcp: &GcpContext, path: &ResourcePath) -> ApiResult<()> {
        let Some(found) = self.read(gcp, path).await? else { return Ok(()) };
        gcp.google().send(&Request::new(Method::DELETE, &path_of(&found["name"]))).await.map(drop)
    }
}
