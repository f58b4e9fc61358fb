//! Imports by URL, namespace and plugin folder.

use serde_json::json;

use crate::support::{Sandbox, Server};

fn port_output(port: u16) -> String {
    format!("outputs: {{ port: {{ value: {port} }} }}")
}

#[test]
fn a_url_is_pinned_until_refresh_and_its_relative_imports_follow_it() {
    let dev = Sandbox::new();
    dev.write("site/outer.yaml", "imports: [inner.yaml]");
    dev.write("site/inner.yaml", port_output(1));
    let server = Server::of_folder(dev.path("site"));
    dev.blueprint(&format!("- {}/outer.yaml", server.url));
    dev.ctl("install").success().says("port = 1");
    dev.write("site/inner.yaml", port_output(2));
    dev.ctl("install").success().says("port = 1");
    dev.ctl("install --refresh").success().says("port = 2");

    drop(server);
    dev.ctl("install").success().says("port = 2");
    dev.ctl("validate").status(2).says("cannot read").says("--map");
}

#[test]
fn map_points_a_url_at_a_folder_or_a_mirror() {
    let dev = Sandbox::with_blueprint("- http://127.0.0.1:9/parts/port.yaml");
    dev.write("copy/port.yaml", port_output(3));
    let server = Server::of_folder(dev.path("copy"));
    for other in ["copy", &server.url] {
        let plan = dev.ctl(&format!("inspect --map http://127.0.0.1:9/parts/={other}")).success().json();
        assert_eq!(plan["outputs"], json!({"port": 3}));
    }
}

#[test]
fn a_namespace_prefixes_names_and_the_references_to_them() {
    let dev = Sandbox::with_blueprint("- eu--part.yaml\n- us--part.yaml");
    dev.file(
        "part.yaml",
        "
        inputs: { port: { default: 80 } }
        node_templates:
          web: { type: cloudify.nodes.WebServer, properties: { port: { get_input: port } } }
        outputs: { port: { value: { get_attribute: [web, port] } } }
        ",
    );
    dev.ctl("install -i us--port=8080").success();
    assert_eq!(dev.ctl("outputs --json").json(), json!({"eu--port": 80, "us--port": 8080}));
}

#[test]
fn a_plugin_folder_lets_an_unsupported_plugins_nodes_be_validated_and_left_out() {
    let dev = Sandbox::with_blueprint(
        "
        - plugin:acme-plugin?version= >=1.0
        node_templates:
          anvil: { type: acme.Anvil }
          note: { type: cloudify.nodes.Root }
        ",
    );
    dev.file(
        "plugins/acme-plugin.yaml",
        "
        plugins: { acme: { executor: central_deployment_agent, package_name: acme } }
        node_types:
          acme.Anvil: { derived_from: cloudify.nodes.Root, interfaces: { cloudify.interfaces.lifecycle: { create: acme.drop } } }
        ",
    );
    dev.ctl("validate --plugin-dir plugins").success();
    dev.ctl("install --plugin-dir plugins").status(2).says("does not support the implementation `acme.drop`");
    dev.ctl("install --plugin-dir plugins --exclude anvil").success().says("1 created");
}
