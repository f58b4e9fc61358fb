//! SSH configurations, run through OpenSSH and through ctl. Both log in by the same way as the same user, or both refuse.

use serde_json::json;

use super::host::{Host, Relay, port};
use crate::support::{Running, eventually, lab};

const WHO: &str = r#"echo "$USER" >>"$TRACE""#;

fn run(host: &Host, program: &str, line: &str) {
    Running::start(host.openssh(program).args(line.split(' '))).wait().success();
}

/// `config` says how to reach the host `web`. The user and the number of connections through `gate` must be `expected`.
#[track_caller]
fn compare(host: &Host, gate: &Relay, config: &str, expected: Option<(&str, usize)>) {
    let usual = format!("Host *\n HostName 127.0.0.1\n Port {}\n User centos\n", port());
    let checks = " BatchMode yes\n StrictHostKeyChecking no\n UserKnownHostsFile /dev/null\n";
    let keys = host.outside("").display().to_string();
    let config =
        config.replace("$GATE", &gate.port.to_string()).replace("$KEYS", &keys).replace("$BIN", &lab("LAB_SSH_BIN"));
    host.write("../home/.ssh/config", format!("{config}\n{usual}{checks}"));
    let mut operation = host.operation("run_commands", json!({"commands": [WHO]}));
    operation["inputs"]["fabric_env"] = json!({"host": "web"});
    host.nodes(json!({"web": super::host::node(json!({"create": operation}))}));

    let mut ssh = host.openssh("ssh");
    ssh.arg("-F").arg(host.outside("home/.ssh/config")).args(["web", WHO]);
    let id = crate::support::cluster::unique("d");
    for mut client in [ssh, host.command(&["install", "--timeout", "3", "-d", &id])] {
        let before = gate.connections();
        let ran = Running::start(&mut client).wait();
        let found = host.trace().pop().map(|user| (user, gate.connections() - before));
        assert_eq!(
            found.as_ref().map(|(user, gates)| (user.as_str(), *gates)),
            expected,
            "{client:?}\n{config}\n{}",
            ran.stderr
        );
    }
}

#[test]
fn routes_and_algorithms_mean_what_they_do_to_ssh() {
    let (host, gate, local) = (Host::new(), Relay::to(port()), lab("LAB_SSH_USER"));
    let (direct, jumped) = (Some(("centos", 0)), Some(("centos", 1)));
    let command = "$BIN/ssh -F $KEYS/home/.ssh/config -p $GATE -W %h:%p gate-of-%n";
    for (config, expected) in [
        ("Host web\n ProxyJump ssh://centos@gate:$GATE", jumped),
        ("Host web\n ProxyCommand none\n ProxyJump gate:$GATE", direct),
        ("Host web\n ProxyJump none\n ProxyCommand false", direct),
        (&format!("Host web\n ProxyCommand {command}\nHost gate-of-* !gate-of-web\n Port 1"), jumped),
        ("Host web\n ProxyCommand absent-program", None),
        ("Match originalhost web exec 'test %n = web'\n Port $GATE", jumped),
        ("Match !host web\n Port 1\nMatch host other,web localuser nobody\n Port 1", direct),
        (&format!("Host web\n User {local}\nMatch user {local}\n Port $GATE"), Some((&local, 1))),
        ("KexAlgorithms ecdh-sha2-nistp384\nCiphers aes128-gcm@openssh.com", direct),
        ("Ciphers aes128-ctr\nMACs hmac-sha1", direct),
        ("Ciphers aes128-cbc", None),
    ] {
        compare(&host, &gate, &format!("IdentityFile $KEYS/key\n{config}"), expected);
    }
}

#[test]
fn keys_and_certificates_are_chosen_as_ssh_chooses_them() {
    let (mut host, gate) = (Host::new(), Relay::closed());
    let socket = host.outside("agent");
    let _agent = Running::start(host.openssh("ssh-agent").arg("-Da").arg(&socket));
    eventually("the agent listens", || socket.exists());
    host.set("SSH_AUTH_SOCK", &socket);
    (0..7).for_each(|at| run(&host, "ssh-add", &host.make_key(&format!("other{at}"), "").display().to_string()));
    run(&host, "ssh-add", "../key");
    let gets_in = Some(("centos", 0));
    compare(&host, &gate, "IdentityFile $KEYS/key.pub\nIdentitiesOnly yes", gets_in);
    compare(&host, &gate, "IdentityFile $KEYS/key.pub", gets_in);
    compare(&host, &gate, "IdentityFile $KEYS/key.pub\nIdentityAgent none", None);
    compare(&host, &gate, "IdentityFile $KEYS/other0\nIdentitiesOnly yes", None);

    let authority = std::fs::read_to_string(host.make_key("authority", "").with_extension("pub")).unwrap();
    let line = format!("cert-authority,environment=\"TRACE={}\" {authority}", host.outside("trace").display());
    let mut authorized = std::fs::File::options().append(true).open(lab("LAB_SSH_AUTHORIZED_KEYS")).unwrap();
    std::io::Write::write_all(&mut authorized, line.as_bytes()).unwrap();
    host.make_key("signed", "");
    run(&host, "ssh-keygen", "-s ../authority -I test -n centos -V +10m ../signed.pub");
    compare(&host, &gate, "IdentityFile $KEYS/signed\nIdentityAgent none", gets_in);
    run(&host, "ssh-add", "-D");
    run(&host, "ssh-add", "../signed");
    compare(&host, &gate, "IdentityFile $KEYS/absent", gets_in);
}

#[test]
fn a_jump_host_gets_the_users_own_key_and_never_the_password_of_the_host_behind_it() {
    let (host, user) = (Host::new(), lab("LAB_SSH_USER"));
    host.write("../home/.ssh/config", format!("Host localhost\n ProxyJump {user}@127.0.0.1:{}\n", port()));
    let login = json!({"host": "localhost", "user": user, "key": null, "password": lab("LAB_SSH_PASSWORD")});
    host.creates_by("run_commands", json!({"commands": ["true"], "fabric_env": login}));
    // The jump host would take that password.
    host.ctl("install").status(1).says("there is no key or password for");
    host.write("../home/.ssh/id_ed25519", host.key());
    host.ctl("install").success();
}

#[test]
fn a_pem_key_opens_under_any_usual_cipher_and_a_proxy_commands_complaint_is_shown() {
    let host = Host::new();
    for cipher in ["aes128", "aes256", "des3"] {
        let line =
            format!("rsa -traditional -{cipher} -passout pass:sesame -in {} -out locked", lab("LAB_SSH_KEY_RSA"));
        Running::start(host.program("openssl").args(line.split(' '))).wait().success();
        for (passphrase, status) in [("wrong", 1), ("sesame", 0)] {
            let login = json!({"key": host.read("locked"), "passphrase": passphrase});
            host.creates_by("run_commands", json!({"commands": ["true"], "fabric_env": login}));
            host.ctl(&format!("install -d {cipher}")).status(status);
        }
    }
    for (gateway, said) in
        [("absent-program %h", "absent-program: not found"), ("echo no tunnel >&2; exit 3", "no tunnel")]
    {
        host.creates_by("run_commands", json!({"commands": ["true"], "fabric_env": {"gateway": gateway}}));
        host.ctl("install --timeout 2").status(1).says(said);
    }
}
