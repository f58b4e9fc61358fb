//! `RSAKey`.

use std::os::unix::fs::PermissionsExt;

use crate::support::Sandbox;

fn sandbox(properties: &str) -> Sandbox {
    super::sandbox(&format!(
        "
          key:
            type: cloudify.keys.nodes.RSAKey
            properties: {{ {properties} }}
            interfaces:
              cloudify.interfaces.lifecycle:
                create: {{ inputs: {{ store_private_key_material: true }} }}"
    ))
}

#[test]
fn a_key_works_with_openssh_and_changes_only_when_replaced() {
    let dev =
        sandbox("resource_config: { key_name: agent, private_key_path: ~/keys/first, public_key_path: ~/keys/public }");
    dev.ctl("install").success();
    let (shown, file) = (dev.runtime_properties("key"), dev.outside("home/keys/first"));
    let private = dev.read(&file);
    assert!(private.starts_with("-----BEGIN RSA PRIVATE KEY-----\n"));
    assert_eq!(file.metadata().unwrap().permissions().mode() & 0o777, 0o600);
    let derived = dev.program("ssh-keygen").arg("-yf").arg(&file).output().unwrap().stdout;
    assert_eq!(shown["public_key_export"], String::from_utf8(derived).unwrap().trim());
    assert_eq!(shown["public_key_export"], dev.secret("agent_public"));
    assert_eq!((&shown["private_key_export"], &shown["secrets_key_owner"]), (&private.as_str().into(), &true.into()));
    dev.ctl("instances --json").success().never_says(private.lines().nth(2).unwrap());

    dev.edit("blueprint.yaml", "agent, private_key_path: ~/keys/first", "moved, private_key_path: ~/keys/second");
    dev.ctl("install").success().says("1 updated");
    assert_eq!(dev.read(dev.outside("home/keys/second")), private);
    assert!(!file.exists());
    dev.ctl("secrets list").success().says("moved_private").never_says("agent_");

    dev.ctl("install --replace key").status(2).says("destroys a generated key");
    dev.ctl("install --replace key --yes").success();
    assert_ne!(dev.secret("moved_private"), private.trim());
    dev.ctl("uninstall").success();
    assert_eq!(dev.files_in("home/keys").len(), 0);
    dev.ctl("secrets list").success().never_says("moved_");
}

#[test]
fn a_key_file_that_ctl_did_not_make_is_never_overwritten_or_removed() {
    let dev =
        sandbox("resource_config: { bits: 1024, private_key_path: ~/.ssh/id_rsa, public_key_path: ~/.ssh/id_rsa.pub }");
    let file = |name: &str| dev.outside("home/.ssh").join(name);
    for name in ["id_rsa", "id_rsa.pub"] {
        dev.write(file(name), "mine");
    }
    dev.ctl("install").status(2).says("id_rsa exists, and ctl did not write it");
    dev.edit("blueprint.yaml", "resource_config", "use_secrets_if_exist: true, resource_config");
    dev.ctl("install").status(1).says("id_rsa exists, and ctl did not write it");
    dev.ctl("uninstall").success();

    dev.edit("blueprint.yaml", "id_rsa,", "made,");
    dev.ctl("install").success();
    dev.write(file("made"), "mine");
    dev.ctl("uninstall").success().says("no longer holds the key");
    assert_eq!(["id_rsa", "id_rsa.pub", "made"].map(|name| dev.read(file(name))), ["mine"; 3]);
}

#[test]
fn a_shared_key_goes_with_its_last_user_and_the_users_own_stays() {
    let dev = sandbox("use_secrets_if_exist: true, resource_config: { key_name: agent, bits: 1024 }");
    dev.ctl("install -d one").success();
    let first = dev.secret("agent_private");
    dev.ctl("install -d two").success();
    dev.ctl("uninstall -d one").success();
    assert_eq!(dev.secret("agent_private"), first);
    assert_eq!(dev.runtime_properties("key")["secrets_key_owner"], false);
    dev.ctl("uninstall -d two").success();
    dev.ctl("secrets list").success().never_says("agent_");

    dev.ctl("secrets set agent_private my-private").success();
    dev.ctl("install").status(1).says("only one of the secrets");
    dev.ctl("secrets set agent_public my-public").success();
    dev.ctl("install").success();
    assert_eq!(dev.runtime_properties("key")["public_key_export"], "my-public");
    dev.ctl("uninstall").success();
    dev.edit("blueprint.yaml", "use_secrets_if_exist: true, ", "");
    dev.ctl("install").status(1).says("the secret `agent_private` exists already");
    dev.ctl("uninstall").success();
    assert_eq!(dev.secret("agent_private"), "my-private");
}

#[test]
fn a_pair_that_a_killed_run_left_half_stored_is_completed_by_its_next_user() {
    let dev = sandbox("use_secrets_if_exist: true, resource_config: { key_name: agent, bits: 1024 }");
    dev.ctl("install -d one").success();
    let public = dev.secret("agent_public");
    dev.ctl("secrets delete agent_public").success();
    dev.ctl("install -d two").success();
    assert_eq!(dev.secret("agent_public"), public);
}

#[test]
fn settings_that_cannot_work_are_refused() {
    sandbox("resource_config: { algorithm: DSA }").ctl("install").status(2).says("must be RSA");
    sandbox("resource_config: { bits: 100000 }").ctl("install").status(2).says("`bits` must be from");
    sandbox("use_secret_store: false, use_secrets_if_exist: true")
        .ctl("install")
        .status(2)
        .says("needs `use_secret_store`");
}
