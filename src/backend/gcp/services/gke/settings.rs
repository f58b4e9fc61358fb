//! The settings of a cluster that the plugin makes nodes of.

use async_trait::async_trait;
use http::Method;
use serde_json::{Value, json};

use super::{cluster_of, perform_locked};
use crate::backend::gcp::api::{ApiResult, Request, RequestId, ResourcePath};
use crate::backend::gcp::context::GcpContext;
use crate::backend::gcp::resource::Shape::{AsIs, Text};
use crate::backend::gcp::resource::{
    self, ANY, Existing, Kind, Naming, Precedence, Protocol, Update, Wanted, in_place, listing,
};
use crate::sdk::Result;
use crate::sdk::json::overlay;

/// Its path is the cluster's with `settings/NAME` added, and its body is that of the call that sets it.
const SETTING: Kind = Kind {
    collection: |gcp| Ok(cluster_of(gcp)?.join(&["settings"])),
    settings: ("", Precedence::Under),
    publish: |_, path, found| {
        *found = json!({"cluster_id": path.after("clusters")});
        Ok(())
    },
    existing: Existing::Overwrite,
    changes: &[in_place(ANY, Update::Again)],
    observe: |_, cluster| {
        let addons = json!({"desiredAddonsConfig": cluster["addonsConfig"]});
        let as_sent = json!({"enabled": cluster["legacyAbac"]["enabled"], "update": addons});
        overlay(cluster, &as_sent);
    },
    ..Kind::PLAIN
};

pub const MONITORING: Kind = Kind {
    label: "cluster monitoring",
    naming: Naming::Own(|_| Ok("service".into())),
    fields: &[("monitoringService", "monitoring_service", Text)],
    protocol: &Setting { verb: Some("setMonitoring"), off: || json!({"monitoringService": "none"}) },
    ..SETTING
};

pub const LEGACY_ABAC: Kind = Kind {
    label: "cluster authorization",
    naming: Naming::Own(|_| Ok("legacyAbac".into())),
    fields: &[("enabled", "enabled", AsIs)],
    protocol: &Setting { verb: Some("setLegacyAbac"), off: || json!({"enabled": false}) },
    ..SETTING
};

pub const POLICY_ADDON: Kind = Kind {
    label: "cluster add-on",
    naming: Naming::Own(|_| Ok("networkPolicyConfig".into())),
    complete: |_, _, body| {
        overlay(body, &policy_addon(false));
        Ok(())
    },
    protocol: &Setting { verb: None, off: || policy_addon(true) },
    ..SETTING
};

pub const NETWORK_POLICY: Kind = Kind {
    label: "cluster setting",
    naming: Naming::Own(|_| Ok("networkPolicy".into())),
    fields: &[("networkPolicy", "network_policy_config", AsIs)],
    protocol: &Setting {
        verb: Some("setNetworkPolicy"),
        off: || json!({"networkPolicy": {"enabled": false, "provider": "PROVIDER_UNSPECIFIED"}}),
    },
    ..SETTING
};

fn policy_addon(is_disabled: bool) -> Value {
    json!({"update": {"desiredAddonsConfig": {"networkPolicyConfig": {"disabled": is_disabled}}}})
}

/// A setting of a cluster. Deleting it sends the body that `off` gives.
struct Setting {
    /// With none, it is a PUT of the cluster.
    verb: Option<&'static str>,
    off: fn() -> Value,
}

impl Setting {
    async fn set(&self, gcp: &GcpContext, path: &ResourcePath, body: Value) -> ApiResult<()> {
        let cluster = path.cluster();
        let request =
            self.verb.map_or_else(|| Request::new(Method::PUT, &cluster), |verb| Request::verb(&cluster, verb));
        perform_locked(gcp, path, request.body(body)).await
    }
}

#[async_trait]
impl Protocol for Setting {
    async fn read(&self, gcp: &GcpContext, path: &ResourcePath) -> ApiResult<Option<Value>> {
        gcp.google().find(&path.cluster()).await
    }

    async fn look(&self, gcp: &GcpContext, path: &ResourcePath) -> ApiResult<Option<Value>> {
        listing::look_up(gcp, &path.cluster()).await
    }

    async fn insert(&self, gcp: &GcpContext, wanted: &Wanted, _: &RequestId) -> ApiResult<()> {
        self.set(gcp, &wanted.path, wanted.body.clone()).await
    }

    async fn delete(&self, gcp: &GcpContext, path: &ResourcePath) -> ApiResult<()> {
        self.set(gcp, path, (self.off)()).await
    }
}

/// Google keeps the add-on while the policy is enforced, and `stop` may have been skipped.
pub async fn disable_policy_addon(gcp: &GcpContext) -> Result<()> {
    resource::remove(gcp, &NETWORK_POLICY).await?;
    resource::remove(gcp, &POLICY_ADDON).await
}
