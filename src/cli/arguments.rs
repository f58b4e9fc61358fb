//! Reads the values of `-i` and `-p`: files, folders, inline YAML and `NAME=VALUE`.

use std::io::Read;
use std::path::{Path, PathBuf};

use crate::blueprint::{Arguments, Diagnostic, Given, Report, SourceFile};
use crate::run::{Error, Result};
use crate::state::Mask;
use crate::yaml::{self, MAX_FILE_BYTES};

/// The files go into `report`, so that a later complaint can point into them.
pub fn read(flag: &str, texts: &[String], report: &mut Report, mask: &Mask) -> Result<Arguments> {
    let mut arguments = Arguments::default();
    for text in texts.iter().filter(|text| !text.trim().is_empty()) {
        if Path::new(text).exists() {
            add_files(&mut arguments, text.as_ref(), report)?;
        } else if let Some(pairs) = pairs(text) {
            pairs.into_iter().for_each(|(name, value)| arguments.set(&name.into(), Given::Text(value.into())));
        } else if text.contains(':') || text.trim_start().starts_with('{') {
            add_mapping(&mut arguments, SourceFile::new(flag, text.as_str()), report);
        } else {
            return Err(Error::refused(format!(
                "`{flag} {text}`: there is no such file, and it is neither NAME=VALUE nor a YAML mapping"
            )));
        }
    }
    mask.learn_fields(&arguments.to_values());
    if report.has_errors() { Err(Error::Blueprint(report.clone().into())) } else { Ok(arguments) }
}

/// `path` is a file, or a folder of them.
pub fn add_files(arguments: &mut Arguments, path: &Path, report: &mut Report) -> Result<()> {
    for file in files(path) {
        add_mapping(arguments, SourceFile::new(file.display().to_string(), read_file(&file)?), report);
    }
    Ok(())
}

/// The files that a value of `-i` stands for, if any.
pub fn files(path: &Path) -> Vec<PathBuf> {
    let Ok(entries) = std::fs::read_dir(path) else { return Vec::from_iter(path.exists().then(|| path.into())) };
    let is_data =
        |path: &PathBuf| path.extension().is_some_and(|end| ["yaml", "yml", "json"].iter().any(|known| end == *known));
    let mut files: Vec<_> = entries.flatten().map(|entry| entry.path()).filter(is_data).collect();
    files.sort();
    files
}

pub fn read_file(path: &Path) -> Result<String> {
    let unreadable = |why: String| Error::refused(format!("cannot read `{}`: {why}", path.display()));
    let mut bytes = Vec::new();
    let read = std::fs::File::open(path).and_then(|file| file.take(MAX_FILE_BYTES as u64 + 1).read_to_end(&mut bytes));
    if read.map_err(|error| unreadable(error.to_string()))? > MAX_FILE_BYTES {
        return Err(unreadable(format!("it is larger than the limit of {} MiB", MAX_FILE_BYTES >> 20)));
    }
    yaml::decode(&bytes).ok_or_else(|| unreadable("it is not UTF-8 or UTF-16 text".into()))
}

fn add_mapping(arguments: &mut Arguments, file: SourceFile, report: &mut Report) {
    // JSON is nearly YAML, but may be indented with tabs, and means `1e3` as a number.
    let json = serde_json::from_str::<serde_json::Value>(&file.text).ok().filter(serde_json::Value::is_object);
    let file = match &json {
        Some(_) if file.text.contains('\t') => SourceFile::new(&file.name, file.text.replace('\t', " ")),
        _ => file,
    };
    let Some(root) = report.load(file) else { return };
    if root.as_map().is_none() && !root.is_null() {
        report.add(
            Diagnostic::error(format!("expected a mapping of names to values, but this is {}", root.describe()))
                .at(root.span, "here"),
        );
    }
    for (name, node) in root.entries() {
        let exact = json.as_ref().map(|json| &json[name.as_str()]).filter(|exact| **exact != node.to_value());
        arguments.set(
            name,
            Given::Value(exact.map_or_else(|| node.clone(), |exact| yaml::Node::from_value(exact, node.span))),
        );
    }
}

/// A `;` divides pairs only where a name and `=` follow it, so that a value may hold one.
fn pairs(text: &str) -> Option<Vec<(&str, &str)>> {
    fn split(text: &str) -> Option<(&str, &str)> {
        let is_name = |name: &str| !name.is_empty() && name.chars().all(|c| c.is_alphanumeric() || "_-.".contains(c));
        text.split_once('=').map(|(name, value)| (name.trim(), value)).filter(|(name, _)| is_name(name))
    }
    let mut pairs = Vec::new();
    let (mut name, mut rest) = split(text)?;
    while let Some((at, next)) = rest.match_indices(';').find_map(|(at, _)| Some((at, split(&rest[at + 1..])?))) {
        pairs.push((name, &rest[..at]));
        (name, rest) = next;
    }
    pairs.push((name, rest));
    Some(pairs)
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_value_keeps_its_equals_signs_and_semicolons() {
        assert_eq!(super::pairs("a=x=1; b=echo 1; echo 2").unwrap(), [("a", "x=1"), ("b", "echo 1; echo 2")]);
        assert_eq!(super::pairs("{a: b=c}"), None);
    }
}
