//! The pieces of a load balancer.

use serde_json::{Value, json};

use super::network::network_of;
use super::{COMPUTE, global, regional, zonal};
use crate::backend::gcp::api::Link;
use crate::backend::gcp::resource::Shape::{AsIs, Text, Texts};
use crate::backend::gcp::resource::{ANY, Kind, Precedence, Update};
use crate::backend::gcp::step::{Step, stored, targets};
use crate::engine::{Failure, Result};

const IN_CAMEL_CASE: (&str, Precedence) = ("additional_settings", Precedence::OverInCamelCase);

pub const INSTANCE_GROUP: Kind = Kind {
    label: "instance group",
    collection: |step| zonal(step, "instanceGroups"),
    fields: &[("namedPorts", "named_ports", AsIs)],
    complete: |step, _, body| network_of(step).map(|network| body["network"] = network),
    updates: &[(
        &["namedPorts"],
        Update::Verb { verb: "setNamedPorts", sends: "namedPorts", fingerprint: Some("fingerprint") },
    )],
    ..COMPUTE
};

pub const HEALTH_CHECK: Kind = Kind {
    label: "health check",
    collection: |step| match protocol(step, "health_check_type").as_str() {
        "http" => global(step, "httpHealthChecks"),
        "https" => global(step, "httpsHealthChecks"),
        _ => global(step, "healthChecks"),
    },
    settings: IN_CAMEL_CASE,
    complete: |step, _, body| {
        let port = step.input("port").map(|port| port.parse::<u16>()).transpose();
        let port = port.map_err(|_| Failure::Fatal("`port` must be a number up to 65535".into()))?.unwrap_or(80);
        match protocol(step, "health_check_type").as_str() {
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
    collection: |step| global(step, "backendServices"),
    settings: IN_CAMEL_CASE,
    fields: &[("healthChecks", "health_check", Texts), ("protocol", "protocol", Text)],
    updates: &[(ANY, Update::Merge)],
    admits: |field, _, _| !matches!(field, "loadBalancingScheme" | "network"),
    ..COMPUTE
};

pub const REGION_BACKEND_SERVICE: Kind =
    Kind { label: "regional backend service", collection: |step| regional(step, "backendServices"), ..BACKEND_SERVICE };

pub const URL_MAP: Kind = Kind {
    label: "URL map",
    collection: |step| global(step, "urlMaps"),
    fields: &[("defaultService", "default_service", Text)],
    updates: &[(ANY, Update::Merge)],
    ..COMPUTE
};

pub const SSL_CERTIFICATE: Kind = Kind {
    label: "SSL certificate",
    collection: |step| global(step, "sslCertificates"),
    complete: |step, _, body| {
        for (field, input) in [("privateKey", "private_key"), ("certificate", "certificate")] {
            if let Some(pem) = step.text_file(input)?.or(step.mapping(input)?["data"].as_str().map(String::from)) {
                body[field] = pem.into();
            }
        }
        step.context.mask().learn_named(body);
        Ok(())
    },
    ..COMPUTE
};

pub const TARGET_PROXY: Kind = Kind {
    label: "target proxy",
    collection: |step| match protocol(step, "target_proxy_type").as_str() {
        "http" => global(step, "targetHttpProxies"),
        "https" => global(step, "targetHttpsProxies"),
        "tcp" => global(step, "targetTcpProxies"),
        _ => global(step, "targetSslProxies"),
    },
    fields: &[("sslCertificates", "ssl_certificate", Texts)],
    complete: |step, _, body| {
        let protocol = protocol(step, "target_proxy_type");
        if step.input("ssl_certificate").is_some() && matches!(protocol.as_str(), "http" | "tcp") {
            return Err(Failure::Fatal(format!("a proxy of type `{protocol}` takes no `ssl_certificate`")));
        }
        let (field, input) = if protocol.starts_with("http") { ("urlMap", "url_map") } else { ("service", "service") };
        if let Some(target) = step.input(input) {
            body[field] = target.into();
        }
        Ok(())
    },
    ..COMPUTE
};

pub const GLOBAL_FORWARDING_RULE: Kind = Kind {
    label: "global forwarding rule",
    collection: |step| global(step, "forwardingRules"),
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
    Kind { label: "forwarding rule", collection: |step| regional(step, "forwardingRules"), ..GLOBAL_FORWARDING_RULE };

fn protocol(step: &Step, input: &str) -> String {
    step.input(input).unwrap_or_else(|| "http".into())
}

fn add_target_and_scheme(step: &Step, _: &Link, body: &mut Value) -> Result<()> {
    let proxies = targets(step.this(), "forwarding_rule_connected_to_target_proxy");
    if let Some(proxy) = proxies.first().filter(|_| step.input("target_proxy").is_none()) {
        body["target"] = stored(proxy, "selfLink");
    }
    if let Some(scheme) = step.input("scheme") {
        body["loadBalancingScheme"] = scheme.to_uppercase().into();
    }
    Ok(())
}
