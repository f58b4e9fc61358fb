//! The store on both of its engines, secrets, and moving from Cloudify.

use std::path::PathBuf;
use std::process::Command;

use serde_json::Value;

use crate::support::{Running, Sandbox, lab};

/// Makes each `fn NAME(engine: Engine)` a test of both engines.
macro_rules! on_both_engines {
    ($($name:ident),* $(,)?) => {
        mod sqlite {
            $(#[test] fn $name() { super::$name(crate::state::Engine::Sqlite) })*
        }
        mod postgres {
            $(#[test] fn $name() { super::$name(crate::state::Engine::Postgres) })*
        }
    };
}

mod backup;
mod cloudify;
mod folder;
mod format;
mod like_psql;
mod postgres;
mod reference;
mod secrets;
mod store;

const KEY: &str = "the team's key";

#[derive(Clone, Copy, PartialEq)]
pub enum Engine {
    Sqlite,
    Postgres,
}

/// A store of one test's own, which any number of sandboxes can use.
pub struct Place {
    address: String,
    folder: Option<tempfile::TempDir>,
}

impl Place {
    pub fn new(engine: Engine) -> Place {
        match engine {
            Engine::Sqlite => {
                let folder = tempfile::tempdir().unwrap();
                Place { address: folder.path().display().to_string(), folder: Some(folder) }
            }
            Engine::Postgres => {
                let (url, schema) = (lab("LAB_POSTGRES_URL"), format!("test_{}", rand::random::<u64>()));
                psql(&url, &format!("CREATE SCHEMA {schema}"));
                Place { address: format!("{url}?options=-csearch_path%3D{schema}"), folder: None }
            }
        }
    }

    pub fn shared_with(&self, mut sandbox: Sandbox) -> Sandbox {
        self.attach(&mut sandbox);
        sandbox
    }

    pub fn attach(&self, sandbox: &mut Sandbox) {
        sandbox.set("CTL_STATE", &self.address);
        sandbox.set("CTL_KEY", KEY);
    }

    /// The first column of a statement's rows, which must be text.
    fn sql(&self, statement: &str) -> Vec<String> {
        let Some(folder) = &self.folder else { return psql(&self.address, statement) };
        let connection = rusqlite::Connection::open(folder.path().join("state.db")).unwrap();
        let mut statement = connection.prepare(statement).unwrap();
        statement.query_map([], |row| row.get(0)).unwrap().map(Result::unwrap).collect()
    }

    fn count(&self, condition: &str) -> usize {
        self.sql(&format!("SELECT key FROM ctl_records WHERE {condition}")).len()
    }
}

fn psql(url: &str, statement: &str) -> Vec<String> {
    let ran = Running::start(Command::new(lab("LAB_PSQL")).args(["-XqAt", "-c", statement, url])).wait().success();
    ran.stdout.lines().map(String::from).collect()
}

/// Two nodes in a row, each with a file in `$WORLD`. While `$WORLD/closed` exists, the first one's `create` waits.
fn shop() -> Sandbox {
    let mut sandbox = Sandbox::with_blueprint(
        "
        inputs:
          size: {default: small-size}
        node_types:
          Thing:
            derived_from: cloudify.nodes.Root
            interfaces:
              cloudify.interfaces.lifecycle:
                create: {implementation: create.sh, inputs: {size: {default: {get_input: size}}}}
                delete: delete.sh
        node_templates:
          first: {type: Thing}
          second:
            type: Thing
            relationships: [{type: cloudify.relationships.depends_on, target: first}]
        outputs:
          made: {value: {get_attribute: [second, made]}}
        ",
    );
    sandbox.file(
        "create.sh",
        r#"
        #!/bin/sh
        set -e
        name=$(ctx node name)
        file=$WORLD/$name-$(ctx instance id)
        ctx instance runtime_properties file "$file"
        echo "$size" >"$file"
        echo "create $name $size" >>"$TRACE"
        echo "at the gate"
        while [ -e "$WORLD/closed" ]; do sleep 0.05; done
        ctx instance runtime_properties made "$size"
        "#,
    );
    sandbox.file("delete.sh", "#!/bin/sh\nset -e\nrm \"$(ctx instance runtime_properties file)\"");
    std::fs::create_dir(sandbox.outside("world")).unwrap();
    sandbox.set("WORLD", sandbox.outside("world"));
    sandbox
}

/// What each of the shop's files holds.
fn world(sandbox: &Sandbox) -> Vec<String> {
    sandbox.files_in("world").iter().map(|file| std::fs::read_to_string(file).unwrap().trim().into()).collect()
}

/// Holds the shop's install in its first script, until it is dropped.
struct Gate(PathBuf);

impl Gate {
    fn close(sandbox: &Sandbox) -> Gate {
        let gate = Gate(sandbox.outside("world/closed"));
        std::fs::write(&gate.0, "").unwrap();
        gate
    }

    fn stop_an_install(sandbox: &Sandbox) -> (Gate, Running) {
        let (gate, mut run) = (Gate::close(sandbox), sandbox.spawn("install"));
        run.wait_for("at the gate", 1);
        (gate, run)
    }
}

impl Drop for Gate {
    fn drop(&mut self) {
        let _ = std::fs::remove_file(&self.0);
    }
}

/// As `ID STATE`.
#[track_caller]
fn deployments(sandbox: &Sandbox) -> Vec<String> {
    let line = |one: &Value| format!("{} {}", one["id"].as_str().unwrap(), one["state"].as_str().unwrap());
    sandbox.ctl("deployments --json").success().json().as_array().unwrap().iter().map(line).collect()
}

#[track_caller]
fn secret(sandbox: &Sandbox, name: &str) -> String {
    sandbox.ctl(&format!("secrets get {name} --json")).success().json()["value"].as_str().unwrap().into()
}
