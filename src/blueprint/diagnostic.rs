//! What is wrong with a blueprint, and where. Problems are collected, so that one run reports all.

use std::collections::HashSet;
use std::sync::Arc;

use crate::yaml::{self, FileId, Node, Span};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Severity {
    Warning,
    Error,
}

#[derive(Clone, Debug)]
pub struct Diagnostic {
    pub severity: Severity,
    pub message: String,
    /// The first label is the place to mend.
    pub labels: Vec<(Span, String)>,
    pub help: Option<String>,
}

impl Diagnostic {
    pub fn error(message: impl Into<String>) -> Self {
        Diagnostic { severity: Severity::Error, message: message.into(), labels: vec![], help: None }
    }

    pub fn warning(message: impl Into<String>) -> Self {
        Diagnostic { severity: Severity::Warning, ..Diagnostic::error(message) }
    }

    pub fn at(mut self, span: Span, label: impl Into<String>) -> Self {
        if span.file != FileId::NONE {
            self.labels.push((span, label.into()));
        }
        self
    }

    pub fn help(mut self, help: impl Into<String>) -> Self {
        self.help = Some(help.into());
        self
    }

    /// Suggests the closest of `known`, or lists them when they are few.
    pub fn suggest<'a>(self, name: &str, known: impl IntoIterator<Item = &'a str>) -> Self {
        Diagnostic { help: suggestion(name, known).or(self.help), ..self }
    }
}

pub fn suggestion<'a>(name: &str, known: impl IntoIterator<Item = &'a str>) -> Option<String> {
    const FEW: usize = 8;
    let known: Vec<&str> = known.into_iter().collect();
    match nearest(name, known.iter().copied()) {
        Some(near) => Some(format!("did you mean `{near}`?")),
        None if known.is_empty() || known.len() > FEW => None,
        None => Some(format!("expected one of {}", quoted(known))),
    }
}

/// As the end of a message, which is empty if there is nothing to suggest.
pub fn and_suggestion<'a>(name: &str, known: impl IntoIterator<Item = &'a str>) -> String {
    suggestion(name, known).map(|help| format!("; {help}")).unwrap_or_default()
}

/// The candidate that `name` is most likely a slip for.
pub fn nearest<'a>(name: &str, known: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    const LONGEST: usize = 200;
    const MOST_CANDIDATES: usize = 2000;
    if name.len() > LONGEST {
        return None;
    }
    let name = name.to_lowercase();
    let last_part = name.rsplit('.').next().unwrap_or_default();
    let allowed = (last_part.chars().count() / 3).clamp(1, 3);
    let distance = |candidate: &str| {
        let candidate = candidate.to_lowercase();
        if candidate.len().abs_diff(name.len()) <= allowed {
            let distance = strsim::osa_distance(&name, &candidate);
            if distance <= allowed {
                return Some(distance);
            }
        }
        // A dotted name with the right ending: `Compute` for `cloudify.nodes.Compute`.
        candidate.rsplit_once('.').filter(|(_, end)| *end == last_part).map(|_| allowed + candidate.len())
    };
    let scored = known.into_iter().take(MOST_CANDIDATES).filter_map(|known| Some((distance(known)?, known)));
    scored.min_by_key(|(distance, _)| *distance).map(|(_, known)| known)
}

/// `1 node`, or `2 nodes`.
pub fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

/// Names in backticks, separated by commas.
pub fn quoted(names: impl IntoIterator<Item = impl std::fmt::Display>) -> String {
    names.into_iter().map(|name| format!("`{name}`")).collect::<Vec<_>>().join(", ")
}

#[derive(Clone, Debug)]
pub struct SourceFile {
    pub name: String,
    pub text: Arc<str>,
    /// The entry of `imports` that brought this file in.
    pub imported_at: Option<Span>,
    pub is_builtin: bool,
    pub namespace: Option<String>,
}

impl SourceFile {
    pub fn new(name: impl Into<String>, text: impl Into<Arc<str>>) -> Self {
        SourceFile { name: name.into(), text: text.into(), imported_at: None, is_builtin: false, namespace: None }
    }
}

/// The files that were read, and everything found wrong in them.
#[derive(Clone, Debug, Default)]
pub struct Report {
    files: Vec<SourceFile>,
    diagnostics: Vec<Diagnostic>,
    /// A mistake in a type or an anchor shows up at each use, and is reported once.
    seen: HashSet<(Option<Span>, String)>,
    /// The files that are an added plugin's definitions.
    added: Vec<FileId>,
}

impl Report {
    pub fn add(&mut self, diagnostic: Diagnostic) {
        let place = diagnostic.labels.first().map(|(span, _)| *span);
        if self.seen.insert((place, diagnostic.message.clone())) {
            self.diagnostics.push(diagnostic);
        }
    }

    pub(super) fn load_added(&mut self, file: SourceFile) -> Option<Node> {
        self.added.push(FileId(self.files.len() as u32));
        self.load(file)
    }

    pub(super) fn is_added(&self, span: Span) -> bool {
        self.added.contains(&span.file)
    }

    /// Registers and parses a file. A syntax error is reported, and gives `None`.
    pub fn load(&mut self, file: SourceFile) -> Option<Node> {
        let loaded = yaml::load(&file.text, FileId(self.files.len() as u32));
        self.files.push(file);
        match loaded {
            Ok(document) => {
                for (earlier, later) in document.repeated_keys {
                    let warning = Diagnostic::warning(format!("the key `{later}` is written twice"));
                    self.add(warning.at(later.span, "this one wins").at(earlier.span, "this one is ignored"));
                }
                Some(document.root)
            }
            Err(error) => {
                let help = error.help.map(String::from);
                self.add(Diagnostic { help, ..Diagnostic::error(error.message).at(error.span, "here") });
                None
            }
        }
    }

    /// Registers a file that is not parsed here. Gives the span of one of its lines, counted from 1.
    pub(crate) fn add_lines(&mut self, file: SourceFile, line: usize) -> Span {
        let mut lines = file.text.split_inclusive('\n');
        let start: usize = lines.by_ref().take(line.saturating_sub(1)).map(str::len).sum();
        let end = start + lines.next().map_or(0, |line| line.trim_end().len());
        let known = self.files.iter().position(|known| known.name == file.name && known.text == file.text);
        let id = known.unwrap_or(self.files.len());
        self.files.extend(known.is_none().then_some(file));
        Span { file: FileId(id as u32), start: start as u32, end: end as u32 }
    }

    pub fn file(&self, id: FileId) -> Option<&SourceFile> {
        self.files.get(id.0 as usize)
    }

    /// Those that are not built in.
    pub fn file_names(&self) -> impl Iterator<Item = &str> {
        self.files.iter().filter(|file| !file.is_builtin).map(|file| file.name.as_str())
    }

    pub(super) fn file_mut(&mut self, id: FileId) -> Option<&mut SourceFile> {
        self.files.get_mut(id.0 as usize)
    }

    pub fn is_builtin(&self, span: Span) -> bool {
        self.file(span.file).is_some_and(|file| file.is_builtin)
    }

    /// The text as it was written.
    pub fn written(&self, span: Span) -> Option<&str> {
        self.file(span.file)?.text.get(span.start as usize..span.end as usize)
    }

    /// The file's name, and the line's number.
    pub fn line(&self, span: Span) -> Option<(&str, usize)> {
        let file = self.file(span.file)?;
        Some((&file.name, file.text.get(..span.start as usize)?.matches('\n').count() + 1))
    }

    /// `file:line`.
    pub fn position(&self, span: Span) -> Option<String> {
        self.line(span).map(|(file, line)| format!("{file}:{line}"))
    }

    pub fn count(&self, severity: Severity) -> usize {
        self.diagnostics.iter().filter(|diagnostic| diagnostic.severity == severity).count()
    }

    pub fn has_errors(&self) -> bool {
        self.diagnostics.iter().any(|diagnostic| diagnostic.severity == Severity::Error)
    }

    /// Warnings, then errors, each in the order of the files.
    pub fn sorted(&self) -> Vec<&Diagnostic> {
        let mut sorted: Vec<_> = self.diagnostics.iter().collect();
        sorted.sort_by_key(|found| (found.severity, found.labels.first().map(|(span, _)| *span)));
        sorted
    }

    /// Explains a value that YAML 1.1 did not read as the text that it looks like.
    pub(super) fn retyping(&self, node: &Node) -> Option<String> {
        let written = self.written(node.span)?;
        let read = match node.kind {
            yaml::Kind::Bool(_) | yaml::Kind::Number(_) => node.to_value().to_string(),
            _ => return None,
        };
        let differs = !written.eq_ignore_ascii_case(&read) && !written.contains('\n');
        differs.then(|| {
            format!("YAML 1.1 reads unquoted `{written}` as {}, {read}; quote it to keep the text", node.describe())
        })
    }
}
