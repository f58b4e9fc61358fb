//! A deployment's own secrets, and those that an environment fetches.

use super::{ENGINES, nested, shop};
use crate::state::{Engine, Place};
use crate::support::Sandbox;

fn reading_a_secret(project: Sandbox, file: &str) -> Sandbox {
    project.edit(file, "who: api, word: {get_input: word}", "who: api, word: {get_secret: word}");
    project
}

fn api_steps(project: &Sandbox) -> Vec<String> {
    project.trace().into_iter().filter(|line| !line.contains(" db ")).collect()
}

#[test]
fn a_deployments_own_secret_comes_before_the_stores_and_leaves_that_alone() {
    for engine in ENGINES {
        let place = Place::new(engine);
        let mut project = reading_a_secret(place.shared_with(shop()), "blueprint.yaml");
        project.write("ctl.yaml", "environments: {staging: {deployment: staging}}");
        project.ctl("secrets set word of-the-store").success();
        project.ctl("secrets set -e staging word of-staging").success();
        ["prod", "staging"]
            .iter()
            .for_each(|id| _ = project.ctl(&format!("install -d {id}")).success().never_says("of-st"));
        assert_eq!(api_steps(&project), ["create api of-the-store", "create api of-staging"]);
        let get =
            |project: &Sandbox, options: &str| project.ctl(&format!("secrets get word {options}")).success().stdout;
        assert_eq!(
            ["", "-d prod", "-d staging"].map(|options| get(&project, options)),
            ["of-the-store\n", "of-the-store\n", "of-staging\n"]
        );
        assert_eq!(project.ctl("secrets list").stdout, "word\n");
        project.ctl("secrets delete word -d prod").status(2).says("no secret `word` of its own");

        project.ctl("state export ../backup.json -d staging").success();
        let other = Sandbox::new();
        other.write("key", project.variable("CTL_KEY").as_encoded_bytes());
        other.ctl(&format!("state import {} --key-file key", project.outside("backup.json").display())).success();
        assert_eq!(get(&other, "-d staging"), "of-staging\n");

        project.set("CTL_DEPLOYMENT", "staging");
        project.ctl("secrets set word rotated-value").success().says("used by `prod`\n");
        assert_eq!(project.plan("-d staging"), [""; 0]);
        project.ctl("secrets delete word -d staging").success();
        project.ctl("install").success();
        assert_eq!(api_steps(&project), ["update api rotated-value"]);
    }
}

#[test]
fn children_read_their_ancestors_secrets_from_the_first_install() {
    let place = Place::new(Engine::Sqlite);
    let top = reading_a_secret(nested(&place), "../leaf/blueprint.yaml");
    top.ctl("secrets set word of-the-store").success();
    top.ctl("secrets set -d app word of-the-top").success();
    top.ctl("install").success();
    assert_eq!(top.plan(""), [""; 0]);
    top.write(
        "ctl.yaml",
        "environments: {prod: {deployment: app, secrets: {word: {command: [echo, of-the-command]}}}}",
    );
    top.ctl("install -e prod").success();
    assert_eq!(api_steps(&top), ["create api of-the-top", "update api of-the-command"]);

    top.edit("ctl.yaml", "[echo, of-the-command]", "['false']");
    top.ctl("uninstall -e prod").status(2).says("cannot fetch the secret `word`");
    assert_eq!(top.trace(), [""; 0]);
}

#[test]
fn a_secret_from_outside_is_fetched_once_if_it_is_read_and_is_never_shown_or_stored() {
    let mut project = reading_a_secret(shop(), "blueprint.yaml");
    project.write("step.sh", format!("echo \"I have $word\"; {}", super::STEP));
    project.write("vault.sh", "echo \"fetch $1\" >>\"$TRACE\"; echo \"value-of-$1\"");
    project.write("word.txt", "\u{feff}value-of-file\r\n");
    project.set("THE_WORD", "value-of-variable");
    project.file(
        "ctl.yaml",
        "
        secrets:
          unread: {command: [sh, vault.sh, unread]}
        environments:
          command: {secrets: {word: {command: [sh, vault.sh, '$word']}}}
          variable: {secrets: {word: {env: THE_WORD}}}
          file: {secrets: {word: {file: word.txt}}}",
    );
    project.write(".ctlignore", "word.txt");
    project.ctl("install -e command").success().says("I have ***").never_says("value-of");
    assert_eq!(api_steps(&project), ["fetch $word", "create api value-of-$word"]);
    for line in ["status", "logs", "history", "history 1", "instances --show-secrets", "secrets list"] {
        project.ctl(&format!("{line} -e command")).success().never_says("value-of");
    }
    assert_eq!(project.trace(), [""; 0]);
    project.ctl("secrets get word -d app-command").status(2);
    for name in ["variable", "file"] {
        project.ctl(&format!("install -e {name}")).success().never_says("value-of");
        assert_eq!(api_steps(&project), [format!("create api value-of-{name}")]);
    }
}

#[test]
fn a_secret_that_cannot_be_fetched_stops_the_run_before_any_effect() {
    let project = reading_a_secret(shop(), "blueprint.yaml");
    project.write("vault.sh", "echo half-of-it; echo 'sealed, after half-of-it' >&2; exit 3");
    let with =
        |secret: &str| project.write("ctl.yaml", format!("environments: {{prod: {{secrets: {{word: {secret}}}}}}}"));
    for (secret, cause) in [
        ("{command: [sh, vault.sh]}", "sealed, after ***"),
        ("{command: [absent-program]}", "cannot run `absent-program`"),
        ("{env: UNSET}", "UNSET is empty, or not set"),
        ("{file: absent}", "cannot read"),
    ] {
        with(secret);
        project
            .ctl("install -e prod -v")
            .status(2)
            .says("cannot fetch the secret `word`")
            .says(cause)
            .never_says("half-of-it");
    }
    assert_eq!(project.trace(), [""; 0]);

    with("{command: [echo, it-works]}");
    project.ctl("install -e prod").success();
    project.trace();
    with("{command: [sh, vault.sh]}");
    for line in ["plan", "install -i size=2 --yes", "uninstall", "run-workflow reinstall"] {
        project.ctl(&format!("{line} -e prod")).status(2).says("cannot fetch the secret `word`");
    }
    assert_eq!(project.trace(), [""; 0]);
}
