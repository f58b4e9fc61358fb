//! `ctl graph`

use serde_json::json;

use crate::support::Sandbox;

const SHOP: &str = r#"
    node_templates:
      vm: { type: cloudify.nodes.Compute, instances: { deploy: 2 } }
      'a "<b>" & c': { type: cloudify.nodes.Database }
      agent: { type: cloudify.nodes.Root, relationships: [{ type: cloudify.relationships.contained_in, target: vm }] }
      web:
        type: cloudify.nodes.WebServer
        relationships:
          - { type: cloudify.relationships.connected_to, target: 'a "<b>" & c' }
          - { type: cloudify.relationships.contained_in, target: vm }
      probe: { type: cloudify.nodes.WebServer, properties: { port: { get_attributes_list: [agent, port] } } }
"#;

fn draw(options: &str) -> String {
    Sandbox::with_blueprint(SHOP).ctl(&format!("graph {options}")).success().stdout
}

#[test]
fn the_tree_has_a_line_for_each_node() {
    let expected = [
        "vm ×2  Compute",
        "├─ agent ×2  Root, contained_in",
        "│  └─ probe  WebServer, reads",
        r#"└─ web ×2  WebServer, contained_in, connected_to a "<b>" & c"#,
        r#"a "<b>" & c  Database"#,
    ];
    assert_eq!(draw("").lines().collect::<Vec<_>>(), expected);
}

#[test]
fn names_stay_text_in_every_format() {
    assert!(draw("-f dot").contains(r#"  "web" -> "a \"<b>\" & c" [label="connected_to"];"#));
    assert!(draw("-f mermaid").contains(r#"  n1["a #34;#60;b#62;#34; #38; c<br>Database"]"#));
    let svg = draw("-f svg");
    let mut reader = quick_xml::Reader::from_str(&svg);
    while reader.read_event().unwrap() != quick_xml::events::Event::Eof {}
    assert!(svg.contains("&lt;b&gt;") && svg.contains("&amp; c") && !svg.contains("<b>"), "{svg}");
    let graph: serde_json::Value = serde_json::from_str(&draw("--json")).unwrap();
    assert_eq!(graph["edges"][3], json!({"source": "probe", "target": "agent", "type": null}));
}

#[test]
fn a_long_chain_stays_narrow_and_is_too_large_for_svg() {
    let node = |at: usize| {
        format!(
            "  n{at}: {{type: cloudify.nodes.Root, relationships: [{{type: cloudify.relationships.depends_on, target: n{}}}]}}\n",
            at - 1
        )
    };
    let nodes: String = (1..500).map(node).collect();
    let dev = Sandbox::with_blueprint(&format!("node_templates:\n  n0: {{type: cloudify.nodes.Root}}\n{nodes}"));
    let tree = dev.ctl("graph").success().stdout;
    assert_eq!(tree.lines().count(), 500);
    assert!(tree.lines().all(|line| line.chars().count() < 80));
    dev.ctl("graph -f svg").status(2).says("500 nodes and 499 edges pass the limit for SVG");
}
