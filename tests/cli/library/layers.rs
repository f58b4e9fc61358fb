//! The order of the layers, read from the source.

use std::path::{Path, PathBuf};

use fancy_regex::Regex;

/// Each may import only from those before it.
const LAYERS: [&str; 13] = [
    "yaml",
    "blueprint",
    "topology",
    "state",
    "workflow",
    "engine",
    "run",
    "sdk",
    "client",
    "scripting",
    "backend",
    "ui",
    "cli",
];

/// One file of `src/`, without its comments.
struct Source {
    /// Its module's path from the crate's root.
    module: Vec<String>,
    path: PathBuf,
    code: String,
}

fn sources() -> Vec<Source> {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
    let files = ignore::Walk::new(&root).flatten().map(ignore::DirEntry::into_path);
    let read = |file: PathBuf| {
        let path = file.strip_prefix(&root).unwrap().to_path_buf();
        let module = path.with_extension("");
        let module = module.iter().map(|part| part.to_str().unwrap().into()).filter(|part| part != "mod").collect();
        let text = std::fs::read_to_string(file).unwrap();
        let code = text.lines().filter(|line| !line.trim_start().starts_with("//")).collect::<Vec<_>>().join("\n");
        Source { module, path, code }
    };
    let sources: Vec<_> = files.filter(|file| file.extension().is_some_and(|end| end == "rs")).map(read).collect();
    assert!(sources.len() > 100);
    sources
}

impl Source {
    /// The start of each path that it names by `crate::` or `super::`, from the crate's root.
    fn imports(&self) -> Vec<Vec<String>> {
        let pattern = Regex::new(r"(?<![\w$])(crate::|(?:super::)+)((?:\w+::)*)(\{[^;]*\}|\w+\b(?!!))").unwrap();
        let first_words = Regex::new(r"[{,]\s*(\w+)").unwrap();
        let mut imports = Vec::new();
        for found in pattern.captures_iter(self.code.as_str()).map(Result::unwrap) {
            let up = if &found[1] == "crate::" { self.module.len() } else { found[1].matches("super").count() };
            let mut start = self.module[..self.module.len().saturating_sub(up)].to_vec();
            start.extend(found[2].split_terminator("::").map(String::from));
            let mut ends: Vec<_> =
                first_words.captures_iter(&found[3]).map(|word| word.unwrap()[1].to_string()).collect();
            if ends.is_empty() {
                ends.push(found[3].into());
            }
            imports.extend(ends.into_iter().map(|end| [start.clone(), vec![end]].concat()));
        }
        imports
    }

    fn is_in(&self, folder: &str) -> bool {
        self.path.starts_with(folder)
    }
}

#[test]
fn each_layer_imports_only_from_those_before_it() {
    let rank = |name: &String| LAYERS.iter().position(|layer| layer == name);
    for source in sources() {
        let Some(own) = rank(&source.module[0]) else {
            assert!(["lib", "main", "compat"].contains(&source.module[0].as_str()), "{:?} is in no layer", source.path);
            continue;
        };
        for import in source.imports() {
            // A layer's root passes on its own released names.
            let is_passed_on = import[0] == "compat" && source.module.len() == 1;
            let is_earlier = rank(&import[0]).is_some_and(|other| other <= own);
            let is_macro = ["standard", "id_type", "python_files"].contains(&import[0].as_str());
            assert!(is_earlier || is_passed_on || is_macro, "{} imports {}", source.path.display(), import.join("::"));
        }
    }
}

#[test]
fn no_back_end_imports_another() {
    for source in sources().iter().filter(|source| source.is_in("backend") && source.module.len() > 1) {
        for import in source.imports().iter().filter(|import| import[0] == "backend") {
            assert_eq!(import[1], source.module[1], "{} imports {}", source.path.display(), import.join("::"));
        }
    }
}

#[test]
fn no_handler_imports_its_table_of_tasks() {
    for source in sources().iter().filter(|source| source.is_in("backend") && source.module.len() > 2) {
        let table = ["backend", &source.module[1], "tasks"].map(String::from);
        let is_table = source.module.starts_with(&table);
        let imports_table = source.imports().iter().any(|import| import.starts_with(&table));
        assert!(is_table || !imports_table, "{} imports the table", source.path.display());
    }
}

#[test]
fn back_ends_leave_claims_processes_and_waits_to_the_kit() {
    let by_hand = Regex::new(r"other_(holders|owners)|Command::new|time::sleep|\.handle\b").unwrap();
    for source in sources().iter().filter(|source| source.is_in("backend")) {
        let found = by_hand.find(&source.code).unwrap().map(|found| found.as_str());
        assert_eq!(found, None, "in {}", source.path.display());
    }
}

/// The compiler warns of the deprecated names, unless it is told not to, and cannot warn of a re-export.
#[test]
fn only_compat_and_the_adapter_use_what_is_deprecated() {
    let released = Regex::new(r"allow\(deprecated\)|\b(What|Fault)::|backend::shared").unwrap();
    for source in sources().iter().filter(|source| !source.is_in("compat") && !source.is_in("engine/adapter.rs")) {
        let found = released.find(&source.code).unwrap().map(|found| found.as_str());
        assert_eq!(found, None, "in {}", source.path.display());
    }
}
