//! What a chart receives, and that secrets reach it without being seen on the way.

use serde_json::{Value, json};

use super::fixture::Project;

on_both_helms!(values_are_typed_as_helm_itself_would_type_them, secrets_are_on_no_command_line_and_in_no_output);

/// Shows each value with its Go type, which JSON alone would lose.
const DUMP: &str = r#"
apiVersion: v1
kind: ConfigMap
metadata: { name: {{ .Release.Name }}-dump }
data:
  all: {{ toJson .Values | b64enc }}
  {{- range $name, $value := .Values }}
  {{ $name }}: {{ printf "%T %v" $value $value | b64enc }}
  {{- end }}
"#;

fn dump(app: &Project, release: &str) -> Value {
    use base64::Engine;
    let decode =
        |text: &Value| String::from_utf8(base64::prelude::BASE64_STANDARD.decode(text.as_str().unwrap()).unwrap());
    let page = app.page(&format!("{release}-dump"));
    page.as_object().unwrap().iter().map(|(name, text)| (name.clone(), decode(text).unwrap())).collect()
}

fn values_are_typed_as_helm_itself_would_type_them(helm: &str) {
    let app = Project::new(helm);
    app.write("chart/templates/dump.yaml", DUMP);
    app.write("chart/values.yaml", "dropped: default\n");
    let file = "list: [a, b, c]\nnested: { kept: y, count: 1 }\nports: [{ name: http, port: 80 }]\n";
    app.write("plain.yaml", file);
    let as_notepad_saves: Vec<u8> =
        format!("\u{feff}{}", file.replace('\n', "\r\n")).encode_utf16().flat_map(u16::to_le_bytes).collect();
    app.write("values.yaml", as_notepad_saves);
    // Each as the blueprint has it, and as helm's own command line would.
    let cases = [
        ("word", json!("plain"), "plain"),
        ("flag", json!(true), "true"),
        ("quotedFlag", json!("False"), "False"),
        ("number", json!(12_345_678), "12345678"),
        ("quotedNumber", json!("-3"), "-3"),
        ("padded", json!("007"), "007"),
        ("fraction", json!(1.5), "1.5"),
        ("empty", json!(""), ""),
        ("dropped", json!("null"), "null"),
        ("braces", json!("{p,5}"), "{p,5}"),
        ("commas", json!(r"x,y\z=$(id)"), r"x\,y\\z=$(id)"),
        ("list[1]", json!("z"), "z"),
        ("ports[0].port", json!(8080), "8080"),
        ("fresh[1][0].name", json!("deep"), "deep"),
        (r"nested.a\.b", json!(2), "2"),
        ("replaced", json!(1), "1"),
        ("replaced", json!("later"), "later"),
    ];
    let own_flags = "--set-string text=5 --set one=1,two={a,b} --set-json data={\"k\":[1]} --set-file file=plain.yaml";
    let sets: String = cases.iter().map(|(name, _, written)| format!(" --set {name}={written}")).collect();
    app.helm(&format!("install theirs chart --values plain.yaml {own_flags} {sets}")).success();

    let words: Vec<_> = own_flags.split(' ').collect();
    let flags: Vec<_> =
        words.chunks(2).map(|flag| json!({"name": &flag[0][2..], "value": flag[1]}).to_string()).collect();
    let set_values: Value = cases.iter().map(|(name, value, _)| json!({"name": name, "value": value})).collect();
    let line = app.release("web", "chart", &flags.join(", "));
    let (start, end) = (line.find("set_values:").unwrap(), line.find(" } }, relationships").unwrap());
    app.nodes(&format!("{}values_file: values.yaml, set_values: {set_values}{}", &line[..start], &line[end..]));
    app.ctl("install").success();
    assert_eq!(dump(&app, "web"), dump(&app, "theirs"));
    assert_eq!(dump(&app, "web")["number"], "int64 12345678");

    let odd = "Grüße 😀\u{85}\u{2028} \"a\"\n\tb";
    let more = json!([{"name": "odd", "value": odd}, {"name": "table", "value": {"k": ["v"]}}]).to_string();
    let more = more.replace('\u{85}', "\\u0085").replace('\u{2028}', "\\u2028");
    app.change(&set_values.to_string(), &more);
    app.ctl("install").success();
    let received = dump(&app, "web");
    assert_eq!(
        (&received["odd"], &received["table"]),
        (&json!(format!("string {odd}")), &json!("map[string]interface {} map[k:[v]]"))
    );
    assert_eq!(received.get("word"), None);
}

fn secrets_are_on_no_command_line_and_in_no_output(helm: &str) {
    let app = Project::new(helm);
    app.write("chart/templates/dump.yaml", DUMP);
    app.write(
        "chart/templates/secret.yaml",
        "apiVersion: v1\nkind: Secret\nmetadata: { name: login }\nstringData: { uri: {{ .Values.uri }} }",
    );
    app.change(
        "set_values: [",
        "set_values: [{ name: uri, value: { concat: ['db://', { get_secret: word }] } }, \
         { name: pin, value: { get_secret: pin } }, { name: db.password, value: written-in-clear }, ",
    );
    let secrets = ["correct-horse", "battery-staple", "987654321", "written-in-clear"];
    let discreet = |line: &str| secrets.iter().fold(app.ctl(line).success(), |ran, secret| ran.never_says(secret));
    app.ctl("secrets set word correct-horse").success();
    app.ctl("secrets set pin 987654321").success();
    discreet("install");
    assert_eq!(dump(&app, "web")["pin"], "string 987654321");

    std::fs::remove_file(app.path("chart/templates/dump.yaml")).unwrap();
    app.ctl("secrets set word battery-staple").success();
    discreet("plan").says("Secret/login.stringData.uri: (secret, changed)");
    for line in ["plan --json", "install", "instances --json", "logs", "plan --check"] {
        discreet(line);
    }
    assert_eq!(app.ns.get("secret/login").unwrap()["data"]["uri"], "ZGI6Ly9iYXR0ZXJ5LXN0YXBsZQ==");
    let calls = app.calls().concat();
    for secret in secrets.into_iter().chain([crate::support::lab("LAB_KUBE_TOKEN").as_str()]) {
        assert!(!calls.contains(secret), "{calls}");
        app.assert_not_stored(secret);
    }
}
