//! Cloud DNS zones and records.

use async_trait::async_trait;
use serde_json::{Value, json};

use crate::backend::gcp::api::{Api, ApiResult, Request, RequestId, ResourcePath, absent_if_not_found};
use crate::backend::gcp::context::{GcpContext, stored, targets};
use crate::backend::gcp::resource::{
    ANY, Asked, Edit, Kind, Naming, Protocol, Update, Wanted, in_place, listing, replaced,
};
use crate::backend::gcp::values::{pruned, text, texts};
use crate::sdk::{Error, Result};

pub const ZONE: Kind = Kind {
    label: "DNS zone",
    collection: |gcp| gcp.in_project(Api::Dns, &["managedZones"]),
    naming: Naming::OrNodeName,
    complete: |gcp, path, body| {
        let domain = gcp.input("dns_name").unwrap_or_else(|| path.name().into());
        body["name"] = path.name().into();
        body["dnsName"] = format!("{}.", domain.trim_end_matches('.')).into();
        body["description"] = body.get("description").cloned().unwrap_or("Cloudify generated DNS zone".into());
        Ok(())
    },
    holds_data: true,
    changes: &[
        in_place(
            &[
                "cloudLoggingConfig",
                "description",
                "dnssecConfig",
                "forwardingConfig",
                "labels",
                "peeringConfig",
                "privateVisibilityConfig",
            ],
            Update::Merge,
        ),
        replaced(&["dnsName", "reverseLookupConfig", "serviceDirectoryConfig", "visibility"]),
    ],
    ..Kind::PLAIN
};

/// Its path ends `managedZones/ZONE/rrsets/NAME/TYPE`.
pub const RECORD: Kind = Kind {
    label: "DNS record",
    several: Some(|gcp| Ok(vec![record(gcp)?])),
    publish: |gcp, _, found| {
        *found = json!({"name": short_name(gcp), "created": true});
        Ok(())
    },
    protocol: &Record,
    changes: &[in_place(ANY, Update::Own(|edit| Box::pin(replace_record(edit))))],
    observe: observe_record,
    ..Kind::PLAIN
};

fn short_name(gcp: &GcpContext) -> String {
    gcp.input("name").unwrap_or_else(|| gcp.this().node().to_string())
}

fn record(gcp: &GcpContext) -> Result<Wanted> {
    let zone = targets(gcp.this(), "dns_record_contained_in_zone").into_iter().next();
    let names = zone.map(|zone| (stored(&zone, "name"), stored(&zone, "dnsName")));
    let Some((Value::String(zone), Value::String(domain))) = names else {
        return Err(Error::fatal("a record needs a `dns_record_contained_in_zone` relationship to a zone"));
    };
    let mut data = texts(&gcp.inputs["resources"]);
    let sources = [
        ("dns_record_connected_to_instance", "/networkInterfaces/0/accessConfigs/0/natIP"),
        ("dns_record_connected_to_ip", "/address"),
    ];
    for (relationship, pointer) in sources {
        for target in targets(gcp.this(), relationship) {
            let address = Value::from(target.runtime_properties()).pointer(pointer).map(text);
            data.push(address.ok_or_else(|| Error::fatal(format!("`{}` has no external address", target.node())))?);
        }
    }
    let (name, kind) = (format!("{}.{domain}", short_name(gcp)), gcp.required("type")?);
    let path = gcp.in_project(Api::Dns, &["managedZones", &zone, "rrsets", &name, &kind])?;
    Ok(Wanted { path, body: pruned(&json!({"name": name, "type": kind, "ttl": gcp.inputs["ttl"], "rrdatas": data})) })
}

/// Google writes names in lower case, and puts text in quotes.
fn observe_record(asked: &Asked, found: &mut Value) {
    let (wanted, is_text) = (texts(&asked.wanted["rrdatas"]), found["type"] == "TXT");
    let as_wanted = |data: String| {
        let is_it =
            |one: &&String| if is_text { format!("\"{one}\"") == data } else { one.eq_ignore_ascii_case(&data) };
        wanted.iter().find(is_it).cloned().unwrap_or_else(|| data.clone())
    };
    found["rrdatas"] = texts(&found["rrdatas"]).into_iter().map(as_wanted).collect();
    found["name"] = asked.wanted["name"].clone();
}

/// One change, so that the name never goes unanswered.
async fn change(gcp: &GcpContext, path: &ResourcePath, old: Option<&Value>, new: Option<&Value>) -> ApiResult<()> {
    let body = pruned(&json!({"deletions": Vec::from_iter(old), "additions": Vec::from_iter(new)}));
    gcp.perform(Request::post(&path.up(3).join(&["changes"])).body(body)).await
}

async fn replace_record(edit: &Edit<'_>) -> Result<()> {
    Ok(change(edit.gcp, edit.path, Some(&edit.current), Some(&edit.new)).await?)
}

/// A record is found by listing its zone, and is written by a change of the zone.
struct Record;

#[async_trait]
impl Protocol for Record {
    async fn read(&self, gcp: &GcpContext, path: &ResourcePath) -> ApiResult<Option<Value>> {
        let (domain, kind) = (path.up(1), path.name());
        let listing = Request::get(&path.up(2)).query("name", domain.name()).query("type", kind);
        let sets = absent_if_not_found(gcp.google().list(listing, "rrsets").await)?.unwrap_or_default();
        Ok(sets.into_iter().find(|set| text(&set["name"]).eq_ignore_ascii_case(domain.name()) && set["type"] == kind))
    }

    async fn look(&self, gcp: &GcpContext, path: &ResourcePath) -> ApiResult<Option<Value>> {
        let name = format!("{} {}", path.up(1).name().to_lowercase(), path.name());
        match listing::listed(gcp, &path.up(2), &name).await? {
            None => self.read(gcp, path).await,
            found => Ok(found),
        }
    }

    async fn insert(&self, gcp: &GcpContext, wanted: &Wanted, _: &RequestId) -> ApiResult<()> {
        change(gcp, &wanted.path, None, Some(&wanted.body)).await
    }

    async fn delete(&self, gcp: &GcpContext, path: &ResourcePath) -> ApiResult<()> {
        match self.read(gcp, path).await? {
            Some(current) => change(gcp, path, Some(&current), None).await,
            None => Ok(()),
        }
    }
}
