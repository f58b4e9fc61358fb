//! The logs of a deployment's containers, each from its start to its end however often the connection breaks.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;
use std::time::Duration;

use futures::AsyncReadExt;
use jiff::Timestamp;
use serde_json::Value;
use tokio::time::Instant;
use tokio_util::task::AbortOnDropHandle;

use super::{News, Observer, Pod, Teller};
use crate::client::kubernetes::ApiError;
use crate::client::kubernetes::workloads::{container_names, name_of};
use crate::sdk::Result;
use crate::sdk::encoding::escape;
use crate::sdk::json::{items_at, text_at};
use crate::sdk::lines::Lines;
use crate::sdk::wait::{Backoff, Interval};

/// A container that is followed may print this many lines at once, beyond its past ones, and then so many a second.
const BURST: f64 = 1000.0;
const LINES_A_SECOND: f64 = 200.0;
/// A long line costs as much as several, of this many bytes each.
const USUAL_LINE: usize = 500;
/// How often it is said that lines were left out.
const NOTICE_EVERY: Duration = Duration::from_secs(2);
/// How long the log of a container that has gone may take to end.
const LAST_WORDS: Duration = Duration::from_secs(5);
const WHILE_BROKEN: Interval = Interval::millis(200, 3000);

#[derive(Clone)]
pub(crate) struct LogOptions {
    /// How many lines of what a container printed before.
    pub tail: usize,
    /// Only the containers of this name.
    pub container: Option<String>,
}

/// One run of one container.
#[derive(Clone)]
struct Run {
    pod: Pod,
    container: String,
    id: String,
    /// It has ended, and its container has been started again or is about to be.
    is_previous: bool,
    is_running: bool,
    started: Option<Timestamp>,
}

/// Oldest first. Of the earlier runs, only one that crashed is worth a look.
fn runs_of(pod: &Pod, options: &LogOptions) -> Vec<Run> {
    let statuses = ["/status/initContainerStatuses", "/status/containerStatuses"]
        .into_iter()
        .flat_map(|list| items_at(&pod.object, list));
    let mut runs = Vec::<Run>::new();
    for status in statuses.filter(|status| options.container.as_ref().is_none_or(|name| status["name"] == **name)) {
        let run = |id: &Value, state: &Value, is_previous| {
            let (container, id) = (text_at(status, "/name").into(), id.as_str()?.into());
            let (is_running, started) = (state["finishedAt"].is_null(), text_at(state, "/startedAt").parse().ok());
            state.is_object().then(|| Run { pod: pod.clone(), container, id, is_previous, is_running, started })
        };
        let (crashed, state) = (&status["lastState"]["terminated"], &status["state"]);
        runs.extend(
            run(&crashed["containerID"], crashed, true)
                .filter(|_| crashed["exitCode"] != 0 || state["waiting"].is_object()),
        );
        let now = run(&status["containerID"], &state["running"], false)
            .or_else(|| run(&status["containerID"], &state["terminated"], false));
        runs.extend(now.filter(|now| runs.iter().all(|earlier| earlier.id != now.id)));
    }
    runs
}

impl Run {
    /// `api-x4q46`, with the container if the pod has several.
    fn label(&self) -> String {
        let (name, hash) = (name_of(&self.pod.object), text_at(&self.pod.object, "/metadata/labels/pod-template-hash"));
        let name = if hash.is_empty() { name.into() } else { name.replacen(&format!("-{hash}-"), "-", 1) };
        if container_names(&self.pod.object).count() > 1 { format!("{name}/{}", self.container) } else { name }
    }
}

/// Passes the lines of one run on.
struct Reader {
    run: Run,
    tell: Teller,
    /// The time of the last line that was passed on, and how many had that very time.
    last: Option<(Timestamp, usize)>,
    /// How many lines may still be passed on, and when that was worked out. `None` is no limit.
    allowance: Option<(f64, Instant)>,
    left_out: usize,
    noticed: Instant,
}

impl Reader {
    fn new(run: Run, tell: Teller, allowance: Option<f64>) -> Reader {
        let now = Instant::now();
        Reader { run, tell, last: None, allowance: allowance.map(|lines| (lines, now)), left_out: 0, noticed: now }
    }

    fn say(&self, message: String) {
        let (pod, container) = (self.run.pod.address.name.clone(), self.run.container.clone());
        (self.tell)(Some(&self.run.pod.who), News::PodLog { pod, container, label: self.run.label(), message });
    }

    fn pass_on(&mut self, line: &str) {
        if let Some((lines, since)) = &mut self.allowance {
            *lines = (*lines + since.elapsed().as_secs_f64() * LINES_A_SECOND).min(lines.max(BURST));
            *since = Instant::now();
            if *lines < 1.0 {
                self.left_out += 1;
                return;
            }
            *lines -= (1 + line.len() / USUAL_LINE) as f64;
        }
        self.say(line.into());
    }

    fn notice_left_out(&mut self) {
        if self.left_out > 0 {
            self.say(format!("(ctl left out {} lines, to keep up)", self.left_out));
        }
        (self.left_out, self.noticed) = (0, Instant::now());
    }

    /// Reads until the server ends the log. Lines that an earlier call has passed on are skipped.
    async fn read(&mut self, follows: bool, tail: Option<usize>) -> Result<(), ApiError> {
        let mut query = format!(
            "container={}&timestamps=true&follow={follows}&previous={}",
            escape(&self.run.container),
            self.run.is_previous
        );
        match (self.last, tail) {
            (Some((time, _)), _) => query += &format!("&sinceTime={}", time.strftime("%Y-%m-%dT%H:%M:%SZ")),
            (None, Some(tail)) => query += &format!("&tailLines={tail}"),
            (None, None) => {}
        }
        let stream = self.run.pod.site.cluster().await.open_log(&self.run.pod.address, &query).await?;
        let (mut stream, mut lines, mut buffer) = (std::pin::pin!(stream), Lines::default(), vec![0; 8 << 10]);
        let (mut known, mut is_known) = (self.last, false);
        loop {
            let read = match self.left_out {
                0 => Ok(stream.read(&mut buffer).await),
                _ => tokio::time::timeout_at(self.noticed + NOTICE_EVERY, stream.read(&mut buffer)).await,
            };
            let mut take = |line: String| {
                let (first, rest) = line.split_once(' ').unwrap_or((&line, ""));
                // What follows a carriage return has no time of its own.
                let time = first.parse::<Timestamp>().ok();
                if let Some(time) = time {
                    is_known = is_before(time, &mut known);
                    if !is_known {
                        self.last =
                            Some((time, self.last.filter(|(last, _)| *last == time).map_or(1, |(_, count)| count + 1)));
                    }
                }
                if !is_known {
                    self.pass_on(if time.is_some() { rest } else { &line });
                }
            };
            match read {
                Ok(Ok(count @ 1..)) => lines.push(&buffer[..count], take),
                Ok(_) => break lines.finish(&mut take),
                Err(_) => {}
            }
            if self.noticed.elapsed() >= NOTICE_EVERY {
                self.notice_left_out();
            }
            // A flood must not keep the other loops waiting.
            tokio::task::yield_now().await;
        }
        self.notice_left_out();
        Ok(())
    }
}

/// Whether a line of this time is among those up to `known`, which counts down the lines of its own time.
fn is_before(time: Timestamp, known: &mut Option<(Timestamp, usize)>) -> bool {
    match known {
        Some((last, _)) if time < *last => true,
        Some((last, count @ 1..)) if time == *last => {
            *count -= 1;
            true
        }
        _ => {
            *known = None;
            false
        }
    }
}

/// Tells the logs as they are now. Gives how many containers have run.
pub(crate) async fn print_logs(observer: &Observer, options: &LogOptions) -> Result<usize> {
    let runs: Vec<_> = observer.pods(&observer.members()).iter().flat_map(|pod| runs_of(pod, options)).collect();
    for run in &runs {
        match Reader::new(run.clone(), observer.tell.clone(), None).read(false, Some(options.tail)).await {
            // It has been cleared away just now.
            Err(error) if matches!(error.code(), Some(400 | 404)) => {}
            read => read.map_err(|error| error.cannot("read the log of", &run.pod.address))?,
        }
    }
    Ok(runs.len())
}

/// Never ends.
pub(crate) async fn follow_logs(observer: &Arc<Observer>, options: &LogOptions) {
    let (mut changes, began) = (observer.changes(), Timestamp::now());
    // By container id, with when it was first missed.
    let mut followed = HashMap::<String, (AbortOnDropHandle<()>, Option<Instant>)>::new();
    loop {
        let runs: Vec<_> = observer.pods(&observer.members()).iter().flat_map(|pod| runs_of(pod, options)).collect();
        let present: HashSet<_> = runs.iter().map(|run| &run.id).collect();
        followed.retain(|id, (_, missed)| {
            *missed = if present.contains(id) { None } else { missed.or(Some(Instant::now())) };
            missed.is_none_or(|missed| missed.elapsed() < LAST_WORDS)
        });
        for run in &runs {
            followed.entry(run.id.clone()).or_insert_with(|| {
                let tail =
                    run.started.is_none_or(|started| started.as_second() < began.as_second()).then_some(options.tail);
                (AbortOnDropHandle::new(tokio::spawn(follow(observer.clone(), run.clone(), tail))), None)
            });
        }
        changes.next().await;
    }
}

async fn follow(observer: Arc<Observer>, run: Run, tail: Option<usize>) {
    let mut reader = Reader::new(run, observer.tell.clone(), Some(BURST + tail.unwrap_or(0) as f64));
    let mut backoff = Backoff::new(WHILE_BROKEN);
    loop {
        match reader.read(reader.run.is_running, tail).await {
            Ok(()) if !reader.run.is_running => return,
            Err(error) if error.code() == Some(403) && !reader.run.pod.site.is_lost() => {
                let error = error.cannot("read the log of", &reader.run.pod.address);
                return (observer.tell)(Some(&reader.run.pod.who), News::warning(error.to_string()));
            }
            _ => backoff.pause().await,
        }
        // The same request may mean another run by now.
        let Some(Some(object)) = observer.get(&reader.run.pod.site, &reader.run.pod.address) else { return };
        let now = runs_of(&Pod { object, ..reader.run.pod.clone() }, &LogOptions { tail: 0, container: None });
        let Some(run) = now.into_iter().find(|run| run.id == reader.run.id) else { return };
        reader.run = run;
    }
}
