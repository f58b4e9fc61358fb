//! The pieces of a load balancer.

use serde_json::{Value, json};

use super::network::network_of;
use super::storage::SET_LABELS;
use super::{COMPUTE, global, regional, zonal};
use crate::backend::gcp::api::{Request, ResourcePath};
use crate::backend::gcp::context::{GcpContext, stored, targets};
use crate::backend::gcp::resource::Shape::{AsIs, Text, Texts};
use crate::backend::gcp::resource::{ANY, Edit, Kind, Precedence, Proposal, ResourceState, Update, in_place, replaced};
use crate::backend::gcp::values::{is_same, text};
use crate::sdk::changes::Effect;
use crate::sdk::json::{fields, items, pick};
use crate::sdk::{Error, Result};
use crate::yaml::Span;

const IN_CAMEL_CASE: (&str, Precedence) = ("additional_settings", Precedence::OverInCamelCase);
/// The fields of a proxy that have a method of their own.
const TARGET_PROXY_METHODS: [(&str, &str); 7] = [
    ("certificateMap", "setCertificateMap"),
    ("proxyHeader", "setProxyHeader"),
    ("quicOverride", "setQuicOverride"),
    ("service", "setBackendService"),
    ("sslCertificates", "setSslCertificates"),
    ("sslPolicy", "setSslPolicy"),
    ("urlMap", "setUrlMap"),
];

pub const INSTANCE_GROUP: Kind = Kind {
    label: "instance group",
    collection: |gcp| zonal(gcp, "instanceGroups"),
    fields: &[("namedPorts", "named_ports", AsIs)],
    complete: |gcp, _, body| network_of(gcp).map(|network| body["network"] = network),
    // It is that of the members, whatever was sent.
    unread: &["network"],
    changes: &[in_place(
        &["namedPorts"],
        Update::Verb { verb: "setNamedPorts", sends: "namedPorts", fingerprint: Some("fingerprint") },
    )],
    ..COMPUTE
};

pub const HEALTH_CHECK: Kind = Kind {
    label: "health check",
    collection: |gcp| match protocol(gcp, "health_check_type").as_str() {
        "http" => global(gcp, "httpHealthChecks"),
        "https" => global(gcp, "httpsHealthChecks"),
        _ => global(gcp, "healthChecks"),
    },
    settings: IN_CAMEL_CASE,
    complete: |gcp, path, body| {
        let port = gcp.input("port").map(|port| port.parse::<u16>()).transpose();
        let port = port.map_err(|_| Error::fatal("`port` must be a number up to 65535"))?.unwrap_or(80);
        match protocol(gcp, "health_check_type").as_str() {
            "https" if port == 80 && !means_port_80(gcp, path) => {}
            "http" | "https" => body["port"] = port.into(),
            other => {
                body["type"] = other.to_uppercase().into();
                body[format!("{other}HealthCheck")] = json!({"port": port});
            }
        }
        Ok(())
    },
    changes: &[in_place(ANY, Update::Merge)],
    ..COMPUTE
};

pub const BACKEND_SERVICE: Kind = Kind {
    label: "backend service",
    collection: |gcp| global(gcp, "backendServices"),
    settings: IN_CAMEL_CASE,
    fields: &[("healthChecks", "health_check", Texts), ("protocol", "protocol", Text)],
    changes: &[
        replaced(&["loadBalancingScheme", "network", "params"]),
        in_place(ANY, Update::Own(|edit| Box::pin(patch_service(edit)))),
    ],
    observe: |asked, found| {
        let is_ours = |backend: &&Value| [asked.sent, asked.wanted].iter().any(|body| has_backend(body, backend));
        found["backends"] = items(&found["backends"]).iter().filter(is_ours).cloned().collect();
    },
    ..COMPUTE
};

pub const REGION_BACKEND_SERVICE: Kind =
    Kind { label: "regional backend service", collection: |gcp| regional(gcp, "backendServices"), ..BACKEND_SERVICE };

pub const URL_MAP: Kind = Kind {
    label: "URL map",
    collection: |gcp| global(gcp, "urlMaps"),
    fields: &[("defaultService", "default_service", Text)],
    changes: &[in_place(ANY, Update::Merge)],
    ..COMPUTE
};

pub const TARGET_PROXY: Kind = Kind {
    label: "target proxy",
    collection: |gcp| match protocol(gcp, "target_proxy_type").as_str() {
        "http" => global(gcp, "targetHttpProxies"),
        "https" => global(gcp, "targetHttpsProxies"),
        "tcp" => global(gcp, "targetTcpProxies"),
        _ => global(gcp, "targetSslProxies"),
    },
    fields: &[("sslCertificates", "ssl_certificate", Texts)],
    complete: |gcp, _, body| {
        let protocol = protocol(gcp, "target_proxy_type");
        if gcp.input("ssl_certificate").is_some() && matches!(protocol.as_str(), "http" | "tcp") {
            return Err(Error::fatal(format!("a proxy of type `{protocol}` takes no `ssl_certificate`")));
        }
        let (field, input) = if protocol.starts_with("http") { ("urlMap", "url_map") } else { ("service", "service") };
        if let Some(target) = gcp.input(input) {
            body[field] = target.into();
        }
        Ok(())
    },
    changes: &[
        in_place(
            &["certificateMap", "proxyHeader", "quicOverride", "service", "sslCertificates", "sslPolicy", "urlMap"],
            Update::Requests(|edit| edit.fields.iter().map(|field| set_on_proxy(edit, field)).collect()),
        ),
        in_place(ANY, Update::Merge),
    ],
    judge: |Proposal { path, field, .. }| {
        let needs_patch = !TARGET_PROXY_METHODS.iter().any(|(known, _)| known == field);
        (needs_patch && !path.up(1).name().starts_with("targetHttp")).then_some(Effect::Replace)
    },
    ..COMPUTE
};

pub const GLOBAL_FORWARDING_RULE: Kind = Kind {
    label: "global forwarding rule",
    collection: |gcp| global(gcp, "forwardingRules"),
    fields: &[
        ("target", "target_proxy", Text),
        ("portRange", "port_range", Text),
        ("IPAddress", "ip_address", Text),
        ("ports", "ports", Texts),
        ("network", "network", Text),
        ("subnetwork", "subnet", Text),
        ("backendService", "backend_service", Text),
    ],
    complete: add_target_and_scheme,
    changes: &[
        SET_LABELS,
        in_place(&["target"], Update::verb("setTarget", "target")),
        in_place(
            &[
                "allowGlobalAccess",
                "allowPscGlobalAccess",
                "externalManagedBackendBucketMigrationState",
                "externalManagedBackendBucketMigrationTestingPercentage",
                "networkTier",
            ],
            Update::MergeEach,
        ),
    ],
    judge: |Proposal { field, from, to, .. }| {
        (*field == "target" && (from[field].is_null() || to[field].is_null())).then_some(Effect::Replace)
    },
    // Google writes one port as a range.
    observe: |asked, found| {
        let port = text(&asked.wanted["portRange"]);
        if found["portRange"] == format!("{port}-{port}") {
            found["portRange"] = port.into();
        }
    },
    ..COMPUTE
};

pub const FORWARDING_RULE: Kind =
    Kind { label: "forwarding rule", collection: |gcp| regional(gcp, "forwardingRules"), ..GLOBAL_FORWARDING_RULE };

/// The type's default is 80, for HTTPS too. That is sent only if the node itself says so, or if it always was.
fn means_port_80(gcp: &GcpContext, path: &ResourcePath) -> bool {
    let template = gcp.this().definition.template();
    let earlier = ResourceState::earlier(gcp, path).filter(|state| state.body["port"] == 80);
    // A revision that was read from the store no longer knows where anything was written.
    match template.properties.get("port").filter(|port| port.span != Span::NONE) {
        Some(port) => port.span.file == template.span.file || earlier.is_some_and(|state| !state.is_sent_as_written),
        None => earlier.is_some(),
    }
}

fn has_backend(service: &Value, backend: &Value) -> bool {
    items(&service["backends"]).iter().any(|own| is_same(&backend["group"], &own["group"]))
}

/// The backends that relationships have added stay.
async fn patch_service(edit: &Edit<'_>) -> Result<()> {
    let is_theirs = |backend: &&Value| !has_backend(edit.old, backend) && !has_backend(&edit.new, backend);
    let theirs = items(&edit.current["backends"]).iter().filter(is_theirs);
    let mut new = edit.new.clone();
    new["backends"] = items(&edit.new["backends"]).iter().chain(theirs).cloned().collect();
    let edit = Edit { new, fields: edit.fields.clone(), current: edit.current.clone(), ..*edit };
    edit.perform(edit.patch(edit.path)).await
}

fn set_on_proxy(edit: &Edit<'_>, field: &str) -> Request {
    let method = TARGET_PROXY_METHODS.iter().find(|(known, _)| *known == field).map_or("", |(_, method)| method);
    proxy_method(edit.path, method).body(pick(&fields(&edit.new), &[field]).into())
}

/// Google's paths for two methods of the HTTP and HTTPS proxies lack `global`.
pub fn proxy_method(proxy: &ResourcePath, method: &'static str) -> Request {
    let collection = proxy.up(1);
    if collection.name().starts_with("targetHttp") && ["setUrlMap", "setSslCertificates"].contains(&method) {
        return Request::verb(&proxy.first(2).join(&[collection.name(), proxy.name()]), method);
    }
    Request::verb(proxy, method)
}

fn protocol(gcp: &GcpContext, input: &str) -> String {
    gcp.input(input).unwrap_or_else(|| "http".into())
}

fn add_target_and_scheme(gcp: &GcpContext, _: &ResourcePath, body: &mut Value) -> Result<()> {
    let proxies = targets(gcp.this(), "forwarding_rule_connected_to_target_proxy");
    if gcp.input("target_proxy").is_none()
        && let Some(proxy) = proxies.first()
    {
        body["target"] = stored(proxy, "selfLink");
    }
    if let Some(scheme) = gcp.input("scheme") {
        body["loadBalancingScheme"] = scheme.to_uppercase().into();
    }
    Ok(())
}
