//! Which files a `.dockerignore` lets through. Unlike Git's, its patterns start at the root, and an exception can
//! reach into a folder that is left out.

use std::path::{Path, PathBuf};

use globset::{GlobBuilder, GlobMatcher};

use crate::blueprint::normalized;
use crate::engine::Filter;

struct Rule {
    matcher: GlobMatcher,
    is_exception: bool,
    /// The pattern's parts before its first wildcard.
    start: PathBuf,
}

pub(super) struct Ignore {
    root: PathBuf,
    rules: Vec<Rule>,
}

impl Ignore {
    /// The error is a line that is no pattern.
    pub fn new(root: PathBuf, text: &str) -> Result<Ignore, String> {
        let mut rules = Vec::new();
        for line in text.lines().filter(|line| !line.starts_with('#')).map(str::trim).filter(|line| !line.is_empty()) {
            let (written, is_exception) = line.strip_prefix('!').map_or((line, false), |rest| (rest.trim(), true));
            let path = normalized(Path::new(written.trim_start_matches('/')));
            let start =
                path.iter().take_while(|part| !part.to_string_lossy().contains(['*', '?', '[', '\\'])).collect();
            // Braces are plain text to Docker, and its `**.log` reaches into folders.
            let pattern = path.to_string_lossy().replace('{', "\\{").replace('}', "\\}").replace("**.", "**/*.");
            let glob = GlobBuilder::new(&pattern).literal_separator(true).backslash_escape(true).build();
            rules.push(Rule { matcher: glob.map_err(|_| line)?.compile_matcher(), is_exception, start });
        }
        Ok(Ignore { root, rules })
    }
}

/// These change without any source having changed.
fn is_never_a_source(path: &Path) -> bool {
    path.ends_with(".git") || path.join("state.db").is_file()
}

impl Filter for Ignore {
    fn admits(&self, path: &Path) -> bool {
        let Ok(inner) = path.strip_prefix(&self.root) else { return true };
        let applies = |rule: &&Rule| inner.ancestors().any(|part| part != Path::new("") && rule.matcher.is_match(part));
        self.rules.iter().rfind(applies).is_none_or(|rule| rule.is_exception)
    }

    fn enters(&self, folder: &Path) -> bool {
        let inner = folder.strip_prefix(&self.root).unwrap_or(folder);
        let may_reach_in =
            |rule: &Rule| rule.is_exception && (rule.start.starts_with(inner) || inner.starts_with(&rule.start));
        !is_never_a_source(folder) && (self.admits(folder) || self.rules.iter().any(may_reach_in))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn patterns_mean_what_they_do_to_docker() {
        let text = "# a comment\r\n*.md\r\n!README.md\n/docs/\n!docs/api/keep.txt\n**/*.log\n  tmp?  \n./a/../b\n{x}\n";
        let ignore = Ignore::new("/app".into(), text).unwrap();
        let admits = |path: &str| ignore.admits(&Path::new("/app").join(path));
        for path in ["README.md", "sub/notes.md", "docs/api/keep.txt", "sub/tmp1", "x", "# a comment"] {
            assert!(admits(path), "{path}");
        }
        for path in ["notes.md", "docs/api/other.txt", "top.log", "deep/er/one.log", "tmp1/file", "b", "{x}"] {
            assert!(!admits(path), "{path}");
        }
        assert!(ignore.enters("/app/docs/api".as_ref()) && !ignore.enters("/app/docs/guide".as_ref()));
    }
}
