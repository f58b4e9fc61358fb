//! Work must grow no faster than the deployment. It is counted, since times depend on the machine.

use serde_json::json;

use crate::state::{Engine, Place};
use crate::support::cluster::{Namespace, use_own_kubeconfig};
use crate::support::{Sandbox, sorted};

/// Values evaluated, rows read, bytes written and requests sent.
type Work = [usize; 4];
const BYTES: usize = 2;

fn work_of(dev: &mut Sandbox, line: &str) -> Work {
    dev.set("CTL_LOG", "debug");
    let said = dev.ctl(line).success().stderr;
    dev.unset("CTL_LOG");
    let totals = said.split_once("in all: ").unwrap().1.lines().next().unwrap().split(' ');
    let totals: Vec<usize> = totals.filter_map(|word| word.parse().ok()).collect();
    [totals[0], totals[1], totals[2], said.lines().filter(|line| line.contains("/configmaps")).count()]
}

/// `measure` gives the work of each command at one size.
#[track_caller]
fn assert_linear(small: usize, measure: impl Fn(usize) -> Vec<Work>) {
    for (command, (few, many)) in measure(small).into_iter().zip(measure(4 * small)).enumerate() {
        assert!(many.iter().sum::<usize>() > small, "command {command} counted nothing: {many:?}");
        let is_linear = few.iter().zip(many).all(|(few, many)| many <= 6 * few + 20);
        assert!(is_linear, "command {command} did {few:?}, and at four times the size {many:?}");
    }
}

const FLEET: &str = r#"
    inputs: { count: { type: integer }, word: { default: one } }
    node_templates:
      seed:
        type: cloudify.nodes.Root
        interfaces:
          cloudify.interfaces.lifecycle:
            create: { implementation: step.sh, inputs: { word: { get_input: word } } }
      fleet:
        type: cloudify.nodes.Root
        capabilities: { scalable: { properties: { default_instances: { get_input: count } } } }
        interfaces:
          cloudify.interfaces.lifecycle: { delete: bye.sh }
      balancer:
        type: cloudify.nodes.Root
        relationships: [{ type: cloudify.relationships.connected_to, target: fleet }]"#;

fn fleet() -> Sandbox {
    let dev = Sandbox::with_blueprint(FLEET);
    dev.write("step.sh", r#"[ "$word" != kill ] || kill -9 $PPID; [ "$word" != fail ]"#);
    dev.write("bye.sh", r#"echo first >> "$TRACE""#);
    dev
}

#[test]
fn linked_instances_are_installed_kept_and_removed_in_linear_work() {
    assert_linear(200, |count| {
        let mut dev = fleet();
        dev.edit("blueprint.yaml", "{ delete: bye.sh }", "{}");
        let lines = [&format!("install -q -i count={count}"), "install -q", "install -q -i count=1"];
        lines.map(|line| work_of(&mut dev, line)).into()
    });
}

#[test]
fn config_maps_are_installed_kept_and_removed_in_linear_work() {
    assert_linear(25, |count| {
        let namespace = Namespace::new();
        let node = |number| {
            let properties = json!({"options": {"namespace": namespace.name}, "definition": {"metadata": {"name": format!("m{number}")}}});
            format!(
                "  n{number}: {{ type: cloudify.nodes.kubernetes.resources.ConfigMap, properties: {properties} }}\n"
            )
        };
        let nodes: String = (0..count).map(node).collect();
        let mut dev =
            Sandbox::with_blueprint(&format!("- plugin:cloudify-kubernetes-plugin\nnode_templates:\n{nodes}"));
        use_own_kubeconfig(&mut dev);
        let work = ["install -q", "install -q", "uninstall -q"].map(|line| work_of(&mut dev, line));
        assert!(work[0][3] >= count && work[1][3] < 5, "{work:?}");
        work.into()
    });
}

#[test]
fn an_edit_beside_many_instances_writes_little_and_still_reaches_them_all() {
    let [few, many] = [150, 600].map(|count| {
        let mut dev = fleet();
        dev.ctl(&format!("install -q -i count={count}")).success();
        dev.write("README.md", "A fleet");
        let added = work_of(&mut dev, "install -q");
        let edited = work_of(&mut dev, "install -q -i word=two");
        dev.write("bye.sh", r#"echo second >> "$TRACE""#);
        dev.ctl("install -q").success();
        if count == 150 {
            dev.ctl("uninstall -q").success();
            assert_eq!(dev.trace(), ["second"; 150]);
        }
        added[BYTES] + edited[BYTES]
    });
    assert!(many < few + 2000, "{few} bytes beside 150 instances, and {many} beside 600");
}

#[test]
fn instances_that_an_install_did_not_reach_keep_their_own_files() {
    let dev = fleet();
    let other = "\n      other: { type: cloudify.nodes.Root, interfaces: { cloudify.interfaces.lifecycle: { delete: bye.sh } } }";
    dev.blueprint(&format!("{FLEET}{other}"));
    let say = |word: &str| dev.write("bye.sh", format!(r#"echo {word} >> "$TRACE""#));
    dev.ctl("install -q -i count=120").success();
    say("second");
    dev.ctl("install -q --exclude other").success();
    say("third");
    assert_eq!(dev.ctl("install -q -i word=kill --exclude other").status, None);
    say("fourth");
    dev.ctl("install -q -i word=fail --exclude other").status(1);
    dev.ctl("state export ../all.json").success();
    dev.ctl("state import ../all.json --state ../moved").success();
    dev.ctl("uninstall -q --state ../moved").success();
    assert_eq!(sorted(dev.trace()), [&["first"][..], &["fourth"; 120]].concat());
}

fn storing(script: &str, text: &str) -> Sandbox {
    let interfaces = format!("{{ cloudify.interfaces.lifecycle: {{ create: {script} }} }}");
    let dev = Sandbox::with_blueprint(&format!(
        "node_templates: {{ web: {{ type: cloudify.nodes.Root, interfaces: {interfaces} }} }}"
    ));
    dev.write(script, text);
    dev
}

#[test]
fn a_script_stores_properties_in_linear_work() {
    let shell = "for n in $(seq COUNT); do ctx instance runtime-properties key$n $(printf 'x%01000d' $n); done";
    let python =
        "from cloudify import ctx\nfor n in range(COUNT): ctx.instance.runtime_properties['key%d' % n] = 'x' * 1000";
    for (script, text) in [("store.sh", shell), ("store.py", python)] {
        assert_linear(30, |count| {
            let mut dev = storing(script, &text.replace("COUNT", &count.to_string()));
            let work = work_of(&mut dev, "install -q");
            assert_eq!(dev.runtime_properties("web").as_object().unwrap().len(), count);
            vec![work]
        });
    }
}

#[test]
fn a_relationship_stores_secrets_in_linear_work_and_they_stay_masked_after_a_kill() {
    const SCRIPT: &str = r#"
        for n in $(seq COUNT); do ctx target instance runtime-properties key$n "$(printf '%0400d' $n) $word"; done
        ctx target instance runtime-properties key1 plain
        kill -9 $PPID"#;
    assert_linear(40, |count| {
        let mut dev = Sandbox::with_blueprint(
            "
            node_templates:
              db: { type: cloudify.nodes.Root }
              web:
                type: cloudify.nodes.Root
                relationships:
                  - type: cloudify.relationships.connected_to
                    target: db
                    source_interfaces:
                      cloudify.interfaces.relationship_lifecycle:
                        establish: { implementation: link.sh, inputs: { word: { get_secret: word } } }",
        );
        let script = SCRIPT.replace("COUNT", &count.to_string());
        dev.ctl("secrets set word the-old-secret").success();
        dev.write("link.sh", &script);
        assert_eq!(dev.ctl("install -d killed").status, None);
        dev.write("link.sh", script.replace("kill -9 $PPID", ""));
        let work = work_of(&mut dev, "install -q -d whole");
        dev.ctl("secrets set word the-new-secret").success();
        let shown = dev.ctl("instances db -d killed --json").success().never_says("the-old-secret").stdout;
        assert_eq!(shown.matches("***").count(), count - 1);
        vec![work]
    });
}

#[test]
fn each_change_to_a_large_record_outlives_a_kill_and_only_until_the_next() {
    const SCRIPT: &str = r#"
        put() { ctx instance runtime-properties "$@" > /dev/null; }
        if [ -e "$TRACE" ]; then put late 3; put pop nothing; exit; fi
        touch "$TRACE"
        put large "$(printf 'x%010000d' 0)"
        put gone 1; put nothing @null; put late 1; put deep.inner 1; put pop gone; put late 2
        kill -9 $PPID"#;
    for engine in [Engine::Sqlite, Engine::Postgres] {
        let place = Place::new(engine);
        let dev = place.shared_with(storing("store.sh", SCRIPT));
        let stored = || {
            let mut all = dev.runtime_properties("web");
            assert_eq!(all.as_object_mut().unwrap().shift_remove("large").unwrap().as_str().unwrap().len(), 10001);
            all.to_string()
        };
        assert_eq!(dev.ctl("install").status, None);
        assert_eq!(stored(), r#"{"nothing":null,"late":"2","deep":{"inner":"1"}}"#);
        dev.ctl("install --wait-lock 30").success();
        assert_eq!(stored(), r#"{"late":"3","deep":{"inner":"1"}}"#);
    }
}
