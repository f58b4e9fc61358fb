//! A plan for a pull request. All that a user or a server wrote stands in code, where Markdown leaves it alone.

use super::plan::{diff_lines, kind, remarks, shown_changes, totals};
use crate::run::{Change, Outline};

/// A comment on GitHub has at most 65,536 characters.
const MOST_BYTES: usize = 60_000;

/// More backticks than any run of them in `text`.
fn fence_for(text: &str, least: usize) -> String {
    "`".repeat(text.split(|c| c != '`').map(|run| run.len() + 1).max().unwrap_or(0).max(least))
}

fn code(text: &str) -> String {
    let text = text.replace(char::is_control, " ");
    let (fence, gap) = (fence_for(&text, 1), if text.contains('`') { " " } else { "" });
    format!("{fence}{gap}{text}{gap}{fence}")
}

fn folded(outline: &Outline, change: &Change) -> Option<String> {
    let remarks = remarks(outline, change);
    let lines = (!remarks.is_empty()).then(|| remarks.join(", ")).into_iter().chain(diff_lines(change, usize::MAX));
    let lines: Vec<_> = lines.collect();
    let text = console::strip_ansi_codes(&lines.join("\n")).replace(|c: char| c.is_control() && c != '\n', " ");
    let fence = fence_for(&text, 3);
    (!text.is_empty())
        .then(|| format!("<details><summary>Details</summary>\n\n{fence}diff\n{text}\n{fence}\n\n</details>"))
}

pub(crate) fn of_plan(outline: &Outline) -> String {
    let mut parts = vec![format!("### {}: plan for {}", totals(outline), code(outline.deployment.as_str()))];
    let loss = |change: &Change| {
        let lost: Vec<_> = change.destroys.iter().map(|lost| code(lost)).collect();
        let loses = if change.is_certain { "loses" } else { "may lose" };
        (!lost.is_empty()).then(|| format!("> - {} **{loses} the data of** {}", code(change.name()), lost.join(", ")))
    };
    let losses: Vec<_> = outline.changes.iter().filter_map(loss).collect();
    if !losses.is_empty() {
        parts.push(format!("> [!WARNING]\n> This plan destroys data.\n{}", losses.join("\n")));
    }
    let (mut bytes, mut has_all) = (parts.iter().map(String::len).sum::<usize>(), true);
    for change in shown_changes(outline) {
        let warning = if change.destroys.is_empty() { "" } else { " ⚠️ loses data" };
        let heading = format!("**{}** {}{warning}", kind(change).0, code(change.name()));
        for part in [heading].into_iter().chain(folded(outline, change)) {
            if bytes + part.len() < MOST_BYTES {
                bytes += part.len() + 2;
                parts.push(part);
            } else {
                has_all = false;
            }
        }
    }
    parts
        .extend((!has_all).then(|| "Some of the plan is left out to fit a comment; `ctl plan --json` has all.".into()));
    parts.join("\n\n")
}
