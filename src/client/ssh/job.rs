//! One command line for a host, with its files and variables, as the shell text that sets it up there.
//! `job.sh` is the other half.

use indexmap::IndexMap;

use crate::engine::{Failure, Result};
use crate::sdk::process::quote;

const FUNCTIONS: &str = include_str!("job.sh");
/// Shell text for the job's folder, within `Job::line`.
pub(crate) const FOLDER: &str = r#""${0%/*}""#;

/// Which of a job's streams go to the log.
#[derive(Clone, Copy)]
pub struct Shown {
    pub stdout: bool,
    pub stderr: bool,
}

impl Default for Shown {
    fn default() -> Shown {
        Shown { stdout: true, stderr: true }
    }
}

/// What to run on a host, and how.
#[derive(Default)]
pub struct Job<'a> {
    /// For messages.
    pub name: String,
    /// Shell text. It and the variables travel in a file, so no list of processes shows them.
    pub line: String,
    /// By path within the job's folder. Any user of the host who knows that path can read them.
    pub files: Vec<(String, &'a [u8])>,
    pub variables: IndexMap<String, String>,
    /// Where the job's folder is made, in place of the temporary folder.
    pub base: Option<&'a str>,
    /// Whether the folder has a link `work` to the working folder that scripts share.
    pub shares_work: bool,
    pub uses_sudo: bool,
    pub uses_terminal: bool,
    pub shown: Shown,
    /// Whether `Ended` is to hold the output.
    pub captures: bool,
}

/// A job that ran to its end, well or not.
pub struct Ended {
    pub status: i32,
    pub stdout: Vec<u8>,
    pub stderr: Vec<u8>,
    /// The status in words, with the last errors.
    pub explanation: String,
}

impl Ended {
    /// Fails unless the status is 0.
    pub fn success(self) -> Result<()> {
        if self.status == 0 { Ok(()) } else { Err(Failure::Failed(self.explanation)) }
    }
}

/// A path as one shell word, with a leading `~` expanded.
pub(crate) fn path_word(path: &str) -> String {
    match path.strip_prefix('~').filter(|rest| rest.is_empty() || rest.starts_with('/')) {
        Some(rest) => format!("\"$HOME\"{}", quote(rest)),
        None => quote(path),
    }
}

/// A shell command that writes any bytes to a file. It needs neither SFTP nor any program.
fn write_file(path: &str, bytes: &[u8]) -> String {
    let mut format = String::new();
    for (at, byte) in bytes.iter().enumerate() {
        match byte {
            b'\n' | b' '..=b'~' if at > 0 && !b"'%\\".contains(byte) => format.push(char::from(*byte)),
            _ => format += &format!("\\{byte:03o}"),
        }
    }
    format!("printf '{format}' >{} || exit\n", quote(path))
}

impl<'a> Job<'a> {
    /// A command for the login shell.
    pub fn command(text: &str) -> Job<'a> {
        // `eval` of a variable keeps the text off every command line.
        let run = quote(r#"eval "unset CTL_COMMAND; $CTL_COMMAND""#);
        let line = format!("CTL_COMMAND={} exec \"${{SHELL:-/bin/sh}}\" -c {run}", quote(text));
        Job { name: text.trim().lines().next().unwrap_or_default().into(), line, ..Job::default() }
    }

    /// What runs as the job's user, and then becomes the command.
    fn start(&self) -> String {
        let is_name = |name: &str| {
            name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_') && !name.starts_with(|c: char| c.is_numeric())
        };
        let variables = self.variables.iter().filter(|(name, _)| is_name(name));
        let exports = variables.map(|(name, value)| format!("command export {}\n", quote(&format!("{name}={value}"))));
        // No one is there to close a pager.
        let input = if self.uses_terminal { "exec <&1; export PAGER=cat" } else { "exec </dev/null" };
        format!("rm -f \"$0\"; {input}\n{}{}\n", exports.collect::<String>(), self.line)
    }

    /// What the keeper's shell reads.
    pub(super) fn upload(&self, mark: &str, sudo_password: &str) -> String {
        let uses_sudo = if self.uses_sudo { "yes" } else { "" };
        let prelude = format!("{FUNCTIONS}mark={mark} uses_sudo={uses_sudo} sudo_password={}\n", quote(sudo_password));
        let base = self.base.map(path_word).unwrap_or_default();
        let mut program = format!("{prelude}keep ctl-{:016x} {base}\n", rand::random::<u64>());
        if self.shares_work {
            program += "share_work\n";
        }
        if !self.files.is_empty() {
            let folders = self.files.iter().filter_map(|(path, _)| Some(quote(path.rsplit_once('/')?.0)));
            let paths: Vec<_> = self.files.iter().map(|(path, _)| quote(path)).collect();
            program += &format!("mkdir -p . {}\n", folders.collect::<Vec<_>>().join(" "));
            program.extend(self.files.iter().map(|(path, bytes)| write_file(path, bytes)));
            program += &format!("chmod 755 {}\n", paths.join(" "));
        }
        program += "umask 077\n";
        program += &write_file("start", self.start().as_bytes());
        program += &write_file("run", format!("{prelude}run; exit\n").as_bytes());
        program + "report \"$folder\"\n"
    }
}
