//! SSL certificates. Google cannot change one, so ctl makes another and moves the proxies to it, which keep serving.

use async_trait::async_trait;
use serde_json::{Value, json};

use super::balancing::proxy_method;
use super::{COMPUTE, global};
use crate::backend::gcp::api::{ApiResult, Request, RequestId, ResourcePath};
use crate::backend::gcp::context::GcpContext;
use crate::backend::gcp::resource::{self, ANY, Edit, Kind, Protocol, Rest, Update, Wanted, in_place};
use crate::backend::gcp::values::{is_same, normalized, text};
use crate::sdk::Result;
use crate::sdk::json::items;
use crate::state::Digest;

pub const SSL_CERTIFICATE: Kind = Kind {
    label: "SSL certificate",
    collection: |gcp| global(gcp, "sslCertificates"),
    complete: |gcp, _, body| {
        for (field, input) in [("privateKey", "private_key"), ("certificate", "certificate")] {
            if let Some(pem) = gcp.text_file(input)?.or(gcp.mapping(input)?["data"].as_str().map(String::from)) {
                body[field] = pem.into();
            }
        }
        gcp.context.mask().learn_named(body);
        Ok(())
    },
    protocol: &Certificate,
    is_renamed_in_place: true,
    changes: &[in_place(ANY, Update::Own(|edit| Box::pin(renew(edit))))],
    unread: &["privateKey"],
    ..COMPUTE
};

/// A stand-in serves while the name is free. The node does not name it, so it is removed when the step ends.
async fn renew(edit: &Edit<'_>) -> Result<()> {
    let (gcp, mut body) = (edit.gcp, edit.new.clone());
    let name = normalized(&format!("{}-next-{:.6}", edit.path.name(), Digest::of(body.to_string().as_bytes())));
    body["name"] = name.as_str().into();
    let stand_in = Wanted { path: edit.path.up(1).join(&[&name]), body };
    resource::ensure(gcp, edit.kind, &stand_in).await?;
    move_proxies(gcp, edit.path, &stand_in.path).await?;
    Rest::Post.delete(gcp, edit.path).await?;
    let renewed = Wanted { path: edit.path.clone(), body: edit.new.clone() };
    Ok(Rest::Post.insert(gcp, &renewed, &RequestId::random()).await?)
}

async fn move_proxies(gcp: &GcpContext, from: &ResourcePath, to: &ResourcePath) -> ApiResult<()> {
    let [old, new] = [from, to].map(|path| Value::from(path.to_string()));
    for collection in ["targetHttpsProxies", "targetSslProxies"].map(|name| from.up(2).join(&[name])) {
        for proxy in gcp.google().list(Request::get(&collection), "items").await? {
            let served = items(&proxy["sslCertificates"]);
            if served.iter().any(|one| is_same(one, &old)) {
                let others = served.iter().filter(|one| !is_same(one, &new));
                let served: Vec<_> = others.map(|one| if is_same(one, &old) { &new } else { one }).collect();
                let request = proxy_method(&collection.join(&[&text(&proxy["name"])]), "setSslCertificates");
                gcp.perform(request.body(json!({"sslCertificates": served}))).await?;
            }
        }
    }
    Ok(())
}

/// A certificate that the node has dropped hands its proxies to the one that it names now.
struct Certificate;

#[async_trait]
impl Protocol for Certificate {
    async fn insert(&self, gcp: &GcpContext, wanted: &Wanted, id: &RequestId) -> ApiResult<()> {
        Rest::Post.insert(gcp, wanted, id).await
    }

    async fn delete(&self, gcp: &GcpContext, path: &ResourcePath) -> ApiResult<()> {
        let heir = ResourcePath::of_reference(&text(&gcp.stored("selfLink")), "");
        if let Some(heir) = heir.filter(|heir| heir != path && heir.project() == path.project())
            && self.read(gcp, &heir).await?.is_some()
        {
            move_proxies(gcp, path, &heir).await?;
        }
        Rest::Post.delete(gcp, path).await
    }
}
