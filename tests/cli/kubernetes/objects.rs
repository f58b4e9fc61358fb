//! From definitions and files to objects, and from objects to runtime properties.

use serde_json::json;

use super::*;

#[test]
fn inline_definitions_are_sent_less_their_defaults_and_stored_as_the_python_client_spells_them() {
    let service = "definition: {metadata: {name: web, labels: {myLabel: a}}, \
                   spec: {selector: {myApp: web}, ports: [{port: 80, targetPort: 8080}]}}";
    let quiet = "definition: {metadata: {name: quiet}, automountServiceAccountToken: false}";
    let outputs = "\noutputs:
      snake: {value: {get_attribute: [service, kubernetes, spec, ports, 0, target_port]}}
      camel: {value: {get_attribute: [service, kubernetes, spec, ports, 0, targetPort]}}";
    let dev = Dev::with_nodes(
        &[
            node("service", "Service", service, ""),
            node("plain", "ServiceAccount", "definition: {metadata: {name: plain}}", ""),
            node("quiet", "ServiceAccount", quiet, "").replace("$K.", "cloudify.kubernetes.resources."),
            node("web", "Deployment", &workload("web", 0), ""),
            node("login", "Secret", "definition: {metadata: {name: login}, stringData: {pin: open-sesame}}", ""),
            config_map("odd", "a\u{1F600} 'b' \"c\"\n", "").replace("'b'", r"\u0085\u007f\u2028"),
            outputs.into(),
        ]
        .concat(),
    );
    dev.ctl("install").success().says("using the context `token`").says("6 created");
    assert_eq!(dev.ctl("outputs --json").success().json(), json!({"snake": 8080, "camel": 8080}));
    assert_eq!(dev.field("sa/plain", "/automountServiceAccountToken"), json!(null));
    assert_eq!(dev.field("sa/quiet", "/automountServiceAccountToken"), false);
    assert_eq!(dev.field("cm/odd", "/data/key"), "a\u{1F600} \u{85}\u{7f}\u{2028} \"c\"\n");

    let stored = dev.runtime_properties("service")["kubernetes"].take();
    assert_eq!(stored["api_version"], "v1");
    assert_eq!(stored["spec"]["cluster_i_ps"], json!([stored["spec"]["cluster_ip"]]));
    assert_eq!(
        (&stored["spec"]["selector"], &stored["metadata"]["labels"]),
        (&json!({"myApp": "web"}), &json!({"myLabel": "a"}))
    );
    assert!(stored["metadata"]["creation_timestamp"].as_str().unwrap().ends_with("+00:00"));
    assert_eq!(stored["metadata"].get("managed_fields"), None);
    assert_eq!(dev.runtime_properties("web")["kubernetes"]["api_version"], "apps/v1");
    dev.ctl("instances --json").success().never_says("b3Blbi1zZXNhbWU");

    dev.edit("blueprint.yaml", "pin: open-sesame", "code: shut-sesame");
    dev.ctl("plan").success().says("data.code").never_says("sesame").never_says("c2h1dC1zZXNhbWU");
    dev.converge(&["login update"]);
    assert_eq!(dev.field("secret/login", "/data"), json!({"code": "c2h1dC1zZXNhbWU="}));
    dev.ctl("uninstall").success();
    assert_eq!(dev.ns.names("cm,sa,svc,deploy,secret"), NONE);
}

#[test]
fn files_are_rendered_split_and_numbered_and_each_document_finds_its_own_namespace() {
    let (dev, other) = (Dev::new(), Namespace::new());
    let all = "
        {apiVersion: v1, kind: ConfigMap, metadata: {name: away, namespace: '{{ other }}'}}
        ---
        # Only a comment.
        ---
        apiVersion: v1
        kind: List
        items:
        {% for name in names %}
        - apiVersion: v1
          kind: ConfigMap
          metadata: {name: {{ name }}, resourceVersion: '1', creationTimestamp: null}
          immutable: {{ off }}
          binaryData: {bytes: AAE=}
          data: {node: '{{ ctx.node.id }}{{ typo }}'}
        {% endfor %}";
    dev.manifest("all.yml", all);
    dev.write("all.yml", format!("\u{feff}{}", dev.read("all.yml").replace('\n', "\r\n")));
    dev.write("one.yaml", config_map_document("one", "1"));
    dev.write("two.yaml", config_map_document("two", "2") + &config_map_document("three", "3"));
    let variables = format!("{{other: {}, names: [a, b], 'off': false}}", other.name);
    let files = "files: [{resource_path: one.yaml}, {resource_path: two.yaml}]";
    dev.nodes(
        &(node(
            "all",
            "FileDefinedResource",
            &format!("file: {{resource_path: all.yml, template_variables: {variables}}}"),
            "",
        ) + &node("many", "MultipleFileDefinedResources", files, "")),
    );
    dev.converge(&["all create", "many create"]).says("it was not given `typo`");
    assert_eq!(dev.ns.names("cm"), ["a", "b", "one", "three", "two"]);
    assert_eq!(other.names("cm"), ["away"]);
    let keys = |node| Vec::from_iter(dev.runtime_properties(node)["kubernetes"].as_object().unwrap().keys().cloned());
    assert_eq!(keys("all"), ["all.yml#0", "all.yml#1", "all.yml#2"]);
    assert_eq!(keys("many"), ["one.yaml", "two.yaml#0", "two.yaml#1"]);
    let stored = dev.runtime_properties("all")["kubernetes"]["all.yml#2"].take();
    assert_eq!((&stored["data"], &stored["binary_data"]), (&json!({"node": "all"}), &json!({"bytes": "AAE="})));

    dev.write("two.yaml", config_map_document("four", "4"));
    dev.ctl("plan").success().says("/three is deleted").says("/four is created");
    dev.converge(&["many update"]);
    assert_eq!(dev.ns.names("cm"), ["a", "b", "four", "one"]);
    assert_eq!(keys("many"), ["one.yaml", "two.yaml"]);

    std::fs::remove_file(dev.path("all.yml")).unwrap();
    dev.ctl("uninstall").success();
    assert_eq!([dev.ns.names("cm"), other.names("cm")].concat(), NONE);
}

#[test]
fn a_definition_of_a_kind_and_its_objects_install_in_one_run_in_any_order() {
    let dev = Dev::new();
    let definition = Global(dev.expand("crd/widgets.$NS.example"));
    let kinds = "
        {apiVersion: $NS.example/v1, kind: Widget, metadata: {name: filed}, spec: {partCount: 1}}
        ---
        apiVersion: apiextensions.k8s.io/v1
        kind: CustomResourceDefinition
        metadata: {name: widgets.$NS.example}
        spec:
          group: $NS.example
          scope: Namespaced
          names: {kind: Widget, plural: widgets}
          versions:
          - name: v1
            served: true
            storage: true
            schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}";
    dev.manifest("kinds.yaml", kinds);
    dev.nodes(
        "
        kinds: {type: $K.FileDefinedResource, properties: {$HERE, file: {resource_path: kinds.yaml}}}
        optioned:
          type: $K.CustomObject
          properties:
            options: {namespace: $NS, group: $NS.example, version: v1, plural: widgets}
            definition: {metadata: {name: optioned}, spec: {partCount: 2}}
          relationships: [{$AFTER: kinds}]
        annotated:
          type: $K.BlueprintDefinedResource
          properties:
            $HERE
            definition:
              kind: Widget
              metadata:
                name: annotated
                annotations: {cloudify-crd-group: $NS.example, cloudify-crd-plural: widgets, cloudify-crd-version: v1}
          relationships: [{$AFTER: kinds}]",
    );
    dev.converge(&["annotated create", "kinds create", "optioned create"]);
    assert_eq!(dev.ns.names(&dev.expand("widgets.$NS.example")), ["annotated", "filed", "optioned"]);
    assert_eq!(dev.runtime_properties("optioned")["kubernetes"]["spec"], json!({"partCount": 2}));
    dev.edit("blueprint.yaml", "partCount: 2", "partCount: 3");
    dev.ctl("plan").success().says("spec.partCount: 2 -> 3");
    dev.converge(&["optioned update"]);
    dev.ctl("uninstall").success();
    assert_eq!(dev.ns.get(&definition.0), None);
}

#[test]
fn a_namespace_that_no_relationship_orders_is_waited_for() {
    let dev = Dev::within(Namespace::unmade());
    dev.nodes(&config_map("early", "1", ""));
    let mut install = dev.spawn("install");
    install.wait_for(&dev.expand("waiting for Namespace $NS to exist"), 1);
    kubectl(&["create", "namespace", &dev.ns.name]).success();
    install.wait().success();
    assert_eq!(dev.ns.names("cm"), ["early"]);
}

#[test]
fn what_the_cluster_cannot_take_fails_at_once_with_the_cause() {
    let dev = Dev::new();
    dev.write("kindless.yaml", "apiVersion: v1\nmetadata: {name: a}\n");
    dev.write("empty.yaml", "# Nothing.\n");
    let file = |name: &str| node(name, "FileDefinedResource", &format!("file: {{resource_path: {name}.yaml}}"), "");
    dev.nodes(
        &[
            node("old", "Deployment", "definition: {apiVersion: extensions/v1beta1, metadata: {name: old}}", ""),
            node("typo", "Service", "definition: {metadata: {name: typo}, spec: {prots: []}}", ""),
            node("invalid", "ConfigMap", "definition: {metadata: {name: 'Not valid?'}}", ""),
            node("path", "ConfigMap", "definition: {metadata: {name: ../secrets/a}}", ""),
            node("number", "Secret", "definition: {metadata: {name: number}, stringData: {pin: 1234}}", ""),
            file("kindless"),
            file("empty"),
        ]
        .concat(),
    );
    dev.ctl("install")
        .status(2)
        .says("does not serve the kind `Deployment` in `extensions/v1beta1`; it is served in `apps/v1`")
        .says(".spec.prots: field not declared in schema")
        .says("Invalid value: \"Not valid?\"")
        .says("the name `../secrets/a`, which no object can have")
        .says("`stringData.pin` of Secret")
        .says("`kindless.yaml#0` has no `kind`")
        .says("`empty.yaml` has no objects");
    std::fs::remove_dir_all(dev.outside("home")).unwrap();

    dev.nodes(
        &[
            file("absent"),
            node("nameless", "ConfigMap", "definition: {metadata: {generateName: a-}}", ""),
            node("none", "MultipleFileDefinedResources", "files: []", ""),
        ]
        .concat(),
    );
    dev.ctl("install")
        .status(2)
        .says("no file `absent.yaml`")
        .says("needs a `metadata.name`")
        .says("at least one file");
}
