//! Checks Signature Version 4 as AWS does, since moto does not.

use std::collections::BTreeMap;

use base64::Engine;
use sha2::{Digest, Sha256};

/// What a request claims about its signature.
pub struct Claim {
    pub key_id: String,
    pub region: String,
    pub service: String,
    scope: String,
    time: String,
    canonical: String,
    signature: String,
}

pub fn sha256(text: &str) -> String {
    hex(&Sha256::digest(text))
}

fn hex(bytes: &[u8]) -> String {
    bytes.iter().map(|byte| format!("{byte:02x}")).collect()
}

fn hmac(key: &[u8], text: &str) -> Vec<u8> {
    let padded = |mask: u8| (0..64).map(|at| key.get(at).unwrap_or(&0) ^ mask).collect::<Vec<u8>>();
    let inner = Sha256::new().chain_update(padded(0x36)).chain_update(text).finalize();
    Sha256::new().chain_update(padded(0x5c)).chain_update(inner).finalize().to_vec()
}

fn canonical(method: &str, path: &str, query: &str, headers: &[(&str, &str)], body: &str) -> String {
    let mut query: Vec<_> = query.split('&').filter(|pair| !pair.starts_with("X-Amz-Signature=")).collect();
    query.sort();
    let lines: String = headers.iter().map(|(name, value)| format!("{name}:{value}\n")).collect();
    let names = headers.iter().map(|(name, _)| *name).collect::<Vec<_>>().join(";");
    let path = path.replace('%', "%25");
    format!("{method}\n{path}\n{}\n{lines}\n{names}\n{}", query.join("&"), sha256(body))
}

impl Claim {
    fn new(credential: &str, time: &str, canonical: String, signature: &str) -> Claim {
        let (key_id, scope) = credential.split_once('/').unwrap();
        let [key_id, region, service, scope, time, signature] =
            [key_id, scope.split('/').nth(1).unwrap(), scope.split('/').nth(2).unwrap(), scope, time, signature]
                .map(String::from);
        Claim { key_id, region, service, scope, time, canonical, signature }
    }

    pub fn of_request(method: &str, uri: &http::Uri, headers: &http::HeaderMap, body: &str) -> Claim {
        let header = |name: &str| headers[name].to_str().unwrap();
        let part = |name| header("authorization").split([' ', ',']).find_map(|part| part.strip_prefix(name)).unwrap();
        let signed: Vec<_> = part("SignedHeaders=").split(';').map(|name| (name, header(name))).collect();
        let canonical = canonical(method, uri.path(), uri.query().unwrap_or(""), &signed, body);
        Claim::new(part("Credential="), header("x-amz-date"), canonical, part("Signature="))
    }

    /// `None` if it is not an EKS token.
    pub fn of_token(token: &str, cluster: &str) -> Option<Claim> {
        let url = url::Url::parse(&url_in(token)?).unwrap();
        let query: BTreeMap<_, _> = url.query_pairs().collect();
        let headers = [("host", url.host_str().unwrap()), ("x-k8s-aws-id", cluster)];
        let canonical = canonical("GET", "/", url.query().unwrap(), &headers, "");
        Some(Claim::new(&query["X-Amz-Credential"], &query["X-Amz-Date"], canonical, &query["X-Amz-Signature"]))
    }

    pub fn is_signed_with(&self, secret: &str) -> bool {
        let key = self.scope.split('/').fold(format!("AWS4{secret}").into_bytes(), |key, part| hmac(&key, part));
        let text = format!("AWS4-HMAC-SHA256\n{}\n{}\n{}", self.time, self.scope, sha256(&self.canonical));
        hex(&hmac(&key, &text)) == self.signature
    }
}

pub fn url_in(token: &str) -> Option<String> {
    let url = base64::engine::general_purpose::URL_SAFE_NO_PAD.decode(token.strip_prefix("k8s-aws-v1.")?);
    Some(String::from_utf8(url.unwrap()).unwrap())
}
