//! A blueprint with one release of a small chart, a namespace for it, and a helm that logs how it is called.

use std::ops::{Deref, DerefMut};
use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use crate::support::cluster::{self, Namespace};
use crate::support::{Ran, Running, Sandbox, Server, lab, write_program};

pub const NOTHING: [&str; 0] = [];

/// `address=true` adds a LoadBalancer, on which helm waits until the test gives it an address.
const TEMPLATE: &str = r#"
apiVersion: v1
kind: ConfigMap
metadata: { name: {{ .Release.Name }} }
data:
  greeting: {{ .Values.greeting | quote }}
  chart: {{ .Chart.Version | quote }}
{{- if .Values.address }}
---
apiVersion: v1
kind: Service
metadata: { name: {{ .Release.Name }} }
spec: { type: LoadBalancer, allocateLoadBalancerNodePorts: false, ports: [{ port: 80 }] }
{{- end }}
"#;

pub struct Project {
    dev: Sandbox,
    pub ns: Namespace,
    pub program: PathBuf,
}

impl Deref for Project {
    type Target = Sandbox;

    fn deref(&self) -> &Sandbox {
        &self.dev
    }
}

impl DerefMut for Project {
    fn deref_mut(&mut self) -> &mut Sandbox {
        &mut self.dev
    }
}

impl Project {
    pub fn new(helm: &str) -> Project {
        let (mut dev, program) = (Sandbox::new(), Path::new(&lab("LAB_HOME")).join("bin").join(helm));
        let log = dev.outside("calls");
        let script = format!("#!/bin/sh\necho \"$*\" >>'{}'\nexec '{}' \"$@\"\n", log.display(), program.display());
        write_program(&dev.outside("bin/helm"), &script);
        dev.set("PATH", format!("{}:/usr/bin:/bin", dev.outside("bin").display()));
        cluster::use_own_kubeconfig(&mut dev);
        let project = Project { dev, ns: Namespace::new(), program };
        project.write("chart/values.yaml", "greeting: hello\n");
        project.write("chart/templates/the-page.yaml", TEMPLATE);
        project.set_chart_version("0.1.0");
        project.nodes(&project.release("web", "chart", ""));
        project
    }

    pub fn set_chart_version(&self, version: &str) {
        self.write("chart/Chart.yaml", format!("apiVersion: v2\nname: demo\nversion: {version}\n"));
    }

    /// Writes the blueprint: the Binary `helm`, and more nodes, each on a line of its own.
    pub fn nodes(&self, nodes: &str) {
        let nodes: String = nodes.lines().map(|line| format!("  {}\n", line.trim())).collect();
        self.blueprint(&format!(
            "- plugin:cloudify-helm-plugin\n\
             inputs: {{ greeting: {{ default: hello }}, address: {{ default: false }} }}\n\
             node_templates:\n  helm: {{ type: cloudify.nodes.helm.Binary }}\n{nodes}"
        ));
    }

    /// The line of a node whose release has the node's name. `flags` follow the namespace.
    pub fn release(&self, name: &str, chart: &str, flags: &str) -> String {
        let config = format!(
            "name: {name}, chart: '{chart}', flags: [{{ name: namespace, value: {} }}, {flags}], set_values: [\
             {{ name: greeting, value: {{ get_input: greeting }} }}, {{ name: address, value: {{ get_input: address }} }}]",
            self.ns.name
        );
        node(name, "Release", &format!("client_config: {{ configuration: {{}} }}, resource_config: {{ {config} }}"))
    }

    pub fn change(&self, old: &str, new: &str) {
        self.edit("blueprint.yaml", old, new);
    }

    /// Helm as someone else would run it.
    #[track_caller]
    pub fn helm(&self, line: &str) -> Ran {
        self.spawn_helm(line).wait()
    }

    pub fn spawn_helm(&self, line: &str) -> Running {
        let mut command = self.dev.program(&self.program);
        command.env("HOME", self.outside("elsewhere")).env("KUBECONFIG", lab("KUBECONFIG"));
        Running::start(command.env("HELM_NAMESPACE", &self.ns.name).args(line.split_whitespace()))
    }

    /// The arguments of each call that ctl has made since the last look.
    pub fn calls(&self) -> Vec<String> {
        let text = std::fs::read_to_string(self.outside("calls")).unwrap_or_default();
        std::fs::write(self.outside("calls"), "").unwrap();
        text.lines().map(String::from).collect()
    }

    /// Those calls that change a release, as `upgrade web`.
    pub fn changes(&self) -> Vec<String> {
        let is_change = |call: &String| {
            ["upgrade", "uninstall", "rollback"].iter().any(|verb| call.starts_with(verb))
                && !call.contains("--dry-run")
                && !call.contains("--help")
        };
        let short = |call: String| call.split(' ').take(2).collect::<Vec<_>>().join(" ");
        self.calls().into_iter().filter(is_change).map(short).collect()
    }

    /// Checks that `plan` says `planned` and changes nothing, that `install` makes these calls, and that it is done then.
    #[track_caller]
    pub fn converge(&self, options: &str, planned: &[&str], changes: &[&str]) -> Ran {
        self.calls();
        assert_eq!(self.plan(&options.replace("--yes", "")), planned);
        assert_eq!(self.changes(), NOTHING);
        let ran = self.ctl(&format!("install {options}")).success();
        assert_eq!(self.changes(), changes);
        self.ctl("plan --check").success();
        ran
    }

    /// The data of a release's ConfigMap.
    #[track_caller]
    pub fn page(&self, release: &str) -> Value {
        self.ns.get(&format!("configmap/{release}")).map_or(Value::Null, |found| found["data"].clone())
    }

    /// The status of each revision, as helm's own records have it.
    pub fn history(&self, release: &str) -> Vec<String> {
        let selector = format!("owner=helm,name={release}");
        let listed = self.ns.kubectl(&["get", "secrets", "-l", &selector, "-o", "jsonpath={..labels.status}"]);
        listed.split_whitespace().map(String::from).collect()
    }

    pub fn give_address(&self, service: &str) {
        let service = format!("service/{service}");
        crate::support::eventually("the Service exists", || self.ns.get(&service).is_some());
        self.ns.set_status(&service, json!({"loadBalancer": {"ingress": [{"ip": "127.0.0.1"}]}}));
    }

    #[track_caller]
    pub fn uninstall_leaves_nothing(&self) {
        self.ctl("uninstall").success();
        assert_eq!(self.ns.names("configmaps,secrets,services"), NOTHING);
        assert_eq!(self.files_in("tmp"), [] as [PathBuf; 0]);
    }

    /// Packs the chart as `version` into the folder `served`, beside the blueprint's, and indexes that.
    pub fn publish(&self, version: &str) {
        self.set_chart_version(version);
        self.helm("package chart --destination ../served").success();
        self.helm("repo index ../served").success();
    }

    pub fn serve(&self) -> Server {
        Server::of_folder(self.outside("served"))
    }
}

/// The line of a node that uses the Binary `helm`.
pub fn node(name: &str, kind: &str, properties: &str) -> String {
    format!(
        "{name}: {{ type: cloudify.nodes.helm.{kind}, properties: {{ {properties} }}, \
         relationships: [{{ type: cloudify.helm.relationships.run_on_host, target: helm }}] }}\n"
    )
}

/// Makes the node of `line` depend on another.
pub fn after(other: &str, line: &str) -> String {
    line.replace(
        "relationships: [",
        &format!("relationships: [{{ type: cloudify.relationships.depends_on, target: {other} }}, "),
    )
}
