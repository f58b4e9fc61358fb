//! Fetches an AKS cluster's kubeconfig with an Azure service principal or user.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde_json::Value;

use crate::engine::{Context, Mapped, explain};
use crate::sdk::encoding::escape;
use crate::sdk::json::text_at;
use crate::sdk::{Error, Result};

/// The sign-in and management endpoints.
const PUBLIC: [&str; 2] = ["https://login.microsoftonline.com", "https://management.azure.com"];
const CHINA: [&str; 2] = ["https://login.chinacloudapi.cn", "https://management.chinacloudapi.cn"];
/// The application that Azure provides for signing in with a password from a command line.
const PUBLIC_CLIENT: &str = "04b07795-8ddb-461a-bbee-02f9e1bf7b46";

/// A key of the account, or the `AZURE_*` entry for it in its `environment_variables`.
fn setting<'a>(account: &'a Value, key: &str) -> Option<&'a str> {
    let variable = &account["environment_variables"][format!("AZURE_{}", key.to_uppercase())];
    [&account[key], variable].into_iter().filter_map(Value::as_str).find(|value| !value.is_empty())
}

pub(super) fn is_given(account: &Value) -> bool {
    setting(account, "subscription_id").is_some()
}

pub(super) async fn kubeconfig(context: &Context, account: &Value) -> Result<String> {
    let get = |key| setting(account, key);
    let need = |key| get(key).ok_or_else(|| Error::fatal(format!("`azure_service_account` needs `{key}`")));
    let [login, management] = if account["china"] == true { CHINA } else { PUBLIC };
    let authority = std::env::var("AZURE_AUTHORITY_HOST").ok();
    let login = get("endpoints_active_directory").or(get("authority_host")).or(authority.as_deref()).unwrap_or(login);
    let management = get("endpoints_resource_manager").unwrap_or(management).trim_end_matches('/');
    let cluster = format!(
        "{management}/subscriptions/{}/resourceGroups/{}/providers/Microsoft.ContainerService/managedClusters/{}",
        escape(need("subscription_id")?),
        escape(need("resource_group_name")?),
        escape(need("cluster_name")?)
    );

    let scope = format!("{management}/.default");
    let (tenant, grant, client, proof) = match (get("client_secret"), get("username")) {
        (None, Some(user)) => {
            let proof = vec![("username", user), ("password", need("password")?)];
            (get("tenant_id").unwrap_or("organizations"), "password", get("client_id").unwrap_or(PUBLIC_CLIENT), proof)
        }
        _ => (
            need("tenant_id")?,
            "client_credentials",
            need("client_id")?,
            vec![("client_secret", need("client_secret")?)],
        ),
    };
    let form = [vec![("grant_type", grant), ("client_id", client), ("scope", scope.as_str())], proof].concat();
    let url = format!("{}/{}/oauth2/v2.0/token", login.trim_end_matches('/'), escape(tenant));
    let signed_in = post(context, "sign in to Azure", &url, |request| request.form(&form)).await?;
    let token = text_at(&signed_in, "/access_token");
    context.mask().learn(token);

    let url = format!("{cluster}/listClusterUserCredential?api-version=2024-02-01");
    let authorize = |request: reqwest::RequestBuilder| request.bearer_auth(token).header("content-length", "0");
    let listed = post(context, "get the AKS cluster's credentials", &url, authorize).await?;
    let decoded = STANDARD.decode(text_at(&listed, "/kubeconfigs/0/value")).ok().filter(|bytes| !bytes.is_empty());
    decoded
        .and_then(|bytes| crate::yaml::decode(&bytes))
        .ok_or_else(|| Error::fatal("Azure gave no kubeconfig for the cluster"))
}

async fn post(
    context: &Context,
    purpose: &str,
    url: &str,
    complete: impl FnOnce(reqwest::RequestBuilder) -> reqwest::RequestBuilder,
) -> Result<Value> {
    let Mapped::Url(url) = context.remote().locate(url) else {
        return Err(
            Error::fatal(format!("cannot {purpose}")).because(format!("`{url}` does not lead to an HTTP address"))
        );
    };
    tracing::debug!("POST {url}");
    let sent = complete(context.remote().client()?.post(url)).send().await;
    let response = sent.map_err(|error| Error::transient(format!("cannot {purpose}")).because(explain(&error)))?;
    let status = response.status();
    let answer: Value = response.json().await.unwrap_or_default();
    if status.is_success() {
        return Ok(answer);
    }
    let reason = [text_at(&answer, "/error_description"), text_at(&answer, "/error/message")].concat();
    let message = format!("cannot {purpose} ({status})");
    let is_passing = status.is_server_error() || status == 429;
    let error = if is_passing { Error::transient(message) } else { Error::fatal(message) };
    Err(error.because(reason))
}
