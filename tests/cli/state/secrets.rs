//! `ctl secrets`, and masking.

use base64::Engine as _;
use base64::engine::general_purpose::STANDARD;
use serde_json::json;

use super::{Engine, Place, secret};
use crate::support::Sandbox;

on_both_engines!(secrets_are_set_read_listed_and_deleted);

const PASSWORD: &str = "c0rrect horse&battery-staple";

fn secrets_are_set_read_listed_and_deleted(engine: Engine) {
    let place = Place::new(engine);
    let dev = place.shared_with(Sandbox::new());
    dev.write("key.pem", "line one\r\nline two\n");
    dev.ctl("secrets set b_given -dash").success();
    dev.ctl("secrets set B_file --file key.pem").success();
    dev.ctl_with_stdin("secrets set a.piped", "größe\n").success();
    dev.ctl_with(&["secrets", "set", "empty", ""]).success();
    dev.ctl("secrets set nothing").status(2).says("stdin gave no value");
    dev.ctl("secrets set nothing --file absent").status(2).says("cannot read `absent`");

    let values = ["b_given", "B_file", "a.piped", "empty"].map(|name| secret(&dev, name));
    assert_eq!(values, ["-dash", "line one\r\nline two\n", "größe", ""]);
    assert_eq!(dev.ctl("secrets get a.piped").success().stdout, "größe\n");
    assert_eq!(dev.ctl("secrets list").success().stdout, "B_file\na.piped\nb_given\nempty\n");
    dev.ctl("secrets delete b_give").status(2).says("did you mean `b_given`?");
    dev.ctl("secrets delete b_given").success();
    dev.ctl("secrets get b_given").status(2).says("there is no secret `b_given`");
}

fn reader_of_a_secret(script: &str) -> Sandbox {
    let dev = Sandbox::with_blueprint(
        "
        inputs:
          admin_password: {default: ''}
        node_templates:
          postgres_main:
            type: cloudify.nodes.Root
            interfaces:
              cloudify.interfaces.lifecycle:
                create:
                  implementation: create.sh
                  inputs:
                    plain: {get_secret: db-login}
                    given: {get_input: admin_password}
        outputs:
          url: {value: {concat: ['db://me:', {get_secret: db-login}, '@host']}}
        ",
    );
    dev.file("create.sh", script);
    dev
}

#[test]
fn the_variable_beats_the_store_and_is_never_stored() {
    let mut dev = reader_of_a_secret("#!/bin/sh\necho \"$plain\" | tee -a \"$TRACE\"");
    dev.ctl("install").status(2).says("there is no secret `db-login`");
    dev.ctl("secrets set db-login from-the-store").success();
    dev.set("CTL_SECRET_db_login", PASSWORD);
    dev.ctl("install").success().never_says(PASSWORD);
    assert_eq!(dev.trace(), [PASSWORD]);

    dev.unset("CTL_SECRET_db_login");
    dev.ctl("outputs url --show-secrets").success().says("db://me:from-the-store@host");
    dev.ctl("logs --show-secrets").success().never_says(PASSWORD);
    dev.ctl("plan").success().says("replace").never_says("from-the-store").never_says(PASSWORD);
    dev.ctl("secrets set db-login other").success().says("overwriting the secret `db-login`, which is used by `app`");
    dev.ctl("secrets delete db-login").success().says("deleting the secret `db-login`, which is used by `app`");
}

#[test]
fn secrets_are_masked_in_every_form_and_every_command() {
    let dev = reader_of_a_secret(
        r#"
        #!/bin/sh
        echo "plain <$plain> given <$given>"
        printf %s "$plain" | base64
        printf 'user:%s' "$plain" | base64 >&2
        echo "https://host/?p=c0rrect%20horse%26battery-staple"
        ctx instance runtime_properties api_token made-by-the-script
        ctx instance runtime_properties by_secret "@{\"$plain\": \"x$plain\"}"
        ctx logger info "now made-by-the-script"
        "#,
    );
    dev.ctl_with(&["secrets", "set", "db-login", PASSWORD]).success();
    let encoded = [STANDARD.encode(PASSWORD), STANDARD.encode(format!("user:{PASSWORD}"))];
    let hidden = ["horse", "battery", "given-as-input", "made-by-the-script", &encoded[0][8..24], &encoded[1][12..28]];
    let install = "install -i admin_password=given-as-input";
    for command in ["plan -i admin_password=given-as-input", install, "plan", "status", "outputs", "instances", "logs"]
    {
        for flag in ["", "--json"] {
            let ran = dev.ctl(&format!("{command} {flag}")).success();
            hidden.iter().fold(ran, |ran, text| ran.never_says(text));
        }
    }
    dev.ctl("install --json --replace postgres_main").success().says("plain <***> given <***>").never_says("horse");
    assert_eq!(dev.ctl("outputs url").success().stdout, "db://me:***@host\n");
    assert_eq!(dev.runtime_properties("postgres_main")["api_token"], "made-by-the-script");
    hidden.iter().for_each(|text| dev.assert_not_stored(text));
}

#[test]
fn the_values_of_a_kubernetes_secret_are_masked_where_they_stand_and_elsewhere_by_their_keys() {
    let data = json!({"tls.key": STANDARD.encode("first-value")});
    let object = json!({"kind": "Secret", "data": data, "stringData": {"host": "second-value"}});
    let script =
        format!("#!/bin/sh\nctx instance runtime_properties it '@{object}'\necho '<first-value> <second-value>'");
    let dev = reader_of_a_secret(&script);
    dev.ctl("secrets set db-login unused").success();
    dev.ctl("install").success().says("<***> <second-value>");
    let shown = &dev.ctl("instances --json").success().json()[0]["runtime_properties"]["it"];
    assert_eq!(*shown, json!({"kind": "Secret", "data": {"tls.key": "***"}, "stringData": {"host": "***"}}));
}

#[test]
fn ids_and_very_short_values_are_not_masked() {
    let dev =
        reader_of_a_secret("#!/bin/sh\nctx instance runtime_properties password \"$plain\"\necho \"port $given\"");
    dev.ctl("secrets set db-login postgres").success();
    dev.ctl("install -i admin_password=80").success().says("postgres_main").says("port 80").says("db://me:***@host");
    let instance = &dev.ctl("instances --json").success().json()[0];
    assert!(instance["id"].as_str().unwrap().starts_with("postgres_main_"), "{instance}");
    assert_eq!(instance["runtime_properties"], json!({"password": "***"}));
}

#[test]
fn cloudifys_export_is_imported_without_overwriting() {
    let dev = Sandbox::new();
    let entry = |key, value, tenant| json!({"key": key, "value": value, "tenant_name": tenant, "encrypted": false});
    let export = json!([
        entry("taken", json!("theirs"), "shop"),
        entry("settings", json!({"port": 80}), "shop"),
        entry("in_vault", json!(null), "shop"),
        entry("settings", json!("other"), "bank"),
    ]);
    dev.write("secrets.json", format!("\u{feff}{export:#}"));
    dev.ctl("secrets set taken ours").success();
    dev.ctl("secrets import secrets.json").status(2).says("choose one with `--tenant`");
    dev.ctl("secrets import secrets.json --tenant absent").status(2).says("no secret of the tenant `absent`");
    let imported = dev.ctl("secrets import secrets.json --tenant shop").success();
    imported.says("keeping the other value that `taken` has").says("skipping `in_vault`").says("Imported 1 secret");
    assert_eq!([secret(&dev, "taken"), secret(&dev, "settings")], ["ours", r#"{"port":80}"#]);
    dev.ctl("secrets import secrets.json --tenant shop --overwrite").success();
    assert_eq!(secret(&dev, "taken"), "theirs");

    dev.write("secrets.json", r#"["a-bare-value"]"#);
    dev.ctl("secrets import secrets.json").status(2).says("not a file from `cfy secrets export`").never_says("bare");
}

#[test]
fn cloudifys_encrypted_export_opens_with_its_passphrase() {
    let dev = Sandbox::with_copy_of("tests/fixtures/cfy");
    let import = "secrets import encrypted-secrets.json";
    dev.ctl(import).status(2).says("give its passphrase on stdin");
    dev.ctl_with_stdin(import, "open barley\n").status(2).says("the passphrase does not open");
    dev.ctl_with_stdin(import, "open sesame\n").success().says("Imported 2 secrets");
    assert_eq!([secret(&dev, "db_password"), secret(&dev, "certificate")], ["größer-geheim", "line one\nline two\n"]);
}
