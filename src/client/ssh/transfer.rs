//! Copies a file to or from a host, through `cat`.

use std::io::Write;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use super::Host;
use super::job::path_word;
use super::shell::End;
use crate::engine::{Failure, Level, Result};
use crate::sdk::process::quote;

/// Sets `$to` to the path in it, or to the file `$name` within if that is a folder.
const INTO_FOLDER: &str = r#"[ ! -d "$to" ] || to=${to%/}/$name"#;

fn unusable(path: &Path) -> impl Fn(std::io::Error) -> Failure {
    move |error| Failure::Fatal(format!("{}: {error}", path.display()))
}

impl Host {
    /// A new file takes the local one's mode. Gives its whole path.
    pub async fn put(&self, local: &Path, remote: &str) -> Result<String> {
        let file = tokio::fs::File::open(local).await.map_err(unusable(local))?;
        let mode = file.metadata().await.map_err(unusable(local))?.permissions().mode() & 0o777;
        let name = quote(&local.file_name().unwrap_or_default().to_string_lossy());
        let line = format!(
            r#"to={} name={name}; {INTO_FOLDER}; case $to in /*) ;; *) to=$PWD/${{to#./}} ;; esac
               umask 077; cat >"$to" && {{ chmod {mode:o} "$to"; printf '\n%s' "$to"; }}"#,
            path_word(remote)
        );
        let mut printed = Vec::new();
        self.pipe(&format!("write {remote}"), &line, file, &mut printed).await?;
        Ok(String::from_utf8_lossy(&printed).lines().last().unwrap_or(remote).into())
    }

    /// The local file is replaced only once all has arrived.
    pub async fn get(&self, remote: &str, local: &Path) -> Result<()> {
        let folder = local.parent().filter(|folder| folder.is_dir()).unwrap_or(Path::new("."));
        let mut file = tempfile::NamedTempFile::new_in(folder).map_err(unusable(local))?;
        let line = format!("exec cat -- {}", path_word(remote));
        self.pipe(&format!("read {remote}"), &line, tokio::io::empty(), &mut file).await?;
        file.persist(local).map(drop).map_err(|failed| unusable(local)(failed.error))
    }

    async fn pipe(
        &self,
        action: &str,
        line: &str,
        input: impl tokio::io::AsyncRead + Unpin,
        output: &mut (impl Write + Send),
    ) -> Result<()> {
        let mut shell = self.open().await?;
        tracing::debug!("ssh: {action} on {}", self.login);
        let channel = shell.input.clone();
        let send = async {
            // A failure to send shows in how the session ends.
            channel.exec(false, format!("exec /bin/sh -c {}", quote(line))).await.ok();
            if channel.data(input).await.is_ok() {
                channel.eof().await.ok();
            } else {
                // Input that broke off must not look complete.
                channel.close().await.ok();
            }
            std::future::pending().await
        };
        let (mut complaints, mut unwritten) = (Vec::new(), None);
        let mut sink = |level, bytes: &[u8]| match level {
            Level::Stdout => unwritten = unwritten.take().or_else(|| output.write_all(bytes).err()),
            _ => complaints.extend_from_slice(bytes),
        };
        let end = tokio::select! {
            end = shell.read_to_end(&mut sink) => end,
            never = send => never,
        };
        let why = match (end, unwritten) {
            (End::Exited(0), None) => return Ok(()),
            (_, Some(error)) => error.to_string(),
            (End::Lost, _) => "the connection was lost".into(),
            _ => String::from_utf8_lossy(&complaints).trim().into(),
        };
        Err(Failure::Failed(format!("cannot {action} on {}: {why}", self.login)))
    }
}
