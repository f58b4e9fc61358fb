//! Runs a playbook until its hosts answer, and says why it failed.

use std::collections::HashSet;
use std::path::Path;

use super::arguments::select_by_tag;
use super::events::{Outcome, Status, TaskResult};
use super::launch::Launch;
use super::process::Ended;
use super::program::NAME;
use crate::client::ssh::known_hosts::{self, ChangedKey};
use crate::client::ssh::{KEYS_ARRIVE, KEYS_ARRIVE_AFTER_BOOT, LONGEST_BOOT};
use crate::engine::Level;
use crate::sdk::wait::Interval;
use crate::sdk::{Error, Result};

const USUAL_ATTEMPTS: u32 = 60;
const MOST_HOSTS: usize = 5;
/// Each look costs most of a second of processor time.
const PAUSES: Interval = Interval::millis(1000, 5000);
/// What ssh says of a host that may still be booting.
const NOT_UP_YET: [&str; 9] = [
    "Connection refused",
    "timed out",
    "No route to host",
    "Network is unreachable",
    "Connection reset",
    "Connection closed",
    "Could not resolve",
    "kex_exchange_identification",
    "System is booting",
];
/// What Ansible says where its version matters, with what to do about that.
const HINTS: [(&[&str], &str); 3] = [
    (
        &["SyntaxError: ", "requires Python 3", "/usr/bin/python3: not found", "/usr/bin/python3: No such"],
        "this Ansible may need a newer Python than the host has; `extra_packages: [ansible-core==2.11.12]` works with 2.7",
    ),
    (
        &["builtin.include'", "builtin.include has been removed", "'include' action"],
        "ansible-core 2.16 and later have no `include`; write `include_tasks`, or set `extra_packages: [ansible==4.10.0]`",
    ),
    (
        &["couldn't resolve module/action"],
        "bare ansible-core has few modules; name the collection in `galaxy_collections`, or set `extra_packages: [ansible]`",
    ),
];

fn with_hint(error: Error) -> Error {
    let said = error.to_string();
    match HINTS.iter().find(|(signs, _)| signs.iter().any(|sign| said.contains(sign))) {
        Some((_, hint)) => error.advise(*hint),
        None => error,
    }
}

/// Less the prefix that Ansible gives each.
fn reason(result: &TaskResult) -> &str {
    let last = result.message.lines().rfind(|line| !line.trim().is_empty()).unwrap_or_default();
    last.rsplit("via ssh: ").next().unwrap_or(last).trim()
}

impl Launch<'_> {
    pub async fn run_to_end(&self, playbook: &Path, more: &[String]) -> Result<Outcome> {
        let context = self.context;
        let (mut poll, mut answered) = (context.poll(PAUSES, None), HashSet::new());
        let (mut attempts, mut was_booting, mut first_refused) = (1, false, None);
        loop {
            let trusted = std::fs::read_to_string(self.known_hosts()).unwrap_or_default();
            let ended = self.run(playbook, more).await?;
            answered.extend(ended.outcome.answered.iter().cloned());
            let lost = ended.outcome.failures(Status::Unreachable);
            if let Some(changed) = lost.iter().find_map(|result| ChangedKey::in_error(&result.message, &trusted)) {
                self.write_known_hosts(&changed.accept(&trusted)?)?;
                continue;
            }
            let Some(first) = lost.first().filter(|_| ended.outcome.failures(Status::Failed).is_empty()) else {
                return self.verdict(ended, more);
            };
            let (host, why) = (&first.host, reason(first));
            let is_down = NOT_UP_YET.iter().any(|sign| first.message.contains(sign));
            let may_pass = if answered.contains(host) {
                attempts += 1;
                attempts <= self.settings.number_of_attempts.unwrap_or(USUAL_ATTEMPTS)
            } else if first.message.contains("Permission denied") {
                let patience = if was_booting { KEYS_ARRIVE_AFTER_BOOT } else { KEYS_ARRIVE };
                known_hosts::of(context).len() < std::fs::read(self.known_hosts()).unwrap_or_default().len()
                    && poll.elapsed() - *first_refused.get_or_insert(poll.elapsed()) < patience
            } else {
                was_booting = true;
                is_down && poll.elapsed() < LONGEST_BOOT
            };
            if !may_pass || context.is_preview() {
                return Err(Error::failed(format!("cannot reach {host} in the task `{}`", first.task)).because(why));
            }
            if answered.contains(host) {
                context.log(Level::Warning, format!("lost {host}: {why}; running the playbook again"));
            }
            // A machine may change its key while it first boots.
            self.write_known_hosts(&known_hosts::of(context))?;
            let pause = poll.wait(format!("waiting for {host}: {why}"));
            context.signals().stop.run_until_cancelled(pause).await.ok_or_else(Error::interrupted)??;
        }
    }

    fn verdict(&self, Ended { outcome, status, errors }: Ended, more: &[String]) -> Result<Outcome> {
        let failed = outcome.failures(Status::Failed);
        if let Some(first) = failed.first() {
            let heading = |one: &TaskResult| {
                let place =
                    Some(self.shorten(&one.place)).filter(|place| !place.is_empty()).map(|place| format!(" ({place})"));
                format!("the task `{}`{} failed on {}", one.task, place.unwrap_or_default(), one.host)
            };
            let others = failed[1..].iter().take(MOST_HOSTS).map(|one| format!("{}: {}", heading(one), one.message));
            let rest = failed.len().saturating_sub(MOST_HOSTS + 1);
            let lines = [first.message.clone()]
                .into_iter()
                .chain(others)
                .chain((rest > 0).then(|| format!("and on {rest} more")));
            return Err(with_hint(
                Error::failed(heading(first)).because(self.shorten(&lines.collect::<Vec<_>>().join("\n"))),
            ));
        }
        if !status.success() {
            return Err(with_hint(Error::fatal(errors.explain(NAME, status))));
        }
        let all = [&self.arguments, more].concat();
        let start = all.iter().find_map(|word| word.strip_prefix("--start-at-task="));
        let is_explained = select_by_tag(&all) && !outcome.has_play_without_hosts;
        match start {
            _ if is_explained || outcome.has_own_results => Ok(outcome),
            Some(name) if !outcome.has_play_without_hosts => Err(Error::fatal(format!(
                "no task ran, since `start_at_task` is `{name}` and the playbook has no such task"
            ))),
            _ if outcome.has_play_without_hosts && !outcome.has_results => {
                Err(Error::fatal("no task ran, since no host of the inventory matches the playbook's `hosts`"))
            }
            None if outcome.has_results || outcome.counts.is_none() => Ok(outcome),
            _ => Err(Error::fatal("no task ran")),
        }
    }
}
