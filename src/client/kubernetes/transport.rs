//! Builds the HTTP client for one context of a kubeconfig: its proxy, its TLS and its headers.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use http::{HeaderValue, Uri, header};
use hyper_rustls::{FixedServerNameResolver, HttpsConnectorBuilder};
use hyper_util::client::legacy::connect::proxy::{SocksV5, Tunnel};
use hyper_util::client::legacy::connect::{Connect, HttpConnector};
use hyper_util::rt::{TokioExecutor, TokioTimer};
use kube::client::ConfigExt;
use percent_encoding::percent_decode_str;
use rustls::pki_types::ServerName;
use serde::Deserialize;
use serde_json::Value;
use tower::{BoxError, ServiceBuilder};
use tower_http::decompression::DecompressionLayer;
use url::Url;

use super::proxy::proxy_to;
use crate::engine::explain;
use crate::state::tls::{self, Authorities, ClientCertificate, NameCheck};

const AGENT: &str = concat!("ctl/", env!("CARGO_PKG_VERSION"));
const KEEPALIVE: std::time::Duration = std::time::Duration::from_secs(10);
const CONNECT_TIMEOUT: std::time::Duration = std::time::Duration::from_secs(10);

/// The `cluster` of a kubeconfig, with its files embedded.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "kebab-case")]
struct Endpoint {
    certificate_authority_data: Option<String>,
    insecure_skip_tls_verify: bool,
    tls_server_name: Option<String>,
    proxy_url: Option<String>,
    disable_compression: bool,
}

pub(super) struct Transport {
    pub client: kube::Client,
    /// Without its login.
    pub proxy: Option<Url>,
}

/// An `auth-provider` may run a program here, and block.
pub(super) fn build(server: &str, cluster: &Value, user: &Value) -> Result<Transport, String> {
    let mistyped =
        |error: serde_path_to_error::Error<_>| format!("`{}` of the kubeconfig has the wrong type", error.path());
    let endpoint: Endpoint = serde_path_to_error::deserialize(cluster).map_err(mistyped)?;
    let (url, uri) = Url::parse(server).ok().zip(server.parse::<Uri>().ok()).ok_or("its server is not a URL")?;
    let mut config = kube::Config::new(uri);
    config.auth_info = serde_path_to_error::deserialize(user).map_err(mistyped)?;
    config.disable_compression = endpoint.disable_compression;
    config.headers.push((header::USER_AGENT, HeaderValue::from_static(AGENT)));
    if user["token"].as_str().is_some_and(|token| HeaderValue::from_str(token).is_err()) {
        return Err("its token has a line break, or another character that no token has".into());
    }

    let mut tcp = HttpConnector::new();
    tcp.enforce_http(false);
    tcp.set_nodelay(true);
    // A watch that was open while the machine slept would otherwise stay silent for ever.
    tcp.set_keepalive(Some(KEEPALIVE));
    tcp.set_keepalive_interval(Some(KEEPALIVE / 2));
    tcp.set_keepalive_retries(Some(3));
    tcp.set_connect_timeout(Some(CONNECT_TIMEOUT));
    let mut secure = HttpsConnectorBuilder::new().with_tls_config(endpoint.tls(user)?).https_or_http();
    if let Some(name) = endpoint.tls_server_name.clone() {
        let name = ServerName::try_from(name).map_err(|_| "`tls-server-name` is not a host's name")?;
        secure = secure.with_server_name_resolver(FixedServerNameResolver::new(name));
    }
    let secure = secure.enable_http1();
    let Some(mut proxy) = proxy_to(&url, endpoint.proxy_url.as_deref())? else {
        return Ok(Transport { client: client(secure.wrap_connector(tcp), &config)?, proxy: None });
    };

    let login = take_login(&mut proxy);
    let address: Uri = proxy.as_str().parse().map_err(|_| "the proxy's address is not a URL")?;
    let client = if proxy.scheme().starts_with("socks") {
        let mut socks = SocksV5::new(address, tcp);
        if let Some((user, password)) = login {
            socks = socks.with_auth(user, password);
        }
        client(secure.wrap_connector(socks), &config)?
    } else {
        // Go trusts an HTTPS proxy as it does the server.
        let to_proxy = HttpsConnectorBuilder::new().with_tls_config(endpoint.tls(user)?).https_or_http();
        let mut tunnel = Tunnel::new(address, to_proxy.enable_http1().wrap_connector(tcp));
        if let Some((user, password)) = login {
            let basic = format!("Basic {}", STANDARD.encode(format!("{user}:{password}")));
            tunnel = tunnel.with_auth(basic.parse().map_err(|error| explain(&error))?);
        }
        client(secure.wrap_connector(tunnel), &config)?
    };
    Ok(Transport { client, proxy: Some(proxy) })
}

fn take_login(proxy: &mut Url) -> Option<(String, String)> {
    let decoded = |text| percent_decode_str(text).decode_utf8_lossy().into_owned();
    let login = (decoded(proxy.username()), decoded(proxy.password().unwrap_or_default()));
    proxy.set_username("").and_then(|()| proxy.set_password(None)).ok()?;
    (!login.0.is_empty()).then_some(login)
}

fn client(
    connector: impl Connect + Clone + Send + Sync + 'static,
    config: &kube::Config,
) -> Result<kube::Client, String> {
    let http = hyper_util::client::legacy::Client::builder(TokioExecutor::new())
        .pool_timer(TokioTimer::new())
        .build(connector);
    let service = ServiceBuilder::new()
        .layer(config.base_uri_layer())
        .layer(DecompressionLayer::new().gzip(!config.disable_compression))
        .option_layer(config.auth_layer().map_err(|error| super::api::describe(&error))?)
        .layer(config.extra_headers_layer().map_err(|error| explain(&error))?)
        .map_err(BoxError::from)
        .service(http);
    Ok(kube::Client::new(service, "default"))
}

impl Endpoint {
    fn tls(&self, user: &Value) -> Result<rustls::ClientConfig, String> {
        let authorities = match &self.certificate_authority_data {
            _ if self.insecure_skip_tls_verify => Authorities::Anyone,
            Some(data) => {
                let found = tls::certificates(&decode("certificate-authority-data", data)?);
                Authorities::Only(found.map_err(|why| format!("the certificate authority cannot be used: {why}"))?)
            }
            None => Authorities::SystemAnd(Vec::new()),
        };
        let part = |name| user[name].as_str().map(|data| decode(name, data)).transpose();
        let own = match (part("client-certificate-data")?, part("client-key-data")?) {
            (Some(chain), key) => Some(ClientCertificate { key: key.unwrap_or_else(|| chain.clone()), chain }),
            (None, _) => None,
        };
        tls::client_config(authorities, NameCheck::AlternativeNames, own.as_ref())
    }
}

/// `base64` breaks its output into lines, and YAML may fold those into spaces.
pub(super) fn decode(name: &str, data: &str) -> Result<Vec<u8>, String> {
    STANDARD.decode(data.split_whitespace().collect::<String>()).map_err(|_| format!("`{name}` is not base64"))
}
