//! Cloud DNS zones and records.

use async_trait::async_trait;
use serde_json::{Value, json};

use crate::backend::gcp::api::{Api, Link, Request, RequestId, Result, absent_if_not_found};
use crate::backend::gcp::resource::{ANY, Kind, Naming, Protocol, Update, Wanted};
use crate::backend::gcp::step::{Step, stored, targets};
use crate::backend::gcp::values::{pruned, text, texts};
use crate::engine::{self, Failure};

pub const ZONE: Kind = Kind {
    label: "DNS zone",
    collection: |step| step.in_project(Api::Dns, &["managedZones"]),
    naming: Naming::OrNodeName,
    complete: |step, link, body| {
        let domain = step.input("dns_name").unwrap_or_else(|| link.name().into());
        body["name"] = link.name().into();
        body["dnsName"] = format!("{}.", domain.trim_end_matches('.')).into();
        body["description"] = body.get("description").cloned().unwrap_or("Cloudify generated DNS zone".into());
        Ok(())
    },
    updates: &[(&["description", "labels"], Update::Merge)],
    ..Kind::PLAIN
};

/// Its link ends `managedZones/ZONE/rrsets/NAME/TYPE`.
pub const RECORD: Kind = Kind {
    label: "DNS record",
    several: Some(|step| Ok(vec![record(step)?])),
    publish: |step, _, found| {
        *found = json!({"name": short_name(step), "created": true});
        Ok(())
    },
    protocol: &Record,
    updates: &[(ANY, Update::Own(|edit| Box::pin(change(edit.step, edit.link, Some(&edit.current), Some(edit.new)))))],
    ..Kind::PLAIN
};

fn short_name(step: &Step) -> String {
    step.input("name").unwrap_or_else(|| step.this().node().to_string())
}

fn record(step: &Step) -> engine::Result<Wanted> {
    let zone = targets(step.this(), "dns_record_contained_in_zone").into_iter().next();
    let names = zone.map(|zone| (stored(&zone, "name"), stored(&zone, "dnsName")));
    let Some((Value::String(zone), Value::String(domain))) = names else {
        return Err(Failure::Fatal("a record needs a `dns_record_contained_in_zone` relationship to a zone".into()));
    };
    let mut data = texts(&step.inputs["resources"]);
    let sources = [
        ("dns_record_connected_to_instance", "/networkInterfaces/0/accessConfigs/0/natIP"),
        ("dns_record_connected_to_ip", "/address"),
    ];
    for (relationship, pointer) in sources {
        for target in targets(step.this(), relationship) {
            let address = Value::from(target.runtime_properties()).pointer(pointer).map(text);
            data.push(address.ok_or_else(|| Failure::Fatal(format!("`{}` has no external address", target.node())))?);
        }
    }
    let (name, kind) = (format!("{}.{domain}", short_name(step)), step.required("type")?);
    let link = step.in_project(Api::Dns, &["managedZones", &zone, "rrsets", &name, &kind])?;
    Ok(Wanted { link, body: pruned(&json!({"name": name, "type": kind, "ttl": step.inputs["ttl"], "rrdatas": data})) })
}

/// One change, so that the name never goes unanswered.
async fn change(step: &Step, link: &Link, old: Option<&Value>, new: Option<&Value>) -> Result {
    let body = pruned(&json!({"deletions": Vec::from_iter(old), "additions": Vec::from_iter(new)}));
    step.google().perform(Request::post(&link.up(3).join(&["changes"])).body(body)).await.map(drop)
}

struct Record;

#[async_trait]
impl Protocol for Record {
    async fn read(&self, step: &Step, link: &Link) -> Result<Option<Value>> {
        let (owner, kind) = (link.up(1), link.name());
        let listing = Request::get(&link.up(2)).query("name", owner.name()).query("type", kind);
        let sets = absent_if_not_found(step.google().list(listing, "rrsets").await)?.unwrap_or_default();
        Ok(sets.into_iter().find(|set| text(&set["name"]).eq_ignore_ascii_case(owner.name()) && set["type"] == kind))
    }

    async fn insert(&self, step: &Step, wanted: &Wanted, _: &RequestId) -> Result {
        change(step, &wanted.link, None, Some(&wanted.body)).await
    }

    async fn delete(&self, step: &Step, link: &Link) -> Result {
        match self.read(step, link).await? {
            Some(current) => change(step, link, Some(&current), None).await,
            None => Ok(()),
        }
    }
}
