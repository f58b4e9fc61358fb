//! Seeded: a blueprint is edited again and again, with failures in between, and the world must follow it.

use std::collections::BTreeMap;

use rand::rngs::StdRng;
use rand::seq::{IndexedRandom, IteratorRandom};
use rand::{RngExt, SeedableRng};

use crate::support::Sandbox;

/// The world is a folder with a file for each instance and each link. A script fails before or after its effect
/// when told to, and reports an order that would break a real system.
const SCRIPT: &str = r#"
    #!/bin/sh
    cd "${TRACE%/*}" || exit
    [ ! -e "fail.$name.$step.before" ] || exit 1
    case $step in
      create) for target in $needs; do ls "world/$target".* >/dev/null || echo "$name came before $target" >> "$TRACE"; done
              echo "$value" > "world/$name.$id"; ctx instance runtime-properties made "$value" ;;
      update) [ -e "world/$name.$id" ] || echo "updated the missing $name" >> "$TRACE"
              echo "$value" > "world/$name.$id"; ctx instance runtime-properties made "$value" ;;
      delete) rm -f "world/$name.$id" ;;
      establish) echo linked > "world/$name-$value.$id" ;;
      unlink) rm -f "world/$name-$value.$id" ;;
    esac
    [ ! -e "fail.$name.$step.after" ]
"#;
const STEPS: [&str; 5] = ["create", "update", "delete", "establish", "unlink"];
const MOST_NODES: usize = 7;

#[derive(Clone, Default)]
struct Node {
    version: u32,
    count: usize,
    is_updated_in_place: bool,
    /// Each of these is an earlier node, so there is no cycle.
    container: Option<usize>,
    links: Vec<usize>,
    reads: Option<usize>,
}

#[derive(Default)]
struct Design(BTreeMap<usize, Node>);

impl Design {
    fn edit(&mut self, random: &mut StdRng) {
        let number = random.random_range(0..MOST_NODES);
        let earlier = self.0.range(..number).map(|(number, _)| *number).choose(random);
        let is_new = !self.0.contains_key(&number);
        let node =
            self.0.entry(number).or_insert(Node { count: 1, is_updated_in_place: random.random(), ..Node::default() });
        match random.random_range(0..7) {
            0 if !is_new => _ = self.0.remove(&number),
            1 => node.count = random.random_range(1..3),
            2 => node.container = earlier.filter(|_| node.container.is_none()),
            3 => node.links = earlier.into_iter().chain(node.links.pop().filter(|old| Some(*old) != earlier)).collect(),
            4 => node.reads = earlier,
            _ => node.version += 1,
        }
        let present: Vec<_> = self.0.keys().copied().collect();
        for node in self.0.values_mut() {
            node.container = node.container.filter(|other| present.contains(other));
            node.reads = node.reads.filter(|other| present.contains(other));
            node.links.retain(|other| present.contains(other) && Some(*other) != node.container);
        }
    }

    fn instances(&self, number: usize) -> usize {
        self.0[&number].count * self.0[&number].container.map_or(1, |container| self.instances(container))
    }

    fn value(&self, number: usize) -> String {
        let node = &self.0[&number];
        format!("v{}{}", node.version, node.reads.map(|other| format!("+{}", self.value(other))).unwrap_or_default())
    }

    /// `NAME VALUE` for each file that a fresh install would leave.
    fn world(&self) -> Vec<String> {
        let mut files = Vec::new();
        for (number, node) in &self.0 {
            let count = self.instances(*number);
            files.extend(vec![format!("n{number} {}", self.value(*number)); count]);
            for target in &node.links {
                files.extend(vec![format!("n{number}-n{target} linked"); count * self.instances(*target)]);
            }
        }
        super::sorted(files)
    }

    fn blueprint(&self) -> String {
        let mut text = String::from("node_templates:\n");
        for (number, node) in &self.0 {
            let step = |step: &str, id: &str, value: &str, needs: &str| {
                format!(
                    "{step}: {{implementation: step.sh, inputs: {{name: n{number}, step: {step}, id: {id}, value: {value}, needs: '{needs}'}}}}"
                )
            };
            let id = |of: &str| format!("{{get_attribute: [{of}, node_instance_id]}}");
            let read = node.reads.map(|other| format!(", '+', {{get_input: [read{other}]}}")).unwrap_or_default();
            let value = format!("{{concat: [v{}{read}]}}", node.version);
            let needs: Vec<_> = node.container.iter().map(|other| format!("n{other}")).collect();
            let own = STEPS[..3].iter().filter(|name| **name != "update" || node.is_updated_in_place);
            let own: Vec<_> = own
                .map(|name| step(name, &id("SELF"), if *name == "delete" { "gone" } else { &value }, &needs.join(" ")))
                .collect();
            text +=
                &format!("  n{number}:\n    type: cloudify.nodes.Root\n    instances: {{deploy: {}}}\n", node.count);
            text += &format!(
                "    interfaces: {{cloudify.interfaces.lifecycle: {{{}}}}}\n    relationships:\n",
                own.join(", ")
            );
            if let Some(container) = node.container {
                text += &format!("    - {{type: cloudify.relationships.contained_in, target: n{container}}}\n");
            }
            for target in &node.links {
                let pair = format!("{{concat: [{}, {}]}}", id("SOURCE"), id("TARGET"));
                let steps = ["establish", "unlink"].map(|name| step(name, &pair, &format!("n{target}"), "")).join(", ");
                text += &format!(
                    "    - {{type: cloudify.relationships.connected_to, target: n{target}, source_interfaces: {{cloudify.interfaces.relationship_lifecycle: {{{steps}}}}}}}\n"
                );
            }
        }
        text += "inputs:\n";
        for number in self.0.keys() {
            text += &format!("  all{number}: {{default: {{get_attributes_list: [n{number}, made]}}}}\n");
            text += &format!("  read{number}: {{default: {{get_input: [all{number}, 0]}}}}\n");
        }
        text
    }
}

fn world(dev: &Sandbox) -> Vec<String> {
    let describe = |path: &std::path::PathBuf| {
        format!("{} {}", path.file_stem().unwrap().display(), std::fs::read_to_string(path).unwrap().trim())
    };
    super::sorted(dev.files_in("world").iter().map(describe).collect())
}

fn follow(seed: u64) {
    let (dev, mut random, mut design) = (Sandbox::new(), StdRng::seed_from_u64(seed), Design::default());
    dev.file("step.sh", SCRIPT);
    std::fs::create_dir(dev.outside("world")).unwrap();
    let mut story = format!("seed {seed}");
    for round in 0..10 {
        (0..if round == 0 { 12 } else { 3 }).for_each(|_| design.edit(&mut random));
        dev.blueprint(&design.blueprint());
        let failures: Vec<_> = (0..if random.random_bool(0.5) { 8 } else { 0 })
            .map(|_| {
                let (step, when) =
                    (STEPS.choose(&mut random).unwrap(), ["before", "after"].choose(&mut random).unwrap());
                dev.outside(&format!("fail.n{}.{step}.{when}", random.random_range(0..MOST_NODES)))
            })
            .collect();
        failures.iter().for_each(|path| std::fs::write(path, "").unwrap());
        let ran = dev.ctl("install -v");
        failures.iter().for_each(|path| _ = std::fs::remove_file(path));
        story += &format!("\n--- round {round}\n{}", ran.stderr);
        assert_eq!(dev.trace(), super::NOTHING, "{story}");
        if ran.status == Some(0) {
            assert_eq!(world(&dev), design.world(), "{story}");
            let plan = dev.ctl("plan --check");
            assert_eq!(plan.status, Some(0), "{story}\n{}", plan.stdout);
        } else {
            assert!(ran.status == Some(1) && !failures.is_empty(), "{story}");
        }
    }
    if random.random() {
        story += &dev.ctl("install").success().stderr;
        assert_eq!(world(&dev), design.world(), "{story}");
    }
    story += &dev.ctl("uninstall").success().stderr;
    assert_eq!(world(&dev), super::NOTHING, "{story}");
}

/// `CTL_TEST_SEEDS=FIRST..END` tries others.
#[test]
fn the_world_ends_as_a_fresh_install_of_the_last_version_would_leave_it() {
    crate::support::seeds(0..8).for_each(follow);
}
