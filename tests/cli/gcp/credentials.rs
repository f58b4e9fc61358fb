//! Every form of credentials.

use serde_json::{Value, json};

use super::{Fake, PLUGIN, with_nodes};
use crate::support::cluster::Namespace;
use crate::support::{Sandbox, Server, lab};

fn topic(name: &str, properties: Value) -> String {
    let mut node = json!({"type": "cloudify.nodes.gcp.Topic", "properties": properties});
    node["properties"]["name"] = name.into();
    format!("  {name}: {node}\n")
}

fn user() -> Value {
    json!({"type": "authorized_user", "client_id": "id", "client_secret": "a-client-secret", "refresh_token": "a-refresh-token"})
}

fn without_own_credentials(google: Fake, mut dev: Sandbox) -> (Fake, Sandbox) {
    dev.unset("GOOGLE_APPLICATION_CREDENTIALS");
    (google, dev)
}

#[test]
fn a_key_is_read_in_every_form_and_exchanged_once() {
    let key = Fake::start().key();
    let mut escaped = key.clone();
    escaped["private_key"] = key["private_key"].as_str().unwrap().replace('\n', "\\n").into();
    let nodes = [
        topic("text", json!({"client_config": {"auth": {"get_secret": "gcp_credentials"}, "project": "overridden"}})),
        topic("mapping", json!({"gcp_config": {"auth": key}})),
        topic("escaped", json!({"client_config": {"auth": escaped}, "gcp_config": {"auth": "ignored"}})),
        topic("wrapped", json!({"client_config": {"auth": {"value": key.to_string()}}})),
        topic("file", json!({"client_config": {"auth": "keys/key.json"}})),
        topic("imported", json!({})),
    ];
    let (google, dev) = with_nodes(&nodes.concat());
    let (google, dev) = without_own_credentials(google, dev);
    dev.write("keys/key.json", format!("\u{feff}{key:#}").replace('\n', "\r\n"));
    dev.blueprint(&format!("- plugin:{PLUGIN}: {{ auth: {{ get_secret: gcp_credentials }} }}\n- nodes.yaml"));
    dev.ctl("install").success().never_says("application-default");
    assert_eq!(google.resources().iter().filter(|key| key.contains("/demo-project/")).count(), nodes.len());
    assert_eq!(google.calls("POST", "/token").len(), 1);
    dev.assert_not_stored(key["private_key"].as_str().unwrap().lines().nth(2).unwrap());
}

#[test]
fn the_users_own_credentials_are_used_only_without_auth_and_the_run_says_which() {
    let (google, dev) = with_nodes(&topic("news", json!({"client_config": {"project": "chosen"}})));
    dev.ctl("install").success().says("application-default Google credentials of").says("key.json");
    assert_eq!(google.resources(), ["pubsub/projects/chosen/topics/news"]);

    let (google, mut dev) = without_own_credentials(google, dev);
    dev.ctl("uninstall").status(1).says("there are no Google credentials");
    assert_eq!(google.calls("GET", "/token").len(), 0);
    dev.set("GCE_METADATA_HOST", google.url().trim_start_matches("http://"));
    dev.ctl("uninstall").success().says("the metadata server 127.0.0.1");

    let mut gcloud = user();
    gcloud["quota_project_id"] = "payer".into();
    dev.write("../home/.config/gcloud/application_default_credentials.json", gcloud.to_string());
    dev.ctl("install").success().says("application_default_credentials.json");
    assert_eq!(google.calls("PUT", "/news").last().unwrap().headers["x-goog-user-project"], "payer");
}

#[test]
fn unusable_credentials_are_an_error_and_never_a_fall_back() {
    let with = |mut auth: Value, field: &str, value: &str| {
        auth[field] = value.into();
        auth
    };
    let key = Fake::start().key();
    let cases = [
        (json!(""), "are empty"),
        (json!("{\"private_key\": \"do-not-show"), "are not JSON"),
        (json!("no/such.json"), "neither a key in JSON nor a file"),
        (json!({"type": "external_account"}), "of type `external_account`"),
        (json!({"client_email": "a@b"}), "missing field `private_key`"),
        (with(key.clone(), "token_uri", "not a url"), "`token_uri` must be an http or https URL"),
        (with(key.clone(), "private_key", "do-not-show"), "cannot use the `private_key` of deployer@"),
        (with(key, "client_email", "stranger@example.com"), "invalid_grant: no such account"),
        (with(user(), "refresh_token", "do-not-show"), "invalid_grant"),
    ];
    let node = |(at, (auth, _)): (usize, &(Value, _))| {
        topic(&format!("t{at}"), json!({"client_config": {"auth": auth, "project": "p"}}))
    };
    let (google, dev) = with_nodes(&cases.iter().enumerate().map(node).collect::<String>());
    let failed = dev.ctl("install").status(1).never_says("do-not-show");
    cases.iter().fold(failed, |failed, (_, complaint)| failed.says(complaint));
    assert_eq!(google.resources(), [""; 0]);
    dev.ctl("uninstall").success();
}

fn federation(source: Value) -> Value {
    json!({
        "type": "external_account",
        "audience": "//iam.googleapis.com/projects/1/locations/global/workloadIdentityPools/ci/providers/ci",
        "subject_token_type": "urn:ietf:params:oauth:token-type:jwt",
        "token_url": "https://sts.googleapis.com/v1/token",
        "credential_source": source,
    })
}

fn acting_as(account: &str, mut key: Value) -> Value {
    let url = format!(
        "https://iamcredentials.googleapis.com/v1/projects/-/serviceAccounts/{account}@p.iam.gserviceaccount.com"
    );
    key["service_account_impersonation_url"] = format!("{url}:generateAccessToken").into();
    key
}

#[test]
fn federation_impersonation_and_a_ready_token_need_no_key() {
    let issue = |headers: axum::http::HeaderMap| async move {
        assert_eq!(headers["authorization"], "Bearer of-the-job");
        json!({"value": "a-proof-from-ci"}).to_string()
    };
    let issuer = Server::start(axum::Router::new().fallback(issue));
    let (google, dev) = with_nodes("");
    let (google, mut dev) = without_own_credentials(google, dev);
    dev.write("../proof", "a-proof-from-ci\n");
    let from_file = federation(json!({"file": dev.outside("proof")}));
    let format = json!({"type": "json", "subject_token_field_name": "value"});
    let from_url =
        federation(json!({"url": issuer.url, "headers": {"Authorization": "Bearer of-the-job"}, "format": format}));
    let impersonated =
        |account| acting_as(account, json!({"type": "impersonated_service_account", "source_credentials": user()}));
    let forms = [
        from_file.clone(),
        acting_as("deployer", from_url),
        impersonated("deployer"),
        json!({"access_token": "ya29.token-of-the-fake"}),
        json!("ya29.token-of-the-fake"),
    ];
    let write = |dev: &Sandbox, forms: &[Value]| {
        let node = |(at, auth)| topic(&format!("t{at}"), json!({"client_config": {"auth": auth, "project": "p"}}));
        dev.write("nodes.yaml", format!("node_templates:\n{}", forms.iter().enumerate().map(node).collect::<String>()));
    };
    write(&dev, &forms);
    dev.ctl("install -v").success().never_says("a-proof-from-ci").never_says("token-of-the-fake");
    assert_eq!(google.resources().len(), forms.len());
    assert_eq!(google.calls("POST", ":generateAccessToken").len(), 2);
    dev.ctl("uninstall").success();

    let of_aws = federation(json!({"environment_id": "aws1", "url": issuer.url}));
    write(&dev, &[impersonated("stranger"), of_aws, federation(json!({"file": dev.outside("none")}))]);
    let failed = dev.ctl("install").status(1).says("'iam.serviceAccounts.getAccessToken' denied");
    failed
        .says("only a `credential_source` that is a `file` or a `url`")
        .says("cannot read the token that `credential_source`");

    dev.write("nodes.yaml", format!("node_templates:\n{}", topic("own", json!({"client_config": {"project": "p"}}))));
    dev.set("GOOGLE_OAUTH_ACCESS_TOKEN", "ya29.token-of-the-fake");
    dev.ctl("install -d other").success().says("the Google token in GOOGLE_OAUTH_ACCESS_TOKEN");
}

#[test]
fn a_clusters_token_comes_from_keyless_credentials_too_and_names_the_account_by_its_address() {
    let (google, mut dev, namespace) = (Fake::start(), Sandbox::new(), Namespace::new());
    google.attach(&mut dev);
    google.issue_token(&lab("LAB_KUBE_TOKEN"));
    dev.write("../proof", "a-proof-from-ci");
    let account = acting_as("deployer", federation(json!({"file": dev.outside("proof")})));
    let config = json!({
        "configuration": {"api_options": {"host": lab("LAB_KUBE_SERVER"), "ssl_ca_cert": lab("LAB_KUBE_CA")}},
        "authentication": {"gcp_service_account": account},
    });
    let definition = json!({"metadata": {"name": "settings", "namespace": namespace.name}});
    let properties = json!({"client_config": config, "definition": definition});
    let node = json!({"type": "cloudify.nodes.kubernetes.resources.ConfigMap", "properties": properties});
    dev.blueprint(&format!("- plugin:cloudify-kubernetes-plugin\nnode_templates:\n  settings: {node}"));
    dev.ctl("install").success();
    assert_eq!(namespace.names("configmaps"), ["settings"]);
    let scopes = &google.calls("POST", ":generateAccessToken")[0].body["scope"];
    assert_eq!(scopes[1], "https://www.googleapis.com/auth/userinfo.email");
}
