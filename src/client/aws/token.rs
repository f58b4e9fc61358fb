//! EKS tokens. One lasts 15 minutes, so a stored one is only a pointer to the node that can sign another.

use std::collections::{BTreeMap, HashMap};
use std::sync::Mutex;
use std::time::{Duration, Instant, SystemTime};

use aws_credential_types::Credentials;
use aws_sigv4::http_request::{SignableBody, SignableRequest, SignatureLocation, SigningSettings};
use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use serde_json::{Value, json};

use super::client::Signer;
use super::{Client, Config, Service};
use crate::engine::{NodeInstance, Result, Session, lock};
use crate::sdk::encoding::escape;

pub const TOKEN_PREFIX: &str = "k8s-aws-v1.";
/// A run reuses a token for this long, so that its Kubernetes clients are reused too.
const REUSED_FOR: Duration = Duration::from_secs(3 * 60);
/// The note with the ids of the access keys that have signed a node's earlier tokens.
const FORMER_SIGNERS: &str = "eks_signers";

/// A presigned request for the caller's identity, which the cluster sends on to STS.
pub fn sign_token(credentials: &Credentials, region: &str, cluster: &str, time: SystemTime) -> Result<String> {
    let url = format!("https://{}/?Action=GetCallerIdentity&Version=2011-06-15", Service::Sts.host(region));
    let mut settings = SigningSettings::default();
    (settings.signature_location, settings.expires_in) =
        (SignatureLocation::QueryParams, Some(Duration::from_secs(60)));
    let request = SignableRequest::new("GET", &url, [("x-k8s-aws-id", cluster)].into_iter(), SignableBody::empty());
    let signer = Signer { credentials, service: Service::Sts, region, time };
    let mut parameters = signer.sign(request, settings)?.into_parts().1;
    parameters.sort_by_key(|(name, _)| (*name == "X-Amz-Signature", *name));
    let url = parameters.iter().fold(url.clone(), |url, (name, value)| format!("{url}&{name}={}", escape(value)));
    Ok(format!("{TOKEN_PREFIX}{}", URL_SAFE_NO_PAD.encode(url)))
}

async fn new_token(session: &Session, client: &Client, cluster: &str) -> Result<String> {
    let token = sign_token(&client.credentials().await?, client.region(), cluster, SystemTime::now())?;
    session.mask().learn(&token);
    Ok(token)
}

/// Stores the runtime property `kubeconf`, with a new token. `cluster` is as DescribeCluster gives it.
pub async fn issue_kubeconfig(instance: &NodeInstance, cluster: &Value) -> Result<()> {
    let (session, mut config) = (instance.session(), Config::of(instance)?);
    config.region = config.region.or_else(|| Some(cluster["arn"].as_str()?.split(':').nth(3)?.into()));
    let client = Client::new(session, config).await?;
    let token = new_token(session, &client, cluster["name"].as_str().unwrap_or_default()).await?;
    instance.set_note(FORMER_SIGNERS, Some(signers(instance).into()))?;
    let authority = &cluster["certificateAuthority"]["data"];
    let kubeconfig = json!({
        "apiVersion": "v1",
        "kind": "Config",
        "preferences": {},
        "current-context": "aws",
        "clusters": [{
            "name": "kubernetes",
            "cluster": {"server": cluster["endpoint"], "certificate-authority-data": authority},
        }],
        "contexts": [{"name": "aws", "context": {"cluster": "kubernetes", "user": "aws"}}],
        "users": [{"name": "aws", "user": {"token": token}}],
    });
    instance.set_runtime_property("kubeconf", kubeconfig)
}

/// A new token in place of one that a cluster node issued, in any deployment, signed with that node's newest keys.
/// `None` for any other token, and for a server that is not that cluster.
pub async fn renew_token(session: &Session, server: &str, token: &str) -> Result<Option<String>> {
    let Some((key_id, region)) = signer_of(token) else { return Ok(None) };
    reused(session, format!("{server} {key_id}"), async {
        let issued = |instance: &NodeInstance| {
            let own = stored(instance, "/clusters/0/cluster/server").unwrap_or_default();
            own.trim_end_matches('/').eq_ignore_ascii_case(server.trim_end_matches('/'))
                && signers(instance).contains(&key_id)
        };
        let mut issuer = session.instances().into_iter().find(issued);
        for summary in if issuer.is_none() { session.deployments.summaries()? } else { vec![] } {
            if issuer.is_none() && summary.id != *session.deployment_id() {
                issuer = session.instances_of(&summary.id)?.into_iter().find(issued);
            }
        }
        let Some(issuer) = issuer else { return Ok(None) };
        let Some(Value::String(cluster)) = issuer.runtime_properties().remove("aws_resource_id") else {
            return Ok(None);
        };
        let client = Client::new(session, Config { region: Some(region), ..Config::of(&issuer)? }).await?;
        Ok(Some(new_token(session, &client, &cluster).await?))
    })
    .await
}

/// The token that `aws eks get-token` or `aws-iam-authenticator token` would print. `None` for any other command.
pub async fn token_for_command(
    session: &Session,
    command: &str,
    args: &[String],
    env: &BTreeMap<String, String>,
) -> Result<Option<String>> {
    let words: Vec<_> = args.iter().flat_map(|word| word.splitn(2, '=')).collect();
    let makes_token = match command.rsplit('/').next() {
        Some("aws") => words.contains(&"eks") && words.contains(&"get-token"),
        Some("aws-iam-authenticator") => words.contains(&"token"),
        _ => false,
    };
    let option =
        |names: &[&str]| words.iter().skip_while(|word| !names.contains(word)).nth(1).map(|word| word.to_string());
    if !makes_token {
        return Ok(None);
    }
    let Some(cluster) = option(&["--cluster-name", "--cluster-id", "-i"]) else { return Ok(None) };
    let variable = |name: &str| env.get(name).cloned();
    let mut config =
        Config::from_settings(&env.iter().map(|(name, text)| (name.to_lowercase(), json!(text))).collect())?;
    config.region = option(&["--region"]).or_else(|| variable("AWS_REGION")).or_else(|| variable("AWS_DEFAULT_REGION"));
    config.role = option(&["--role-arn", "--role", "-r"]);
    config.profile = option(&["--profile"]).or_else(|| variable("AWS_PROFILE"));
    reused(session, format!("{args:?} {env:?}"), async {
        Ok(Some(new_token(session, &Client::new(session, config).await?, &cluster).await?))
    })
    .await
}

/// The tokens that this run has made, and when.
#[derive(Default)]
struct Recent(Mutex<HashMap<String, (Instant, String)>>);

async fn reused(
    session: &Session,
    key: String,
    make: impl Future<Output = Result<Option<String>>>,
) -> Result<Option<String>> {
    let recent = session.cache::<Recent>();
    if let Some((_, token)) = lock(&recent.0).get(&key).filter(|(made, _)| made.elapsed() < REUSED_FOR) {
        return Ok(Some(token.clone()));
    }
    let token = make.await?;
    lock(&recent.0).extend(token.clone().map(|token| (key, (Instant::now(), token))));
    Ok(token)
}

fn stored(instance: &NodeInstance, pointer: &str) -> Option<String> {
    Some(instance.record().runtime_properties.get("kubeconf")?.pointer(pointer)?.as_str()?.into())
}

/// The ids of the access keys that have signed the node's tokens.
fn signers(instance: &NodeInstance) -> Vec<String> {
    let former = instance.note(FORMER_SIGNERS).and_then(|note| serde_json::from_value(note).ok());
    let mut signers: Vec<String> = former.unwrap_or_default();
    let current = stored(instance, "/users/0/user/token").and_then(|token| signer_of(&token));
    signers.extend(current.map(|(key_id, _)| key_id).filter(|key_id| !signers.contains(key_id)));
    signers
}

/// The access key id and the region that an EKS token was signed with.
fn signer_of(token: &str) -> Option<(String, String)> {
    let url = URL_SAFE_NO_PAD.decode(token.strip_prefix(TOKEN_PREFIX)?).ok()?;
    let (_, scope) = url::form_urlencoded::parse(&url).find(|(name, _)| name == "X-Amz-Credential")?;
    let mut parts = scope.split('/').map(String::from);
    parts.next().zip(parts.nth(1))
}
