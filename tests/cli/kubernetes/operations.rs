//! Updates, checks, and operations that blueprints bind to other steps.

use serde_json::json;

use super::*;

#[test]
fn every_implementation_has_a_handler() {
    crate::support::assert_all_handled("cloudify-kubernetes-plugin", &[]);
}

const MAPPING: &str = "api_mapping: {create: {api: CoreV1Api, method: create_namespaced_config_map, payload: V1ConfigMap}, \
     read: {api: CoreV1Api, method: read_namespaced_config_map}, \
     update: {api: CoreV1Api, method: replace_namespaced_config_map}, \
     delete: {api: CoreV1Api, method: delete_namespaced_config_map}}";
const FAMILIES: [&str; 4] = ["file", "files", "inline", "mapped"];

/// A node for each family of implementations, with a ConfigMap of its own name that has the label `tier`.
fn one_of_each() -> Dev {
    let metadata = |name| format!("metadata: {{name: {name}, labels: {{tier: old}}}}");
    let rebound =
        "interfaces: {$LIFECYCLE: {poststart: $TASKS.custom_resource_read, update: $TASKS.custom_resource_update}}";
    let dev = Dev::with_nodes(
        &[
            node("inline", "ConfigMap", &format!("definition: {{{}}}", metadata("inline")), ""),
            node(
                "mapped",
                "CustomBlueprintDefinedResource",
                &format!("{MAPPING}, definition: {{{}}}", metadata("mapped")),
                rebound,
            ),
            node("file", "FileDefinedResource", "file: {resource_path: file.yaml}", ""),
            node("files", "MultipleFileDefinedResources", "files: [{resource_path: files.yaml}]", ""),
        ]
        .concat(),
    );
    for name in ["file", "files"] {
        dev.write(format!("{name}.yaml"), format!("{{apiVersion: v1, kind: ConfigMap, {}}}", metadata(name)));
    }
    dev.ctl("install").success();
    dev
}

#[test]
fn every_family_checks_status_and_drift_and_pulls_and_heals() {
    let dev = one_of_each();
    dev.ns.kubectl(&[&["label", "cm"], &FAMILIES[..], &["added=by-another"]].concat());
    dev.ctl("run-workflow check_status").success();
    dev.ctl("run-workflow check_drift").success();

    dev.ns.kubectl(&[&["label", "cm", "--overwrite"], &FAMILIES[..], &["tier=edited"]].concat());
    FAMILIES.iter().fold(dev.ctl("run-workflow check_drift").status(3), |ran, name| {
        ran.says(&format!("/{name} differs in `metadata.labels.tier`"))
    });
    dev.ctl("run-workflow pull").success();
    assert_eq!(dev.runtime_properties("inline")["kubernetes"]["metadata"]["labels"]["tier"], "edited");
    dev.ctl("run-workflow check_drift").success();
    dev.ctl("plan --check").status(3);

    dev.ns.kubectl(&[&["delete", "cm"], &FAMILIES[..]].concat());
    FAMILIES.iter().fold(dev.ctl("run-workflow check_status").status(1), |ran, name| {
        ran.says(&format!("/{name} is not ready: it is missing"))
    });
    dev.ctl("run-workflow heal").success();
    assert_eq!(dev.ns.names("cm"), FAMILIES);
    dev.ctl("uninstall").success();
    assert_eq!(dev.ns.names("cm"), NONE);
}

#[test]
fn update_resource_definition_changes_every_family_until_the_definition_is_edited() {
    let dev = one_of_each();
    let update = |node: &str, changes: Value| {
        dev.write(
            "changes.json",
            json!({"node_instance_id": node, "resource_definition_changes": changes}).to_string(),
        );
        dev.ctl("run-workflow update_resource_definition -p changes.json")
    };
    for name in FAMILIES {
        update(name, json!({"kind": "ConfigMap", "metadata": {"name": name, "labels": {"more": "new"}}})).success();
    }
    let labels = |name| dev.field(&format!("cm/{name}"), "/metadata/labels");
    let (merged, replaced) = (json!({"tier": "old", "more": "new"}), json!({"more": "new"}));
    assert_eq!(FAMILIES.map(labels), [replaced.clone(), replaced, merged.clone(), merged]);
    dev.ns.kubectl(&["annotate", "cm", "file", "moves=its-version"]);
    dev.ctl("plan --check").success();

    update("inline", json!("data: {key: from-text}")).success();
    assert_eq!((labels("inline"), dev.field("cm/inline", "/data/key")), (json!({"tier": "old"}), json!("from-text")));
    update("file", json!({"data": {}})).status(1).says("must have the `kind` and `metadata.name`");
    update("inline", json!({"metadata": {"name": "other"}})).status(1).says("cannot rename");

    dev.edit("file.yaml", "tier: old", "tier: newer");
    dev.converge(&["file update"]);
    assert_eq!(labels("file"), json!({"tier": "newer"}));
}

#[test]
fn an_api_mapping_whose_method_does_not_fit_its_slot_is_refused() {
    let properties = format!("{}, definition: {{metadata: {{name: a}}}}", MAPPING.replace("read_", "delete_"));
    let dev = Dev::within(Namespace::unmade());
    dev.nodes(&node("a", "CustomBlueprintDefinedResource", &properties, ""));
    dev.ctl("install").status(2).says("`api_mapping.read` names `delete_namespaced_config_map`");
}

#[test]
fn what_the_blueprint_itself_deletes_or_updates_is_no_drift() {
    let dev = Dev::with_nodes(
        &[
            config_map("base", "1", ""),
            node(
                "smoke",
                "FileDefinedResource",
                "file: {resource_path: smoke.yaml}",
                "interfaces: {$LIFECYCLE: {start: $TASKS.file_resource_delete}}",
            ),
            node(
                "patch",
                "ConfigMap",
                "use_external_resource: true, definition: {metadata: {name: base}, data: {key: patched}}",
                "interfaces: {$LIFECYCLE: {start: $TASKS.resource_update}}, relationships: [{$AFTER: base}]",
            ),
        ]
        .concat(),
    );
    dev.write("smoke.yaml", config_map_document("smoke", "1"));
    dev.converge(&["base create", "patch create", "smoke create"]);
    assert_eq!((dev.ns.names("cm"), dev.field("cm/base", "/data/key")), (vec!["base".into()], json!("patched")));

    dev.write("smoke.yaml", config_map_document("smoke", "2"));
    dev.converge(&["smoke update"]);
    assert_eq!(dev.runtime_properties("smoke")["kubernetes"]["smoke.yaml#0"]["data"]["key"], "2");
    assert_eq!(dev.ns.names("cm"), ["base"]);
    dev.ctl("uninstall").success();
    assert_eq!(dev.ns.names("cm"), NONE);
}

#[test]
fn an_operations_inputs_take_the_place_of_properties_and_its_objects_stay() {
    let extra = "configure: {implementation: $TASKS.file_resource_create, inputs: {file: {resource_path: extra.yaml}}}";
    let interfaces = format!("interfaces: {{$LIFECYCLE: {{{extra}}}}}");
    let dev = Dev::with_nodes(&node("both", "FileDefinedResource", "file: {resource_path: main.yaml}", &interfaces));
    dev.write("main.yaml", config_map_document("main", "1"));
    dev.write("extra.yaml", config_map_document("extra", "1"));
    dev.converge(&["both create"]);
    let extra = dev.field("cm/extra", "/metadata/uid");
    dev.write("main.yaml", config_map_document("main", "2"));
    dev.converge(&["both update"]);
    assert_eq!(dev.field("cm/extra", "/metadata/uid"), extra);
    dev.ctl("uninstall").success();
    assert_eq!(dev.ns.names("cm"), NONE);
}

#[test]
fn what_cloudify_installed_is_unchanged_after_an_import_and_is_the_deployments_own() {
    let dev = Dev::with_nodes(&(config_map("kept", "1", "") + &config_map("edited", "1", "")));
    let instance = |name: &str| {
        dev.ns.kubectl(&["create", "configmap", name, "--from-literal=key=1"]);
        let object =
            json!({"api_version": "v1", "kind": "ConfigMap", "metadata": {"name": name, "namespace": dev.ns.name}});
        let properties = json!({"kubernetes": object});
        json!({"id": format!("{name}_abc123"), "node_id": name, "deployment_id": "app", "state": "started", "runtime_properties": properties})
    };
    dev.write("../cfy/cfy.json", json!([instance("kept"), instance("edited")]).to_string());
    dev.ctl("state import --from-cfy ../cfy blueprint.yaml").success();
    dev.ctl("plan --check").success();
    dev.nodes(&(config_map("kept", "1", "") + &config_map("edited", "2", "").replace("key", "other")));
    dev.converge(&["edited update"]).never_says("adopted");
    assert_eq!(dev.field("cm/edited", "/data"), json!({"other": "2"}));
    dev.ctl("uninstall").success();
    assert_eq!(dev.ns.names("cm"), NONE);
}
