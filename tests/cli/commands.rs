//! The commands that help with writing blueprints, and how output suits where it goes.

use serde_json::json;

use crate::support::{Running, Sandbox};

#[test]
fn init_writes_each_example_valid_and_overwrites_nothing() {
    let examples = Sandbox::new().ctl("init --list --json").success().json();
    assert!(examples.as_array().unwrap().iter().any(|example| example["name"] == "hello"));
    for example in examples.as_array().unwrap() {
        assert_ne!(example["description"], "", "{example}");
        let (dev, init) = (Sandbox::new(), format!("init {}", example["name"].as_str().unwrap()));
        dev.ctl(&init).success();
        dev.ctl("validate").success().never_says("warning");
        dev.write("blueprint.yaml", "mine");
        dev.ctl(&init).status(2).says("this would overwrite");
        assert_eq!(dev.read("blueprint.yaml"), "mine");
    }
    Sandbox::new().ctl("init helo").status(2).says("did you mean `hello`?");
}

#[test]
fn types_lists_and_explains() {
    let dev = Sandbox::new();
    dev.ctl("types").success().says("cloudify/types/types.yaml").says("cloudify.nodes.Compute").says("A machine.");
    let explained = dev.ctl("types PasswordSecret").success().says("Derived from: cloudify.nodes.Root");
    assert!(explained.stdout.lines().any(|line| line.split_whitespace().eq(["length", "integer", "=", "8"])));
    let found = dev.ctl("types cloudify.nodes.WebServer --json").success().json();
    assert_eq!(found["cloudify.nodes.WebServer"]["properties"]["port"]["default"], 80);
    dev.ctl("types cloudify.nodes.Compte").status(2).says("did you mean `cloudify.nodes.Compute`?");
}

#[test]
fn the_schema_offers_keys_types_and_properties_and_its_references_resolve() {
    let printed = Sandbox::new().ctl("schema").success();
    let schema = printed.json();
    let template = &schema["properties"]["node_templates"]["additionalProperties"];
    assert_eq!(template["required"], json!(["type"]));
    let is_server = |rule: &&serde_json::Value| rule["if"]["properties"]["type"]["const"] == "cloudify.nodes.WebServer";
    let rule = template["allOf"].as_array().unwrap().iter().find(is_server).unwrap();
    assert!(rule["then"]["properties"]["properties"]["properties"]["port"].is_object());
    for reference in printed.stdout.split("\"$ref\": \"#").skip(1).map(|rest| rest.split('"').next().unwrap()) {
        assert!(schema.pointer(reference).is_some(), "{reference}");
    }
}

#[test]
fn each_command_has_an_example_a_man_page_and_completion() {
    let dev = Sandbox::new();
    let help = dev.ctl("--help").success().stdout;
    let listed = help.split("Commands:\n").nth(1).unwrap().split("\n\n").next().unwrap().lines();
    let commands: Vec<_> = listed.filter_map(|line| line.strip_prefix("  ")?.split(' ').next()).collect();
    let completion = dev.ctl("completions bash").success().stdout;
    dev.ctl("man pages").success();
    assert!(commands.len() > 15);
    for command in commands.into_iter().filter(|command| !matches!(*command, "" | "help")) {
        dev.ctl(&format!("{command} --help")).success().says("Example:").says(&format!("ctl {command}"));
        assert!(
            completion.contains(&format!("ctl,{command})")) && dev.path(format!("pages/ctl-{command}.1")).is_file()
        );
    }
}

/// Runs `ctl install` on a pseudo-terminal of this width, typing `answer`, and gives all that it wrote.
fn install_on_a_terminal(dev: &Sandbox, columns: u16, options: &str, answer: &str) -> crate::support::Ran {
    const TERMINAL: &str = "
import fcntl, os, pty, struct, subprocess, sys, termios
ours, theirs = pty.openpty()
fcntl.ioctl(theirs, termios.TIOCSWINSZ, struct.pack('HHHH', 24, int(sys.argv[1]), 0, 0))
run = subprocess.Popen(sys.argv[3:], stdin=theirs, stdout=theirs, stderr=theirs)
os.close(theirs)
os.write(ours, sys.argv[2].encode())
try:
    while chunk := os.read(ours, 4096):
        os.write(1, chunk)
        if b'waiting for' in chunk:
            open('seen', 'w').close()
except OSError:
    pass
sys.exit(run.wait())";
    let mut command = dev.program("python3");
    command.env("TERM", "xterm").args(["-c", TERMINAL, &columns.to_string(), answer, env!("CARGO_BIN_EXE_ctl")]);
    Running::start(command.arg("install").args(options.split_whitespace())).wait()
}

const WAITING: &str = "
    node_templates:
      db:
        type: cloudify.nodes.Database
        interfaces:
          cloudify.interfaces.lifecycle:
            create: |
              until [ -e ${TRACE%/*}/app/seen ]; do sleep 0.05; done
      web:
        type: cloudify.nodes.Root
        interfaces: { cloudify.interfaces.lifecycle: { create: \"exit 0\\n\" } }
        relationships: [{ type: cloudify.relationships.depends_on, target: db }]
";

#[test]
fn a_terminal_shows_live_progress_within_its_width_and_asks_for_consent() {
    let mut dev = Sandbox::with_blueprint(WAITING);
    install_on_a_terminal(&dev, 23, "", "").success().says("web  waiting for …").says("\u{1b}[32m✓");
    install_on_a_terminal(&dev, 80, "--replace db", "n\n").status(2).says("The plan:").says("Go ahead? [y/N]");
    dev.set("NO_COLOR", "1");
    install_on_a_terminal(&dev, 80, "--replace db", "y\n").success().says("1 replaced").never_says("\u{1b}[32m");
}

#[test]
fn a_terminal_gets_a_failures_advice_apart_and_a_pipe_gets_one_line() {
    let dev = Sandbox::with_blueprint(
        "
        node_templates:
          db:
            type: cloudify.nodes.Root
            interfaces:
              cloudify.interfaces.lifecycle:
                create: { implementation: a.sh, inputs: { text: { get_input: text } } }
        inputs: { text: {} }",
    );
    dev.write("a.sh", "exit 0");
    dev.write("large.yaml", format!("text: {}", "x".repeat(3 << 20)));
    let (message, advice) = ("the inputs are too large for environment variables", "a Python script can take them");
    dev.ctl("install -i large.yaml").status(1).says(&format!("{message}; {advice}"));
    install_on_a_terminal(&dev, 120, "", "")
        .status(1)
        .says(message)
        .never_says(&format!("{message};"))
        .says(&format!("help: {advice}"));
}

#[test]
fn a_pipe_gets_plain_lines_and_only_data_on_stdout() {
    let dev = Sandbox::with_blueprint(WAITING);
    dev.write("seen", "");
    assert_eq!(dev.ctl("install").success().says("  · db   create\n").never_says("\u{1b}").stdout, "");
}
