//! Past each stated limit, a refusal that names it.

use crate::support::Sandbox;

#[track_caller]
fn refuses(body: &str, cause: &str) {
    Sandbox::with_blueprint(body).ctl("validate").status(2).says(cause);
}

#[test]
fn file_size() {
    refuses(&format!("description: {}", "x".repeat(17 << 20)), "larger than the limit of 16 MiB");
}

#[test]
fn nesting() {
    refuses(&format!("metadata: {{a: {}{}}}", "[".repeat(50_000), "]".repeat(50_000)), "limit of 100");
}

#[test]
fn alias_expansion() {
    let levels = (1..30).map(|level| format!("- &a{level} [{0}, {0}, {0}]\n", format!("*a{}", level - 1)));
    refuses(&format!("dsl_definitions:\n- &a0 x\n{}", levels.collect::<String>()), "limit of 1000000");
}

#[test]
fn functions_that_double() {
    let levels =
        (1..24).map(|level| format!("  i{level}: {{default: [{0}, {0}]}}\n", format!("{{get_input: i{}}}", level - 1)));
    let inputs = format!("inputs:\n  i0: {{default: x}}\n{}", levels.collect::<String>());
    refuses(&format!("{inputs}outputs: {{all: {{value: {{get_input: i23}}}}}}"), "limit of 96 MiB");
}

#[test]
fn imports() {
    let dev = Sandbox::with_blueprint("- a--self.yaml");
    dev.write("self.yaml", "imports: [a--self.yaml, b--self.yaml]");
    dev.ctl("validate").status(2).says("the imports pass the limit of 1000 files");
}

#[test]
fn instances_and_their_connections() {
    let node = |name: &str, count: u32, rest: &str| {
        format!("  {name}: {{type: cloudify.nodes.Root, instances: {{deploy: {count}}}, relationships: [{rest}]}}\n")
    };
    refuses(&format!("node_templates:\n{}", node("a", 4_000_000_000, "")), "limit of 100000 instances");
    let to_a = "{type: cloudify.relationships.depends_on, target: a}";
    refuses(
        &format!("node_templates:\n{}{}", node("a", 5000, ""), node("b", 5000, to_a)),
        "limit of 1000000 connections",
    );
}
