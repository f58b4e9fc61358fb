//! A secret reaches its script, and shows nowhere else.

use crate::support::Sandbox;

const SECRET: &str = "tr0ub4dor&3-horse";
const IN_BASE64: &str = "dHIwdWI0ZG9yJjMtaG9yc2";

#[test]
fn a_secret_is_in_no_output_and_nowhere_in_the_state() {
    let dev = Sandbox::with_blueprint(
        r#"
        inputs:
          admin_password: { type: string }
        node_templates:
          app:
            type: cloudify.nodes.Root
            interfaces:
              cloudify.interfaces.lifecycle:
                create:
                  inputs:
                    url: { concat: ['db://me:', { get_secret: db }, '@host'] }
                    word: { get_secret: db }
                    given: { get_input: admin_password }
                  implementation: |
                    echo "$url" >> $TRACE
                    echo "$url $given"; printf %s "$word" | base64 >&2
                    ctx logger warning "$word"
                    ctx instance runtime-properties url "$url"
                start:
                  inputs: { word: { get_secret: db } }
                  implementation: |
                    test -e ${TRACE%/*}/mended || ctx abort-operation "refused $word"
        outputs:
          url: { value: { get_attribute: [app, url] } }
        capabilities:
          word: { value: { get_secret: db } }
        "#,
    );
    let quiet = |line: &str, status| {
        dev.ctl(line).status(status).never_says(SECRET).never_says(IN_BASE64).never_says("opensesame")
    };
    dev.ctl_with_stdin("secrets set db", SECRET).success();
    quiet("plan -i admin_password=opensesame", 0);
    quiet("install -v -i admin_password=opensesame", 1).says("db://me:***@host").says("refused ***");
    assert_eq!(dev.trace(), [format!("db://me:{SECRET}@host")]);
    quiet("status", 0).says("refused ***");
    std::fs::write(dev.outside("mended"), "").unwrap();
    quiet("install --json --replace app", 0);
    for command in
        ["outputs", "outputs url", "capabilities", "instances", "logs", "status", "deployments", "secrets list"]
    {
        quiet(command, 0);
        quiet(&format!("{command} --json"), 0);
    }
    dev.ctl("outputs url --show-secrets").success().says(SECRET);
    [SECRET, IN_BASE64, "opensesame"].iter().for_each(|text| dev.assert_not_stored(text));
}
