//! Every way to configure the client.

use axum::http::{HeaderMap, StatusCode};
use axum::routing::post;
use base64::Engine;
use serde_json::json;

use super::*;
use crate::support::cluster::kubeconfig;
use crate::support::{Server, lab, write_program};

/// With no kubeconfig of its own to fall back on.
fn homeless() -> Dev {
    let mut dev = Dev::new();
    dev.unset("KUBECONFIG");
    dev
}

fn configured(name: &str, configuration: Value, authentication: Value) -> String {
    let client = json!({"configuration": configuration, "authentication": authentication});
    config_map(name, "1", &format!("client_config: {client}"))
}

fn with_user(user: Value) -> Value {
    let mut kubeconfig = kubeconfig(&lab("LAB_KUBE_SERVER"), "");
    kubeconfig["users"][0]["user"] = user;
    kubeconfig
}

fn script(dev: &Dev, name: &str, body: &str) -> Value {
    write_program(&dev.path(name), &format!("#!/bin/sh\n{body}\n"));
    let env = json!([{"name": "ISSUED", "value": lab("LAB_KUBE_TOKEN")}]);
    with_user(json!({"exec": {"apiVersion": "client.authentication.k8s.io/v1", "command": dev.path(name), "env": env}}))
}

#[test]
fn kubeconfigs_and_api_options_work_as_files_and_as_contents() {
    let (dev, host, token) = (homeless(), lab("LAB_KUBE_SERVER"), lab("LAB_KUBE_TOKEN"));
    let pem = |name| std::fs::read_to_string(lab(name)).unwrap();
    let plain = kubeconfig(&host, &token);
    dev.write("conf/admin", with_user(json!({"client-certificate": "me.crt", "client-key": "me.key"})).to_string());
    for (path, name) in [("conf/me.crt", "LAB_KUBE_CERT"), ("conf/me.key", "LAB_KUBE_KEY"), ("ca.crt", "LAB_KUBE_CA")] {
        dev.write(path, pem(name));
    }
    dev.write("../home/elsewhere", plain.to_string());
    let credential =
        r#"{"apiVersion": "client.authentication.k8s.io/v1", "kind": "ExecCredential", "status": {"token": "%s"}}"#;
    let variants = [
        json!({"blueprint_file_name": "conf/admin"}),
        json!({"manager_file_path": "~/elsewhere"}),
        json!({"file_content": plain, "api_options": {"api_key": "ignored-beside-a-kubeconfig"}}),
        json!({"file_content": plain.to_string().replace('"', "'").replace("':", "': ")}),
        json!({"file_content": script(&dev, "issue", &format!("printf '{credential}' \"$ISSUED\""))}),
        json!({"api_options": {"host": format!("{host}/"), "api_key": token, "ssl_ca_cert": pem("LAB_KUBE_CA")}}),
        json!({"api_options": {"host": host, "api_key": token, "verify_ssl": false}}),
        json!({"api_options": {"host": host, "api_key": token, "verify_ssl": "false"}}),
        json!({"api_options": {"host": host, "ssl_ca_cert": "ca.crt", "cert_file": lab("LAB_KUBE_CERT"), "key_file": pem("LAB_KUBE_KEY")}}),
    ];
    let nodes =
        variants.iter().enumerate().map(|(at, variant)| configured(&format!("c{at}"), variant.clone(), json!({})));
    dev.nodes(&nodes.collect::<String>());
    dev.ctl("install").success().says("is not verified").never_says(&token);
    assert_eq!(dev.ns.names("cm").len(), variants.len());
    dev.assert_not_stored(pem("LAB_KUBE_KEY").lines().nth(1).unwrap());
    std::fs::remove_dir_all(dev.path("conf")).unwrap();
    dev.ctl("uninstall").success();
    assert_eq!(dev.ns.names("cm"), NONE);
}

#[test]
fn a_master_beats_the_nodes_own_configuration_and_its_credential_is_not_compared() {
    let dev = homeless();
    let options =
        json!({"host": lab("LAB_KUBE_SERVER"), "ssl_ca_cert": lab("LAB_KUBE_CA"), "api_key": {"get_secret": "old"}});
    let master = format!(
        "\n        master: {{type: cloudify.kubernetes.nodes.Master, properties: {{configuration: {{api_options: {options}}}}}}}"
    );
    let own = "client_config: {configuration: {manager_file_path: absent}}, definition: {metadata: {name: a}}";
    let managed = "relationships: [{type: cloudify.kubernetes.relationships.managed_by_master, target: master}]";
    dev.nodes(&(master.clone() + &node("a", "ConfigMap", own, managed)));
    dev.ctl(&format!("secrets set old {}", lab("LAB_KUBE_TOKEN"))).success();
    dev.converge(&["a create", "master create"]);

    // What is removed is deleted with the newest credential.
    dev.ctl("secrets set old expired-by-now").success();
    dev.ctl(&format!("secrets set new {}", lab("LAB_KUBE_TOKEN"))).success();
    dev.nodes(&master.replace(r#""old""#, r#""new""#));
    dev.ctl("install").success();
    assert_eq!(dev.ns.names("cm"), NONE);
}

#[test]
fn a_configuration_that_is_given_but_unusable_never_falls_back_on_the_users_own() {
    let (dev, host) = (Dev::new(), lab("LAB_KUBE_SERVER"));
    let cases = [
        (json!({"blueprint_file_name": "absent"}), "cannot read `absent`"),
        (json!({"file_content": "token: [hidden-in-bad-yaml"}), "is not a mapping in YAML or JSON"),
        (json!({"file_content": {"clusters": []}}), "has no current context"),
        (
            json!({"file_content": {"get_attribute": ["source", "unset"]}}),
            "`client_config.configuration.file_content` of `c3` has no value",
        ),
        (json!({"api_options": {"api_key": "lonely-token"}}), "names no cluster"),
        (
            json!({"api_options": {"host": host, "api_key": "any-token", "ssl_ca_cert": lab("LAB_KUBE_CERT")}}),
            "cannot set up TLS with",
        ),
        (json!({"file_content": script(&dev, "fail", "echo hidden-on-stdout; exit 9")}), "failed (exit status: 9)"),
    ];
    let nodes = cases.iter().enumerate().map(|(at, (case, _))| configured(&format!("c{at}"), case.clone(), json!({})));
    dev.nodes(&(nodes.collect::<String>() + "\n        source: {type: cloudify.nodes.Root}"));
    cases.iter().fold(dev.ctl("install").status(1).never_says("hidden-"), |ran, (_, cause)| ran.says(cause));
    assert_eq!(dev.ns.names("cm"), NONE);
    dev.ctl("uninstall").success();
}

#[test]
fn plan_needs_no_cluster_but_install_does() {
    let mut dev = Dev::within(Namespace::unmade());
    dev.unset("KUBECONFIG");
    dev.nodes(&config_map("a", "1", ""));
    assert_eq!(dev.plan(""), ["a create"]);
    dev.ctl("install").status(1).says("no `client_config`, and there is no kubeconfig");
}

#[test]
fn a_google_service_account_is_exchanged_for_a_token() {
    let issue = || async { axum::Json(json!({"access_token": lab("LAB_KUBE_TOKEN"), "expires_in": 3600})) };
    let (dev, google) = (homeless(), Server::start(axum::Router::new().route("/token", post(issue))));
    let key = dev.program("openssl").args(["genpkey", "-algorithm", "RSA"]).output().unwrap().stdout;
    let account = json!({
        "type": "service_account",
        "client_email": "test@lab.example",
        "private_key": String::from_utf8(key).unwrap(),
        "token_uri": format!("{}/token", google.url),
    });
    let options = json!({"api_options": {"host": lab("LAB_KUBE_SERVER"), "ssl_ca_cert": lab("LAB_KUBE_CA")}});
    dev.nodes(&configured("a", options, json!({"gcp_service_account": account.to_string()})));
    dev.ctl("install").success().never_says(&lab("LAB_KUBE_TOKEN"));
    assert_eq!(dev.ns.names("cm"), ["a"]);
}

#[test]
fn an_azure_service_account_is_exchanged_for_the_clusters_kubeconfig() {
    let sign_in = |form: String| async move {
        match form.contains("client_secret=right-secret") || form.contains("password=right-secret") {
            true => (StatusCode::OK, axum::Json(json!({"access_token": "azure-token"}))),
            false => (StatusCode::UNAUTHORIZED, axum::Json(json!({"error_description": "the secret is not valid"}))),
        }
    };
    let list = |headers: HeaderMap| async move {
        assert_eq!(headers["authorization"], "Bearer azure-token");
        let text = kubeconfig(&lab("LAB_KUBE_SERVER"), &lab("LAB_KUBE_TOKEN")).to_string();
        axum::Json(json!({"kubeconfigs": [{"value": base64::engine::general_purpose::STANDARD.encode(text)}]}))
    };
    let cluster = "/subscriptions/s/resourceGroups/g/providers/Microsoft.ContainerService/managedClusters/c";
    let routes = axum::Router::new().route("/t/oauth2/v2.0/token", post(sign_in));
    let azure = Server::start(routes.route(&format!("{cluster}/listClusterUserCredential"), post(list)));
    let account = |name, mut account: Value| {
        for (key, value) in
            [("subscription_id", "s"), ("resource_group_name", "g"), ("cluster_name", "c"), ("tenant_id", "t")]
        {
            account[key] = value.into();
        }
        configured(name, json!({}), json!({"azure_service_account": account}))
    };
    let dev = homeless();
    dev.nodes(
        &[
            account("principal", json!({"client_id": "i", "client_secret": "right-secret"})),
            account("user", json!({"username": "u", "password": "right-secret"})),
            account(
                "variables",
                json!({"environment_variables": {"AZURE_CLIENT_ID": "i", "AZURE_CLIENT_SECRET": "right-secret"}}),
            ),
            account("wrong", json!({"client_id": "i", "client_secret": "wrong-secret"})),
        ]
        .concat(),
    );
    let maps =
        ["login.microsoftonline.com", "management.azure.com"].map(|host| format!("--map https://{host}={}", azure.url));
    dev.ctl(&format!("install {}", maps.join(" ")))
        .status(1)
        .says("cannot sign in to Azure")
        .says("the secret is not valid");
    assert_eq!(dev.ns.names("cm"), ["principal", "user", "variables"]);
}
