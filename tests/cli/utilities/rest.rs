//! REST requests, against a server on loopback.

use std::sync::{Arc, Mutex};

use axum::http::{HeaderMap, Method, StatusCode, Uri};
use serde_json::json;

use crate::support::{Running, Sandbox, Server};

struct Api {
    dev: Sandbox,
    /// Each request as `METHOD TARGET BODY`, with its headers.
    seen: Arc<Mutex<Vec<(String, HeaderMap)>>>,
    _server: Server,
}

impl Api {
    fn with_template(template: &str) -> Api {
        let seen = Arc::<Mutex<Vec<(String, HeaderMap)>>>::default();
        let log = seen.clone();
        let answer = move |method: Method, uri: Uri, headers: HeaderMap, body: String| {
            let mut log = log.lock().unwrap();
            log.push((format!("{method} {uri} {body}").trim().into(), headers));
            let (status, kind, body) = match uri.path() {
                "/users" => {
                    (200, "application/json", r#"{"id": 7, "items": [{"n": "a", "m": 1}, {"n": "b", "m": 2}]}"#)
                }
                "/job" if log.len() == 1 => (503, "text/plain", "busy"),
                "/job" if log.len() == 2 => (200, "application/json", r#"{"state": "running"}"#),
                "/job" => (200, "application/json", r#"{"state": "done"}"#),
                "/xml" => (200, "text/xml", r#"<?xml version="1.0"?><a k="v"><b>x &amp; y</b><b/></a>"#),
                "/absent" => (404, "text/plain", "no such thing"),
                _ => (204, "text/plain", ""),
            };
            let headers = [("content-type", kind), ("x-request-id", "r1"), ("set-cookie", "visit=v1; Path=/")];
            std::future::ready((StatusCode::from_u16(status).unwrap(), headers, body))
        };
        let server = Server::start(axum::Router::new().fallback(answer));
        let port = server.url.rsplit(':').next().unwrap();
        let dev = super::sandbox(&format!(
            r#"
          api:
            type: cloudify.rest.Requests
            properties: {{ hosts: [127.0.0.1], port: {port}, params: {{ name: "it's \"Zoë\"" }} }}
            interfaces:
              cloudify.interfaces.lifecycle:
                create: {{ inputs: {{ template_file: create.yaml }} }}
                delete: {{ inputs: {{ template_file: delete.yaml }} }}"#
        ));
        dev.file("create.yaml", template);
        dev.write("delete.yaml", "rest_calls: [{ path: '/gone/{{ result_properties.id }}', method: DELETE }]");
        Api { dev, seen, _server: server }
    }

    fn requests(&self) -> Vec<String> {
        self.seen.lock().unwrap().iter().map(|(line, _)| line.clone()).collect()
    }
}

#[test]
fn calls_are_rendered_sent_and_their_answers_kept() {
    let api = Api::with_template(
        "
        rest_calls:
          - path: /users
            method: POST
            auth: { user: me, password: open-sesame }
            payload: { name: '{{ name }}', node: '{{ ctx.node.id }}', list: '{% if true %}[1, 2]{% endif %}' }
            response_translation: { id: [id], items: [{ n: [first, name] }] }
            header_translation: { X-Request-Id: [request] }
            cookies_translation: [[[visit], [visit]]]
          - path: /users
            method: get
            payload: { after: '{{ id }}', q: a b }
            payload_format: urlencoded
            response_translation: [[[items, [n]], [all, [name]]], [[items, [m]], [all, [size]]]]
          - path: /xml
            method: PUT
            payload: '{{ {\"u\": {\"@id\": 1, \"v\": \"a<b\"} } | toxml }}'
            payload_format: raw
            translation_format: v3
            response_translation: { whole: [a], absent: [a, z] }
        ",
    );
    api.dev.ctl("install").success();
    assert_eq!(
        api.dev.runtime_properties("api")["result_properties"],
        json!({
            "id": 7, "first": {"name": "a"}, "request": "r1", "visit": "v1",
            "all": [{"name": "a", "size": 1}, {"name": "b", "size": 2}],
            "whole": {"@k": "v", "b": ["x & y", null]}, "absent": null,
        })
    );
    api.dev.ctl("instances --json").success().never_says("open-sesame");
    api.dev.ctl("install").success().says("1 unchanged");
    api.dev
        .ctl("run-workflow execute_operation -p operation=cloudify.interfaces.lifecycle.create")
        .success()
        .says("force_rerun");
    api.dev.ctl("uninstall").success();
    assert_eq!(
        api.requests(),
        [
            r#"POST /users {"name": "it's \"Zoë\"", "node": "api", "list": [1, 2]}"#,
            "GET /users?after=7&q=a+b",
            r#"PUT /xml <u id="1"><v>a&lt;b</v></u>"#,
            "DELETE /gone/7",
        ]
    );
    assert_eq!(api.seen.lock().unwrap()[0].1["authorization"], "Basic bWU6b3Blbi1zZXNhbWU=");
}

#[test]
fn a_busy_server_and_an_unmet_expectation_are_retried() {
    let api =
        Api::with_template("rest_calls: [{ path: /job, recoverable_codes: [503], response_expectation: [state, do] }]");
    api.dev.ctl("install --retry-interval 0").success().says("`state` is `running`");
    assert_eq!(api.requests().len(), 3);
}

#[test]
fn a_bad_answer_fails_at_once_and_says_why() {
    for (call, why) in [
        ("path: /absent", "404 Not Found no such thing"),
        ("path: /users, nonrecoverable_response: [[id, '7']]", "matches `nonrecoverable_response`"),
        ("path: /users, response_translation: { ids: [id] }", "has no key `ids`"),
        ("path: /absent, successful_codes: [404], response_translation: [all]", "the answer is not JSON"),
    ] {
        let api = Api::with_template(&format!("rest_calls: [{{ {call} }}]"));
        api.dev.ctl("install").status(1).says(why);
        assert_eq!(api.requests().len(), 1);
    }
}

#[test]
fn a_bunch_of_templates_is_prerendered_saved_apart_and_sends_files() {
    let api = Api::with_template("rest_calls: [{ path: /users, response_translation: { id: [id] } }]");
    api.dev.file(
        "second.yaml",
        "
        rest_calls:
        {% for n in [1, 2] %}
          - { path: '/{{ user }}/{{ n }}', method: POST, files_raw: { upload: note.txt } }
        {% endfor %}
        ",
    );
    api.dev.write("note.txt", "noted");
    let templates = "templates: [{ template_file: create.yaml, save_to: one, remove_calls: true }, \
        { template_file: second.yaml, prerender: true, params_attributes: { user: [one, id] } }]";
    api.dev.edit("blueprint.yaml", "rest.Requests", "rest.BunchRequests");
    api.dev.edit("blueprint.yaml", "template_file: create.yaml", templates);
    api.dev.ctl("install").success();
    assert_eq!(api.dev.runtime_properties("api")["one"], json!({"id": 7}));
    let last = api.requests().pop().unwrap();
    assert!(last.starts_with("POST /7/2 --") && last.contains("filename=\"upload\"\r\n\r\nnoted\r\n"), "{last}");
}

const CERTIFICATES: &str = "
    set -e
    key='-newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes'
    openssl req -x509 $key -subj /CN=authority -keyout ca.key -out ca.pem
    openssl req -x509 $key -subj /CN=leaf -keyout leaf.key -out leaf.crt -CA ca.pem -CAkey ca.key \\
        -addext basicConstraints=CA:FALSE -addext subjectAltName=IP:127.0.0.1
    cat leaf.key leaf.crt > leaf.pem
";

const TLS_SERVER: &str = "
import http.server, pathlib, ssl
server = http.server.HTTPServer(('127.0.0.1', 0), http.server.SimpleHTTPRequestHandler)
tls = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH, cafile='ca.pem')
tls.verify_mode = ssl.CERT_REQUIRED
tls.load_cert_chain('leaf.pem')
server.socket = tls.wrap_socket(server.socket, server_side=True)
pathlib.Path('port').write_text(str(server.server_port))
print('listening', flush=True)
server.serve_forever()
";

#[test]
fn tls_checks_the_server_and_shows_the_clients_certificate() {
    let dev = super::sandbox(
        "
          api:
            type: cloudify.nodes.rest.Requests
            properties: { host: 127.0.0.1, port: { get_input: port }, ssl: true, cert: leaf.pem, verify: true }
            interfaces: { cloudify.interfaces.lifecycle: { start: { inputs: { template_file: call.yaml } } } }
        inputs: { port: { type: integer } }",
    );
    dev.write("call.yaml", "rest_calls: [{ path: /note, response_format: text }]");
    dev.write("note", "noted");
    Running::start(dev.program("sh").args(["-c", CERTIFICATES])).wait().success();
    let mut server = Running::start(dev.program("python3").args(["-c", TLS_SERVER]));
    server.wait_for("listening", 1);
    dev.ctl(&format!("install -i port={}", dev.read("port"))).status(1).says("UnknownIssuer");
    dev.edit("blueprint.yaml", "verify: true", "verify: ca.pem");
    dev.ctl("install").success();
    assert_eq!(dev.runtime_properties("api")["result_properties"], json!({"text": "noted"}));
    dev.edit("blueprint.yaml", "verify: ca.pem", "verify: false");
    dev.ctl("install").success().says("1 replaced");
}
