//! A download is trusted, signed in and tried again as curl would have it.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use axum::http::{HeaderMap, StatusCode};
use serde_json::json;

use super::create_by;
use crate::support::{Running, Sandbox, Server};

/// Serves `a.sh` under the certificate that a plain `openssl req -x509` makes with these options.
fn serve_self_signed(dev: &Sandbox, options: &str) -> (Running, String) {
    dev.write("a.sh", "echo over tls");
    let certify =
        format!("req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout key.pem -out cert.pem {options}");
    Running::start(dev.program("openssl").args(certify.split(' '))).wait().success();
    dev.file(
        "serve.py",
        "
        import http.server, pathlib, ssl
        server = http.server.HTTPServer(('127.0.0.1', 0), http.server.SimpleHTTPRequestHandler)
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain('cert.pem', 'key.pem')
        server.socket = context.wrap_socket(server.socket, server_side=True)
        pathlib.Path('port').write_text(str(server.server_port))
        print('ready', flush=True)
        server.serve_forever()",
    );
    let mut server = Running::start(dev.program("python3").arg("serve.py"));
    server.wait_for("ready", 1);
    (server, format!("https://127.0.0.1:{}/a.sh", dev.read("port")))
}

#[test]
fn a_self_signed_server_is_trusted_by_its_own_certificate_as_far_as_curl_trusts_it() {
    for (options, is_trusted) in [
        ("-subj /CN=test -addext subjectAltName=IP:127.0.0.1", true),
        ("-subj /CN=127.0.0.1", true),
        ("-subj /CN=127.0.0.1 -addext subjectAltName=IP:127.0.0.2", false),
        ("-subj /CN=127.0.0.1 -addext extendedKeyUsage=clientAuth", false),
    ] {
        let dev = Sandbox::new();
        let (_server, url) = serve_self_signed(&dev, options);
        let of_curl = Running::start(dev.program("curl").args(["-fsS", "--cacert", "cert.pem", &url])).wait();
        assert_eq!(of_curl.status == Some(0), is_trusted, "{options}: {}", of_curl.stderr);
        let status = i32::from(!is_trusted);
        create_by(&dev, &url);
        dev.ctl("install").status(1).says("certificate");
        for variable in ["REQUESTS_CA_BUNDLE", "SSL_CERT_FILE"] {
            Running::start(dev.command(&["install", "-d", variable]).env(variable, "cert.pem")).wait().status(status);
        }
        create_by(
            &dev,
            &json!({"implementation": url, "inputs": {"ssl_cert_content": dev.read("cert.pem")}}).to_string(),
        );
        dev.ctl("install").status(status);
    }
}

#[test]
fn a_download_signs_in_by_netrc_outlasts_a_busy_server_and_needs_no_authorities_for_http() {
    let asked = Arc::new(AtomicUsize::new(0));
    let serve = move |headers: HeaderMap| {
        std::future::ready(match headers.get("authorization") {
            _ if asked.fetch_add(1, Ordering::SeqCst) < 3 => Err(StatusCode::TOO_MANY_REQUESTS),
            Some(login) if login == "Basic bWU6d29yZA==" => Ok("echo signed in"),
            _ => Err(StatusCode::UNAUTHORIZED),
        })
    };
    let (mut dev, site) = (Sandbox::new(), Server::start(axum::Router::new().fallback(serve)));
    dev.write("../home/.netrc", "machine 127.0.0.1 login me password word\n");
    dev.set("SSL_CERT_FILE", "/dev/null");
    dev.set("SSL_CERT_DIR", dev.outside("tmp"));
    create_by(&dev, &format!("{}/a.sh", site.url));
    dev.ctl("install").success().says("signed in");
}
