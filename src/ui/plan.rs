//! Shows a plan: what happens to each instance, and which fields differ.

use std::collections::HashSet;

use console::{Color, style};
use serde_json::{Value, json};
use similar::{ChangeTag, TextDiff};

use super::Printer;
use crate::blueprint::quoted;
use crate::engine::FieldDiff;
use crate::run::{Change, Outline, Plan, ShownDiff};
use crate::state::Mask;
use crate::topology::python;
use crate::workflow::converge::Action;

const MOST_DIFFS: usize = 40;
const MOST_REMARKS: usize = 200;
/// Of what a new instance is made with.
const MOST_SETTINGS: usize = 8;
const RENAMED: (&str, char, Color) = ("renamed", '>', Color::Cyan);
const KINDS: [(&str, char, Color); 4] = [
    ("create", '+', Color::Green),
    ("update", '~', Color::Yellow),
    ("replace", '±', Color::Magenta),
    ("delete", '-', Color::Red),
];

/// The four public actions. Finishing an install is creating, and starting again is an update.
fn public_kind(action: Action) -> (&'static str, char, Color) {
    KINDS[match action {
        Action::Create | Action::Resume => 0,
        Action::Keep | Action::Update | Action::Start => 1,
        Action::Replace => 2,
        Action::Delete => 3,
    }]
}

pub(super) fn kind(change: &Change) -> (&'static str, char, Color) {
    if change.is_rename() { RENAMED } else { public_kind(change.action) }
}

/// A renamed node has one line, under its new name.
pub(super) fn shown_changes(outline: &Outline) -> impl Iterator<Item = &Change> {
    outline.changes.iter().filter(|change| change.renamed_to.is_none())
}

pub fn show(printer: &Printer, plan: &Plan) {
    show_outline(printer, &Outline::of(plan, printer.censor(), usize::MAX));
}

pub(crate) fn show_outline(printer: &Printer, outline: &Outline) {
    if printer.is_json { printer.json_as_it_is(&as_json(outline)) } else { printer.unmasked(&as_text(outline)) }
}

pub(crate) fn as_text(outline: &Outline) -> String {
    let width = shown_changes(outline).map(|change| change.name().chars().count()).max().unwrap_or(0);
    let subject = if outline.is_removal { "Plan to uninstall" } else { "Plan for" };
    let mut lines = vec![style(format!("{subject} {}", outline.deployment)).bold().to_string()];
    for change in shown_changes(outline) {
        let (word, mark, color) = kind(change);
        let line = format!(
            "  {} {:<width$}  {}  {}",
            style(mark).fg(color),
            change.name(),
            style(format!("{word:<7}")).fg(color),
            remarks(outline, change).join(", ")
        );
        lines.push(line.trim_end().into());
        let most = if change.action == Action::Create { MOST_SETTINGS } else { MOST_DIFFS };
        lines.extend(diff_lines(change, most).into_iter().map(|line| format!("      {line}")));
        lines.extend(change.destroys.iter().map(|lost| format!("      {} {lost}", style("loses the data of").red())));
    }
    lines.push(totals(outline));
    lines.join("\n")
}

pub(super) fn totals(outline: &Outline) -> String {
    let count = |word: &str| shown_changes(outline).filter(|change| kind(change).0 == word).count();
    let mut totals: Vec<_> = KINDS.iter().map(|(word, ..)| (count(word), format!("to {word}"))).collect();
    totals.push((count(RENAMED.0), RENAMED.0.into()));
    totals.push((outline.left_out, "more that the history does not keep".into()));
    totals.push((outline.unchanged, "unchanged".into()));
    let totals: Vec<_> =
        totals.into_iter().filter(|(count, _)| *count > 0).map(|(count, words)| format!("{count} {words}")).collect();
    match outline.changes.first() {
        Some(_) => totals.join(", "),
        None if outline.has_new_values => "No instance changes; outputs, capabilities or labels do".into(),
        None => format!("Nothing to do: {} unchanged", outline.unchanged),
    }
}

pub(super) fn remarks(outline: &Outline, change: &Change) -> Vec<String> {
    let most = if outline.is_removal { usize::MAX } else { 4 };
    let mut remarks = Vec::from_iter(
        change
            .renamed_from
            .as_ref()
            .map(|old| if change.is_rename() { format!("from `{old}`") } else { format!("renamed from `{old}`") }),
    );
    remarks.extend(change.summary.iter().take(most).cloned());
    remarks.extend((change.summary.len() > most).then(|| format!("and {} more", change.summary.len() - most)));
    remarks.extend(match change.action {
        Action::Delete if !outline.is_removal => Some("no longer in the blueprint".into()),
        Action::Resume => Some("resuming where it stopped".into()),
        Action::Start => Some("starting it again".into()),
        _ => None,
    });
    remarks.extend((!change.relinks.is_empty()).then(|| format!("relinking {}", quoted(&change.relinks))));
    if !change.waits_for.is_empty() {
        let nodes = quoted(&change.waits_for);
        remarks.push(if change.is_certain {
            format!("with values known after {nodes}")
        } else {
            format!("if values known after {nodes} differ")
        });
    }
    remarks
}

/// Those of at most `most` fields.
pub(super) fn diff_lines(change: &Change, most: usize) -> Vec<String> {
    // Several steps may have read one file.
    let mut seen = HashSet::new();
    let diffs: Vec<_> =
        change.diffs.iter().filter(|shown| !shown.is_of_file || seen.insert(&shown.diff.path)).collect();
    // A remark may name a resource that changes, which matters more than the fields of another.
    let is_remark = |shown: &ShownDiff| shown.diff.old.is_none() && shown.diff.new.is_none();
    let (mut lines, mut counts, mut left_out) = (Vec::new(), [0, 0], 0);
    for shown in diffs {
        let (count, most) = if is_remark(shown) { (&mut counts[0], MOST_REMARKS) } else { (&mut counts[1], most) };
        *count += 1;
        if *count <= most { lines.extend(lines_of(shown)) } else { left_out += 1 }
    }
    lines.extend((left_out > 0).then(|| format!("… and {left_out} more; `--json` has all")));
    lines.extend(change.keeps.iter().map(|kept| format!("keeps {kept}")));
    lines.extend(change.releases.iter().map(|released| format!("releases {released}")));
    lines
}

fn lines_of(ShownDiff { diff: FieldDiff { path, old, new }, is_of_file }: &ShownDiff) -> Vec<String> {
    if *is_of_file {
        return vec![format!("{path} {}", if new.is_some() { "was edited" } else { "has gone" })];
    }
    let show = |value: &Value| match value.as_str() {
        Some(text) if text.starts_with('(') || text == Mask::HIDDEN => text.into(),
        _ => python::json(value),
    };
    match [old, new] {
        [Some(old), Some(new)] if old == new || new == Mask::HIDDEN => vec![format!("{path}: (secret, changed)")],
        [Some(Value::String(old)), Some(Value::String(new))]
            if old.trim_end().contains('\n') || new.trim_end().contains('\n') =>
        {
            let text = TextDiff::from_lines(old, new);
            let changes = text.grouped_ops(2).into_iter().flatten().flat_map(|operation| text.iter_changes(&operation));
            let line = |change: similar::Change<&str>| match change.tag() {
                ChangeTag::Delete => style(format!("  - {}", change.value().trim_end())).red().to_string(),
                ChangeTag::Insert => style(format!("  + {}", change.value().trim_end())).green().to_string(),
                ChangeTag::Equal => format!("    {}", change.value().trim_end()),
            };
            [format!("{path}:")].into_iter().chain(changes.map(line)).collect()
        }
        [Some(old), Some(new)] => vec![format!("{path}: {} -> {}", style(show(old)).red(), style(show(new)).green())],
        [None, Some(new)] => vec![style(format!("+ {path}: {}", show(new))).green().to_string()],
        [Some(old), None] => vec![style(format!("- {path}: {}", show(old))).red().to_string()],
        [None, None] => vec![path.clone()],
    }
}

pub(crate) fn as_json(outline: &Outline) -> Value {
    let changes: Vec<_> = outline.changes.iter().flat_map(|change| change_as_json(outline, change)).collect();
    json!({"deployment": outline.deployment, "changes": changes, "outputs_change": outline.has_new_values})
}

/// A rename is listed as the deletion of one name and the creation of another, each of which points at the other.
fn change_as_json(outline: &Outline, change: &Change) -> Vec<Value> {
    let mut listed = json!({
        "node": change.node,
        "instance": change.instance,
        "action": public_kind(change.action).0,
        "certain": change.is_certain,
        "known_after": change.waits_for,
        "summary": change.summary,
        "diffs": change.diffs.iter().map(|shown| &shown.diff).collect::<Vec<_>>(),
        "destroys": change.destroys,
        "relinks": change.relinks,
    });
    if outline.is_removal {
        (listed["keeps"], listed["releases"]) = (json!(change.keeps), json!(change.releases));
    }
    if let Some(new) = &change.renamed_to {
        listed["renamed_to"] = json!(new);
    }
    let Some(old) = &change.renamed_from else { return vec![listed] };
    let mut deletion = listed.clone();
    listed["renamed_from"] = json!(old);
    if change.action != Action::Keep {
        return vec![listed];
    }
    listed["action"] = "create".into();
    deletion["action"] = "delete".into();
    deletion["renamed_to"] = std::mem::replace(&mut deletion["node"], json!(old));
    vec![deletion, listed]
}
