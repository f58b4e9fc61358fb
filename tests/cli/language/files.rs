//! Files as people save them, and the forms of `-i`.

use serde_json::json;

use crate::support::Sandbox;

const BLUEPRINT: &str = "tosca_definitions_version: cloudify_dsl_1_3
imports: [http://www.getcloudify.org/spec/cloudify/4.3/types.yaml, my types.yml]
inputs:
  greeting: { type: string }
node_templates:
  café:
    type: Greeter
    interfaces:
      cloudify.interfaces.lifecycle:
        create: { implementation: my scripts/say it.sh, inputs: { text: { get_input: greeting } } }
        start: |
          echo inline >> \"$TRACE\"
          echo again >> \"$TRACE\"
";

fn utf16(text: &str, bytes: fn(u16) -> [u8; 2]) -> Vec<u8> {
    format!("\u{feff}{text}").encode_utf16().flat_map(bytes).collect()
}

#[test]
fn every_way_of_saving_gives_the_same_install() {
    let savers: [fn(&str) -> Vec<u8>; 6] = [
        |text| text.into(),
        |text| format!("\u{feff}{text}").into(),
        |text| text.replace('\n', "\r\n").into(),
        |text| text.trim_end().into(),
        |text| utf16(&text.replace('\n', "\r\n"), u16::to_le_bytes),
        |text| utf16(text, u16::to_be_bytes),
    ];
    for save in savers {
        let dev = Sandbox::new();
        dev.write("my app/blueprint.yml", save(BLUEPRINT));
        dev.write("my app/my types.yml", save("node_types:\n  Greeter: { derived_from: cloudify.nodes.Root }\n"));
        dev.write("my app/my scripts/say it.sh", save("#!/bin/sh\necho \"$text\" >> \"$TRACE\"\n"));
        dev.write("my inputs.json", save("{\n\t\"greeting\": \"Grüße, 世界\"\n}\n"));
        dev.ctl_with(&["install", "my app", "-i", "my inputs.json"]).success().says("café");
        assert_eq!(dev.trace(), ["Grüße, 世界", "inline", "again"]);
    }
}

#[test]
fn text_in_another_encoding_is_refused_by_name() {
    let dev = Sandbox::new();
    dev.write("blueprint.yaml", b"tosca_definitions_version: cloudify_dsl_1_3\ndescription: caf\xe9\n");
    dev.ctl("validate").status(2).says("UTF-8");
}

#[test]
fn inputs_come_in_every_form_are_converted_to_their_type_and_later_ones_win() {
    let dev = Sandbox::with_blueprint(
        "
        inputs:
          count: { type: integer }
          ratio: { type: float }
          public: { type: boolean }
          zones: { type: list }
          tags: { type: dict }
          version: { type: string }
          url: {}
        ",
    );
    dev.write("inputs/1.yaml", "count: 1\nratio: 1\npublic: no");
    dev.write("inputs/2.json", r#"{"ratio": 1e3}"#);
    let given = ["inputs", "{tags: {a: b}}", "count=010;zones=a, b;version=1.10", "public=true", "url=http://x/?a=b;c"];
    let arguments: Vec<_> = ["inspect"].into_iter().chain(given.into_iter().flat_map(|text| ["-i", text])).collect();
    let expected = json!({
        "count": 10, "ratio": 1000.0, "public": true, "zones": ["a", "b"], "tags": {"a": "b"}, "version": "1.10",
        "url": "http://x/?a=b;c",
    });
    assert_eq!(dev.ctl_with(&arguments).success().json()["inputs"], expected);
    dev.ctl("inspect -i absent.yaml").status(2).says("there is no such file");
}

#[test]
fn an_inputs_declared_type_never_reaches_the_operation() {
    let dev = Sandbox::with_blueprint(
        "
        inputs: { word: { default: many } }
        node_types:
          Service:
            derived_from: cloudify.nodes.Root
            interfaces:
              cloudify.interfaces.lifecycle:
                create:
                  implementation: |
                    echo $spec >> $TRACE
                  inputs:
                    spec: { type: dict, default: { type: LoadBalancer } }
                    count: { type: integer, default: 1 }
        node_templates:
          web: { type: Service }
        ",
    );
    dev.ctl("install").success();
    assert_eq!(dev.trace(), [r#"{"type": "LoadBalancer"}"#]);
    dev.edit("blueprint.yaml", "default: 1", "default: { get_input: word }");
    dev.ctl("validate").status(2).says("input `word` must be of type `integer` here");
}
