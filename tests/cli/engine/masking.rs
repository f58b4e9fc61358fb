//! Whatever comes out of a secret is masked, and nothing else is.

use serde_json::json;

use crate::support::Sandbox;

/// One node whose `create` is this script, with these inputs, and then `rest`.
fn running(script: &str, inputs: &str, rest: &str) -> Sandbox {
    let dev = Sandbox::with_blueprint(&format!(
        "node_templates:\n  app:\n    type: cloudify.nodes.Root\n    interfaces:\n      cloudify.interfaces.lifecycle:\n        \
         create: {{ implementation: create.sh, inputs: {{ {inputs} }} }}\n{rest}"
    ));
    dev.write("create.sh", format!("#!/bin/bash\n{script}"));
    dev
}

#[track_caller]
fn never_shown(dev: &Sandbox, options: &str, texts: &[&str]) {
    for command in ["outputs", "instances", "instances --json", "status", "logs", "plan", "plan --json"] {
        let ran = dev.ctl(&format!("{command} {options}")).success();
        texts.iter().fold(ran, |ran, text| ran.never_says(text));
    }
}

#[test]
fn parts_lines_and_escaped_forms_are_masked() {
    let script = r#"
        printf '%q\n' "$odd"
        python3 -c 'import json, os, sys; e = os.environ; print(repr(e["odd"]), json.dumps(e["odd"]), json.loads(e["whole"])["inner"])'
        echo "$part"; tail -1 <<<"$lines"; cut -d= -f2 <<<"$settings"; sed 's/.*:\(.*\)@.*/\1/' <<<"$url"
        echo "$CTL_KEY" https://me:Unlearnt1@host/
        ctx instance runtime-properties part "$part""#;
    let inputs =
        ["odd", "whole", "lines", "settings", "url"].map(|name| format!("{name}: {{ get_secret: {name} }}")).join(", ");
    let mut dev = running(script, &format!("{inputs}, part: {{ get_secret: [key, project_id] }}"), "");
    dev.set("CTL_KEY", "TheStoresKey");
    dev.edit("create.sh", "$CTL_KEY", "TheStoresKey");
    for (name, value) in [
        ("odd", "Odd1 'é\" \\Tail1".to_string()),
        ("whole", json!({"inner": "Inner1"}).to_string()),
        ("key", json!({"type": "service_account", "private_key": "k", "project_id": "Project1"}).to_string()),
        ("lines", "user\nLine1\n".into()),
        ("settings", "API_TOKEN=Token1\n\n".into()),
        ("url", "pg://app:InUrl1@db/x".into()),
    ] {
        dev.ctl_with_stdin(&format!("secrets set {name}"), &value).success();
    }
    let texts = ["Odd1", "Tail1", "Inner1", "Project1", "Line1", "Token1", "InUrl1", "TheStoresKey", "Unlearnt1"];
    texts.iter().fold(dev.ctl("install").success().says("https://me:***@host/"), |ran, text| ran.never_says(text));
    never_shown(&dev, "", &texts);
}

#[test]
fn an_old_value_stays_masked_where_it_was_stored() {
    let outputs = "outputs: { url: { value: { get_attribute: [app, url] } } }";
    let dev = running(r#"ctx instance runtime-properties url "db/$word""#, "word: { get_secret: word }", outputs);
    dev.ctl("secrets set word OldWord1").success();
    dev.ctl("install").success();
    dev.ctl("secrets set word NewWord1").success();
    never_shown(&dev, "", &["OldWord1", "NewWord1"]);
    let ran = dev.ctl("outputs url").success().says("`--show-secrets`");
    assert_eq!(ran.stdout, "db/***\n");
    assert_eq!(dev.ctl("outputs url --show-secrets").success().stderr, "");
}

#[test]
fn a_secret_is_followed_through_a_capability_and_into_a_child() {
    let provider = "capabilities: { word: { value: { get_attribute: [app, word] } } }";
    let dev = running(
        r#"echo "$word"; ctx instance runtime-properties word "$word""#,
        "word: { get_secret: word }, other: { get_secret: region }",
        provider,
    );
    dev.ctl("secrets set word Planted1").success();
    dev.ctl("secrets set region us-east-1").success();
    dev.ctl("install -d provider").success();

    let child = dev
        .read("blueprint.yaml")
        .replace("word: { get_secret: word }, other: { get_secret: region }", "word: { get_input: word }");
    dev.write("child/blueprint.yaml", child + "inputs: { word: { constraints: [{ min_length: 1 }] } }\n");
    dev.write("child/create.sh", dev.read("create.sh"));
    dev.blueprint(
        "
        inputs: { region: {} }
        node_templates:
          child:
            type: cloudify.nodes.Component
            properties:
              resource_config:
                blueprint: { blueprint_archive: child }
                deployment: { id: child, inputs: { word: { get_capability: [provider, word] } } }
        outputs:
          word: { value: { get_capability: [provider, word] } }
          region: { value: { get_input: region } }",
    );
    dev.ctl("install -d user -i region=us-east-1").success().never_says("Planted1");
    dev.ctl("secrets set word Planted2").success();
    never_shown(&dev, "-d user", &["Planted1"]);
    dev.ctl("instances -d child").success().says("word = ***");
    // Only the provider reads that one.
    assert_eq!(dev.ctl("outputs region -d user").success().stdout, "us-east-1\n");
}

#[test]
fn the_blueprints_own_text_and_ctls_own_fields_are_never_masked() {
    let outputs = "
outputs:
  url: { value: 'https://files.us-east-1.example.com/' }
  region: { value: us-east-1 }
  read: { value: { get_secret: region } }
  password: { value: us-east-1-password }";
    let dev = running(
        "",
        "region: { get_secret: region }, state: { get_secret: state }, verb: { get_secret: verb }",
        outputs,
    );
    for secret in ["region us-east-1", "state started", "verb created"] {
        dev.ctl(&format!("secrets set {secret}")).success();
    }
    dev.ctl("install").success().says("1 created");
    let expected =
        json!({"url": "https://files.us-east-1.example.com/", "region": "us-east-1", "read": "***", "password": "***"});
    assert_eq!(dev.ctl("outputs --json").success().json(), expected);
    assert_eq!(dev.ctl("outputs url").success().stderr, "");
    assert_eq!(dev.ctl("instances --json").success().json()[0]["state"], "started");
    assert_eq!(dev.ctl("status --json").success().json()["instances"][0]["state"], "started");
    dev.ctl("status").success().says("started");
}

#[test]
fn a_secret_that_the_deployment_does_not_read_masks_nothing() {
    let mut dev = running("echo in us-east-1; ctx instance runtime-properties at us-west-2", "", "");
    dev.ctl("secrets set region us-east-1").success();
    dev.set("CTL_SECRET_other", "us-west-2");
    dev.ctl("install").success().says("in us-east-1");
    dev.ctl("instances").success().says("at = us-west-2");
}

#[test]
fn a_diagnostic_shows_no_credential_of_the_lines_that_it_quotes() {
    let dev = Sandbox::with_blueprint("inputs: { port: { type: integer }, login: {}, url: {} }");
    dev.write("inputs.yaml", "login: { user: me, password: Planted1 }\nport: none\nurl: pg://me:Planted2@db\n");
    dev.ctl("install -i inputs.yaml").status(2).says("user: me").never_says("Planted");
    dev.write("inputs.yaml", "login: { user: me, password: Planted1 }\n  port: [\nurl: pg://me:Planted2@db\n");
    dev.ctl("install -i inputs.yaml").status(2).says("user: me").never_says("Planted");
}
