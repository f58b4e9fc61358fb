//! Disks, snapshots and images.

use async_trait::async_trait;
use http::Method;
use serde_json::{Value, json};

use super::{COMPUTE, global, zonal};
use crate::backend::gcp::api::{
    Api, ApiError, ApiResult, Cause, Request, RequestId, ResourcePath, absent_if_not_found,
};
use crate::backend::gcp::context::{GcpContext, store};
use crate::backend::gcp::resource::Shape::Text;
use crate::backend::gcp::resource::{
    self, Edit, Kind, Naming, Protocol, ResourceState, Rest, Row, Update, Wanted, in_place, replaced,
};
use crate::backend::gcp::values::{is_same, normalized, text};
use crate::engine::Level;
use crate::sdk::Result;
use crate::sdk::changes::Effect;
use crate::sdk::json::{fields, items, pick};
use crate::state::Digest;

/// Stands in an image's body for the file's contents, so that a new file is a change. It is never sent.
const CONTENTS: &str = "contents";

pub const SET_LABELS: Row =
    in_place(&["labels"], Update::Verb { verb: "setLabels", sends: "labels", fingerprint: Some("labelFingerprint") });
/// Google shows the image that a family meant, and nothing once a source is deleted.
const SOURCES: &[&str] = &["sourceImage", "sourceSnapshot", "sourceDisk", "rawDisk", CONTENTS];

pub const DISK: Kind = Kind {
    label: "disk",
    collection: |gcp| zonal(gcp, "disks"),
    fields: &[("sizeGb", "size", Text), ("sourceImage", "image", Text)],
    publish: |gcp, path, found| {
        let (boots, source) = (gcp.inputs["boot"] == true, &found["selfLink"]);
        let attachment = json!({"deviceName": path.name(), "boot": boots, "mode": "READ_WRITE", "autoDelete": false, "source": source});
        (found["gcp_disk"], found["resource_id"]) = (attachment.clone(), attachment);
        Ok(())
    },
    holds_data: true,
    changes: &[
        SET_LABELS,
        in_place(&["sizeGb"], Update::Requests(|edit| vec![resizing(edit.path, &edit.new["sizeGb"])])),
        in_place(&["accessMode", "provisionedIops", "provisionedThroughput"], Update::Requests(update_disk)),
        in_place(&["resourcePolicies"], Update::Requests(exchange_policies)),
        replaced(&[
            "description",
            "diskEncryptionKey",
            "physicalBlockSizeBytes",
            "sourceDisk",
            "sourceImage",
            "sourceSnapshot",
            "type",
        ]),
    ],
    judge: |proposal| {
        let shrinks = gigabytes(&proposal.to["sizeGb"]) < gigabytes(&proposal.from["sizeGb"]);
        (proposal.field == "sizeGb" && shrinks).then_some(Effect::Replace)
    },
    unread: SOURCES,
    // One that was made larger, by `resize` or by hand, has the size that is asked for.
    observe: |asked, found| {
        let [sent, wanted, actual] = [asked.sent, asked.wanted, found].map(|body| gigabytes(&body["sizeGb"]));
        if (sent..=actual).contains(&wanted) {
            found["sizeGb"] = asked.wanted["sizeGb"].clone();
        }
    },
    ..COMPUTE
};

const SNAPSHOT: Kind = Kind {
    label: "snapshot",
    collection: |gcp| global(gcp, "snapshots"),
    naming: Naming::Own(|gcp| Ok(normalized(&gcp.required("snapshot_name")?))),
    fields: &[("description", "snapshot_type", Text)],
    complete: |gcp, _, body| {
        body["sourceDisk"] = zonal(gcp, "disks")?.join(&[&gcp.required("disk_name")?]).to_string().into();
        Ok(())
    },
    protocol: &Snapshot,
    holds_data: true,
    ..COMPUTE
};

pub const IMAGE: Kind = Kind {
    label: "image",
    collection: |gcp| match gcp.properties.get("family") {
        Some(_) if gcp.is_external() => Ok(global(gcp, "images")?.join(&["family"])),
        _ => global(gcp, "images"),
    },
    naming: Naming::Own(|gcp| {
        let external = ["family", "resource_id"].iter().find_map(|name| gcp.properties.get(name));
        Ok(match external {
            Some(name) if gcp.is_external() => text(name),
            _ => gcp.input("image_name").unwrap_or_else(|| normalized(gcp.this().id().as_str())),
        })
    }),
    complete: |gcp, path, body| {
        if let Some(bytes) = gcp.file("image_path") {
            let source = format!("https://storage.googleapis.com/{}/{}", path.project(), archive_name(path));
            body["rawDisk"] = json!({"source": source, "containerType": "TAR"});
            body[CONTENTS] = Digest::of(bytes).as_str().into();
        }
        Ok(())
    },
    protocol: &Image,
    changes: &[SET_LABELS, in_place(&["architecture", "description", "family"], Update::Merge)],
    unread: SOURCES,
    ..COMPUTE
};

pub fn gigabytes(size: &Value) -> u64 {
    text(size).parse().unwrap_or(0)
}

pub fn resizing(disk: &ResourcePath, size: &Value) -> Request {
    Request::verb(disk, "resize").body(json!({"sizeGb": text(size)}))
}

/// What is taken out of the blueprint stays as it is.
fn update_disk(edit: &Edit<'_>) -> Vec<Request> {
    let body = pick(&fields(&edit.new), &edit.fields);
    let request =
        body.keys().fold(Request::new(Method::PATCH, edit.path), |request, field| request.query("paths", field));
    Vec::from_iter((!body.is_empty()).then(|| request.body(body.into())))
}

/// For a disk or a machine. Google takes one policy in a request.
pub fn exchange_policies(edit: &Edit<'_>) -> Vec<Request> {
    let (current, new) = (items(&edit.current["resourcePolicies"]), items(&edit.new["resourcePolicies"]));
    let gone = current.iter().filter(|has| !new.iter().any(|wanted| is_same(has, wanted)));
    let added = new.iter().filter(|wanted| !current.iter().any(|has| is_same(has, wanted)));
    let request = |verb, policy| Request::verb(edit.path, verb).body(json!({"resourcePolicies": [policy]}));
    let gone = gone.map(|policy| request("removeResourcePolicies", policy));
    gone.chain(added.map(|policy| request("addResourcePolicies", policy))).collect()
}

pub async fn resize(gcp: &GcpContext) -> Result<()> {
    let (disk, size) = (zonal(gcp, "disks")?.join(&[&gcp.required("name")?]), gcp.required("size_gb")?.into());
    if gigabytes(&gcp.google().get(&disk).await?["sizeGb"]) != gigabytes(&size) {
        gcp.perform(resizing(&disk, &size)).await?;
    }
    store(gcp.this(), &gcp.google().get(&disk).await?)
}

pub async fn take_snapshot(gcp: &GcpContext) -> Result<()> {
    let path = SNAPSHOT.path(gcp)?;
    if gcp.inputs["snapshot_incremental"] == true || gcp.input("disk_name").is_none() {
        gcp.context.log(Level::Info, "taking no snapshot: it is incremental, or the node has no `disk_name`");
        return Ok(());
    }
    resource::ensure(gcp, &SNAPSHOT, &SNAPSHOT.wanted_at(gcp, path)?).await
}

pub async fn delete_snapshot(gcp: &GcpContext) -> Result<()> {
    let path = SNAPSHOT.path(gcp)?;
    match resource::claimed(gcp, &SNAPSHOT)?.iter().find(|state| state.path == path) {
        _ if gcp.inputs["snapshot_incremental"] == true => Ok(()),
        Some(state) => resource::remove_one(gcp, &SNAPSHOT, state).await,
        // Snapshots outlive a reinstall, and the caller has named this one.
        None => Ok(absent_if_not_found(Snapshot.delete(gcp, &path).await).map(drop)?),
    }
}

/// A snapshot is made by a call on its disk.
struct Snapshot;

#[async_trait]
impl Protocol for Snapshot {
    async fn insert(&self, gcp: &GcpContext, wanted: &Wanted, id: &RequestId) -> ApiResult<()> {
        let disk = ResourcePath::of_name(Api::Compute, &text(&wanted.body["sourceDisk"]));
        let body = json!({"name": wanted.body["name"], "description": wanted.body["description"]});
        gcp.perform(Request::verb(&disk, "createSnapshot").body(body).id(id)).await
    }
}

/// An image is made from an archive in the bucket that is named after the project.
struct Image;

fn archive_name(image: &ResourcePath) -> String {
    format!("{}.tar.gz", image.name())
}

impl Image {
    async fn delete_archive(gcp: &GcpContext, image: &ResourcePath) -> ApiResult<()> {
        let archive = ResourcePath::new(Api::Storage, &["b", image.project(), "o", &archive_name(image)]);
        match gcp.google().send(&Request::new(Method::DELETE, &archive)).await {
            // The plugin never asked for this permission, so an account may well lack it.
            Err(ApiError::Refused(refusal)) if refusal.cause == Cause::Forbidden => {
                gcp.context.log(Level::Warning, format!("leaving the image's archive: {refusal}"));
                Ok(())
            }
            outcome => absent_if_not_found(outcome).map(drop),
        }
    }
}

#[async_trait]
impl Protocol for Image {
    /// Families cannot be listed.
    async fn look(&self, gcp: &GcpContext, path: &ResourcePath) -> ApiResult<Option<Value>> {
        if path.up(1).name() == "family" { self.read(gcp, path).await } else { Rest::Post.look(gcp, path).await }
    }

    async fn insert(&self, gcp: &GcpContext, wanted: &Wanted, id: &RequestId) -> ApiResult<()> {
        let Wanted { path, body } = wanted;
        let mut body = body.clone();
        let has_archive = body.as_object_mut().and_then(|fields| fields.shift_remove(CONTENTS)).is_some();
        if let Some(bytes) = gcp.file("image_path") {
            gcp.context.progress(format!("uploading {}", archive_name(path)));
            let bucket = Request::post(&ResourcePath::new(Api::Upload, &["b", path.project(), "o"]));
            let upload = bucket.query("uploadType", "media").query("name", archive_name(path)).upload(bytes.clone());
            gcp.google().send(&upload).await?;
        }
        let outcome = Rest::Post.insert(gcp, &Wanted { path: path.clone(), body }, id).await;
        if has_archive && matches!(&outcome, Err(ApiError::Refused(refusal)) if refusal.is_clean || refusal.is_final) {
            Image::delete_archive(gcp, path).await.map_err(ApiError::without_verdict)?;
        }
        outcome
    }

    async fn delete(&self, gcp: &GcpContext, path: &ResourcePath) -> ApiResult<()> {
        let is_uploaded = |state: &ResourceState| state.path == *path && state.body.get(CONTENTS).is_some();
        if resource::claimed(gcp, &IMAGE)?.iter().any(is_uploaded) {
            Image::delete_archive(gcp, path).await?;
        }
        Rest::Post.delete(gcp, path).await
    }
}
