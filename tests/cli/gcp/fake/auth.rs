//! The token endpoint.

use std::collections::HashMap;
use std::process::Command;
use std::sync::LazyLock;

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use serde_json::{Value, json};

use super::Call;

const SCOPE: &str = "https://www.googleapis.com/auth/cloud-platform";

pub fn private_key() -> &'static str {
    static KEY: LazyLock<String> = LazyLock::new(|| {
        let made = Command::new("openssl").args(["genpkey", "-algorithm", "RSA"]).output().unwrap();
        assert!(made.status.success(), "{made:?}");
        String::from_utf8(made.stdout).unwrap()
    });
    &KEY
}

fn is_valid(assertion: &str) -> bool {
    let (signed, signature) = assertion.rsplit_once('.').unwrap();
    let claims = URL_SAFE_NO_PAD.decode(signed.split_once('.').unwrap().1).unwrap();
    let claims: Value = serde_json::from_slice(&claims).unwrap();
    let folder = tempfile::tempdir().unwrap();
    let signature = URL_SAFE_NO_PAD.decode(signature).unwrap();
    for (name, bytes) in [("key", private_key().as_bytes()), ("signature", &signature), ("signed", signed.as_bytes())] {
        std::fs::write(folder.path().join(name), bytes).unwrap();
    }
    let verify = ["dgst", "-sha256", "-prverify", "key", "-signature", "signature", "signed"];
    let lifetime = claims["exp"].as_i64().unwrap() - claims["iat"].as_i64().unwrap();
    Command::new("openssl").args(verify).current_dir(folder.path()).output().unwrap().status.success()
        && claims["iss"].as_str().unwrap().starts_with("deployer@")
        && claims["scope"].as_str().unwrap().split(' ').any(|scope| scope == SCOPE)
        && (1..=3600).contains(&lifetime)
}

pub fn exchange(call: &Call, token: &str) -> (u16, Value) {
    let form: HashMap<_, _> = url::form_urlencoded::parse(&call.bytes).into_owned().collect();
    let is_granted = match form.get("grant_type").map(String::as_str) {
        Some("urn:ietf:params:oauth:grant-type:jwt-bearer") => is_valid(&form["assertion"]),
        Some("refresh_token") => form["refresh_token"] == "a-refresh-token",
        // The method `token` of the Security Token Service.
        Some("urn:ietf:params:oauth:grant-type:token-exchange") => {
            form["subject_token"] == "a-proof-from-ci"
                && form["audience"].starts_with("//iam.googleapis.com/")
                && form["requested_token_type"] == "urn:ietf:params:oauth:token-type:access_token"
                && form["scope"].contains(SCOPE)
        }
        _ => call.path.starts_with("/computeMetadata/") && call.headers["metadata-flavor"] == "Google",
    };
    match is_granted {
        true => (200, json!({"access_token": token, "expires_in": 3599, "token_type": "Bearer"})),
        false => (400, json!({"error": "invalid_grant", "error_description": "no such account"})),
    }
}

/// The method `generateAccessToken` of the IAM Credentials API. Only the account `deployer` lets others act as it.
pub fn impersonate(call: &Call, token: &str) -> (u16, Value) {
    let is_signed_in = call.headers.get("authorization").is_some_and(|given| *given == format!("Bearer {token}"));
    match is_signed_in && call.path.contains("/serviceAccounts/deployer@") && call.body["scope"][0] == SCOPE {
        true => (200, json!({"accessToken": token, "expireTime": "2100-01-01T00:00:00Z"})),
        false => {
            (403, json!({"error": {"code": 403, "message": "Permission 'iam.serviceAccounts.getAccessToken' denied"}}))
        }
    }
}
