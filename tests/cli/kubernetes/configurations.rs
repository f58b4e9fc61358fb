//! Kubeconfigs and proxy variables, run through kubectl and through ctl. Both come by the same way as the same user,
//! or both refuse.

use std::collections::BTreeSet;

use base64::Engine;

use super::*;
use crate::support::{Running, lab, write_program};

/// Without extensions, OpenSSL 3.0 signs a certificate of X.509 version 1. Later ones must be told to.
const CERTIFY: &str = r#"
    set -e
    new="openssl req -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes"
    sign="openssl x509 -req -CA ca.crt -CAkey ca.key"
    $new -x509 -subj /CN=ca -keyout ca.key -out ca.crt
    echo subjectAltName=IP:127.0.0.1,DNS:front.invalid >names
    $new -subj /CN=common.invalid -keyout server.key | $sign -extfile names -out server.crt
    $new -subj /CN=me -keyout me.key | $sign -out me.crt
    openssl x509 -in me.crt -text | grep -q 'Version: 1' ||
      openssl req -new -x509v1 -key me.key -subj /CN=me -CA ca.crt -CAkey ca.key -config /dev/null -out me.crt
    $new -x509 -subj /CN=stranger -keyout stranger.key -out stranger.crt"#;

struct Front {
    dev: Dev,
    port: String,
    proxy: String,
    _server: Running,
}

impl Front {
    fn start() -> Front {
        let mut dev = Dev::with_nodes(&config_map("a", "1", ""));
        let config = dev.path("config");
        dev.set("KUBECONFIG", config);
        Running::start(dev.program("sh").args(["-c", CERTIFY])).wait().success();
        let mut server = dev.program("python3");
        server.envs(["LAB_KUBE_SERVER", "LAB_KUBE_CA", "LAB_KUBE_CERT", "LAB_KUBE_KEY"].map(|name| (name, lab(name))));
        let mut server = Running::start(server.args(["-c", include_str!("front.py")]));
        server.wait_for("ready", 1);
        let ports = dev.read("ports");
        let (port, proxy) = ports.split_once(' ').unwrap();
        Front { port: port.into(), proxy: format!("127.0.0.1:{proxy}"), dev, _server: server }
    }

    /// `cluster` adds to the usual fields, or overrides them.
    fn configure(&self, cluster: &Value, user: &Value) {
        let mut config = crate::support::cluster::kubeconfig("", "");
        let mut fields =
            json!({"server": format!("https://127.0.0.1:{}", self.port), "certificate-authority": "ca.crt"});
        fields.as_object_mut().unwrap().extend(cluster.as_object().unwrap().clone());
        (config["clusters"][0]["cluster"], config["users"][0]["user"]) = (fields, user.clone());
        self.dev.write("config", config.to_string());
    }

    /// Whether each client got through, and what the front and the proxy saw of it. kubectl is the first.
    fn try_both(&self, variables: &[(&str, &str)]) -> [(bool, BTreeSet<String>); 2] {
        let (mut kubectl, id) = (self.dev.program("kubectl"), crate::support::cluster::unique("d"));
        kubectl.args(["get", "--raw", "/version"]);
        [kubectl, self.dev.command(&["install", "--timeout", "5", "-d", &id])].map(|mut client| {
            let ran = Running::start(client.envs(variables.iter().copied())).wait().never_says("panicked");
            (ran.status == Some(0), self.dev.trace().into_iter().collect())
        })
    }

    #[track_caller]
    fn compare(&self, cluster: &Value, user: &Value, variables: &[(&str, &str)], gets_through: bool) {
        self.configure(cluster, user);
        let [of_kubectl, of_ctl] = self.try_both(variables);
        assert_eq!((of_kubectl.0, &of_ctl), (gets_through, &of_kubectl), "{cluster} {user} {variables:?}");
    }
}

#[test]
fn kubeconfigs_mean_what_they_do_to_kubectl() {
    let front = Front::start();
    let dev = &front.dev;
    let wrapped = |name| {
        let encoded = base64::engine::general_purpose::STANDARD.encode(dev.read(name));
        encoded.as_bytes().chunks(76).map(|line| format!("{}\n", str::from_utf8(line).unwrap())).collect::<String>()
    };
    dev.write("token", "from-the-file\n");
    let credential =
        r#"{"apiVersion": "client.authentication.k8s.io/v1", "kind": "ExecCredential", "status": {"token": "%s"}}"#;
    let interactive = r#"$(echo "$KUBERNETES_EXEC_INFO" | grep -o 'interactive":[a-z]*' | tr -d '"')"#;
    let plugin = format!("#!/bin/sh\necho >>runs\nprintf '{credential}' \"$1-{interactive}\"\n");
    write_program(&dev.path("issue"), &plugin);
    let exec = |command: &str, mode: &str| json!({"apiVersion": "client.authentication.k8s.io/v1", "command": command, "args": ["issued"], "interactiveMode": mode});
    let (usual, token) = (json!({}), json!({"token": "written"}));
    for (cluster, user, gets_through) in [
        (&usual, token.clone(), true),
        (&usual, json!({"token": "written", "tokenFile": "token"}), true),
        (&usual, json!({"tokenFile": "absent"}), false),
        (&usual, json!({"token": "two\nlines"}), false),
        (&usual, json!({"token": "written", "as": "another"}), true),
        (&usual, json!({"username": "me", "password": "word"}), true),
        (&usual, json!({"client-certificate": "me.crt", "client-key": "me.key"}), true),
        (&usual, json!({"client-certificate-data": wrapped("me.crt"), "client-key-data": wrapped("me.key")}), true),
        (&usual, json!({"exec": exec("./issue", "IfAvailable")}), true),
        (&usual, json!({"exec": exec("./issue", "Never"), "token": "written"}), true),
        (&usual, json!({"exec": exec("./issue", "Always")}), false),
        (&json!({"certificate-authority": null, "certificate-authority-data": wrapped("ca.crt")}), token.clone(), true),
        (&json!({"certificate-authority": null, "insecure-skip-tls-verify": true}), token.clone(), true),
        (&json!({"certificate-authority": "server.crt"}), token.clone(), true),
        (&json!({"certificate-authority": "stranger.crt"}), token.clone(), false),
        (&json!({"certificate-authority": null}), token.clone(), false),
        (&json!({"tls-server-name": "front.invalid"}), token.clone(), true),
        (&json!({"tls-server-name": "common.invalid"}), token.clone(), false),
    ] {
        front.compare(cluster, &user, &[], gets_through);
    }
    assert_eq!(dev.read("runs").len(), 2, "the plugin runs once for each client");

    let mut missing = exec("absent-plugin", "Never");
    missing["installHint"] = "get it from the intranet".into();
    front.configure(&usual, &json!({"exec": missing}));
    dev.ctl("install -d other").status(1).says("`absent-plugin` is not installed; get it from the intranet");
}

#[test]
fn proxy_variables_mean_what_they_do_to_kubectl() {
    let front = Front::start();
    let (url, token) = (format!("http://{}", front.proxy), json!({"token": "written"}));
    let with_login = format!("http://me:p%40ss@{}", front.proxy);
    // This address leads to the loopback, and yet is not one that Go spares a proxy.
    let far = json!({"server": format!("https://0.0.0.0:{}", front.port), "tls-server-name": "front.invalid"});
    let mut own_proxy = far.clone();
    own_proxy["proxy-url"] = url.as_str().into();
    let (with_port, named) = (format!("0.0.0.0:{}", front.port), json!({"server": "https://front.invalid"}));
    for (cluster, variables) in [
        (&json!({}), &[("HTTPS_PROXY", &*url)][..]),
        (&far, &[("HTTPS_PROXY", &url)]),
        (&far, &[("https_proxy", &front.proxy)]),
        (&far, &[("HTTP_PROXY", &url)]),
        (&far, &[("HTTPS_PROXY", &with_login), ("NO_PROXY", "localhost,,0.0.0.0:1")]),
        (&far, &[("HTTPS_PROXY", &url), ("NO_PROXY", "other, 0.0.0.0,")]),
        (&far, &[("HTTPS_PROXY", &url), ("no_proxy", "0.0.0.0/8")]),
        (&far, &[("HTTPS_PROXY", &url), ("NO_PROXY", &with_port)]),
        (&far, &[("HTTPS_PROXY", &url), ("NO_PROXY", "*")]),
        (&named, &[("HTTPS_PROXY", &url), ("NO_PROXY", ".front.invalid,ront.invalid")]),
        (&own_proxy, &[("NO_PROXY", "*")]),
    ] {
        front.compare(cluster, &token, variables, true);
    }
}

#[test]
fn a_renewed_oidc_token_is_written_back_so_that_kubectl_stays_logged_in() {
    let front = Front::start();
    let config = json!({
        "idp-issuer-url": format!("https://127.0.0.1:{}", front.port),
        "idp-certificate-authority": front.dev.path("ca.crt"),
        "client-id": "kubectl",
        "refresh-token": "first",
    });
    front.configure(&json!({}), &json!({"auth-provider": {"name": "oidc", "config": config}}));
    front.dev.ctl("install").success();
    let of_ctl: BTreeSet<_> = front.dev.trace().into_iter().collect();
    assert!(front.dev.read("config").contains("refresh-token: firstx\n"));
    assert_eq!(front.try_both(&[]), [(true, of_ctl.clone()), (true, of_ctl)]);
}
