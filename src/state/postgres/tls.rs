//! TLS to PostgreSQL, with libpq's `sslmode`, `sslrootcert`, `sslcert`, `sslkey` and `sslsni`.

use std::path::{Path, PathBuf};

use tokio_postgres::config::SslMode;
use tokio_postgres_rustls::MakeRustlsConnect;

use super::options::{Options, in_home};
use crate::state::tls::{self, Authorities, ClientCertificate, NameCheck};

/// The TLS options of a connection.
pub(super) struct Tls {
    mode: String,
    root: Option<PathBuf>,
    certificate: Option<PathBuf>,
    key: Option<PathBuf>,
    sends_name: bool,
}

impl Tls {
    pub fn take_from(options: &mut Options) -> Tls {
        let mut file = |name, usual| {
            options.take(name).map(PathBuf::from).or_else(|| Some(in_home(usual)).filter(|path| path.exists()))
        };
        let root = file("sslrootcert", ".postgresql/root.crt");
        let certificate = file("sslcert", ".postgresql/postgresql.crt");
        let key = file("sslkey", ".postgresql/postgresql.key");
        let usual_mode = if root.as_deref().is_some_and(is_system) { "verify-full" } else { "prefer" };
        let mode = options.take("sslmode").unwrap_or(usual_mode.into());
        Tls { mode, root, certificate, key, sends_name: options.take("sslsni").is_none_or(|flag| flag == "1") }
    }

    pub fn mode(&self) -> Result<SslMode, String> {
        match self.mode.as_str() {
            "disable" => Ok(SslMode::Disable),
            "allow" | "prefer" => Ok(SslMode::Prefer),
            "require" | "verify-ca" | "verify-full" => Ok(SslMode::Require),
            other => Err(format!("`sslmode` is `{other}`, not disable, prefer, require, verify-ca or verify-full")),
        }
    }

    pub fn connector(&self) -> Result<MakeRustlsConnect, String> {
        let must_verify = self.mode.starts_with("verify");
        let authorities = match &self.root {
            _ if self.mode == "disable" => Authorities::Anyone,
            Some(root) if is_system(root) => Authorities::SystemAnd(Vec::new()),
            Some(root) if must_verify || root.exists() => {
                Authorities::Only(tls::certificates(&read(root)?).map_err(|why| unreadable(root, why))?)
            }
            None if must_verify => Authorities::SystemAnd(Vec::new()),
            _ => Authorities::Anyone,
        };
        let name_check = if self.mode == "verify-full" { NameCheck::CommonNameToo } else { NameCheck::None };
        let own = match self.certificate.as_ref().filter(|_| self.mode != "disable") {
            Some(file) => Some(ClientCertificate { chain: read(file)?, key: read(self.key.as_ref().unwrap_or(file))? }),
            None => None,
        };
        let mut config = tls::client_config(authorities, name_check, own.as_ref())?;
        config.alpn_protocols = vec![b"postgresql".into()];
        config.enable_sni = self.sends_name;
        Ok(MakeRustlsConnect::new(config))
    }
}

fn is_system(root: &Path) -> bool {
    root == Path::new("system")
}

fn read(file: &Path) -> Result<Vec<u8>, String> {
    std::fs::read(file).map_err(|error| unreadable(file, error))
}

fn unreadable(file: &Path, error: impl std::fmt::Display) -> String {
    format!("cannot read `{}`: {error}", file.display())
}
