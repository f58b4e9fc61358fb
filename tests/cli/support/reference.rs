//! The built-in definitions, and the reference material that some checks compare them with.

use std::path::{Path, PathBuf};

use serde_json::Value;

use super::{Sandbox, lab};

/// Writes a corpus case into the working folder, with its inputs in `inputs.yaml`, and gives its main file.
pub fn lay_out_case(sandbox: &Sandbox, name: &str) -> PathBuf {
    lay_out(sandbox, &cases_with(name).into_iter().find(|case| case["name"] == name).expect("no such corpus case"))
}

fn reference(path: &str) -> Vec<u8> {
    std::fs::read(Path::new(&lab("CTL_REFERENCE")).join(path)).unwrap()
}

fn cases_with(text: &str) -> Vec<Value> {
    let corpus = String::from_utf8(reference("corpus/real.jsonl")).unwrap();
    corpus.lines().filter(|line| line.contains(text)).map(|line| serde_json::from_str(line).unwrap()).collect()
}

/// Each published blueprint that imports the plugin must give the same with the built-in definitions as with those of
/// `release`.
#[track_caller]
pub fn assert_same_topologies(plugin: &str, release: &str) {
    let own = format!("{plugin}.yaml");
    let cases: Vec<_> = cases_with(&own).into_iter().filter(|case| case["defs"].get(&own).is_some()).collect();
    assert!(cases.len() > 20, "only {} blueprints import {plugin}", cases.len());
    for case in cases {
        let sandbox = Sandbox::new();
        let main = lay_out(&sandbox, &case);
        for (name, file) in case["defs"].as_object().unwrap() {
            let file = if *name == own { &format!("{release}-plugin_1_5.yaml") } else { file.as_str().unwrap() };
            sandbox.write(format!("../plugins/{name}"), reference(&format!("corpus/defs/{file}")));
        }
        // That file needs the newest version of the language.
        for (name, text) in case["files"].as_object().unwrap() {
            let older = ["cloudify_dsl_1_3", "cloudify_dsl_1_4"];
            sandbox.write(
                name,
                older
                    .iter()
                    .fold(text.as_str().unwrap().to_string(), |text, old| text.replace(old, "cloudify_dsl_1_5")),
            );
        }
        let arguments = ["inspect", main.to_str().unwrap(), "-i", "inputs.yaml", "--plugin-dir", "../plugins"];
        let theirs = sandbox.ctl_with(&arguments).success().json();
        std::fs::remove_file(sandbox.outside("plugins").join(&own)).unwrap();
        let ours = sandbox.ctl_with(&arguments).success().json();
        let mut found = Vec::new();
        compare(&mut vec![], &theirs, &ours, &mut found);
        compare(&mut vec![], &ours, &theirs, &mut found);
        // The order of workflows says nothing.
        let workflows =
            |all: &Value| super::sorted(all["workflows"].as_array().unwrap().iter().map(Value::to_string).collect());
        found.retain(|(path, _)| *path != ["workflows"] || workflows(&theirs) != workflows(&ours));
        assert!(found.is_empty(), "{}: {found:#?}", case["name"]);
    }
}

fn lay_out(sandbox: &Sandbox, case: &Value) -> PathBuf {
    for script in case["scripts"].as_array().unwrap() {
        sandbox.write(script.as_str().unwrap(), "");
    }
    for (path, text) in case["files"].as_object().unwrap() {
        sandbox.write(path, text.as_str().unwrap());
    }
    sandbox.write("inputs.yaml", case["inputs"].to_string());
    sandbox.path(case["blueprint"].as_str().unwrap())
}

fn catalog(sandbox: &Sandbox, plugin: &str, options: &str) -> Value {
    sandbox.ctl(&format!("types {plugin} --json {options}")).success().json()[plugin].take()
}

/// Every implementation string of a plugin's operations and workflows, less the plugin's name.
pub fn implementations(plugin: &str) -> Vec<String> {
    let catalog = catalog(&Sandbox::new(), plugin, "");
    let entries = |value: &Value| value.as_object().unwrap().values().cloned().collect::<Vec<_>>();
    let types = [entries(&catalog["node_types"]), entries(&catalog["relationships"])].concat();
    let operations = types.iter().flat_map(|found| entries(&found["operations"]));
    let of_operations =
        operations.map(|found| found["implementation"].as_str().unwrap().split_once('.').unwrap().1.into());
    let workflows = entries(&catalog["workflows"]).into_iter();
    let of_workflows = workflows.map(|found| found["implementation"]["plugin"]["task"].as_str().unwrap().into());
    of_operations.chain(of_workflows).collect::<std::collections::BTreeSet<String>>().into_iter().collect()
}

/// `exceptions` are the implementation strings, or their beginnings, that are refused on purpose.
#[track_caller]
#[allow(deprecated)]
pub fn assert_all_handled(plugin: &str, exceptions: &[&str]) {
    let (registry, mut tasks) = (ctl::backend::registry(), implementations(plugin));
    assert!(!tasks.is_empty(), "{plugin} maps nothing");
    tasks.retain(|task| registry.find(task).is_none() && !exceptions.iter().any(|start| task.starts_with(start)));
    assert!(tasks.is_empty(), "nothing handles {tasks:#?}");
}

/// The built-in definitions may add to the seed, but not differ from it outside `deliberate`: paths such as
/// `node_types/*/properties/name`, in which `*` is any one step.
#[track_caller]
pub fn assert_matches_seed(plugin: &str, seed: &str, deliberate: &[&str]) {
    assert_matches(plugin, &format!("seeds/{seed}"), deliberate);
}

/// As `assert_matches_seed`, for any file of the reference material.
#[track_caller]
pub fn assert_matches(plugin: &str, file: &str, deliberate: &[&str]) {
    let sandbox = Sandbox::new();
    sandbox.write(format!("seeds/{plugin}.yaml"), reference(file));
    let (theirs, ours) = (catalog(&sandbox, plugin, "--plugin-dir seeds"), catalog(&sandbox, plugin, ""));
    assert!(!theirs["node_types"].as_object().unwrap().is_empty());
    let mut found = Vec::new();
    compare(&mut vec![], &theirs, &ours, &mut found);
    let is_within = |path: &[&str], pattern: &str| {
        pattern.split('/').enumerate().all(|(at, step)| path.get(at).is_some_and(|own| step == "*" || step == *own))
    };
    found.retain(|(path, _)| !deliberate.iter().any(|pattern| is_within(path, pattern)));
    let lines: Vec<_> = found.iter().take(200).map(|(path, how)| format!("{}: {how}", path.join("/"))).collect();
    assert!(found.is_empty(), "{} differences from the seed:\n{}", found.len(), lines.join("\n"));
}

fn compare<'a>(path: &mut Vec<&'a str>, theirs: &'a Value, ours: &Value, found: &mut Vec<(Vec<&'a str>, String)>) {
    let is_same = match (path.as_slice(), theirs, ours) {
        ([_, _, "description" | "is_alias"] | [_, _, _, _, "description"] | [_, _, _, _, _, _, "description"], ..) => {
            true
        }
        ([_, _, "type_hierarchy"], Value::Array(theirs), Value::Array(ours)) => {
            theirs.iter().all(|name| ours.contains(name))
        }
        (_, Value::Object(entries), Value::Object(_)) => {
            for (key, value) in entries {
                path.push(key);
                compare(path, value, &ours[key], found);
                path.pop();
            }
            true
        }
        _ => theirs == ours,
    };
    if !is_same {
        found.push((
            path.clone(),
            format!("the seed has {:.100}, ctl has {:.100}", theirs.to_string(), ours.to_string()),
        ));
    }
}
