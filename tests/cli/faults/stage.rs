//! A blueprint that uses every back end, the servers that it is installed on, and what they must hold.

use std::collections::BTreeMap;
use std::path::Path;

use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};
use serde_json::{Value, json};

use super::saboteur::{Harm, Saboteur};
use crate::aws::front::Aws;
use crate::aws::moto::first;
use crate::gcp::Fake;
use crate::ssh::host::{Host, port, python3};
use crate::state::{Engine, Place};
use crate::support::cluster::{Namespace, kubeconfig, unique};
use crate::support::{Running, Server, lab};

/// PostgreSQL takes a moment to free the lock of a run that was killed.
pub const UNINSTALL: &str = "uninstall --wait-lock 30";

/// One back end's share of the blueprint.
pub struct Part {
    pub name: &'static str,
    nodes: &'static str,
    /// What exists once they are installed, with `#` for the version.
    things: &'static str,
}

pub const PARTS: [Part; 12] = [
    Part { name: "scripts", nodes: "local", things: "file local-#" },
    Part { name: "SSH", nodes: "remote", things: "file remote-#" },
    Part { name: "Kubernetes", nodes: "secret renamed", things: "Secret login -|ConfigMap named-# #|file local-#" },
    Part { name: "Helm", nodes: "release", things: "release deployed|ConfigMap site-# #|Secret site -|Secret login -" },
    Part { name: "Components", nodes: "child", things: "child installed|ConfigMap of-child #" },
    Part { name: "GCP", nodes: "network topic machine", things: "gcp network|gcp topic-#|gcp machine|gcp machine" },
    Part { name: "AWS", nodes: "vpc subnet interface vm", things: "aws vpc|aws rtb|aws subnet|aws eni|aws i" },
    Part { name: "Terraform", nodes: "module", things: "file applied-#" },
    Part { name: "Ansible", nodes: "playbook", things: "file played-#" },
    Part { name: "Python plugins", nodes: "probed", things: "file probed-#" },
    Part { name: "utilities", nodes: "copy", things: "file copied-#" },
    Part { name: "plugin:ctl", nodes: "command", things: "file commanded-#" },
];
/// The first so many are in `native.yaml`, which the first release can install.
const RELEASED_PARTS: usize = 7;

pub struct Stage {
    pub dev: Host,
    namespace: Namespace,
    google: Fake,
    aws: Aws,
    /// What the account holds before anything is installed.
    given_by_aws: Vec<String>,
    /// The id of each cloud's machine, until an uninstall begins.
    machines: BTreeMap<&'static str, String>,
    secret: String,
    parts: &'static [Part],
    /// The arguments that choose another main file, or some of its nodes.
    selection: String,
    _store: Option<Place>,
    pub saboteur: Saboteur,
    _proxies: [Server; 3],
    pub random: StdRng,
    pub story: String,
    /// How often each harm was done.
    pub harms: BTreeMap<&'static str, usize>,
}

impl Stage {
    /// Any four seeds in a row have each store with each version of Helm, Terraform and Ansible.
    pub fn new(seed: u64) -> Stage {
        let (mut dev, namespace, google, secret) = (Host::new(), Namespace::new(), Fake::start(), unique("planted"));
        dev.copy("tests/cli/faults/mixed", "");
        dev.provide("python3", python3());
        google.attach(&mut dev);
        let programs = [("helm4", "tofu", "LAB_ANSIBLE"), ("helm3", "terraform", "LAB_OLD_ANSIBLE")];
        let (helm, terraform, ansible) = programs[seed as usize / 2 % 2];
        crate::terraform::project::provide(&mut dev, terraform);
        crate::ansible::project::provide(&mut dev, ansible);
        std::os::unix::fs::symlink(Path::new(&lab("LAB_HOME")).join("bin").join(helm), dev.outside("bin/helm"))
            .unwrap();
        crate::plugins::offline(&mut dev);
        dev.copy(crate::plugins::PROBE, "plugins/probe");
        let store = (seed % 2 == 1).then(|| Place::new(Engine::Postgres));
        store.iter().for_each(|store| store.attach(&mut dev));
        let (aws, saboteur) = (Aws::before(&mut dev), Saboteur::new(&secret));
        let proxies = [
            saboteur.before(&lab("LAB_KUBE_SERVER"), Some(lab("LAB_KUBE_TOKEN"))),
            saboteur.before(google.url(), None),
            saboteur.before(&aws.url, None),
        ];
        let (config, world) = (dev.outside("kubeconfig"), dev.outside("world"));
        std::fs::write(&config, kubeconfig(&proxies[0].url, "any-credential").to_string()).unwrap();
        std::fs::create_dir(&world).unwrap();
        dev.set("KUBECONFIG", config);
        dev.set("CTL_GCP_ENDPOINT", &proxies[1].url);
        dev.set("AWS_ENDPOINT_URL", &proxies[2].url);
        dev.set("CTL_DEPLOYMENT", "app");
        dev.set("USER", whoami::username().unwrap());
        dev.ctl_with_stdin("secrets set planted", &secret).success();
        dev.write("inputs.json", json!({"namespace": namespace.name, "world": world, "ssh_port": port()}).to_string());
        let (given_by_aws, random, story) = (aws.moto.inventory(), StdRng::seed_from_u64(seed), format!("seed {seed}"));
        let (harms, machines) = Default::default();
        Stage {
            dev,
            namespace,
            google,
            aws,
            given_by_aws,
            machines,
            secret,
            parts: &PARTS,
            selection: String::new(),
            _store: store,
            saboteur,
            _proxies: proxies,
            random,
            story,
            harms,
        }
    }

    pub fn keep_to_the_first_release(&mut self) {
        (self.parts, self.selection) = (&PARTS[..RELEASED_PARTS], "native.yaml".into());
    }

    pub fn keep_to(&mut self, part: &'static Part) {
        self.parts = std::slice::from_ref(part);
        self.selection.extend(part.nodes.split(' ').map(|node| format!(" --only {node}")));
    }

    /// Installs, updates and uninstalls. Each command is first run by `disturb`, and then one run must set all right.
    pub fn go_through_its_life(&mut self, mut disturb: impl FnMut(&mut Stage, &str)) {
        for (command, version) in [(self.command(1), 1), (self.command(2), 2), (UNINSTALL.into(), 2)] {
            disturb(self, &command);
            // Mostly the same command recovers, and sometimes the opposite one.
            if (command == UNINSTALL) == self.random.random_bool(0.75) {
                self.uninstall();
            } else {
                self.install(version);
            }
        }
        self.uninstall();
    }

    /// Everything that exists, without the random parts of its names.
    pub fn world(&self) -> Vec<String> {
        let markers =
            self.dev.files_in("world").into_iter().map(|path| format!("file {}", path.file_stem().unwrap().display()));
        let listed: Value =
            serde_json::from_str(&self.namespace.kubectl(&["get", "configmaps,secrets", "-o", "json"])).unwrap();
        let objects = listed["items"].as_array().unwrap();
        // Only its newest revision tells a release's state: Helm leaves the earlier ones as they were interrupted.
        let successor = |name: &str| {
            let (release, revision) = name.rsplit_once(".v")?;
            let next = format!("{release}.v{}", revision.parse::<u32>().ok()? + 1);
            objects.iter().find(|object| object["metadata"]["name"] == next)
        };
        let objects = objects.iter().filter_map(|object| {
            let (kind, metadata) = (object["kind"].as_str()?, &object["metadata"]);
            match (metadata["name"].as_str()?, metadata["labels"]["status"].as_str()) {
                ("kube-root-ca.crt", _) => None,
                (name, Some(_)) if successor(name).is_some() => None,
                (_, Some(status)) => Some(format!("release {status}")),
                (name, None) => Some(format!("{kind} {name} {}", object["data"]["version"].as_str().unwrap_or("-"))),
            }
        });
        let of_google =
            self.google.resources().into_iter().map(|key| format!("gcp {}", key.rsplit('/').next().unwrap()));
        let of_aws = self.aws.moto.inventory().into_iter().filter(|id| !self.given_by_aws.contains(id));
        let of_aws = of_aws.map(|id| format!("aws {}", id.split('-').next().unwrap()));
        let deployments = self.dev.ctl("deployments --json").success().json();
        let deployments = deployments
            .as_array()
            .unwrap()
            .iter()
            .map(|one| format!("{} {}", one["id"], one["state"]).replace('"', ""));
        let mut world: Vec<_> = markers.chain(objects).chain(of_google).chain(of_aws).chain(deployments).collect();
        world.sort();
        world
    }

    /// Runs a command, and tells whether it succeeded.
    pub fn run(&mut self, command: &str, harm: Option<(Harm, usize)>) -> bool {
        self.run_beside(command, harm, |_| {})
    }

    /// As `run`. `meanwhile` is given the process.
    pub fn run_beside(
        &mut self,
        command: &str,
        harm: Option<(Harm, usize)>,
        meanwhile: impl FnOnce(&mut Running),
    ) -> bool {
        if command == UNINSTALL {
            self.machines.clear();
        }
        harm.inspect(|(harm, after)| self.saboteur.arm(*harm, *after));
        let mut running = self.dev.spawn(command);
        self.saboteur.aim_at(running.id());
        meanwhile(&mut running);
        let ran = running.wait().never_says(&self.secret).never_says("panicked");
        let done = self.saboteur.disarm();
        self.story += &format!("\n--- {command}: {}\n{}", done.as_deref().unwrap_or("undisturbed"), ran.stderr);
        self.dev.assert_not_stored(&self.secret);
        let kind = match (harm.filter(|_| done.is_some()), ran.status) {
            (_, None) => "kills",
            (Some((Harm::DropReply, _)), _) => "dropped replies",
            (Some((Harm::Stall, _)), _) => "stalls",
            (Some((Harm::Refuse(_), _)), _) => "refusals",
            _ => "undisturbed runs",
        };
        *self.harms.entry(kind).or_default() += 1;
        ran.status == Some(0)
    }

    pub fn install(&mut self, version: u8) {
        self.reach(version, &self.command(version));
    }

    pub fn command(&self, version: u8) -> String {
        format!("install {} --yes --wait-lock 30 -i inputs.json -i version={version}", self.selection)
    }

    pub fn reach(&mut self, version: u8, command: &str) {
        assert!(self.run(command, None), "{}", self.story);
        let mut expected = vec![if self.parts.len() == 1 { "app partial" } else { "app installed" }.to_string()];
        for part in self.parts {
            let things = part.things.split('|').map(|thing| thing.replace('#', &version.to_string()));
            // A part also lists what it needs of an earlier one.
            let new: Vec<_> = things.filter(|thing| !expected.contains(thing)).collect();
            expected.extend(new);
        }
        expected.sort();
        assert_eq!(self.world(), expected, "{}", self.story);
        self.assert_machines_are_updated(version);
        let plan = self.dev.ctl(&format!("plan --check {}", self.selection)).never_says(&self.secret);
        assert_eq!(plan.status, Some(0), "{}\n{}{}", self.story, plan.stdout, plan.stderr);
    }

    /// Each runs with its new type, and is the machine that was first seen.
    fn assert_machines_are_updated(&mut self, version: u8) {
        for part in self.parts {
            let (id, actual, expected) = match part.name {
                "GCP" => {
                    let machine = self.google.get("instances/machine");
                    let kind = machine["machineType"].as_str().unwrap().rsplit('/').next().unwrap();
                    let actual = format!("{kind} {} {}", machine["labels"], machine["status"]);
                    let expected = format!(r#"n1-standard-{version} {{"version":"{version}"}} "RUNNING""#);
                    (machine["id"].to_string(), actual, expected)
                }
                "AWS" => {
                    let machine = &self.aws.moto.machines()[0];
                    let state = first(&first(machine, "instanceState"), "name");
                    let actual = format!("{} {state}", first(machine, "instanceType"));
                    (first(machine, "instanceId"), actual, format!("m{version}.xlarge running"))
                }
                _ => continue,
            };
            assert_eq!(actual, expected, "{}", self.story);
            assert_eq!(*self.machines.entry(part.name).or_insert_with(|| id.clone()), id, "{}", self.story);
        }
    }

    pub fn uninstall(&mut self) {
        let is_known = self.dev.ctl("deployments --json").success().json() != json!([]);
        assert!(!is_known || self.run(UNINSTALL, None), "{}", self.story);
        assert_eq!(self.world(), [""; 0], "{}", self.story);
        assert_eq!(self.namespace.names("secrets"), [""; 0], "{}", self.story);
        if !is_known && self.dev.files_in("tmp").iter().any(|path| path.to_string_lossy().contains("/ctl-planning-")) {
            // A first install that was killed while it planned has left nothing to uninstall. The next run cleans up.
            self.install(1);
            return self.uninstall();
        }
        assert_eq!(self.dev.files_in("tmp"), Vec::<std::path::PathBuf>::new(), "{}", self.story);
        self.dev.ctl("logs").never_says(&self.secret);
    }
}
