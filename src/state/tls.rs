//! Which servers a TLS client trusts, and how it shows who it is. The store is the lowest layer that connects to one.

use std::sync::{Arc, LazyLock};

use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::client::{verify_server_cert_signed_by_trust_anchor, verify_server_name};
use rustls::crypto::{WebPkiSupportedAlgorithms, verify_tls12_signature, verify_tls13_signature};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer, ServerName, UnixTime};
use rustls::server::ParsedCertificate;
use rustls::sign::{CertifiedKey, SingleCertAndKey};
use rustls::{CertificateError, ClientConfig, DigitallySignedStruct, RootCertStore, SignatureScheme};
use x509_cert::der::Decode;
use x509_cert::der::oid::db::{rfc4519, rfc5280};
use x509_cert::ext::pkix::name::GeneralName;
use x509_cert::ext::pkix::{ExtendedKeyUsage, SubjectAltName};

/// Reading them takes time that most runs need not spend. `SSL_CERT_FILE` and `SSL_CERT_DIR` take their place.
static SYSTEM: LazyLock<Vec<Certificate>> = LazyLock::new(|| rustls_native_certs::load_native_certs().certs);

pub(crate) type Certificate = CertificateDer<'static>;

/// Who may vouch for a server.
#[derive(Debug)]
pub(crate) enum Authorities {
    /// The connection is encrypted without asking who the server is.
    Anyone,
    Only(Vec<Certificate>),
    SystemAnd(Vec<Certificate>),
}

/// Where a server's certificate must have the host's name.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum NameCheck {
    None,
    /// As Go, and so kubectl, demands.
    AlternativeNames,
    /// As curl and libpq allow, if it has no alternative name of that kind.
    CommonNameToo,
}

/// A client's certificates and key, both PEM. They may be one text.
pub(crate) struct ClientCertificate {
    pub chain: Vec<u8>,
    pub key: Vec<u8>,
}

pub(crate) fn certificates(pem: &[u8]) -> Result<Vec<Certificate>, String> {
    match CertificateDer::pem_slice_iter(pem).collect::<Result<Vec<_>, _>>() {
        Ok(found) if found.is_empty() => Err("it holds no certificate in PEM form".into()),
        found => found.map_err(|error| error.to_string()),
    }
}

pub(crate) fn client_config(
    authorities: Authorities,
    name_check: NameCheck,
    own: Option<&ClientCertificate>,
) -> Result<ClientConfig, String> {
    let provider = Arc::new(rustls::crypto::aws_lc_rs::default_provider());
    let verifier = Verifier { authorities, name_check, algorithms: provider.signature_verification_algorithms };
    let builder = ClientConfig::builder_with_provider(provider.clone()).with_safe_default_protocol_versions();
    let builder = builder.map_err(|error| error.to_string())?;
    let builder = builder.dangerous().with_custom_certificate_verifier(Arc::new(verifier));
    let Some(own) = own else { return Ok(builder.with_no_client_auth()) };
    let chain = certificates(&own.chain).map_err(|why| format!("the client certificate cannot be used: {why}"))?;
    let key =
        PrivateKeyDer::from_pem_slice(&own.key).ok().and_then(|key| provider.key_provider.load_private_key(key).ok());
    let key =
        key.ok_or("the client's key is not an unencrypted PEM key: ECDSA, Ed25519, or RSA of 2048 bits or more")?;
    // The certificate is the server's to judge. Parsing it here would refuse X.509 version 1.
    Ok(builder.with_client_cert_resolver(Arc::new(SingleCertAndKey::from(CertifiedKey::new(chain, key)))))
}

#[derive(Debug)]
struct Verifier {
    authorities: Authorities,
    name_check: NameCheck,
    algorithms: WebPkiSupportedAlgorithms,
}

impl Verifier {
    /// A signature by a key that nobody vouches for proves little, and only one of version 3 can be checked.
    fn skips_signature(&self, certificate: &CertificateDer<'_>) -> bool {
        matches!(self.authorities, Authorities::Anyone) && ParsedCertificate::try_from(certificate).is_err()
    }
}

/// For a server's own certificate that is trusted as it is. It would not pass as a chain if it calls itself an authority.
fn check_listed(certificate: &[u8], now: UnixTime) -> Result<(), CertificateError> {
    let fields =
        x509_cert::Certificate::from_der(certificate).map_err(|_| CertificateError::BadEncoding)?.tbs_certificate;
    if now.as_secs() < fields.validity.not_before.to_unix_duration().as_secs() {
        return Err(CertificateError::NotValidYet);
    }
    if now.as_secs() > fields.validity.not_after.to_unix_duration().as_secs() {
        return Err(CertificateError::Expired);
    }
    let serves = |usage: &_| [rfc5280::ID_KP_SERVER_AUTH, rfc5280::ANY_EXTENDED_KEY_USAGE].contains(usage);
    match fields.get::<ExtendedKeyUsage>().map_err(|_| CertificateError::BadEncoding)? {
        Some((_, usages)) if !usages.0.iter().any(serves) => Err(CertificateError::InvalidPurpose),
        _ => Ok(()),
    }
}

fn has_only_common_name(certificate: &[u8], host: &ServerName<'_>) -> Option<bool> {
    let fields = x509_cert::Certificate::from_der(certificate).ok()?.tbs_certificate;
    let is_of_its_kind = |name: &GeneralName| match host {
        ServerName::IpAddress(_) => matches!(name, GeneralName::IpAddress(_)),
        _ => matches!(name, GeneralName::DnsName(_)),
    };
    if fields.get::<SubjectAltName>().ok()?.is_some_and(|(_, names)| names.0.iter().any(is_of_its_kind)) {
        return Some(false);
    }
    let common = fields.subject.0.iter().flat_map(|part| part.0.iter()).find(|field| field.oid == rfc4519::CN)?;
    Some(common.value.value().eq_ignore_ascii_case(host.to_str().as_bytes()))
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
        let trusted: Vec<_> = match &self.authorities {
            Authorities::Anyone => return Ok(ServerCertVerified::assertion()),
            Authorities::Only(given) => given.iter().collect(),
            Authorities::SystemAnd(given) => given.iter().chain(&*SYSTEM).collect(),
        };
        let parsed = ParsedCertificate::try_from(certificate)?;
        if trusted.iter().any(|one| one[..] == certificate[..]) {
            check_listed(certificate, now)?;
        } else {
            let mut roots = RootCertStore::empty();
            roots.add_parsable_certificates(trusted.into_iter().cloned());
            verify_server_cert_signed_by_trust_anchor(&parsed, &roots, intermediates, now, self.algorithms.all)?;
        }
        match self.name_check {
            NameCheck::None => {}
            NameCheck::CommonNameToo if has_only_common_name(certificate, name) == Some(true) => {}
            _ => verify_server_name(&parsed, name)?,
        }
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        if self.skips_signature(certificate) {
            return Ok(HandshakeSignatureValid::assertion());
        }
        verify_tls12_signature(message, certificate, signature, &self.algorithms)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        if self.skips_signature(certificate) {
            return Ok(HandshakeSignatureValid::assertion());
        }
        verify_tls13_signature(message, certificate, signature, &self.algorithms)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.algorithms.supported_schemes()
    }
}
