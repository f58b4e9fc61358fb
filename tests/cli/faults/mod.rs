//! Seeded faults during the install, the update and the uninstall of a blueprint that uses every back end.
//! After them, one undisturbed command must leave the world as it should be.

mod saboteur;

use std::collections::BTreeMap;
use std::time::Duration;

use rand::rngs::StdRng;
use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};
use serde_json::{Value, json};

use self::saboteur::{Harm, Saboteur};
use crate::aws::front::Aws;
use crate::aws::moto::first;
use crate::gcp::Fake;
use crate::ssh::host::{Host, port, python3};
use crate::support::cluster::{Namespace, kubeconfig, unique};
use crate::support::{Server, lab, seeds};

/// No undisturbed run makes more requests that change something.
const CHANGES_IN_A_RUN: usize = 24;

struct Stage {
    dev: Host,
    namespace: Namespace,
    google: Fake,
    aws: Aws,
    /// What the account holds before anything is installed.
    given_by_aws: Vec<String>,
    /// The ids of the two machines, until an uninstall begins.
    machines: Option<[String; 2]>,
    secret: String,
    /// Whether the blueprint has Terraform and Ansible too, which the first release lacks.
    has_programs: bool,
    saboteur: Saboteur,
    _proxies: [Server; 3],
    random: StdRng,
    story: String,
    /// How often each harm was done.
    harms: BTreeMap<&'static str, usize>,
}

impl Stage {
    fn new(seed: u64) -> Stage {
        let (mut dev, namespace, google, secret) = (Host::new(), Namespace::new(), Fake::start(), unique("planted"));
        dev.copy("tests/cli/faults/mixed", "");
        dev.provide("python3", python3());
        google.attach(&mut dev);
        crate::terraform::project::provide(&mut dev, ["tofu", "terraform"][seed as usize % 2]);
        crate::ansible::project::provide(&mut dev, ["LAB_ANSIBLE", "LAB_OLD_ANSIBLE"][seed as usize / 2 % 2]);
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
        dev.ctl_with_stdin("secrets set planted", &secret).success();
        dev.write("inputs.json", json!({"namespace": namespace.name, "world": world, "ssh_port": port()}).to_string());
        let (given_by_aws, random, story) = (aws.moto.inventory(), StdRng::seed_from_u64(seed), format!("seed {seed}"));
        let (harms, machines) = (BTreeMap::new(), None);
        Stage {
            dev,
            namespace,
            google,
            aws,
            given_by_aws,
            machines,
            secret,
            has_programs: true,
            saboteur,
            _proxies: proxies,
            random,
            story,
            harms,
        }
    }

    /// Everything that exists, without the random parts of its names.
    fn world(&self) -> Vec<String> {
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
        let deployments = deployments.as_array().unwrap().iter().map(|one| format!("{} {}", one["id"], one["state"]));
        let mut world: Vec<_> = markers.chain(objects).chain(of_google).chain(of_aws).chain(deployments).collect();
        world.sort();
        world
    }

    /// Runs a command, and tells whether it succeeded.
    fn run(&mut self, command: &str, harm: Option<(Harm, usize)>) -> bool {
        if command == "uninstall" {
            self.machines = None;
        }
        harm.inspect(|(harm, after)| self.saboteur.arm(*harm, *after));
        let running = self.dev.spawn(command);
        self.saboteur.aim_at(running.id());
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

    fn any_harm(&mut self) -> Harm {
        let mut within = |most| Duration::from_millis(most).mul_f64(self.random.random());
        let kills = [Harm::KillBefore, Harm::KillAfter, Harm::KillLater(within(100)), Harm::KillAt(within(1000))];
        let others = [Harm::DropReply, Harm::Stall, Harm::Refuse(429), Harm::Refuse(500), Harm::Refuse(503)];
        *[kills.repeat(3), others.into()].concat().choose(&mut self.random).unwrap()
    }

    /// Seeds in a row strike first before, after and around each request in turn. More harms strike the resumption early.
    fn harass(&mut self, command: &str, seed: usize) {
        let mut next = ([Harm::KillBefore, Harm::KillAfter, self.any_harm()][seed % 3], seed / 3 % CHANGES_IN_A_RUN);
        for _ in 0..*[1, 1, 4, 12].choose(&mut self.random).unwrap() {
            if self.run(command, Some(next)) {
                break;
            }
            next = (self.any_harm(), self.random.random_range(0..3));
        }
    }

    fn install(&mut self, version: u8) {
        self.reach(version, &self.command(version));
    }

    fn command(&self, version: u8) -> String {
        let main = if self.has_programs { "blueprint.yaml" } else { "native.yaml" };
        format!("install {main} --yes -i inputs.json -i version={version}")
    }

    fn reach(&mut self, version: u8, command: &str) {
        assert!(self.run(command, None), "{}", self.story);
        let mut expected = format!(
            "\"app\" \"installed\"|\"child\" \"installed\"|file local-{version}|file remote-{version}|release deployed|\
             ConfigMap named-{version} {version}|ConfigMap site-{version} {version}|ConfigMap of-child {version}|\
             Secret login -|Secret site -|gcp network|gcp topic-{version}|gcp machine|gcp machine|\
             aws vpc|aws rtb|aws subnet|aws eni|aws i"
        )
        .split('|')
        .map(String::from)
        .collect::<Vec<_>>();
        expected.extend(
            ["applied", "played"].iter().filter(|_| self.has_programs).map(|name| format!("file {name}-{version}")),
        );
        expected.sort();
        assert_eq!(self.world(), expected, "{}", self.story);
        self.assert_machines_are_updated(version);
        let plan = self
            .dev
            .ctl(if self.has_programs { "plan --check" } else { "plan --check native.yaml" })
            .never_says(&self.secret);
        assert_eq!(plan.status, Some(0), "{}\n{}{}", self.story, plan.stdout, plan.stderr);
    }

    /// Both run with their new type, and neither is another machine than the one that was first seen.
    fn assert_machines_are_updated(&mut self, version: u8) {
        let (of_google, of_aws) = (self.google.get("instances/machine"), &self.aws.moto.machines()[0]);
        let google_type = of_google["machineType"].as_str().unwrap().rsplit('/').next().unwrap();
        let actual = format!(
            "{google_type} {} {}, {} {}",
            of_google["labels"],
            of_google["status"],
            first(of_aws, "instanceType"),
            first(&first(of_aws, "instanceState"), "name")
        );
        let expected =
            format!(r#"n1-standard-{version} {{"version":"{version}"}} "RUNNING", m{version}.xlarge running"#);
        assert_eq!(actual, expected, "{}", self.story);
        let ids = [of_google["id"].to_string(), first(of_aws, "instanceId")];
        assert_eq!(*self.machines.get_or_insert_with(|| ids.clone()), ids, "{}", self.story);
    }

    fn uninstall(&mut self) {
        let is_known = self.dev.ctl("deployments --json").success().json() != json!([]);
        assert!(!is_known || self.run("uninstall", None), "{}", self.story);
        assert_eq!(self.world(), [""; 0], "{}", self.story);
        assert_eq!(self.namespace.names("secrets"), [""; 0], "{}", self.story);
        assert_eq!(self.dev.files_in("tmp"), Vec::<std::path::PathBuf>::new(), "{}", self.story);
        self.dev.ctl("logs").never_says(&self.secret);
    }
}

fn play(seed: u64) -> BTreeMap<&'static str, usize> {
    let mut stage = Stage::new(seed);
    for (command, version) in [(stage.command(1), 1), (stage.command(2), 2), ("uninstall".into(), 2)] {
        stage.harass(&command, seed as usize);
        // Mostly the same command recovers, and sometimes the opposite one.
        if (command == "uninstall") == stage.random.random_bool(0.75) {
            stage.uninstall();
        } else {
            stage.install(version);
        }
    }
    stage.uninstall();
    stage.harms
}

#[test]
fn an_undisturbed_run_gives_the_expected_world_in_no_more_requests_than_the_seeds_strike() {
    let mut stage = Stage::new(0);
    for version in [Some(1), Some(2), None] {
        stage.saboteur.arm(Harm::KillBefore, CHANGES_IN_A_RUN);
        match version {
            Some(version) => stage.install(version),
            None => stage.uninstall(),
        }
    }
}

#[test]
fn every_back_end_applies_a_saved_plan_and_reverts_without_the_files() {
    let mut stage = Stage::new(0);
    let (folder, away) = (stage.dev.path(""), stage.dev.outside("away"));
    for version in [1, 2] {
        stage.dev.ctl(&format!("plan -i inputs.json -i version={version} --out ../saved.plan")).success();
        std::fs::rename(&folder, &away).and_then(|()| std::fs::create_dir(&folder)).unwrap();
        stage.reach(version, "install --plan ../saved.plan");
        if version == 1 {
            std::fs::rename(&away, &folder).unwrap();
        }
    }
    stage.reach(1, "revert --yes");
    stage.uninstall();
}

#[test]
#[ignore = "needs CTL_RELEASED, the binary of a release: `just upgrade` builds one"]
fn what_a_release_installed_has_nothing_to_do_and_then_updates_and_uninstalls() {
    let mut stage = Stage::new(0);
    stage.dev.hand_store_to_release();
    stage.has_programs = false;
    stage.dev.released_ctl(&stage.command(1)).success();
    let before = stage.world();
    stage.dev.ctl("plan --check native.yaml").success().says("Nothing to do");
    // Any request that changes something would kill it.
    stage.saboteur.arm(Harm::KillBefore, 0);
    stage.install(1);
    assert_eq!(stage.world(), before);
    stage.install(2);
    stage.uninstall();
}

#[test]
fn nothing_is_lost_or_doubled_under_any_fault() {
    const AT_ONCE: u64 = 2;
    let share = |worker| seeds(9..15).filter(|seed| seed % AT_ONCE == worker).flat_map(play).collect::<Vec<_>>();
    let mut totals = BTreeMap::<_, usize>::new();
    std::thread::scope(|scope| {
        for worker in (0..AT_ONCE).map(|worker| scope.spawn(move || share(worker))).collect::<Vec<_>>() {
            worker.join().unwrap().into_iter().for_each(|(kind, count)| *totals.entry(kind).or_default() += count);
        }
    });
    println!("{totals:?}");
    assert!(totals.contains_key("kills"));
}
