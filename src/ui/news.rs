//! A line for each piece of news about running pods.

use console::style;
use serde::Serialize;

use super::events::{finished, plain};
use super::{Printer, Verbosity};
use crate::blueprint::counted;
use crate::client::pods::{News, Who};
use crate::engine::Level;

/// Where pods' logs and forwards are printed.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Stream {
    /// They are what the command is for.
    Data,
    /// They go by among the lines of runs.
    Notes,
}

/// A line of `--json`, with the fields of a run's events.
#[derive(Serialize)]
struct Dated<'a> {
    time: jiff::Timestamp,
    #[serde(flatten)]
    who: Option<&'a Who>,
    #[serde(flatten)]
    news: &'a News,
}

impl Printer {
    pub(crate) fn tell(&self, who: Option<&Who>, news: &News, stream: Stream) {
        if self.is_json {
            // Some news has no event.
            let event = serde_json::to_value(Dated { time: jiff::Timestamp::now(), who, news });
            return event.into_iter().for_each(|event| self.json_line(event));
        }
        let paint = |text: &'static str| style(text).for_stderr();
        let is_warning = matches!(news, News::Log { level: Level::Warning, .. });
        let (mark, text) = match news {
            News::PodLog { label, message, .. } if stream == Stream::Data => {
                return self.unmasked(&format!("{} {}", style(format!("{label} │")).dim(), plain(message, &self.mask)));
            }
            News::Forwarding { url, target } if stream == Stream::Data => {
                return self.data(&format!("{url} -> {target}"));
            }
            _ if self.lines.verbosity == Verbosity::Quiet && !is_warning => return,
            News::PodLog { label, message, .. } => {
                let label = style(format!("{label} │")).for_stderr().dim();
                return self.note_as_it_is(&format!("{label} {}", plain(message, &self.mask)));
            }
            News::Forwarding { url, target } => (paint("→").cyan(), format!("{url} -> {target}")),
            News::Synced { files, containers, seconds, .. } => {
                let what = format!("{} to {}", counted(*files, "file"), counted(*containers, "container"));
                (paint("✓").green(), format!("{}  {what}", finished("synced", *seconds)))
            }
            News::Log { message, .. } if is_warning => (paint("!").yellow(), plain(message, &self.mask)),
            News::Log { message, .. } => (paint("│").dim(), plain(message, &self.mask)),
            News::Saved(_) | News::NeedsBuild(_) => return,
        };
        let depth = who.map_or(0, |who| who.depth);
        self.note_as_it_is(&self.lines.aligned(depth, &mark.to_string(), who.map(Who::name), &text));
    }
}
