//! Objects and namespaces that several deployments or nodes hold, and objects that change hands.

use super::ownership::claim;
use super::proxy::{Proxy, Reply, refusal};
use super::*;

fn settings(data: &str) -> String {
    node("settings", "ConfigMap", &format!("definition: {{metadata: {{name: settings}}, data: {{{data}}}}}"), "")
}

impl Dev {
    fn install_as(&self, id: &str, nodes: &str, options: &str) -> crate::support::Ran {
        self.nodes(nodes);
        self.ctl(&format!("install -d {id} {options}"))
    }
}

#[test]
fn holders_share_separate_fields_and_a_contradiction_is_refused_before_any_effect() {
    let dev = Dev::new();
    dev.install_as("first", &settings("common: same, one: a"), "").success();
    let other = config_map("other", "1", "");
    let refused = dev.install_as("second", &(settings("common: mine") + &other), "").status(2);
    refused.says("of deployment `first`").says("`data.common`").says("--take-over settings");
    dev.ctl("plan -d second").status(2);
    assert_eq!(dev.ns.names("cm"), ["settings"]);

    dev.install_as("second", &settings("common: same, two: b"), "").success();
    dev.install_as("second", &settings("common: same, two: c"), "").success();
    dev.install_as("first", &settings("common: edited, one: a"), "").status(2).says("of deployment `second`");
    assert_eq!(dev.field("cm/settings", "/data"), json!({"common": "same", "one": "a", "two": "c"}));
}

#[test]
fn one_that_is_known_only_mid_run_fails_its_step_and_leaves_the_object_alone() {
    let dev = Dev::new();
    dev.install_as("first", &settings("common: real"), "").success();
    dev.write("a.sh", "ctx instance runtime-properties word scratch");
    let script = "\n        script: {type: cloudify.nodes.Root, interfaces: {$LIFECYCLE: {create: a.sh}}}";
    let nodes = settings("common: {get_attribute: [script, word]}") + script;
    dev.install_as("second", &nodes, "").status(1).says("of deployment `first`");
    dev.ctl("uninstall -d second").success();
    assert_eq!(dev.field("cm/settings", "/data/common"), "real");
}

#[test]
fn taking_over_moves_the_object_whole() {
    let dev = Dev::new();
    dev.install_as("first", &settings("common: real, one: a"), "").success();
    let uid = dev.field("cm/settings", "/metadata/uid");
    dev.install_as("second", &settings("common: mine"), "--take-over nothing").status(2).says("no node `nothing`");
    dev.install_as("second", &settings("common: mine"), "--take-over settings").success().says("over from");
    dev.ctl("plan -d second --check").success();
    dev.install_as("first", &settings("common: real, one: a"), "").status(2).says("of deployment `second`");
    dev.ctl("uninstall -d first").success();
    assert_eq!(
        [dev.field("cm/settings", "/data"), dev.field("cm/settings", "/metadata/uid")],
        [json!({"common": "mine"}), uid]
    );
    dev.ctl("uninstall -d second").success();
    assert_eq!(dev.ns.names("cm"), NONE);
}

#[test]
fn holders_that_never_agreed_to_share_go_on_with_a_warning() {
    let dev = Dev::new();
    // Only two stores can make two such claims now. The namesake makes the second apply as a manager of its own.
    let namesake = settings("").replace("settings: {", "namesake: {");
    dev.install_as("third", &settings("mine: a"), "").success();
    dev.install_as("second", &namesake, "--state ../elsewhere").success();
    dev.install_as("second", &(namesake + &settings("common: b")), "--state ../elsewhere").success();
    dev.ctl("state export --state ../elsewhere ../second.json").success();
    dev.ctl("state import ../second.json").success();
    dev.install_as("third", &settings("common: a"), "").success().says("each install overwrites the other's");
    assert_eq!(dev.field("cm/settings", "/data/common"), "a");
}

#[test]
fn two_nodes_of_one_deployment_must_agree_too() {
    let dev = Dev::with_nodes(&(settings("common: a") + &settings("common: b").replace("settings: {", "twin: {")));
    dev.ctl("install").status(2).says("`settings` and `twin` give `data.common` of ConfigMap");
    assert_eq!(dev.ns.names("cm"), NONE);
}

#[test]
fn an_object_that_is_being_deleted_is_claimed_only_afterwards() {
    let mut dev = Dev::with_nodes(&settings("common: same"));
    let proxy = Proxy::before(&mut dev);
    dev.ctl("install -d first").success();
    proxy.rule(|seen| if seen.line.starts_with("DELETE") { Reply::Withheld } else { Reply::Forward });
    let leaving = dev.spawn("uninstall -d first");
    proxy.wait_for("DELETE", "settings");
    let mut coming = dev.spawn("install -d second");
    coming.wait_for("waiting for another run", 1);
    leaving.kill();
    coming.wait().success();
    proxy.lift();
    dev.ctl("uninstall -d second").success();
    dev.ctl("uninstall -d first").success();
    assert_eq!(dev.ns.names("cm"), NONE);
}

#[test]
fn an_object_that_one_holder_made_anew_is_deleted_by_another() {
    let dev = Dev::with_nodes(&settings("common: same"));
    ["first", "second", "third"].iter().for_each(|id| _ = dev.ctl(&format!("install -d {id}")).success());
    dev.ns.kubectl(&["delete", "cm", "settings"]);
    dev.ctl("install -d second").success();
    for id in ["second", "first"] {
        dev.ctl(&format!("uninstall -d {id}")).success();
        assert_eq!(dev.ns.get("cm/settings").unwrap()["data"]["common"], "same");
    }
    dev.ctl("uninstall -d third").success();
    assert_eq!(dev.ns.names("cm"), NONE);
}

#[test]
fn a_user_who_may_not_read_kube_system_is_in_the_same_cluster() {
    for order in [["admin", "limited"], ["limited", "admin"]] {
        let mut dev = Dev::with_nodes(&claim("data"));
        let proxy = Proxy::before(&mut dev);
        proxy.rule(|seen| match seen.token == "limited" && seen.line.contains("kube-system") {
            true => refusal(403, "forbidden"),
            false => Reply::Forward,
        });
        let run = |command: &str, user: &str| {
            proxy.issue(&dev, user);
            dev.ctl(&format!("{command} -d {user}")).success().never_says("adopted")
        };
        order.iter().for_each(|user| _ = run("install", user));
        run("uninstall", order[0]).says("holds it too");
        assert_eq!(dev.ns.names("pvc"), ["data"]);
        run("uninstall", order[1]);
        assert_eq!(dev.ns.names("pvc"), NONE);
    }
}

const SPACE: &str = "\n        space: {type: $K.Namespace, properties: {definition: {metadata: {name: $NS}}}}";

#[test]
fn a_namespace_with_anothers_object_in_it_goes_only_with_consent() {
    let dev = Dev::within(Namespace::unmade());
    dev.install_as("landlord", SPACE, "").success();
    dev.install_as("tenant", &claim("data"), "").success();
    for command in ["uninstall", "run-workflow uninstall", "run-workflow reinstall"] {
        dev.ctl(&format!("{command} -d landlord")).status(2).says("/data of deployment `tenant`").says("`--yes`");
    }
    dev.install_as("landlord", SPACE, "--replace space").status(2).says("/data of deployment `tenant`");
    assert_eq!(dev.ns.names("pvc"), ["data"]);
    dev.ctl("uninstall -d landlord --yes").success();
    assert_eq!(dev.ns.names("pvc"), NONE);
}

#[test]
fn a_container_that_is_renamed_and_edited_at_once_keeps_its_contents() {
    let inside = claim("data")
        .replace("}}, }", "}}, relationships: [{type: cloudify.relationships.contained_in, target: space}]}");
    assert!(inside.contains("contained_in"));
    let dev = Dev::within(Namespace::unmade());
    dev.install_as("app", &format!("{SPACE}{inside}"), "").success();
    let uid = dev.field("pvc/data", "/metadata/uid");
    let edited = SPACE.replace(" space:", " room:").replace("$NS}", "$NS, labels: {new: label}}");
    dev.nodes(&(edited + &inside.replace("target: space", "target: room")));
    dev.ctl("plan").success().says("renamed  from `space`").never_says("delete");
    dev.ctl("install").success().says("1 renamed").never_says("deleted");
    dev.ctl("plan --check").success();
    assert_eq!(dev.field("pvc/data", "/metadata/uid"), uid);
}

#[test]
fn an_object_keeps_its_uid_when_it_moves_to_a_node_that_comes_later() {
    let file = |name, rest| node(name, "FileDefinedResource", &format!("file: {{resource_path: {name}.yaml}}"), rest);
    let data = "---\n{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: data}, \
                spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Mi}}}}\n";
    let nodes = file("one", "") + &file("two", "relationships: [{$AFTER: one}]");
    let dev = Dev::with_nodes(&nodes);
    let place = |holder: &str| {
        for name in ["one", "two", "three"] {
            dev.write(format!("{name}.yaml"), config_map_document(name, "1") + if name == holder { data } else { "" });
        }
    };
    place("one");
    dev.ctl("install").success();
    let uid = dev.field("pvc/data", "/metadata/uid");
    place("two");
    dev.ctl("plan").success().says("/data moves to `two`");
    dev.converge(&["one update", "two update"]);
    place("three");
    dev.nodes(&(nodes + &file("three", "relationships: [{$AFTER: two}]")));
    dev.converge(&["three create", "two update"]);
    assert_eq!(dev.field("pvc/data", "/metadata/uid"), uid);
    dev.ctl("uninstall").success();
    assert_eq!(dev.ns.names("pvc,cm"), NONE);
}

#[test]
fn heal_repairs_in_place_and_asks_before_it_destroys_a_claim() {
    let dev = Dev::with_nodes(&node("db", "FileDefinedResource", "file: {resource_path: db.yaml}", ""));
    let data = "---\n{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: data}, \
                spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Mi}}}}\n";
    dev.write("db.yaml", config_map_document("settings", "1") + data);
    dev.ctl("install").success();
    let uid = dev.field("pvc/data", "/metadata/uid");
    dev.ns.kubectl(&["delete", "cm", "settings"]);
    dev.ctl("run-workflow heal").success().says("1 healed");
    assert_eq!(dev.ns.names("cm"), ["settings"]);

    // This check fails although nothing differs, so only reinstalling is left.
    dev.write("fail.sh", "exit 1");
    let check = "interfaces: {cloudify.interfaces.validation: {check_status: fail.sh}}";
    dev.install_as("app", &node("db", "FileDefinedResource", "file: {resource_path: db.yaml}", check), "").success();
    dev.ctl("run-workflow heal").status(1).says("reinstalling `db` destroys PersistentVolumeClaim");
    assert_eq!(dev.field("pvc/data", "/metadata/uid"), uid);
    dev.ctl("run-workflow heal --yes").success();
    assert_ne!(dev.field("pvc/data", "/metadata/uid"), uid);
}

#[test]
fn a_secrets_values_are_masked_where_they_stand_and_elsewhere_only_by_their_key() {
    let secret = node(
        "login",
        "Secret",
        "definition: {metadata: {name: login}, stringData: {host: {get_input: host}, password: {get_input: word}}}",
        "",
    );
    let outputs =
        "inputs: {host: {}, word: {}}\noutputs: {host: {value: {get_input: host}}, word: {value: {get_input: word}}}";
    let dev = Dev::with_nodes(&format!("{secret}\n{outputs}"));
    dev.ctl("install -i host=db.internal -i word=Planted1").success();
    assert_eq!(dev.ctl("outputs --json").success().json(), json!({"host": "db.internal", "word": "***"}));
    let stored = dev.ctl("instances --json").success().json()[0]["runtime_properties"]["kubernetes"]["data"].clone();
    assert_eq!(stored, json!({"host": "***", "password": "***"}));
    dev.ctl("plan -i host=db.elsewhere").success().says("(secret, changed)").never_says("db.");
}
