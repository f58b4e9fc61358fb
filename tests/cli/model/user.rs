//! One deployment's user, who edits it and runs commands on it, and judges each by the world.

use std::collections::{BTreeMap, HashSet};

use rand::rngs::StdRng;
use rand::seq::{IndexedRandom, IteratorRandom};
use rand::{RngExt, SeedableRng};
use serde_json::Value;

use super::design::{CHILD, Design, MOST_NODES, POOL};
use super::objects::{Objects, SHARED};
use super::stage::{Stage, Terms};
use crate::support::Ran;

const STEPS: [&str; 8] = ["create", "configure", "start", "update", "stop", "delete", "establish", "unlink"];

/// How a command ended, with the steps that it began.
type Outcome = (Ran, Vec<(usize, String)>);

pub struct User {
    pub design: Design,
    /// The earlier designs, to go back to.
    history: Vec<Design>,
    random: StdRng,
    /// Its last install has ended well, and nothing has changed since.
    pub is_settled: bool,
    /// The number of each successful install of a whole design, with that design.
    installs: Vec<(u64, Design)>,
    /// A step has run since its last plan was saved.
    has_stale_plan: bool,
    /// The uid of each object that has been in every design since it was seen.
    uids: BTreeMap<String, Value>,
}

impl User {
    pub fn new(id: &'static str, stage: &Stage, seed: u64) -> User {
        let mut random = StdRng::seed_from_u64(seed);
        let objects = stage.namespace.as_ref().map(|namespace| Objects::new(id, &namespace.name, &mut random));
        let mut design = Design::new(id, objects, &mut random);
        (0..10).for_each(|_| design.edit(&mut random));
        stage.add_folder(id);
        User {
            design,
            history: Vec::new(),
            random,
            is_settled: false,
            installs: Vec::new(),
            has_stale_plan: false,
            uids: BTreeMap::new(),
        }
    }

    pub fn take_turn(&mut self, stage: &Stage) {
        match self.random.random_range(0..14) {
            0 if self.is_settled => self.rename(stage),
            1 if self.is_settled => self.heal(stage),
            2 if self.is_settled => self.scale(stage),
            3 if self.is_settled => {
                let faults = self.faults();
                self.run(stage, "run-workflow stop", Terms { faults: &faults, has_consent: false });
                self.is_settled = false;
            }
            4 | 5 if !self.installs.is_empty() => self.revert(stage),
            _ => self.edit_and_install(stage),
        }
    }

    fn edit_and_install(&mut self, stage: &Stage) {
        let before = self.design.clone();
        match self.history.pop_if(|_| self.random.random_bool(0.3)) {
            Some(earlier) => self.design = earlier,
            None => (0..self.random.random_range(1..5)).for_each(|_| self.design.edit(&mut self.random)),
        }
        self.history.push(before);
        let node = self.design.any_node(&mut self.random).map(|number| self.design.name(number));
        let options = match (self.random.random_range(0..8), node) {
            (0, Some(node)) => format!("--only {node}"),
            (1, Some(node)) => format!("--replace {node}"),
            _ => String::new(),
        };
        let faults = self.faults();
        self.install(stage, &options, &faults);
    }

    /// Half of the runs have none.
    fn faults(&mut self) -> String {
        let (count, random) = (if self.random.random() { 10 } else { 0 }, &mut self.random);
        let fault = |_| {
            let number = (0..MOST_NODES).chain([CHILD, POOL]).choose(random).unwrap();
            let harm = ["fail", "fail", "kill"].choose(random).unwrap();
            format!("{harm}.{number}.{}.{}", STEPS.choose(random).unwrap(), ["before", "after"].choose(random).unwrap())
        };
        (0..count).map(fault).collect::<Vec<_>>().join(" ")
    }

    fn run(&self, stage: &Stage, line: &str, terms: Terms) -> Outcome {
        self.judge(stage, line, terms, stage.run(self.design.id, line, terms))
    }

    /// Only a fault may fail a command, and only a want of consent or a selection refuse it.
    fn judge(&self, stage: &Stage, line: &str, terms: Terms, (ran, steps): Outcome) -> Outcome {
        let has_struck = steps.iter().any(|(number, step)| terms.faults.contains(&format!(".{number}.{step}.")));
        let is_excused = has_struck || wants_consent(&ran) && !terms.has_consent || is_outside_selection(&ran);
        assert!(ran.status == Some(0) || is_excused, "`{line}` of {} failed\n{}", self.design.id, stage.story());
        assert!(ran.status != Some(2) || steps.is_empty(), "a refused command ran {steps:?}\n{}", stage.story());
        (ran, steps)
    }

    pub fn install(&mut self, stage: &Stage, options: &str, faults: &str) {
        let id = self.design.id;
        stage.write(&self.design);
        self.converge(stage, &format!("plan {id} {options}"), &format!("install {id} {options}"), faults);
    }

    /// Goes back to any earlier install, whatever has become of the files.
    fn revert(&mut self, stage: &Stage) {
        let (number, design) = self.installs.choose(&mut self.random).unwrap().clone();
        self.history.push(std::mem::replace(&mut self.design, design));
        let faults = self.faults();
        self.converge(stage, &format!("plan --revert {number}"), &format!("revert {number}"), &faults);
        stage.write(&self.design);
    }

    /// Whatever has happened since the plan was saved, it must do nothing.
    fn try_stale_plan(&mut self, stage: &Stage) {
        if std::mem::take(&mut self.has_stale_plan) {
            let line = format!("install --plan {}.plan --yes", self.design.id);
            let (ran, steps) = stage.run(self.design.id, &line, Terms::default());
            assert!(ran.status == Some(2) && steps.is_empty(), "a stale plan was applied\n{}", stage.story());
        }
    }

    /// `applying` is the command that does what `planning` shows. Some of the time the saved plan is applied instead.
    fn converge(&mut self, stage: &Stage, planning: &str, applying: &str, faults: &str) {
        let (id, is_partial) = (self.design.id, applying.contains("--only"));
        self.try_stale_plan(stage);
        self.is_settled = false;
        let expected = self.design.objects.as_ref().map(Objects::expected).unwrap_or_default();
        self.uids.retain(|name, _| expected.contains_key(name));

        let (plan, _) = self.run(stage, &format!("{planning} --json --out {id}.plan"), Terms::default());
        if plan.status != Some(0) {
            return;
        }
        let plan = plan.json();
        let changes = plan["changes"].as_array().unwrap();
        // Where the plan names no loss, none is allowed.
        let has_consent = changes.iter().any(|change| change["destroys"] != serde_json::json!([]));
        let has_consent = has_consent && (faults.is_empty() || self.random.random_bool(0.8));
        let line = format!("{applying} {}", if has_consent { "--yes" } else { "" });
        let (ran, steps) =
            match self.random.random_bool(0.4).then(|| self.apply_saved(stage, changes, faults)).flatten() {
                Some(applied) => applied,
                None => self.run(stage, &line, Terms { faults, has_consent }),
            };
        self.has_stale_plan = !steps.is_empty();
        assert!(!wants_consent(&ran) || ran.status == Some(2), "a loss was not planned\n{}", stage.story());

        let names =
            changes.iter().flat_map(|change| change["relinks"].as_array().unwrap().iter().chain([&change["node"]]));
        let listed: HashSet<_> = names.filter_map(|name| Design::number_of(name.as_str()?)).collect();
        // A node outside the selection lets go of an instance that is scaled away.
        let is_listed = |(number, step): &(usize, String)| listed.contains(number) || step == "unlink" && is_partial;
        assert!(steps.iter().all(is_listed), "{id} ran {steps:?}, which is more than its plan\n{}", stage.story());
        if ran.status == Some(0) && !is_partial {
            self.is_settled = true;
            self.check_world(stage, None);
            stage.write(&self.design);
            stage.succeed(id, &format!("plan {id} --check"));
            let newest = &stage.succeed(id, "history --json").json()[0];
            if !changes.is_empty() && !steps.is_empty() {
                self.installs.push((newest["number"].as_u64().unwrap(), self.design.clone()));
            }
        }
    }

    /// `None` if it is stale already, as it may be where another user has changed something that is shared.
    fn apply_saved(&self, stage: &Stage, changes: &[Value], faults: &str) -> Option<Outcome> {
        let has_consent = changes.iter().any(|change| change["destroys"] != serde_json::json!([]));
        let line = format!("install --plan {}.plan", self.design.id);
        let terms = Terms { faults, has_consent };
        let (ran, steps) = stage.run(self.design.id, &line, terms);
        let shares = self.design.uses_pool || self.design.objects.is_some();
        // All users' children are numbered in one sequence.
        let has_lost_number = changes.iter().any(|change| change["node"] == "child" && change["action"] == "create")
            && ["would now work on deployment child-", "stale: deployment `child-"]
                .iter()
                .any(|sign| ran.stderr.contains(sign));
        if ran.stderr.contains("the plan is stale") && (shares || has_lost_number) && steps.is_empty() {
            return None;
        }
        Some(self.judge(stage, &line, terms, (ran, steps)))
    }

    /// `more` is a node that has one instance more than its design says.
    pub fn check_world(&mut self, stage: &Stage, more: Option<usize>) {
        let id = self.design.id;
        assert_eq!(stage.world(&format!("{id}-")), self.design.world(&stage.capability, more), "{}", stage.story());
        assert!(!self.design.uses_pool || stage.world("pool") == ["pool value=-"], "no pool\n{}", stage.story());
        let Some(objects) = &self.design.objects else { return };
        let (mut found, expected) = (stage.objects(), objects.expected());
        found.retain(|name, _| name.starts_with(id) || name == SHARED && objects.shares());
        assert!(found.keys().eq(expected.keys()), "{id} has {found:?}, and not {expected:?}\n{}", stage.story());
        for (name, object) in found {
            let mut fields = expected[&name].as_object().into_iter().flatten();
            assert!(fields.all(|(key, value)| object.data[key] == *value), "{name} is {object:?}\n{}", stage.story());
            let uid = self.uids.entry(name.clone()).or_insert(object.uid.clone());
            assert_eq!(*uid, object.uid, "{name} was made anew\n{}", stage.story());
        }
    }

    fn rename(&mut self, stage: &Stage) {
        self.history.push(self.design.clone());
        self.design.rename(&mut self.random);
        stage.write(&self.design);
        let (ran, steps) = self.run(stage, &format!("install {}", self.design.id), Terms::default());
        assert!(ran.status == Some(0) && steps.is_empty(), "a rename ran {steps:?}\n{}", stage.story());
        self.check_world(stage, None);
    }

    fn heal(&mut self, stage: &Stage) {
        let broken = self.design.any_node(&mut self.random).filter(|number| !self.design.holds_data(*number));
        broken.inspect(|number| stage.damage(&self.design.prefix(*number)));
        if self.run(stage, "run-workflow heal", Terms::default()).0.status != Some(0) {
            stage.succeed(self.design.id, "run-workflow heal --yes");
        }
        self.check_world(stage, None);
    }

    /// Out and in again.
    fn scale(&mut self, stage: &Stage) {
        let Some(number) = self.design.any_scalable(&mut self.random) else { return };
        let line = format!("run-workflow scale -p scalable_entity_name={} -p delta=", self.design.name(number));
        stage.succeed(self.design.id, &format!("{line}1"));
        self.check_world(stage, Some(number));
        let faults = self.faults();
        self.is_settled =
            self.run(stage, &format!("{line}-1"), Terms { faults: &faults, has_consent: true }).0.status == Some(0);
        if self.is_settled {
            self.check_world(stage, None);
        }
    }

    pub fn uninstall(&mut self, stage: &Stage) {
        let id = self.design.id;
        self.try_stale_plan(stage);
        let faults = self.faults();
        if stage.run(id, "instances", Terms::default()).0.status == Some(0)
            && self.run(stage, "uninstall", Terms { faults: &faults, has_consent: true }).0.status != Some(0)
        {
            stage.succeed(id, "uninstall");
        }
        assert_eq!(stage.world(&format!("{id}-")), [""; 0], "{}", stage.story());
    }
}

fn wants_consent(ran: &Ran) -> bool {
    ran.stderr.contains("`--yes`")
}

fn is_outside_selection(ran: &Ran) -> bool {
    ran.stderr.contains("outside the selection")
}
