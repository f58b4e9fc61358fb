//! Which proxy leads to an API server, by Go's rules, which kubectl and helm follow.

use std::net::IpAddr;

use ipnet::IpNet;
use url::{Host, Url};

use crate::sdk::environment::variable;

/// `given` is the kubeconfig's `proxy-url`, which beats the environment. The error never quotes a proxy's password.
pub(super) fn proxy_to(server: &Url, given: Option<&str>) -> Result<Option<Url>, String> {
    let either = |name: &str| variable(name).or_else(|| variable(&name.to_lowercase()));
    let (source, address) = match given {
        Some(given) => ("proxy-url", given.to_string()),
        None => {
            let source = if server.scheme() == "https" { "HTTPS_PROXY" } else { "HTTP_PROXY" };
            match either(source) {
                Some(address) if !is_direct(server, &either("NO_PROXY").unwrap_or_default()) => (source, address),
                _ => return Ok(None),
            }
        }
    };
    let address = if address.contains("://") { address } else { format!("http://{address}") };
    let proxy = Url::parse(&address).ok().filter(|url| ["http", "https", "socks5", "socks5h"].contains(&url.scheme()));
    proxy.map(Some).ok_or_else(|| format!("`{source}` is not the address of an HTTP, HTTPS or SOCKS5 proxy"))
}

fn is_direct(server: &Url, exceptions: &str) -> bool {
    let (name, address): (&str, Option<IpAddr>) = match server.host() {
        Some(Host::Ipv4(address)) => ("", Some(address.into())),
        Some(Host::Ipv6(address)) => ("", Some(address.into())),
        _ => (server.host_str().unwrap_or_default(), None),
    };
    let matches = |entry: &str| {
        if let Ok(network) = entry.parse::<IpNet>() {
            return address.is_some_and(|address| network.contains(&address));
        }
        let (host, port) = match entry.rsplit_once(':') {
            Some((host, port)) if !host.contains(':') || host.ends_with(']') => {
                (host.trim_matches(['[', ']']), Some(port))
            }
            _ => (entry, None),
        };
        let is_host = match (host.parse::<IpAddr>(), host.strip_prefix('*').filter(|rest| rest.starts_with('.'))) {
            (Ok(listed), _) => address == Some(listed),
            (_, Some(domain)) => name.ends_with(domain),
            _ if host.starts_with('.') => name.ends_with(host),
            _ => !host.is_empty() && (name == host || name.ends_with(&format!(".{host}"))),
        };
        entry == "*" || is_host && port.is_none_or(|port| port.parse().ok() == server.port_or_known_default())
    };
    let is_local = name == "localhost" || address.is_some_and(|address| address.is_loopback());
    is_local || exceptions.to_lowercase().split(',').map(str::trim).any(matches)
}

#[cfg(test)]
mod tests {
    #[test]
    fn no_proxy_is_read_as_go_reads_it() {
        for (server, exceptions, is_direct) in [
            ("api.example.com", "other, Example.com,", true),
            ("example.com", "example.com", true),
            ("example.com", ".example.com,*.example.com", false),
            ("api.example.com", "*.example.com", true),
            ("badexample.com", "example.com", false),
            ("example.com", "example.com:443", true),
            ("example.com:6443", "example.com:443", false),
            ("10.1.2.3", "10.0.0.0/8", true),
            ("10.1.2.3", ",3,.3", false),
            ("[fd00::1]:6443", "[fd00::1]:6443", true),
            ("[fd00::1]", "fd00::1", true),
            ("anything", "a,*", true),
            ("localhost", "", true),
            ("127.0.0.2", "", true),
        ] {
            let server = format!("https://{server}").parse().unwrap();
            assert_eq!(super::is_direct(&server, exceptions), is_direct, "{server} under {exceptions}");
        }
    }
}
