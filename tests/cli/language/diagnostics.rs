//! The text of each kind of diagnostic. `INSTA_UPDATE=always` rewrites the snapshots.

use serde_json::json;

use crate::support::Sandbox;

#[track_caller]
fn pin(name: &str, dev: &Sandbox, command: &str, status: i32) {
    let said = dev.ctl(command).status(status).stderr;
    insta::with_settings!({ prepend_module_to_snapshot => false, omit_expression => true }, {
        insta::assert_snapshot!(name, said);
    });
}

/// An install is refused with status 2, and leaves no file behind.
#[track_caller]
fn refused(name: &str, body: &str) {
    let dev = Sandbox::with_blueprint(body);
    pin(name, &dev, "install", 2);
    assert_eq!(dev.files_in("home"), Vec::<std::path::PathBuf>::new());
}

#[test]
fn mistyped_names_are_all_reported_at_once() {
    refused(
        "mistyped_names",
        "
        inputs:
          port: { default: 80 }
        node_templates:
          database: { type: cloudify.nodes.Databse }
          web:
            type: cloudify.nodes.WebServer
            properties:
              prot: { get_input: prt }
            relationships:
              - { type: cloudify.relationships.depends_on, target: databse }
              - { type: cloudify.relationships.contained, target: database }
        outputs:
          address: { value: { get_attribute: [wbe, ip] } }
        ",
    );
}

#[test]
fn a_cycle_is_shown_edge_by_edge() {
    refused(
        "cycle",
        "
        node_types:
          Egg: { derived_from: Hen }
          Hen: { derived_from: Egg }
        node_templates:
          a: { type: cloudify.nodes.Root, relationships: [{ type: cloudify.relationships.depends_on, target: b }] }
          b: { type: cloudify.nodes.Root, relationships: [{ type: cloudify.relationships.contained_in, target: c }] }
          c: { type: cloudify.nodes.Root, relationships: [{ type: cloudify.relationships.depends_on, target: a }] }
        ",
    );
}

#[test]
fn misshapen_sections() {
    refused(
        "shapes",
        "
        node_template: {}
        node_types:
          Server:
            derived_from: cloudify.nodes.Root
            properties:
              port: 80
        node_templates:
          untyped: { properties: {} }
          web:
            type: Server
            relationships: { target: untyped }
            interfaces: { a: { b: { implementation: x, executor: centrl_deployment_agent } } }
        ",
    );
}

#[test]
fn wrong_and_missing_values() {
    refused(
        "values",
        "
        inputs:
          size: { type: integer, default: 9, constraints: [in_range: [1, 5]] }
          name: { type: string }
        node_types:
          Server:
            derived_from: cloudify.nodes.Root
            properties:
              port: { type: integer }
              zone: { type: integer }
              public: { type: boolean }
              tags: { type: list }
              owner: {}
        node_templates:
          web:
            type: Server
            properties: { port: '80', zone: 089, public: 'yes', tags: 22:22 }
        ",
    );
}

#[test]
fn misused_functions() {
    refused(
        "function_calls",
        "
        outputs:
          own: { value: { get_attribute: [SELF, ip] } }
          short: { value: { get_property: [web] } }
          joined: { value: { concat: text } }
        ",
    );
    refused(
        "function_values",
        "
        inputs:
          zones: { default: { europe: [a, b] } }
          hen: { default: { get_input: egg } }
          egg: { default: { get_input: hen } }
        node_templates:
          web: { type: cloudify.nodes.WebServer }
        outputs:
          key: { value: { get_input: [zones, eruope] } }
          index: { value: { get_input: [zones, europe, 2] } }
          property: { value: { get_property: [web, prot] } }
          circle: { value: { get_input: hen } }
        ",
    );
}

#[test]
fn operations_that_cannot_run() {
    let dev = Sandbox::with_blueprint(
        "
        node_templates:
          web:
            type: cloudify.nodes.Root
            interfaces:
              cloudify.interfaces.lifecycle:
                create: scripts/craete.sh
                start: script.script_runner.tasks.run
        ",
    );
    dev.write("scripts/create.sh", "");
    pin("operations", &dev, "install", 2);
}

#[test]
fn an_unsupported_plugin_is_named_with_the_nodes_that_need_it() {
    refused(
        "unsupported_plugin",
        "
        - plugin:cloudify-azure-plugin
        - plugin:cloudify-vsphere-plugin
        node_templates:
          group: { type: cloudify.nodes.azure.ResourceGroup }
          vm: { type: cloudify.nodes.azure.compute.VirtualMachine }
        ",
    );
}

#[test]
fn scaling_that_cannot_be() {
    refused(
        "scaling",
        "
        node_templates:
          web:
            type: cloudify.nodes.Root
            capabilities: { scalable: { properties: { default_instances: 3, max_instances: 2 } } }
        groups:
          tier: { members: [wbe] }
        policies:
          size: { type: cloudify.policies.scaling, targets: [teir] }
        ",
    );
}

#[test]
fn broken_yaml() {
    refused("yaml_tab", "node_templates:\n  web:\n\t  type: cloudify.nodes.Root\ninputs: {}");
    refused("yaml_no_break_space", "description:\u{a0}pasted\ninputs: {}");
    refused("yaml_syntax", "inputs:\n  a: { default: [1, 2 }");
    refused("yaml_alias", "inputs:\n  a: { default: *absent }");
}

#[test]
fn versions() {
    let dev = Sandbox::new();
    dev.write(
        "blueprint.yaml",
        "tosca_definitions_version: cloudify_dsl_1_0\noutputs:\n  a: { value: { concat: [b] } }\n",
    );
    pin("version_too_old", &dev, "validate", 2);
    dev.write("blueprint.yaml", "outputs: {}\n");
    pin("version_missing", &dev, "validate", 2);
}

#[test]
fn an_error_in_an_import_shows_the_chain_of_imports() {
    let dev = Sandbox::with_blueprint("- parts/outer.yaml\ninputs: { twice: {} }");
    dev.write("parts/outer.yaml", "imports: [inner.yaml]\n");
    dev.write("parts/inner.yaml", "inputs: { twice: {} }\nnode_templates:\n  web: { type: Absent }\n");
    pin("import_chain", &dev, "validate", 2);
    dev.write("parts/outer.yaml", "imports: [iner.yaml]\n");
    pin("import_missing", &dev, "validate", 2);
}

#[test]
fn given_inputs_are_pointed_at_in_their_own_file() {
    let dev = Sandbox::with_blueprint("inputs:\n  port: { type: integer }\n  region: { default: north }");
    dev.write("inputs.yaml", "port: eighty\nregoin: south\n");
    pin("given_inputs", &dev, "install -i inputs.yaml", 2);
}

#[test]
fn traps_are_warned_of() {
    let dev = Sandbox::with_blueprint(
        "
        inputs:
          version: { type: string, default: 1.10 }
          suffix: { required: false, default: null }
          suffix: { default: [null] }
        node_templates:
          db: { type: cloudify.nodes.Root }
          cache: { type: cloudify.nodes.Root }
          web:
            type: cloudify.nodes.WebServer
            properties:
              port: { get_attribute: [cache, port] }
              resource_id: { concat: [web, { get_input: [suffix, 0] }, { get_imput: version }] }
            relationships:
              - { type: cloudify.relationships.depends_on, target: db }
              - { type: cloudify.relationships.connected_to, target: db }
        ",
    );
    pin("warnings", &dev, "validate", 0);
}

#[test]
fn json_gives_each_diagnostic_with_its_line() {
    let dev = Sandbox::with_blueprint("node_templates:\n  web: { type: cloudify.nodes.Rot }");
    let (message, help) = ("there is no node type `cloudify.nodes.Rot`", "did you mean `cloudify.nodes.Root`?");
    let found = json!({"severity": "error", "message": message, "file": "blueprint.yaml", "line": 5, "help": help});
    assert_eq!(dev.ctl("validate --json").status(2).json(), json!({"valid": false, "diagnostics": [found]}));
}
