//! Seeded: no text panics the loader or the evaluator, and any DAG runs in a valid order.

use std::path::{Path, PathBuf};

use ctl::blueprint::{self, CORE_TYPES, Function, Location, Report, Source};
use ctl::topology::{self, Evaluator, Scope};
use proptest::prelude::*;
use proptest::sample::{Index, select};
use proptest::test_runner::RngSeed;
use serde_json::{Value, json};

use crate::support::Sandbox;

const SAMPLES: [&str; 4] = [
    include_str!("../engine/traces/functions.yaml"),
    include_str!("../engine/traces/scaling.yaml"),
    include_str!("../engine/traces/day-two.yaml"),
    include_str!("../engine/traces/early-start.yaml"),
];
const PIECES: [&str; 24] = [
    "{",
    "}",
    "[",
    "]",
    ": ",
    "- ",
    "\n",
    "\t",
    "&a ",
    "*a",
    "<<: ",
    "? ",
    "|\n",
    "!!binary ",
    "!!int ",
    "---\n",
    "'",
    "\"\\u",
    "null",
    "-1",
    "99999999999999999999",
    ".nan",
    "é\u{2028}",
    "SELF",
];

/// One text, beside which every script exists.
struct OneFile(String);

impl Source for OneFile {
    fn read(&self, path: &Path) -> std::io::Result<Vec<u8>> {
        Ok(if path == "main" { &self.0 } else { include_str!("../engine/traces/traced-types.yaml") }.into())
    }
    fn fetch(&self, _: &url::Url) -> Result<Vec<u8>, String> {
        Err("offline".into())
    }
    fn is_file(&self, path: &Path) -> bool {
        !path.starts_with("cloudify")
    }
    fn list(&self, _: &Path) -> Vec<String> {
        vec![]
    }
    fn is_mapped(&self, _: &url::Url) -> bool {
        false
    }
    fn definitions(&self, name: &str) -> Option<Location> {
        (name == CORE_TYPES.name).then_some(Location::Builtin(CORE_TYPES))
    }
    fn registered(&self, _: &str) -> Result<PathBuf, String> {
        Err("unknown".into())
    }
}

/// Reads, binds, expands and evaluates. Tells whether the text is a valid blueprint; if not, an error says why.
fn read(text: String) -> bool {
    let mut report = Report::default();
    let parsed = blueprint::parse("main".as_ref(), &OneFile(text), &mut report);
    let bound = parsed.map(|parsed| topology::bind(parsed, Some(&Default::default()), &mut report));
    for (span, _) in report.sorted().iter().flat_map(|found| &found.labels) {
        assert!(report.written(*span).is_some(), "a label is outside its file, or inside a character");
    }
    let Some(topology) = bound.filter(|_| !report.has_errors()) else {
        assert!(report.has_errors());
        return false;
    };
    for output in topology.blueprint.outputs.values() {
        Evaluator::without_state(&topology).value(output, &Scope::Deployment).expect("binding had evaluated it");
    }
    ctl::run::expand(&topology, &[], &Default::default()).is_ok()
}

fn any_value() -> impl Strategy<Value = Value> {
    let words = ["", "a", "b", "web", "port", "SELF", "é.ü", "deployment", "id", "default_instances", "type"];
    let scalar = prop_oneof![
        4 => select(words.to_vec()).prop_map(Value::from),
        2 => select(vec![0, 1, -1, 7, i64::MIN, i64::MAX]).prop_map(Value::from),
        1 => select(vec![json!(null), json!(true), json!(0.5)]),
    ];
    scalar.prop_recursive(5, 40, 4, move |inner| {
        let list = || prop::collection::vec(inner.clone(), 0..4).prop_map(Value::from);
        prop_oneof![
            1 => list(),
            1 => (select(words.to_vec()), inner.clone()).prop_map(|(key, value)| json!({ key: value })),
            3 => (select(Function::NAMES), prop_oneof![list(), inner.clone()]).prop_map(|(name, value)| json!({ name: value })),
        ]
    })
}

/// Every place in a tree.
fn places(value: &Value, path: String) -> Vec<String> {
    let keys: Vec<String> = match value {
        Value::Object(entries) => entries.keys().cloned().collect(),
        Value::Array(items) => (0..items.len()).map(|at| at.to_string()).collect(),
        _ => vec![],
    };
    let inner = keys.iter().flat_map(|key| places(value.pointer(&format!("/{key}")).unwrap(), format!("{path}/{key}")));
    inner.chain([path.clone()]).collect()
}

fn config(cases: u32) -> ProptestConfig {
    let seed = RngSeed::Fixed(crate::support::seeds(0..1).start);
    ProptestConfig { cases, rng_seed: seed, failure_persistence: None, ..ProptestConfig::default() }
}

#[test]
fn the_samples_are_valid_until_they_are_damaged() {
    assert!(SAMPLES.iter().all(|sample| read(sample.to_string())));
}

proptest! {
    #![proptest_config(config(400))]

    #[test]
    fn damaged_text_is_read_or_refused(
        sample in select(&SAMPLES[..]),
        edits in prop::collection::vec((any::<Index>(), 0..12usize, select(&PIECES[..])), 1..4),
    ) {
        let mut text = sample.to_string();
        for (at, length, piece) in edits {
            let start = text.floor_char_boundary(at.index(text.len()));
            text.replace_range(start..text.floor_char_boundary(start + length), piece);
        }
        read(text);
    }

    #[test]
    fn any_value_in_any_place_is_read_or_refused(sample in select(&SAMPLES[..]), at in any::<Index>(), value in any_value()) {
        let mut tree = ctl::yaml::load(sample, ctl::yaml::FileId::NONE).ok().unwrap().root.to_value();
        let place = at.get(&places(&tree, String::new())).clone();
        *tree.pointer_mut(&place).unwrap() = value;
        read(tree.to_string());
    }

    #[test]
    fn any_nesting_of_functions_is_evaluated_or_refused(values in prop::array::uniform4(any_value())) {
        let [a, b, port, output] = values;
        let mut blueprint = json!({
            "tosca_definitions_version": "cloudify_dsl_1_5",
            "imports": ["cloudify/types/types.yaml"],
            "inputs": {"a": {"default": a, "required": false}, "b": {"default": b, "required": false}},
            "node_templates": {"web": {"type": "cloudify.nodes.WebServer"}},
            "outputs": {"it": {"value": output}},
        });
        read(blueprint.to_string());
        blueprint["node_templates"]["web"]["properties"] = json!({"port": port});
        read(blueprint.to_string());
    }
}

proptest! {
    #![proptest_config(config(12))]

    #[test]
    fn any_dag_installs_targets_first_and_uninstalls_them_last(
        edges in prop::collection::btree_set((0..14usize, 0..14usize), 0..30),
        written in Just((0..14usize).collect::<Vec<_>>()).prop_shuffle(),
        jobs in 1..9,
    ) {
        let edges: Vec<_> = edges.into_iter().filter(|(source, target)| source > target).collect();
        let node = |number: &usize| {
            let step = |name: &str| format!("echo {name} n{number} >> $TRACE\n");
            let targets = edges.iter().filter(|(source, _)| source == number);
            let relationships = targets.map(|(_, to)| json!({"type": "cloudify.relationships.depends_on", "target": format!("n{to}")}));
            let steps: Value = ["create", "start", "stop", "delete"].map(|name| (name, step(name))).into_iter().collect();
            let body = json!({
                "type": "cloudify.nodes.Root",
                "interfaces": {"cloudify.interfaces.lifecycle": steps},
                "relationships": relationships.collect::<Value>(),
            });
            (format!("n{number}"), body)
        };
        let dev = Sandbox::with_blueprint(&format!("node_templates: {}", written.iter().map(node).collect::<Value>()));
        dev.ctl(&format!("install -j {jobs}")).success();
        dev.ctl(&format!("uninstall -j {jobs}")).success();
        let trace = dev.trace();
        let when = |name: &str, number: &usize| trace.iter().position(|line| *line == format!("{name} n{number}")).unwrap();
        prop_assert_eq!(trace.len(), 4 * written.len());
        for (source, target) in &edges {
            prop_assert!(when("start", target) < when("create", source) && when("delete", source) < when("stop", target));
        }
    }
}
