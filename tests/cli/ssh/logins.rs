//! Credentials, routes and the reuse of connections.

use serde_json::{Value, json};

use super::host::{Host, Relay, node, port};
use crate::support::{Running, eventually, lab};

/// A node for each `fabric_env`, that traces its name and the user that it logged in as.
fn log_in_with(host: &Host, logins: Value) -> Vec<String> {
    host.file("who.sh", r#"echo "$name $USER" >>"$trace""#);
    let nodes = logins.as_object().unwrap().iter().map(|(name, login)| {
        let process = json!({"base_dir": host.remote("tmp")});
        let inputs = json!({"script_path": "who.sh", "name": name, "trace": host.outside("trace"), "process": process});
        let mut operation = host.operation("run_script", inputs);
        operation["inputs"]["fabric_env"] = login.clone();
        (name.clone(), node(json!({"create": operation})))
    });
    host.nodes(nodes.collect());
    host.ctl("install").success().never_says(&lab("LAB_SSH_PASSWORD"));
    let mut lines = host.trace();
    lines.sort();
    lines
}

#[test]
fn both_spellings_log_in_with_key_text_a_key_file_or_a_password() {
    let (host, user, place) = (Host::new(), lab("LAB_SSH_USER"), format!("127.0.0.1:{}", port()));
    let rsa = std::fs::read_to_string(lab("LAB_SSH_KEY_RSA")).unwrap();
    host.write("../home/windows.pem", format!("\u{feff}{}", host.key().replace('\n', "\r\n")));
    host.write("keys/locked", host.key());
    let lock = format!("chmod 600 keys/locked && {}/ssh-keygen -qp -a 1 -N sesame -f keys/locked", lab("LAB_SSH_BIN"));
    assert!(host.program("sh").args(["-c", &lock]).output().unwrap().status.success());

    let lines = log_in_with(
        &host,
        json!({
            "a": {"host": place, "user": "centos", "connect_kwargs": {"pkey": rsa}},
            "b": {"host_string": "127.0.0.1", "port": port().to_string(), "user": "centos", "key": host.key()},
            "c": {"host_string": format!("centos@{place}"), "key": "", "key_filename": "~/windows.pem"},
            "d": {"host": place, "user": "centos", "connect_kwargs": {"key_filename": ["keys/locked"], "passphrase": "sesame"}},
            "e": {"host": place, "user": user, "password": lab("LAB_SSH_PASSWORD"), "key_filename": null},
        }),
    );
    assert_eq!(lines, ["a centos", "b centos", "c centos", "d centos", &format!("e {user}")]);
    assert!(host.is_clean());
}

#[test]
fn a_gateway_is_a_host_a_mapping_or_a_command() {
    let (host, gate) = (Host::new(), Relay::to(port()));
    let login =
        |gateway| json!({"host": "127.0.0.1", "port": port(), "user": "centos", "key": host.key(), "gateway": gateway});
    let command = format!("{}/ssh -F {} -W %h:%p lab", lab("LAB_SSH_BIN"), lab("LAB_SSH_CONFIG"));
    let mapping = json!({"host": "127.0.0.1", "port": gate.port, "user": lab("LAB_SSH_USER"), "password": lab("LAB_SSH_PASSWORD")});
    let logins =
        json!({"a": login(json!(format!("127.0.0.1:{}", gate.port))), "b": login(mapping), "c": login(json!(command))});
    assert_eq!(log_in_with(&host, logins), ["a centos", "b centos", "c centos"]);
    assert_eq!(gate.connections(), 2);
}

#[test]
fn the_ssh_config_fills_in_what_the_blueprint_leaves_out() {
    let (host, gate) = (Host::new(), Relay::to(port()));
    host.write("../home/.ssh/my key", host.key());
    host.write("../home/.ssh/config", "Include hosts/*.conf\r\n\r\nHost * !gate\r\n  ProxyJump gate # the way in\r\n");
    let hosts = format!(
        "Host gate\n Port {}\nHost web-? gate\n HostName=127.0.0.1\n Port {}\n User centos\n IdentityFile \"~/.ssh/my key\"\n",
        gate.port,
        port()
    );
    host.write("../home/.ssh/hosts/lab.conf", hosts);
    let user = lab("LAB_SSH_USER");
    let logins = json!({"a": {"host": "web-1"}, "b": {"host": "web-2", "user": user, "use_ssh_config": true}});
    assert_eq!(log_in_with(&host, logins), ["a centos", &format!("b {user}")]);
    assert_eq!(gate.connections(), 2);
}

#[test]
fn the_agent_is_used_only_when_no_credential_is_given_and_is_forwarded_on_request() {
    let mut host = Host::new();
    let socket = host.outside("agent");
    let _agent = Running::start(host.openssh("ssh-agent").arg("-Da").arg(&socket));
    eventually("the agent listens", || socket.exists());
    host.set("SSH_AUTH_SOCK", socket);
    assert!(host.openssh("ssh-add").arg("-q").arg(host.outside("key")).status().unwrap().success());
    host.provide("ssh-add", format!("{}/ssh-add", lab("LAB_SSH_BIN")));

    let install = |login: Value| {
        host.creates_by("run_commands", json!({"commands": ["ssh-add -l"], "fabric_env": login}));
        host.ctl("install")
    };
    install(json!({"key": "not a key"})).status(1).says("cannot use the SSH key: it is not a private key");
    install(json!({"key": null, "key_filename": "~/absent"})).status(1).says("cannot read the SSH key `~/absent`");
    install(json!({"key": null, "no_agent": true})).status(1).says("there is no key or password for centos@127.0.0.1");
    install(json!({"key": null})).status(1).says("using the keys of your SSH agent").says("exited with status 2");
    install(json!({"key": null, "forward_agent": true})).success().says("(ED25519)");
}

#[test]
fn missing_settings_are_named() {
    let host = Host::new();
    for (login, message) in [
        (json!({"host": null}), "`fabric_env` has no `host`"),
        (json!({"user": ""}), "there is no `user` to log in to 127.0.0.1 as"),
        (json!({"host": "$(id)"}), "`$(id)` is not a host"),
        (json!({"port": 70000}), "`port` in `fabric_env`"),
        (json!({"key": null, "key_filename": host.make_key("locked", "sesame")}), "it is encrypted"),
    ] {
        host.creates_by("run_commands", json!({"commands": ["true"], "fabric_env": login}));
        host.ctl("install").status(1).says(message);
    }
}

#[test]
fn steps_share_a_connection_until_one_changes_the_groups_of_the_login() {
    let (host, relay) = (Host::new(), Relay::to(port()));
    host.stand_in("id", r#"cat "$HOME/groups" 2>/dev/null"#);
    let run =
        |command| host.operation("run_commands", json!({"commands": [command], "fabric_env": {"port": relay.port}}));
    let lifecycle =
        json!({"create": run("true"), "start": run("true"), "stop": run("echo 999 >~/groups"), "delete": run("true")});
    host.nodes(json!({"web": node(lifecycle)}));
    host.ctl("install").success();
    assert_eq!(relay.connections(), 1);
    host.ctl("install").success().says("1 unchanged");
    assert_eq!(relay.connections(), 1);
    host.ctl("uninstall").success();
    assert_eq!(relay.connections(), 3);
}

#[test]
fn more_steps_run_at_once_than_one_connection_has_sessions() {
    let host = Host::new();
    host.file("meet.sh", r#"touch ~/"$name"; until [ "$(ls ~ | wc -l)" = 12 ]; do sleep 0.2; done"#);
    let create = |name: &str| host.operation("run_script", json!({"script_path": "meet.sh", "name": name}));
    host.nodes(
        (0..12).map(|at| format!("n{at}")).map(|name| (name.clone(), node(json!({"create": create(&name)})))).collect(),
    );
    host.ctl("install --timeout 200").success().says("12 created");
    assert!(host.is_clean());
}
