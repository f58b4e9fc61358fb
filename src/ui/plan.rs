//! Shows a plan: what happens to each instance, and which fields differ.

use std::collections::{HashMap, HashSet};

use console::{Color, style};
use serde_json::{Value, json};
use similar::{ChangeTag, TextDiff};

use super::Printer;
use crate::blueprint::quoted;
use crate::engine::FieldDiff;
use crate::engine::baseline::Placeholder;
use crate::run::{Plan, Planned};
use crate::state::{Mask, is_sensitive_name};
use crate::topology::python;
use crate::workflow::converge::Action;

const MOST_DIFFS: usize = 40;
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
fn kind(planned: &Planned) -> (&'static str, char, Color) {
    KINDS[match planned.action() {
        Action::Create | Action::Resume => 0,
        Action::Keep | Action::Update | Action::Start => 1,
        Action::Replace => 2,
        Action::Delete => 3,
    }]
}

pub fn show(printer: &Printer, plan: &Plan) {
    if printer.is_json {
        let changes: Vec<_> = plan.changes().flat_map(|planned| as_json(printer, planned)).collect();
        return printer.json_as_it_is(
            &json!({"deployment": plan.deployment, "changes": changes, "outputs_change": plan.has_new_values}),
        );
    }
    let mut counts = HashMap::<_, usize>::new();
    plan.entries.values().for_each(|planned| *counts.entry(&planned.definition.instance.node).or_default() += 1);
    let name = |planned: &Planned| {
        let instance = &planned.definition.instance;
        if counts[&instance.node] == 1 { instance.node.to_string() } else { instance.id.to_string() }
    };
    // A renamed node has one line, under its new name.
    let changes = || plan.changes().filter(|planned| planned.renamed_to.is_none());
    let kind = |planned: &Planned| if planned.is_rename() { RENAMED } else { kind(planned) };
    let width = changes().map(|planned| name(planned).chars().count()).max().unwrap_or(0);
    let mut lines = vec![style(format!("Plan for {}", plan.deployment)).bold().to_string()];
    for planned in changes() {
        let (word, mark, color) = kind(planned);
        let line = format!(
            "  {} {:<width$}  {}  {}",
            style(mark).fg(color),
            name(planned),
            style(format!("{word:<7}")).fg(color),
            remarks(printer, planned).join(", ")
        );
        lines.push(line.trim_end().into());
        let most = if planned.action() == Action::Create { MOST_SETTINGS } else { MOST_DIFFS };
        // Several steps may have read one file.
        let mut seen = HashSet::new();
        let diffs: Vec<_> = planned.diffs.iter().filter(|diff| !is_of_file(diff) || seen.insert(&diff.path)).collect();
        lines.extend(
            diffs.iter().take(most).flat_map(|diff| diff_lines(printer, diff)).map(|line| format!("      {line}")),
        );
        lines
            .extend((diffs.len() > most).then(|| format!("      … and {} more; `--json` has all", diffs.len() - most)));
        let loss = |lost: &String| format!("      {} {}", style("loses the data of").red(), printer.shown_text(lost));
        lines.extend(planned.destroys.iter().map(loss));
    }
    let count = |word: &str| changes().filter(|planned| kind(planned).0 == word).count();
    let mut totals: Vec<_> = KINDS.iter().map(|(word, ..)| (count(word), format!("to {word}"))).collect();
    totals.push((count(RENAMED.0), RENAMED.0.into()));
    totals.push((plan.entries.len() - plan.changes().count(), "unchanged".into()));
    let totals: Vec<_> =
        totals.into_iter().filter(|(count, _)| *count > 0).map(|(count, words)| format!("{count} {words}")).collect();
    lines.push(match plan.changes().next() {
        Some(_) => totals.join(", "),
        None if plan.has_new_values => "No instance changes; outputs, capabilities or labels do".into(),
        None => format!("Nothing to do: {} unchanged", plan.entries.len()),
    });
    printer.unmasked(&lines.join("\n"));
}

fn remarks(printer: &Printer, planned: &Planned) -> Vec<String> {
    const MOST: usize = 4;
    let mut remarks = Vec::from_iter(
        planned
            .renamed_from
            .as_ref()
            .map(|old| if planned.is_rename() { format!("from `{old}`") } else { format!("renamed from `{old}`") }),
    );
    remarks.extend(planned.summary.iter().take(MOST).map(|name| printer.shown_text(name)));
    remarks.extend((planned.summary.len() > MOST).then(|| format!("and {} more", planned.summary.len() - MOST)));
    remarks.extend(match planned.action() {
        Action::Delete => Some("no longer in the blueprint".into()),
        Action::Resume => Some("resuming where it stopped".into()),
        Action::Start => Some("starting it again".into()),
        _ => None,
    });
    remarks.extend((!planned.relinks.is_empty()).then(|| format!("relinking {}", quoted(&planned.relinks))));
    if !planned.waits_for.is_empty() {
        let nodes = quoted(&planned.waits_for);
        remarks.push(if planned.is_certain {
            format!("with values known after {nodes}")
        } else {
            format!("if values known after {nodes} differ")
        });
    }
    remarks
}

/// The value as it may be shown.
fn safe(printer: &Printer, path: &str, value: &Value) -> Value {
    match (Placeholder::of(value), value) {
        (Some(Placeholder::Secret), _) => Mask::HIDDEN.into(),
        (Some(Placeholder::Later(node)), _) => format!("(known after `{node}` is installed)").into(),
        (Some(Placeholder::Unevaluable(_)), _) => "(unknown)".into(),
        (None, _) if printer.mask.is_secret_path(path) => Mask::HIDDEN.into(),
        (None, Value::Array(items)) => items.iter().map(|item| safe(printer, path, item)).collect(),
        (None, Value::Object(entries)) => {
            entries.iter().map(|(key, item)| (key.clone(), safe(printer, key, item))).collect()
        }
        (None, Value::String(_) | Value::Number(_)) if is_sensitive_name(path) => Mask::HIDDEN.into(),
        _ => printer.shown(value),
    }
}

fn sides(printer: &Printer, diff: &FieldDiff) -> [Option<Value>; 2] {
    // The mask knows only a secret's present value, so what it replaced is hidden with it.
    let [old, new] = [&diff.old, &diff.new].map(|side| side.as_ref().map(|value| safe(printer, &diff.path, value)));
    let is_secret = |side: &Option<Value>| side.as_ref().is_some_and(|value| value.to_string().contains(Mask::HIDDEN));
    if is_secret(&new) && !is_secret(&old) { [old.map(|_| Mask::HIDDEN.into()), new] } else { [old, new] }
}

/// Whether its sides are the short digests of a file's contents. An image's digest is longer.
fn is_of_file(diff: &FieldDiff) -> bool {
    diff.old.as_ref().and_then(|old| old.as_str()?.strip_prefix("sha256:")).is_some_and(|digest| digest.len() == 8)
}

fn diff_lines(printer: &Printer, diff: &FieldDiff) -> Vec<String> {
    let path = &printer.shown_text(&diff.path);
    if is_of_file(diff) {
        return vec![format!("{path} {}", if diff.new.is_some() { "was edited" } else { "has gone" })];
    }
    let show = |value: &Value| match value.as_str() {
        Some(text) if text.starts_with('(') || text == Mask::HIDDEN => text.into(),
        _ => python::json(value),
    };
    match sides(printer, diff) {
        [Some(old), Some(new)] if old == new || new == Mask::HIDDEN => vec![format!("{path}: (secret, changed)")],
        [Some(Value::String(old)), Some(Value::String(new))]
            if old.trim_end().contains('\n') || new.trim_end().contains('\n') =>
        {
            let text = TextDiff::from_lines(&old, &new);
            let changes = text.grouped_ops(2).into_iter().flatten().flat_map(|operation| text.iter_changes(&operation));
            let line = |change: similar::Change<&str>| match change.tag() {
                ChangeTag::Delete => style(format!("  - {}", change.value().trim_end())).red().to_string(),
                ChangeTag::Insert => style(format!("  + {}", change.value().trim_end())).green().to_string(),
                ChangeTag::Equal => format!("    {}", change.value().trim_end()),
            };
            [format!("{path}:")].into_iter().chain(changes.map(line)).collect()
        }
        [Some(old), Some(new)] => vec![format!("{path}: {} -> {}", style(show(&old)).red(), style(show(&new)).green())],
        [None, Some(new)] => vec![style(format!("+ {path}: {}", show(&new))).green().to_string()],
        [Some(old), None] => vec![style(format!("- {path}: {}", show(&old))).red().to_string()],
        [None, None] => vec![path.clone()],
    }
}

/// A rename is listed as the deletion of one name and the creation of another, each of which points at the other.
fn as_json(printer: &Printer, planned: &Planned) -> Vec<Value> {
    let diff = |diff: &FieldDiff| {
        let [old, new] = sides(printer, diff);
        FieldDiff { path: printer.shown_text(&diff.path), old, new }
    };
    let mut change = json!({
        "node": planned.definition.instance.node,
        "instance": planned.definition.id(),
        "action": kind(planned).0,
        "certain": planned.is_certain,
        "known_after": planned.waits_for,
        "summary": printer.shown(&json!(planned.summary)),
        "diffs": planned.diffs.iter().map(diff).collect::<Vec<_>>(),
        "destroys": printer.shown(&json!(planned.destroys)),
        "relinks": planned.relinks,
    });
    if let Some(new) = &planned.renamed_to {
        change["renamed_to"] = json!(new);
    }
    let Some(old) = &planned.renamed_from else { return vec![change] };
    let mut deletion = change.clone();
    change["renamed_from"] = json!(old);
    if planned.action() != Action::Keep {
        return vec![change];
    }
    change["action"] = "create".into();
    deletion["action"] = "delete".into();
    deletion["renamed_to"] = std::mem::replace(&mut deletion["node"], json!(old));
    vec![deletion, change]
}
