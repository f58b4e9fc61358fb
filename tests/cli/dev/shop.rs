//! A project for one test, on a cluster that its kubeconfig calls minikube, and `ctl dev` running in it.

use std::io::{Read, Write};
use std::ops::{Deref, DerefMut};
use std::path::PathBuf;

use rustix::process::Signal;
use serde_json::{Value, json};

use crate::support::cluster::{Namespace, kubeconfig};
pub use crate::support::hide_programs;
use crate::support::{Ran, Running, Sandbox, eventually, lab, write_program};

/// A stand-in for the tools that load an image into their cluster. Their archive is the third argument.
pub const LOADER: &str = r#"echo "${0##*/} $*" | sed 's|/[^ ]*\.tar|ARCHIVE|' >>"$TRACE"; exec "$LAB" load "$3""#;

pub struct Shop {
    pub sandbox: Sandbox,
    pub namespace: Namespace,
}

impl Deref for Shop {
    type Target = Sandbox;

    fn deref(&self) -> &Sandbox {
        &self.sandbox
    }
}

impl DerefMut for Shop {
    fn deref_mut(&mut self) -> &mut Sandbox {
        &mut self.sandbox
    }
}

impl Shop {
    /// With an empty folder. The context's own namespace exists.
    pub fn empty() -> Shop {
        let mut shop = Shop { sandbox: Sandbox::new(), namespace: Namespace::new() };
        for name in
            ["LAB_HOME", "LAB_NAME", "BUILDAH_ISOLATION", "CONTAINERS_STORAGE_CONF", "CONTAINERS_REGISTRIES_CONF"]
        {
            shop.set(name, lab(name));
        }
        shop.set("LAB", concat!(env!("CARGO_MANIFEST_DIR"), "/tests/lab/lab"));
        let file = shop.outside("kubeconfig");
        shop.set("KUBECONFIG", file);
        hide_programs(&mut shop, &["docker", "podman", "minikube", "kind", "k3d"]);
        shop.stand_in("minikube", LOADER);
        shop.use_context("minikube", &lab("LAB_KUBE_SERVER"));
        shop
    }

    /// The example `app`.
    pub fn example() -> Shop {
        let shop = Shop::empty();
        shop.ctl("init app").success();
        shop.edit("blueprint.yaml", "default: shop", &format!("default: {}", shop.namespace.name));
        shop
    }

    /// The example's image and manifests alone. `image` has more of the image's properties.
    pub fn with_image(image: &str) -> Shop {
        let shop = Shop::example();
        shop.nodes(&format!(
            "
            image: {{type: ctl.nodes.Image, properties: {{name: example.com/shop, context: app, {image}}}}}
            web: {{type: ctl.nodes.Manifests, properties: {{path: k8s}}, depends_on: [image]}}"
        ));
        shop
    }

    /// A blueprint that does not import `plugin:ctl`, with a node for each of the example's objects.
    pub fn of_cloudify() -> Shop {
        let shop = Shop::example();
        let image = "image: busybox:1.37\n          command: [sh, -c, 'echo \"$MOTTO\" | tee /www/index.html; trap exit TERM; httpd -f -p 8080 -h /www & wait']";
        shop.edit("k8s/web.yaml", "image: example.com/shop", image);
        let node = |file: &str| {
            let properties = json!({"file": {"resource_path": file}, "options": {"namespace": shop.namespace.name}});
            json!({"type": "cloudify.nodes.kubernetes.resources.FileDefinedResource", "properties": properties})
        };
        let mut web = node("k8s/web.yaml");
        web["relationships"] = json!([{"type": "cloudify.relationships.depends_on", "target": "config"}]);
        let nodes = json!({"config": node("k8s/config.yaml"), "web": web});
        shop.blueprint(&format!("- plugin:cloudify-kubernetes-plugin\nnode_templates: {nodes}"));
        shop
    }

    /// Writes a blueprint that imports `plugin:ctl`. The lines of `nodes` are indented.
    pub fn nodes(&self, nodes: &str) {
        self.blueprint(&format!("- plugin:ctl\nnode_templates:\n{nodes}"));
    }

    pub fn use_context(&self, name: &str, server: &str) {
        let mut config = kubeconfig(server, &lab("LAB_KUBE_TOKEN"));
        config["contexts"][0]["context"]["namespace"] = self.namespace.name.as_str().into();
        (config["current-context"], config["contexts"][0]["name"]) = (name.into(), name.into());
        std::fs::write(self.outside("kubeconfig"), config.to_string()).unwrap();
    }

    pub fn stand_in(&self, name: &str, script: &str) -> PathBuf {
        let path = self.outside("bin").join(name);
        write_program(&path, &format!("#!/bin/sh\n{script}\n"));
        path
    }

    /// The names of an app's pods that are not being deleted.
    pub fn pods(&self, app: &str) -> Vec<String> {
        let listed: Value =
            serde_json::from_str(&self.namespace.kubectl(&["get", "pods", "-l", &format!("app={app}"), "-o", "json"]))
                .unwrap();
        let staying =
            listed["items"].as_array().unwrap().iter().filter(|pod| pod["metadata"]["deletionTimestamp"].is_null());
        staying.map(|pod| pod["metadata"]["name"].as_str().unwrap().into()).collect()
    }

    /// What a shell line prints in the first pod of `web`, by kubectl.
    pub fn in_pod(&self, line: &str) -> String {
        self.namespace.kubectl(&["exec", &self.pods("web")[0], "--", "sh", "-c", line])
    }

    pub fn image_in_use(&self) -> String {
        let deployment = self.namespace.get("deployment/web").unwrap();
        deployment["spec"]["template"]["spec"]["containers"][0]["image"].as_str().unwrap().into()
    }

    /// Once its first round has ended.
    pub fn dev(&self, options: &str) -> Dev {
        let mut dev = Dev { running: self.spawn(&format!("dev --json {options}")), rounds: 0 };
        dev.round();
        dev
    }
}

pub struct Dev {
    pub running: Running,
    rounds: usize,
}

impl Dev {
    /// Waits for one more round to end. One that is superseded does not count.
    #[track_caller]
    pub fn round(&mut self) {
        self.rounds += 1;
        self.running.wait_for("Watching for changes", self.rounds);
    }

    #[track_caller]
    pub fn says(&mut self, text: &str) {
        self.running.wait_for(text, 1);
    }

    /// Those of one kind, so far.
    pub fn events(&self, kind: &str) -> Vec<Value> {
        let [stdout, _] = self.running.output();
        let whole_lines = stdout.split_inclusive('\n').filter(|line| line.ends_with('\n'));
        whole_lines
            .map(|line| serde_json::from_str::<Value>(line).unwrap())
            .filter(|event| event["event"] == kind)
            .collect()
    }

    /// How often an instance has finished with this word.
    pub fn count(&self, node: &str, action: &str) -> usize {
        self.events("finished").iter().filter(|event| event["node"] == node && event["action"] == action).count()
    }

    /// Of the forward to a target such as `service/web:8080`.
    #[track_caller]
    pub fn url(&mut self, target: &str) -> String {
        self.says(&format!(r#""target":"{target}""#));
        self.events("forwarding").iter().rfind(|event| event["target"] == target).unwrap()["url"]
            .as_str()
            .unwrap()
            .into()
    }

    #[track_caller]
    pub fn stop(self) -> Ran {
        self.running.signal(Signal::INT);
        self.running.wait().status(130)
    }
}

/// The body that is served, less its last line end. `None` if there is no answer, or not a good one.
pub fn page(url: &str, path: &str) -> Option<String> {
    let mut stream = std::net::TcpStream::connect(url.strip_prefix("http://").unwrap()).ok()?;
    stream.write_all(format!("GET {path} HTTP/1.0\r\n\r\n").as_bytes()).ok()?;
    let mut reply = String::new();
    stream.read_to_string(&mut reply).ok()?;
    let (head, body) = reply.split_once("\r\n\r\n")?;
    head.contains(" 200 ").then(|| body.trim_end().into())
}

#[track_caller]
pub fn until_served(url: &str, path: &str, body: &str) {
    eventually(&format!("{path} is `{body}`"), || page(url, path).as_deref() == Some(body));
}

/// One that nothing else is likely to take: it is below those that the system gives out.
pub fn free_port() -> u16 {
    std::iter::repeat_with(|| rand::random_range(10000..20000))
        .find(|port| std::net::TcpListener::bind(("127.0.0.1", *port)).is_ok())
        .unwrap()
}
