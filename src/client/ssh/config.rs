//! What an OpenSSH client configuration says about one host.

use std::path::{Path, PathBuf};

use super::SshSettings;
use crate::engine::{Failure, Result};
use crate::sdk::environment::expand_home;

const DEEPEST_INCLUDE: usize = 16;

/// Each keyword that applies, in lower case, with its value. The first of a keyword wins.
#[derive(Default)]
pub(super) struct Config(Vec<(String, String)>);

impl Config {
    pub fn of(host: &str, settings: &SshSettings) -> Result<Config> {
        let mut config = Config::default();
        let path = expand_home(settings.ssh_config_path.as_deref().unwrap_or("~/.ssh/config"));
        if settings.use_ssh_config != Some(false) && (settings.ssh_config_path.is_some() || path.exists()) {
            config.read(&path, host, 0)?;
        }
        Ok(config)
    }

    fn read(&mut self, path: &Path, host: &str, depth: usize) -> Result<()> {
        let failed =
            |why: &dyn ToString| Failure::Fatal(format!("cannot read {}: {}", path.display(), why.to_string()));
        if depth > DEEPEST_INCLUDE {
            return Err(failed(&"it includes itself"));
        }
        let bytes = std::fs::read(path).map_err(|error| failed(&error))?;
        let mut applies = true;
        for line in encoding_rs::UTF_8.decode(&bytes).0.lines().map(str::trim) {
            let Some((keyword, value)) = line.split_once([' ', '\t', '=']) else { continue };
            let (keyword, value) = (keyword.to_lowercase(), value.trim_start_matches([' ', '\t', '=']));
            match keyword.as_str() {
                "host" => applies = is_selected(host, &words(value)),
                "match" => applies = value.eq_ignore_ascii_case("all"),
                _ if !applies => {}
                "include" => {
                    for file in words(value).into_iter().flat_map(included) {
                        self.read(&file, host, depth + 1)?;
                    }
                }
                "proxycommand" => self.0.push((keyword, value.into())),
                _ => self.0.extend(words(value).first().map(|word| (keyword, word.to_string()))),
            }
        }
        Ok(())
    }

    pub fn all(&self, keyword: &'static str) -> impl Iterator<Item = &str> {
        self.0.iter().filter(move |(found, _)| found == keyword).map(|(_, value)| value.as_str())
    }

    pub fn get(&self, keyword: &'static str) -> Option<&str> {
        self.all(keyword).next().filter(|value| !value.eq_ignore_ascii_case("none"))
    }
}

/// Splits at spaces outside double quotes, up to a comment.
fn words(value: &str) -> Vec<&str> {
    let parts = value.split('"').enumerate();
    let words = parts.flat_map(|(at, part)| if at % 2 == 1 { vec![part] } else { part.split_whitespace().collect() });
    words.take_while(|word| !word.starts_with('#')).collect()
}

fn is_selected(host: &str, patterns: &[&str]) -> bool {
    let is_excluded = patterns.iter().filter_map(|pattern| pattern.strip_prefix('!')).any(|rest| matches(rest, host));
    !is_excluded && patterns.iter().any(|pattern| matches(pattern, host))
}

/// `*` is any text, and `?` any character.
fn matches(pattern: &str, text: &str) -> bool {
    let pattern = fancy_regex::escape(pattern).replace(r"\*", ".*").replace(r"\?", ".");
    fancy_regex::Regex::new(&format!("^{pattern}$")).and_then(|regex| regex.is_match(text)).unwrap_or(false)
}

/// The last part of the path may be a pattern.
fn included(word: &str) -> Vec<PathBuf> {
    let path = expand_home("~/.ssh").join(expand_home(word));
    let pattern = path.file_name().unwrap_or_default().to_string_lossy();
    let entries = path.parent().and_then(|folder| folder.read_dir().ok()).into_iter().flatten().flatten();
    let found = entries.filter(|entry| matches(&pattern, &entry.file_name().to_string_lossy()));
    let mut files: Vec<_> = found.map(|entry| entry.path()).filter(|file| file.is_file()).collect();
    files.sort();
    files
}
