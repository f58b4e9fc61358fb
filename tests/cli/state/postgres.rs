//! What only a server has: its address, TLS, and a connection that can break.

use std::process::Command;

use super::{Engine, Gate, Place, deployments, psql, secret, shop, world};
use crate::support::{Running, Sandbox, eventually, lab};

/// A server of one test's own.
struct OwnServer(String);

impl OwnServer {
    fn start() -> OwnServer {
        let server = OwnServer(format!("crash-{}", rand::random::<u32>()));
        server.lab("up postgres");
        server
    }

    fn command(&self, line: &str) -> Command {
        let mut command = Command::new(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/lab/lab"));
        command.env("LAB_NAME", &self.0).args(line.split(' '));
        command
    }

    fn lab(&self, line: &str) -> String {
        Running::start(&mut self.command(line)).wait().success().stdout
    }

    fn url(&self) -> String {
        self.lab("env").lines().find_map(|line| line.strip_prefix("export LAB_POSTGRES_URL=")).unwrap().into()
    }
}

impl Drop for OwnServer {
    fn drop(&mut self) {
        let _ = self.command("down").status();
    }
}

#[test]
fn killing_the_server_during_a_run_stops_it_and_loses_nothing() {
    let server = OwnServer::start();
    let dev = Place { address: server.url(), folder: None }.shared_with(shop());
    let (gate, run) = Gate::stop_an_install(&dev);
    server.lab("crash");
    run.wait().status(1).says("lost the connection to the state in postgres://127.0.0.1:");
    drop(gate);
    assert_eq!(dev.trace(), ["create first small-size"]);

    server.lab("recover");
    assert_eq!(deployments(&dev), ["app interrupted"]);
    assert_eq!(dev.runtime_properties("first")["file"], dev.files_in("world")[0].to_str().unwrap());
    dev.ctl("install").success().says("repeating create");
    assert_eq!(world(&dev).len(), 2);
    dev.ctl("uninstall").success();
    assert_eq!(world(&dev), [""; 0]);
}

#[test]
fn a_run_that_loses_its_session_stops_so_that_another_can_take_over() {
    let mut place = Place::new(Engine::Postgres);
    let name = format!("run{}", rand::random::<u64>());
    place.address += &format!("&application_name={name}");
    let dev = place.shared_with(shop());
    let (gate, run) = Gate::stop_an_install(&dev);
    let end = format!("SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE application_name = '{name}'");
    assert_eq!(psql(&lab("LAB_POSTGRES_URL"), &end), ["t"]);

    run.wait().status(1).says("lost the connection").says("and any lock with it");
    eventually("the lock is free", || deployments(&dev) == ["app interrupted"]);
    drop(gate);
    dev.ctl("uninstall").success();
    assert_eq!((dev.trace(), world(&dev)), (vec!["create first small-size".into()], vec![]));
}

#[test]
fn a_shared_store_needs_the_variable_and_reading_makes_no_tables() {
    let place = Place::new(Engine::Postgres);
    let mut dev = place.shared_with(shop());
    dev.set("CI", "true");
    dev.unset("CTL_KEY");
    dev.ctl("install").status(1).says("state on PostgreSQL needs a key: set CTL_KEY");
    assert_eq!(deployments(&dev), [""; 0]);
    assert_eq!(dev.plan(""), ["first create", "second create"]);
    assert_eq!(place.sql("SELECT tablename FROM pg_tables WHERE schemaname = current_schema()"), [""; 0]);

    dev.set("CTL_KEY", "any text");
    dev.ctl("install").success().says("Keeping state in postgres://127.0.0.1:").never_says("may not last");
}

#[test]
fn tls_is_verified_as_the_url_asks() {
    let (place, certificates) = (Place::new(Engine::Postgres), lab("LAB_POSTGRES_CERTS"));
    let mut dev = place.shared_with(Sandbox::new());
    dev.ctl("secrets set name value").success();
    let by_other_name = place.address.replace("@127.0.0.1", "@other.invalid") + "&hostaddr=127.0.0.1";
    let (authority, stranger) =
        (format!("sslrootcert={certificates}/ca.crt"), format!("sslrootcert={certificates}/certified.crt"));
    for (address, options, problem) in [
        (&place.address, "sslmode=disable".into(), None),
        (&place.address, "sslmode=require".into(), None),
        (&place.address, format!("sslmode=verify-full&{authority}"), None),
        (&place.address, format!("sslmode=verify-full&sslrootcert={certificates}/server.crt"), None),
        (&by_other_name, format!("sslmode=verify-ca&{authority}"), None),
        (&by_other_name, format!("sslmode=verify-full&{authority}"), Some("not valid for name")),
        (&place.address, "sslmode=verify-full".into(), Some("invalid peer certificate")),
        (&place.address, format!("sslmode=require&{stranger}"), Some("invalid peer certificate")),
        (&place.address, "sslmode=verify-ca&sslrootcert=absent.crt".into(), Some("cannot read `absent.crt`")),
    ] {
        dev.set("CTL_STATE", format!("{address}&{options}"));
        match problem {
            None => assert_eq!(secret(&dev, "name"), "value"),
            Some(problem) => _ = dev.ctl("secrets list").status(1).says(problem),
        }
    }

    // The lab lets this role in only over TLS, with its certificate.
    place.sql("DO $$ BEGIN CREATE ROLE certified LOGIN SUPERUSER; EXCEPTION WHEN duplicate_object THEN END $$");
    let address = format!("postgres://certified@{}", place.address.split_once('@').unwrap().1);
    dev.set("CTL_STATE", format!("{address}&sslcert={certificates}/certified.crt&sslkey={certificates}/certified.key"));
    assert_eq!(secret(&dev, "name"), "value");
}

#[test]
fn a_bad_address_is_explained_without_its_password() {
    let (place, mut dev) = (Place::new(Engine::Postgres), Sandbox::new());
    let (login, rest) = place.address.split_once('@').unwrap();
    let silent = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let silent = format!("postgres://lab:hunter22@{}/db?connect_timeout=1", silent.local_addr().unwrap());
    for (address, status, problem) in [
        (format!("postgres://lab:hunter22@{rest}"), 1, "password authentication failed"),
        (format!("{login}@{}", rest.replace("/postgres", "/absent")), 1, "database \"absent\" does not exist"),
        (silent, 1, "no answer within 1s"),
        (format!("postgres://lab:at@hunter22@{rest}"), 2, "must be written as `%40`"),
        (format!("postgres://lab:hunter22@{rest}&sslmode=always"), 2, "`sslmode` is `always`"),
        (format!("postgres://lab:hunter22@{rest}&colour=red"), 2, "unknown option `colour`"),
        (format!("mysql://lab:hunter22@{rest}"), 2, "takes a folder, or a `postgres://` URL"),
    ] {
        dev.ctl_with(&["deployments", "--state", &address]).status(status).says(problem).never_says("hunter22");
    }
    dev.set("PGPASSWORD", login.rsplit_once(':').unwrap().1);
    dev.ctl(&format!("deployments --state postgresql://lab@{rest}")).success();
}

#[test]
fn a_pooler_that_shares_sessions_is_refused_and_one_that_does_not_holds_the_lock() {
    let through = |mode: &str| Place { address: format!("{}/{mode}", lab("LAB_POOLER_URL")), folder: None };
    let dev = through("transaction").shared_with(shop());
    dev.ctl("install").status(1).says("no lock would hold");
    assert_eq!((dev.trace(), deployments(&dev)), (vec![], vec![]));

    let dev = through("session").shared_with(shop());
    let (gate, run) = Gate::stop_an_install(&dev);
    dev.ctl("install").status(1).says("is in use by");
    drop(gate);
    run.wait().success();
    dev.ctl("uninstall").success();
}

#[test]
fn sigterm_ends_a_run_whose_server_has_stalled() {
    let place = Place::new(Engine::Postgres);
    let dev = place.shared_with(shop());
    let (gate, run) = Gate::stop_an_install(&dev);
    let stall = ["-XqAt", "-c", "BEGIN; LOCK ctl_records; SELECT pg_sleep(120)", &place.address];
    let staller = Running::start(Command::new(lab("LAB_PSQL")).args(stall));
    let holders = "FROM pg_locks WHERE relation = 'ctl_records'::regclass AND mode = 'AccessExclusiveLock' AND granted";
    eventually("the table is locked", || !place.sql(&format!("SELECT pid {holders}")).is_empty());
    drop(gate);
    let waiters = "SELECT pid FROM pg_locks WHERE relation = 'ctl_records'::regclass AND NOT granted";
    eventually("ctl waits for it", || !place.sql(waiters).is_empty());

    run.signal(rustix::process::Signal::TERM);
    run.wait().status(130);
    assert_eq!(place.sql(&format!("SELECT pg_terminate_backend(pid) {holders}")), ["t"]);
    staller.wait();
    dev.ctl("uninstall --wait-lock 30").success();
    assert_eq!(world(&dev), [""; 0]);
}
