//! The lines that Terraform prints under `-json`.

use serde::Deserialize;

/// Those that ctl has a use for.
#[derive(Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum Message {
    PlannedChange { change: Change },
    ResourceDrift { change: Change },
    ApplyStart { hook: Hook },
    ApplyProgress { hook: Hook },
    ApplyComplete { hook: Hook },
    ApplyErrored { hook: Hook },
    ProvisionProgress { hook: Hook },
    Diagnostic { diagnostic: Diagnostic },
}

#[derive(Clone, Deserialize)]
pub struct Resource {
    pub addr: String,
    #[serde(default)]
    pub resource_type: String,
}

#[derive(Clone, Copy, Default, PartialEq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Action {
    Create,
    Read,
    Update,
    Replace,
    Delete,
    /// Such as a move or an import, which changes only the state.
    #[default]
    #[serde(other)]
    Other,
}

#[derive(Clone, Deserialize)]
pub struct Change {
    pub resource: Resource,
    pub action: Action,
    pub reason: Option<String>,
}

#[derive(Deserialize)]
pub struct Hook {
    pub resource: Resource,
    #[serde(default)]
    pub action: Action,
    pub id_value: Option<String>,
    #[serde(default)]
    pub elapsed_seconds: f64,
    /// A line that a provisioner printed.
    #[serde(default)]
    pub output: String,
}

#[derive(Deserialize)]
pub struct Diagnostic {
    severity: String,
    summary: String,
    #[serde(default)]
    detail: String,
    address: Option<String>,
    range: Option<Range>,
}

#[derive(Deserialize)]
struct Range {
    filename: String,
    start: Position,
}

#[derive(Deserialize)]
struct Position {
    line: usize,
}

impl Message {
    pub fn parse(line: &[u8]) -> Option<Message> {
        serde_json::from_slice(line).ok()
    }
}

impl Diagnostic {
    pub fn is_error(&self) -> bool {
        self.severity == "error"
    }

    /// Without the lines around the mistake, which may hold a variable's value.
    pub fn describe(&self) -> String {
        let place = self.range.as_ref().map(|range| format!("{}:{}", range.filename, range.start.line));
        let parts =
            place.into_iter().chain(self.address.clone()).chain([self.summary.clone(), self.detail.trim().into()]);
        parts.filter(|part| !part.is_empty()).collect::<Vec<_>>().join(": ")
    }
}

/// Gathers a stream's chunks into messages, however long a line is.
#[derive(Default)]
pub struct Reader(Vec<u8>);

impl Reader {
    pub fn push(&mut self, chunk: &[u8]) -> Vec<Message> {
        self.0.extend_from_slice(chunk);
        if !chunk.contains(&b'\n') {
            return Vec::new();
        }
        let whole = self.0.iter().rposition(|byte| *byte == b'\n').map_or(0, |end| end + 1);
        let lines: Vec<_> = self.0.drain(..whole).collect();
        lines.split(|byte| *byte == b'\n').filter_map(Message::parse).collect()
    }
}
