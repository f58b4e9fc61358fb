//! PostgreSQL settings, run through psql and through ctl. Both come to the same schema as the same user, or both refuse.

use std::os::unix::fs::PermissionsExt;

use super::{Engine, KEY, Place};
use crate::support::{Running, Sandbox, lab};

/// `setup` has a line for each variable, as `NAME=VALUE`, and for each file of the home, as `~/PATH MODE TEXT`.
#[track_caller]
fn compare(url: &str, setup: &str, expected: Option<&str>) {
    let (place, mut dev) = (Place::new(Engine::Postgres), Sandbox::new());
    let server = url::Url::parse(&place.address).unwrap();
    let schema = place.address.rsplit("%3D").next().unwrap();
    let fill = |text: &str| {
        let text =
            text.replace("$PLACE", "127.0.0.1:$PORT/postgres").replace("$PORT", &server.port().unwrap().to_string());
        text.replace("$WORD", server.password().unwrap()).replace("$CERTS", &lab("LAB_POSTGRES_CERTS"))
    };
    dev.set("PGOPTIONS", format!("-csearch_path={schema}"));
    dev.set("CTL_KEY", KEY);
    for line in setup.lines().map(fill) {
        if let [path, mode, text] = line.splitn(3, ' ').collect::<Vec<_>>()[..] {
            let (path, text) = (path.replace('~', "../home"), text.replace('|', "\n"));
            dev.write(&path, std::fs::read(&text).unwrap_or(text.into()));
            let mode = std::fs::Permissions::from_mode(u32::from_str_radix(mode, 8).unwrap());
            std::fs::set_permissions(dev.path(&path), mode).unwrap();
        } else {
            let (name, value) = line.split_once('=').unwrap();
            dev.set(name, value);
        }
    }
    let url = fill(url);
    let of_psql =
        Running::start(dev.program(lab("LAB_PSQL")).args(["-XwqAt", "-c", "CREATE TABLE of_psql ()", &url])).wait();
    let of_ctl = dev.ctl_with(&["secrets", "set", "name", "value", "--state", &url]);
    let owner = |table| {
        place
            .sql(&format!("SELECT tableowner FROM pg_tables WHERE schemaname = '{schema}' AND tablename = '{table}'"))
            .pop()
    };
    let expected = expected.map(String::from);
    let said = format!("{url}\n{setup}\n{}{}", of_psql.stderr, of_ctl.stderr);
    assert_eq!((owner("of_psql"), owner("ctl_records")), (expected.clone(), expected), "{said}");
}

#[test]
fn settings_mean_what_they_do_to_psql() {
    let create = "DO $$ BEGIN CREATE ROLE certified LOGIN SUPERUSER; EXCEPTION WHEN duplicate_object THEN END $$";
    Place::new(Engine::Postgres).sql(create);
    let (whole, lab) = ("postgres://lab:$WORD@$PLACE", Some("lab"));
    let with = |options: &str| format!("{whole}?{options}");
    let (trusted, stranger) =
        ("~/.postgresql/root.crt 600 $CERTS/ca.crt", "~/.postgresql/root.crt 600 $CERTS/certified.crt");
    let own =
        "~/.postgresql/postgresql.crt 600 $CERTS/certified.crt\n~/.postgresql/postgresql.key 600 $CERTS/certified.key";
    for (url, setup, expected) in [
        ("postgres://", "PGHOST=127.0.0.1\nPGPORT=$PORT\nPGUSER=lab\nPGPASSWORD=$WORD\nPGDATABASE=postgres", lab),
        (whole, "PGUSER=other\nPGPORT=1\nPGPASSWORD=wrong", lab),
        ("postgresql:///postgres?host=127.0.0.1&port=$PORT&user=lab&password=$WORD", "", lab),
        ("postgres://lab:$WORD@127.0.0.1:1,127.0.0.1:$PORT/postgres", "", lab),
        ("postgres://lab@$PLACE", "~/.pgpass 600 # mine|other:*:*:*:wrong|127.0.0.1:$PORT:*:lab:$WORD", lab),
        ("postgres://lab@$PLACE", "~/.pgpass 644 *:*:*:*:$WORD", None),
        (
            "postgres://?service=shop",
            "~/.pg_service.conf 600 [a]|port=1|[shop]|host=127.0.0.1|port=$PORT|user=lab|password=$WORD|dbname=postgres",
            lab,
        ),
        (&with("service=absent"), "", None),
        (&with("gssencmode=disable&client_encoding=UTF8&sslsni=0&keepalives_count=3"), "", lab),
        (&with("gssencmode=require"), "", None),
        (&with("sslmode=verify-full"), trusted, lab),
        (&with("sslmode=require"), stranger, None),
        (&with("sslmode=prefer"), stranger, lab),
        ("postgres://certified@$PLACE", own, Some("certified")),
    ] {
        compare(url, setup, expected);
    }
}
