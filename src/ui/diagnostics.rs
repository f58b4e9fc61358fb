//! Draws a blueprint's problems with the lines that they point at.

use std::fmt::Write;

use miette::{GraphicalReportHandler, GraphicalTheme, LabeledSpan, MietteDiagnostic, NamedSource};

use crate::blueprint::{Diagnostic, Report, Severity};
use crate::state::{Mask, assigned_credentials};
use crate::yaml::{FileId, Span};

const MOST_ERRORS: usize = 100;
const MOST_WARNINGS: usize = 10;
const LONGEST_LINE: usize = 400;

pub(super) fn render(report: &Report, mask: &Mask) -> String {
    let theme =
        if console::colors_enabled_stderr() { GraphicalTheme::unicode() } else { GraphicalTheme::unicode_nocolor() };
    // Unwrapped, a message can be searched for, and the mask sees it whole.
    let handler = GraphicalReportHandler::new_themed(theme).with_wrap_lines(false).with_links(false);
    let mut text = String::new();
    for (severity, most, noun) in
        [(Severity::Warning, MOST_WARNINGS, "warnings"), (Severity::Error, MOST_ERRORS, "errors")]
    {
        for found in report.sorted().into_iter().filter(|found| found.severity == severity).take(most) {
            let _ = handler.render_report(&mut text, draw(report, found, mask).as_ref());
            text.truncate(text.trim_end().len());
            text.push_str("\n\n");
        }
        if let Some(more @ 1..) = report.count(severity).checked_sub(most) {
            let _ = writeln!(text, "  … and {more} more {noun}\n");
        }
    }
    text.strip_suffix('\n').unwrap_or(&text).into()
}

fn draw(report: &Report, found: &Diagnostic, mask: &Mask) -> miette::Report {
    let is_drawable = |span: &Span| !report.is_builtin(*span) && is_on_short_lines(report, *span);
    let file_id =
        found.labels.iter().map(|(span, _)| span).find(|span| is_drawable(span)).map_or(FileId::NONE, |span| span.file);
    let (here, elsewhere): (Vec<_>, Vec<_>) =
        found.labels.iter().partition(|(span, _)| span.file == file_id && is_drawable(span));

    let mut help: Vec<String> = found.help.iter().cloned().collect();
    help.extend(elsewhere.iter().filter_map(|(span, label)| Some(format!("{}: {label}", report.position(*span)?))));
    let importers = std::iter::successors(report.file(file_id).and_then(|file| file.imported_at), |span| {
        report.file(span.file)?.imported_at
    });
    help.extend(importers.filter_map(|span| Some(format!("imported from {}", report.position(span)?))));

    let severity = if found.severity == Severity::Error { miette::Severity::Error } else { miette::Severity::Warning };
    let mut drawn = MietteDiagnostic::new(&found.message).with_severity(severity);
    drawn.help = (!help.is_empty()).then(|| help.join("\n"));
    let Some(file) = report.file(file_id) else { return drawn.into() };
    learn_credentials(&file.text, mask);
    let label = |(position, (span, text)): (usize, &&(Span, String))| {
        // A label on a whole block would draw all of it.
        let length = report.written(*span).and_then(|text| text.lines().next()).map_or(0, str::len);
        let new = if position == 0 { LabeledSpan::new_primary_with_span } else { LabeledSpan::new_with_span };
        new(Some(text.clone()), (span.start as usize, length))
    };
    miette::Report::new(drawn.with_labels(here.iter().enumerate().map(label)))
        .with_source_code(NamedSource::new(&file.name, file.text.clone()))
}

/// Generated files can be one enormous line, which is named rather than drawn.
fn is_on_short_lines(report: &Report, span: Span) -> bool {
    let Some((before, after)) = report.file(span.file).and_then(|file| file.text.split_at_checked(span.start as usize))
    else {
        return false;
    };
    before.rsplit('\n').take(2).chain(after.split('\n').take(2)).all(|line| line.len() <= LONGEST_LINE)
}

/// A snippet may show a neighbouring `password: …` line, or a key, of a file that never parsed.
fn learn_credentials(text: &str, mask: &Mask) {
    for line in text.lines().filter(|line| line.len() <= LONGEST_LINE) {
        assigned_credentials(line).for_each(|value| mask.learn(value));
    }
    mask.learn_named(&text.into());
}
