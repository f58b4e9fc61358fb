//! Disks, snapshots and images.

use async_trait::async_trait;
use http::Method;
use serde_json::{Value, json};

use super::{COMPUTE, global, zonal};
use crate::backend::gcp::api::{Api, Cause, Error, Link, Request, RequestId, Result, absent_if_not_found};
use crate::backend::gcp::resource::Shape::Text;
use crate::backend::gcp::resource::{self, Kind, Naming, Protocol, Rest, Update, Wanted};
use crate::backend::gcp::step::{Step, store};
use crate::backend::gcp::values::{normalized, text};
use crate::engine::{Failure, Level};
use crate::state::Digest;

/// Stands in an image's body for the file's contents, so that a new file is a change. It is never sent.
const CONTENTS: &str = "contents";

pub const SET_LABELS: (&[&str], Update) =
    (&["labels"], Update::Verb { verb: "setLabels", sends: "labels", fingerprint: Some("labelFingerprint") });

pub const DISK: Kind = Kind {
    label: "disk",
    collection: |step| zonal(step, "disks"),
    fields: &[("sizeGb", "size", Text), ("sourceImage", "image", Text)],
    publish: |step, link, found| {
        let (boots, source) = (step.inputs["boot"] == true, &found["selfLink"]);
        let attachment = json!({"deviceName": link.name(), "boot": boots, "mode": "READ_WRITE", "autoDelete": false, "source": source});
        (found["gcp_disk"], found["resource_id"]) = (attachment.clone(), attachment);
        Ok(())
    },
    holds_data: true,
    updates: &[
        SET_LABELS,
        (
            &["sizeGb"],
            Update::Own(|edit| {
                Box::pin(async move {
                    let size = &edit.new["sizeGb"];
                    // `resize` may have made it larger already.
                    if gigabytes(&edit.current["sizeGb"]) >= gigabytes(size) {
                        return Ok(());
                    }
                    edit.perform(resizing(edit.link, size)).await
                })
            }),
        ),
    ],
    admits: |field, old, new| field != "sizeGb" || gigabytes(new) >= gigabytes(old),
    ..COMPUTE
};

const SNAPSHOT: Kind = Kind {
    label: "snapshot",
    collection: |step| global(step, "snapshots"),
    naming: Naming::Own(|step| Ok(normalized(&step.required("snapshot_name")?))),
    fields: &[("description", "snapshot_type", Text)],
    complete: |step, _, body| {
        body["sourceDisk"] = zonal(step, "disks")?.join(&[&step.required("disk_name")?]).to_string().into();
        Ok(())
    },
    protocol: &Snapshot,
    holds_data: true,
    ..COMPUTE
};

pub const IMAGE: Kind = Kind {
    label: "image",
    collection: |step| match step.properties.get("family") {
        Some(_) if step.is_external() => Ok(global(step, "images")?.join(&["family"])),
        _ => global(step, "images"),
    },
    naming: Naming::Own(|step| {
        let external = ["family", "resource_id"].iter().find_map(|name| step.properties.get(name));
        let external = external.filter(|_| step.is_external()).map(text);
        Ok(external.or(step.input("image_name")).unwrap_or_else(|| normalized(step.this().id().as_str())))
    }),
    complete: |step, link, body| {
        if let Some(bytes) = step.file("image_path") {
            let source = format!("https://storage.googleapis.com/{}/{}", link.project(), archive_name(link));
            body["rawDisk"] = json!({"source": source, "containerType": "TAR"});
            body[CONTENTS] = Digest::of(bytes).as_str().into();
        }
        Ok(())
    },
    protocol: &Image,
    updates: &[SET_LABELS],
    ..COMPUTE
};

fn gigabytes(size: &Value) -> u64 {
    text(size).parse().unwrap_or(0)
}

fn resizing(disk: &Link, size: &Value) -> Request {
    Request::verb(disk, "resize").body(json!({"sizeGb": text(size)}))
}

pub async fn resize(step: &Step) -> Result {
    let (disk, size) = (zonal(step, "disks")?.join(&[&step.required("name")?]), step.required("size_gb")?.into());
    if gigabytes(&step.google().get(&disk).await?["sizeGb"]) != gigabytes(&size) {
        step.google().perform(resizing(&disk, &size)).await?;
    }
    Ok(store(step.this(), &step.google().get(&disk).await?)?)
}

pub async fn take_snapshot(step: &Step) -> Result {
    let link = SNAPSHOT.link(step)?;
    if step.inputs["snapshot_incremental"] == true || step.input("disk_name").is_none() {
        step.context.log(Level::Info, "taking no snapshot: it is incremental, or the node has no `disk_name`");
        return Ok(());
    }
    resource::ensure(step, &SNAPSHOT, &SNAPSHOT.wanted_at(step, link)?).await
}

pub async fn delete_snapshot(step: &Step) -> Result {
    let link = SNAPSHOT.link(step)?;
    match resource::held(step, &SNAPSHOT)?.iter().find(|held| held.link == link) {
        _ if step.inputs["snapshot_incremental"] == true => Ok(()),
        Some(held) => resource::remove_one(step, &SNAPSHOT, held).await,
        // Snapshots outlive a reinstall, and the caller has named this one.
        None => absent_if_not_found(Snapshot.delete(step, &link).await).map(drop),
    }
}

/// A snapshot is made by a call on its disk.
struct Snapshot;

#[async_trait]
impl Protocol for Snapshot {
    async fn insert(&self, step: &Step, wanted: &Wanted, id: &RequestId) -> Result {
        let disk = Link::of_name(Api::Compute, &text(&wanted.body["sourceDisk"]));
        let body = json!({"name": wanted.body["name"], "description": wanted.body["description"]});
        step.google().perform(Request::verb(&disk, "createSnapshot").body(body).id(id)).await.map(drop)
    }
}

/// An image is made from an archive in the bucket that is named after the project.
struct Image;

fn archive_name(image: &Link) -> String {
    format!("{}.tar.gz", image.name())
}

impl Image {
    async fn delete_archive(step: &Step, image: &Link) -> Result {
        let archive = Link::new(Api::Storage, &["b", image.project(), "o", &archive_name(image)]);
        match step.google().send(&Request::new(Method::DELETE, &archive)).await {
            // The plugin never asked for this permission, so an account may well lack it.
            Err(Error::Refused(refusal)) if refusal.cause == Cause::Forbidden => {
                step.context.log(Level::Warning, format!("leaving the image's archive: {}", refusal.message));
                Ok(())
            }
            outcome => absent_if_not_found(outcome).map(drop),
        }
    }
}

#[async_trait]
impl Protocol for Image {
    async fn insert(&self, step: &Step, wanted: &Wanted, id: &RequestId) -> Result {
        let Wanted { link, body } = wanted;
        let mut body = body.clone();
        let has_archive = body.as_object_mut().and_then(|fields| fields.shift_remove(CONTENTS)).is_some();
        if let Some(bytes) = step.file("image_path") {
            step.google().progress(format!("uploading {}", archive_name(link)));
            let bucket = Request::post(&Link::new(Api::Upload, &["b", link.project(), "o"]));
            let upload = bucket.query("uploadType", "media").query("name", archive_name(link)).upload(bytes.clone());
            step.google().send(&upload).await?;
        }
        let outcome = Rest::Post.insert(step, &Wanted { link: link.clone(), body }, id).await;
        if has_archive && matches!(&outcome, Err(Error::Refused(refusal)) if refusal.is_clean || refusal.is_final) {
            Image::delete_archive(step, link).await.map_err(Failure::from)?;
        }
        outcome
    }

    async fn delete(&self, step: &Step, link: &Link) -> Result {
        let is_uploaded = |held: &resource::Held| held.link == *link && held.body.get(CONTENTS).is_some();
        if resource::held(step, &IMAGE)?.iter().any(is_uploaded) {
            Image::delete_archive(step, link).await?;
        }
        Rest::Post.delete(step, link).await
    }
}
