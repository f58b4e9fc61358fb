//! The pieces of a load balancer.

use serde_json::{Value, json};

use super::network::network_of;
use super::{COMPUTE, global, regional, zonal};
use crate::backend::gcp::api::ResourcePath;
use crate::backend::gcp::context::{GcpContext, stored, targets};
use crate::backend::gcp::resource::Shape::{AsIs, Text, Texts};
use crate::backend::gcp::resource::{ANY, Kind, Precedence, Update};
use crate::sdk::{Error, Result};

const IN_CAMEL_CASE: (&str, Precedence) = ("additional_settings", Precedence::OverInCamelCase);

pub const INSTANCE_GROUP: Kind = Kind {
    label: "instance group",
    collection: |gcp| zonal(gcp, "instanceGroups"),
    fields: &[("namedPorts", "named_ports", AsIs)],
    complete: |gcp, _, body| network_of(gcp).map(|network| body["network"] = network),
    updates: &[(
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
    complete: |gcp, _, body| {
        let port = gcp.input("port").map(|port| port.parse::<u16>()).transpose();
        let port = port.map_err(|_| Error::fatal("`port` must be a number up to 65535"))?.unwrap_or(80);
        match protocol(gcp, "health_check_type").as_str() {
            "http" | "https" => body["port"] = port.into(),
            other => {
                body["type"] = other.to_uppercase().into();
                body[format!("{other}HealthCheck")] = json!({"port": port});
            }
        }
        Ok(())
    },
    updates: &[(ANY, Update::Merge)],
    ..COMPUTE
};

pub const BACKEND_SERVICE: Kind = Kind {
    label: "backend service",
    collection: |gcp| global(gcp, "backendServices"),
    settings: IN_CAMEL_CASE,
    fields: &[("healthChecks", "health_check", Texts), ("protocol", "protocol", Text)],
    updates: &[(ANY, Update::Merge)],
    admits: |field, _, _| !matches!(field, "loadBalancingScheme" | "network"),
    ..COMPUTE
};

pub const REGION_BACKEND_SERVICE: Kind =
    Kind { label: "regional backend service", collection: |gcp| regional(gcp, "backendServices"), ..BACKEND_SERVICE };

pub const URL_MAP: Kind = Kind {
    label: "URL map",
    collection: |gcp| global(gcp, "urlMaps"),
    fields: &[("defaultService", "default_service", Text)],
    updates: &[(ANY, Update::Merge)],
    ..COMPUTE
};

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
    ..COMPUTE
};

pub const FORWARDING_RULE: Kind =
    Kind { label: "forwarding rule", collection: |gcp| regional(gcp, "forwardingRules"), ..GLOBAL_FORWARDING_RULE };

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
