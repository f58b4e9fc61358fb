//! Renders a file of manifests, and knows which of its lines each object came from.

use std::sync::Arc;

use serde_json::Value;
use similar::{DiffTag, TextDiff};

use crate::engine::Context;
use crate::sdk::json::text_at;
use crate::sdk::{Error, Result, template};
use crate::topology::Values;
use crate::yaml::{self, FileId};

/// A file before and after rendering.
struct Rendered {
    path: String,
    template: String,
    text: String,
}

/// Where in a file an object begins.
#[derive(Clone)]
pub(super) struct Origin {
    file: Arc<Rendered>,
    /// In the rendered text. `None` if that is in no file.
    offset: Option<usize>,
}

impl Origin {
    /// Gives an error the line of the object, or of the first key in it that is named `field`.
    pub fn blame(&self, error: Error, field: Option<&str>) -> Error {
        let Rendered { path, template, text } = &*self.file;
        let Some(offset) = self.offset else { return error.at_word(path) };
        let (before, rest) = text.split_at_checked(offset).unwrap_or((text, ""));
        let has_field = |line: &str| field.is_some_and(|field| line.replace('"', "").contains(&format!("{field}:")));
        let within = rest.lines().take_while(|line| !line.starts_with("---")).position(has_field);
        let line = before.matches('\n').count() + within.unwrap_or(0);
        // The rendered text lacks the template's last line break.
        let diff = TextDiff::from_lines(template.trim_end(), text.trim_end());
        let part = diff.ops().iter().find(|part| part.new_range().contains(&line));
        let in_template = part.map_or(line, |part| match part.tag() {
            DiffTag::Insert => part.old_range().start,
            _ => (part.old_range().start + line - part.new_range().start).min(part.old_range().end - 1),
        });
        error.at_line(path, in_template + 1)
    }

    pub fn without_lines(self) -> Origin {
        Origin { offset: None, ..self }
    }

    /// Whether what it renders to may change as earlier steps store runtime properties.
    pub fn reads_ctx(&self) -> bool {
        template::reads_ctx(&self.file.template)
    }
}

/// Each object has a kind and a version.
pub(super) async fn objects_in(context: &Context, path: &str, variables: &Values) -> Result<Vec<(Value, Origin)>> {
    let template = context.text_file(path).await?;
    let text = template::render_text(context, path, &template, variables)?;
    let objects = objects_of_text(path, Some(template), text)?;
    if objects.is_empty() {
        return Err(Error::fatal(format!("`{path}` has no objects")).at_line(path, 1));
    }
    Ok(objects)
}

/// As `objects_in`, for a `text` that may come from a `template`. There may be none.
pub(super) fn objects_of_text(path: &str, template: Option<String>, text: String) -> Result<Vec<(Value, Origin)>> {
    let rendered = if template.is_some() { " once it is rendered" } else { "" };
    let template = template.unwrap_or_else(|| text.clone());
    let file = Arc::new(Rendered { path: path.into(), template, text });
    let at = |offset: u32| Origin { file: file.clone(), offset: Some(offset as usize) };
    let documents = yaml::load_all(&file.text, FileId::NONE).map_err(|error| {
        at(error.span.start).blame(Error::fatal(format!("`{path}` is not YAML{rendered}")).because(error), None)
    })?;
    let mut objects = Vec::new();
    for document in documents {
        objects
            .extend(objects_of(document.root.to_value()).into_iter().map(|body| (body, at(document.root.span.start))));
    }
    for (number, (body, origin)) in objects.iter().enumerate() {
        if let Some(field) = ["apiVersion", "kind"].iter().find(|field| !body[field].is_string()) {
            return Err(origin.blame(Error::fatal(format!("`{path}#{number}` has no `{field}`")), None));
        }
    }
    Ok(objects)
}

/// A list stands for its items, and what is no mapping for nothing.
fn objects_of(document: Value) -> Vec<Value> {
    match document["items"].as_array().filter(|_| text_at(&document, "/kind").ends_with("List")) {
        Some(items) => items.iter().cloned().flat_map(objects_of).collect(),
        None => document.is_object().then_some(document).into_iter().collect(),
    }
}
