//! TLS to PostgreSQL, with libpq's `sslmode`, `sslrootcert`, `sslcert` and `sslkey`.

use std::collections::HashMap;
use std::sync::Arc;

use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::client::{verify_server_cert_signed_by_trust_anchor, verify_server_name};
use rustls::crypto::{WebPkiSupportedAlgorithms, verify_tls12_signature, verify_tls13_signature};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer, ServerName, UnixTime};
use rustls::server::ParsedCertificate;
use rustls::{ClientConfig, DigitallySignedStruct, RootCertStore, SignatureScheme};
use tokio_postgres::config::SslMode;
use tokio_postgres_rustls::MakeRustlsConnect;

const OPTIONS: [&str; 4] = ["sslmode", "sslrootcert", "sslcert", "sslkey"];

/// The TLS options of a connection, by their names in a URL.
pub(super) struct Tls(HashMap<&'static str, String>);

impl Tls {
    pub fn from_environment() -> Tls {
        let variable = |name: &'static str| Some((name, std::env::var(format!("PG{}", name.to_uppercase())).ok()?));
        Tls(OPTIONS.into_iter().filter_map(variable).collect())
    }

    /// False if the URL's option is not about TLS.
    pub fn take(&mut self, name: &str, value: &str) -> bool {
        OPTIONS.into_iter().find(|known| *known == name).map(|known| self.0.insert(known, value.into())).is_some()
    }

    fn option(&self, name: &str) -> Option<&str> {
        self.0.get(name).map(String::as_str).filter(|value| !value.is_empty())
    }

    fn mode_name(&self) -> &str {
        let trusts_system = self.option("sslrootcert") == Some("system");
        self.option("sslmode").unwrap_or(if trusts_system { "verify-full" } else { "prefer" })
    }

    pub fn mode(&self) -> Result<SslMode, String> {
        match self.mode_name() {
            "disable" => Ok(SslMode::Disable),
            "allow" | "prefer" => Ok(SslMode::Prefer),
            "require" | "verify-ca" | "verify-full" => Ok(SslMode::Require),
            other => Err(format!("`sslmode` is `{other}`, not disable, prefer, require, verify-ca or verify-full")),
        }
    }

    pub fn connector(&self) -> Result<MakeRustlsConnect, String> {
        let trusted = match (self.option("sslrootcert"), self.mode_name().starts_with("verify")) {
            (Some("system"), _) | (None, true) => Some(rustls_native_certs::load_native_certs().certs),
            (Some(file), _) => Some(certificates(file)?),
            (None, false) => None,
        };
        let provider = rustls::crypto::aws_lc_rs::default_provider();
        let algorithms = provider.signature_verification_algorithms;
        let builder = ClientConfig::builder_with_provider(provider.into()).with_safe_default_protocol_versions();
        let builder = builder.map_err(|error| error.to_string())?;
        let verifier = Verifier { trusted, checks_name: self.mode_name() == "verify-full", algorithms };
        let builder = builder.dangerous().with_custom_certificate_verifier(Arc::new(verifier));
        let mut config = match self.option("sslcert") {
            None => builder.with_no_client_auth(),
            Some(file) => {
                let key_file = self.option("sslkey").unwrap_or(file);
                let key = PrivateKeyDer::from_pem_file(key_file).map_err(|error| unreadable(key_file, error))?;
                builder.with_client_auth_cert(certificates(file)?, key).map_err(|error| unreadable(file, error))?
            }
        };
        config.alpn_protocols = vec![b"postgresql".into()];
        Ok(MakeRustlsConnect::new(config))
    }
}

fn unreadable(file: &str, error: impl std::fmt::Display) -> String {
    format!("cannot read `{file}`: {error}")
}

fn certificates(file: &str) -> Result<Vec<CertificateDer<'static>>, String> {
    CertificateDer::pem_file_iter(file).and_then(Iterator::collect).map_err(|error| unreadable(file, error))
}

/// Checks a server's certificate as strictly as `sslmode` says.
#[derive(Debug)]
struct Verifier {
    /// `None` encrypts without asking who the server is, as `prefer` and `require` do.
    trusted: Option<Vec<CertificateDer<'static>>>,
    checks_name: bool,
    algorithms: WebPkiSupportedAlgorithms,
}

impl ServerCertVerifier for Verifier {
    fn verify_server_cert(
        &self,
        certificate: &CertificateDer<'_>,
        intermediates: &[CertificateDer<'_>],
        name: &ServerName<'_>,
        _ocsp_response: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, rustls::Error> {
        let parsed = ParsedCertificate::try_from(certificate)?;
        // A self-signed server is trusted by listing its own certificate, which would not pass as a chain.
        if let Some(trusted) = self.trusted.as_ref().filter(|trusted| trusted.iter().all(|one| one != certificate)) {
            let mut roots = RootCertStore::empty();
            roots.add_parsable_certificates(trusted.iter().cloned());
            verify_server_cert_signed_by_trust_anchor(&parsed, &roots, intermediates, now, self.algorithms.all)?;
        }
        if self.checks_name {
            verify_server_name(&parsed, name)?;
        }
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        verify_tls12_signature(message, certificate, signature, &self.algorithms)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        verify_tls13_signature(message, certificate, signature, &self.algorithms)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.algorithms.supported_schemes()
    }
}
