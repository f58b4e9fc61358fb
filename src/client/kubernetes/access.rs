//! Turns any client configuration into one kubeconfig that needs no other file.

use std::path::{Path, PathBuf};

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use jiff::Timestamp;
use serde_json::{Value, json};

use super::exec;
use super::oidc::{self, Origin};
use super::settings::{ApiOptions, Authentication, ClientSettings, Kubeconfig};
use crate::client::{aws, gcp};
use crate::engine::{Context, Level};
use crate::sdk::environment::{expand_home, is_on_path};
use crate::sdk::json::{fields, items_at, text_at};
use crate::sdk::{Error, Result};
use crate::topology::{Values, python};

const AUTHORITY: &str = "certificate-authority";
const CERTIFICATE: &str = "client-certificate";
const KEY: &str = "client-key";

/// One context of a kubeconfig, in that format's own terms.
#[derive(Default)]
pub(super) struct Access {
    pub context: String,
    pub namespace: Option<String>,
    cluster: Values,
    user: Values,
    /// The file in which renewed tokens are kept, if the user's entry came from one on this machine.
    origin: Option<Origin>,
}

/// What a client sends to say who it is.
pub(super) struct Credential {
    /// A kubeconfig's `user`, with nothing left to run or to read.
    pub user: Value,
    pub expires: Option<Timestamp>,
}

impl Access {
    /// Enough to tell where it leads.
    pub async fn without_tokens(context: &Context, settings: &ClientSettings) -> Result<Access> {
        let ClientSettings { kubeconfig, api, authentication, options } = settings;
        let files = match kubeconfig {
            Kubeconfig::None => vec![],
            Kubeconfig::Given { content, path } => vec![(path.clone(), parse(content)?)],
            Kubeconfig::Own(files) => {
                let read = |(path, text): &(PathBuf, String)| {
                    Ok((std::path::absolute(path).unwrap_or_default(), parse(&text.as_str().into())?))
                };
                files.iter().map(read).collect::<Result<_>>()?
            }
            Kubeconfig::Azure => {
                let account = authentication.azure_service_account.clone().unwrap_or_default();
                vec![(PathBuf::new(), parse(&super::azure::kubeconfig(context, &account).await?.into())?)]
            }
        };
        let mut access = match files.is_empty() {
            true => Access { context: "ctl".into(), ..Access::default() },
            false => Access::select(context, &files, options.context.as_deref()).await?,
        };
        if let Some(host) = api.host.as_ref().filter(|_| files.is_empty() || options.overrides_kubeconfig) {
            access.cluster.insert("server".into(), normalized(host).into());
        }
        Ok(access)
    }

    pub async fn of(context: &Context, settings: &ClientSettings) -> Result<Access> {
        let ClientSettings { kubeconfig, api, authentication, options } = settings;
        let mut access = Access::without_tokens(context, settings).await?;
        let has_kubeconfig = !matches!(kubeconfig, Kubeconfig::None);
        access.require_allowed(context, has_kubeconfig)?;
        if !has_kubeconfig || options.overrides_kubeconfig {
            access.take(context, api, authentication).await?;
        }
        access.pass_aws_keys(authentication);
        if let Some(token) = access.eks_token(context).await? {
            access.user.remove("exec");
            access.user.insert("token".into(), token.into());
        }
        if access.cluster.get("insecure-skip-tls-verify") == Some(&true.into()) {
            access.cluster.remove(&format!("{AUTHORITY}-data"));
            let warning = format!("the certificate of {} is not verified", access.server());
            context.say_once(Level::Warning, warning);
        }
        if let Some(config) = oidc_config(&access.user.clone().into()) {
            access.user["auth-provider"]["config"] = oidc::renewed(context, config, access.origin.as_ref()).await?;
        }
        context.mask().learn_fields(&access.user);
        Ok(access)
    }

    /// As in kubectl, a `tokenFile` beats a `token`, and any other credential an exec plugin.
    pub async fn credential(&self, context: &Context) -> Result<Credential> {
        let (mut user, mut expires) = (self.user.clone(), None);
        if let Some(Value::String(file)) = user.remove("tokenFile") {
            match std::fs::read_to_string(&file) {
                Ok(token) if !token.trim().is_empty() => _ = user.insert("token".into(), token.into()),
                _ if user.contains_key("token") => {}
                Ok(_) => return Err(Error::fatal(format!("the kubeconfig's `tokenFile`, {file}, is empty"))),
                Err(error) => {
                    return Err(
                        Error::fatal(format!("cannot read the kubeconfig's `tokenFile`, {file}")).because(error)
                    );
                }
            }
        }
        if let Some(config) = oidc_config(&self.user.clone().into()) {
            user.remove("auth-provider");
            user.insert("token".into(), config["id-token"].clone());
            expires = oidc::expiry(config);
        }
        let has_credential = ["token", "username", "client-certificate-data"].iter().any(|key| user.contains_key(*key));
        if let Some(plugin) = user.remove("exec").filter(|_| !has_credential) {
            let issued = exec::run(&plugin, &self.cluster).await?;
            expires = issued.expiration_timestamp;
            user.extend(issued.into_fields());
        }
        context.mask().learn_fields(&user);
        if let Some(Value::String(token)) = user.get_mut("token") {
            *token = token.trim().into();
        }
        Ok(Credential { user: user.into(), expires })
    }

    pub fn cluster(&self) -> Value {
        self.cluster.clone().into()
    }

    /// Keeps the OIDC tokens that a program has renewed in its `copy` of `kubeconfig`.
    pub fn keep_tokens_of(&self, context: &Context, copy: &Path) {
        let own = self.user.clone().into();
        let Some((origin, before)) = self.origin.as_ref().zip(oidc_config(&own)) else { return };
        let copy = std::fs::read(copy).ok().and_then(|bytes| serde_yaml::from_slice::<Value>(&bytes).ok());
        let copy = copy.unwrap_or_default();
        if let Some(now) = oidc_config(&copy["users"][0]["user"]).filter(|now| now["id-token"] != before["id-token"]) {
            origin.keep(context, now);
        }
    }

    /// As kubectl merges files: the first to name something wins.
    async fn select(context: &Context, files: &[(PathBuf, Value)], wanted: Option<&str>) -> Result<Access> {
        let current = files.iter().map(|(_, file)| text_at(file, "/current-context")).find(|name| !name.is_empty());
        let name = wanted.or(current).ok_or_else(|| Error::fatal("the kubeconfig has no current context"))?;
        let find = |section: &str, name: &str| {
            let found = files.iter().find_map(|(path, file)| {
                let entry = items_at(file, &format!("/{section}s")).iter().find(|entry| entry["name"] == name)?;
                Some((path.as_path(), fields(&entry[section])))
            });
            found.ok_or_else(|| Error::fatal(format!("the kubeconfig has no {section} `{name}`")))
        };
        let chosen = match find("context", name) {
            Ok((_, chosen)) => Value::from(chosen),
            Err(error) if context.kube_context().as_deref() == Some(name) => {
                return Err(error.advise("if it has another name here, give that with `--context`"));
            }
            Err(error) => return Err(error),
        };
        let (cluster_file, mut cluster) = find("cluster", text_at(&chosen, "/cluster"))?;
        let user_name = text_at(&chosen, "/user");
        let (user_file, mut user) =
            if user_name.is_empty() { (cluster_file, Values::new()) } else { find("user", user_name)? };
        let [cluster_folder, user_folder] = [cluster_file, user_file].map(|file| file.parent().unwrap_or(file));
        embed(context, &mut cluster, AUTHORITY, cluster_folder).await?;
        embed(context, &mut user, CERTIFICATE, user_folder).await?;
        embed(context, &mut user, KEY, user_folder).await?;
        let mut anchored = Value::from(user);
        for (pointer, is_searched) in [("/tokenFile", false), ("/exec/command", true)] {
            if let Some(Value::String(path)) = anchored.pointer_mut(pointer)
                && (!is_searched || path.contains('/'))
            {
                *path = user_folder.join(&*path).to_string_lossy().into();
            }
        }
        let namespace = chosen["namespace"].as_str().map(String::from);
        let origin = user_file.is_absolute().then(|| Origin { file: user_file.into(), user: user_name.into() });
        Ok(Access { context: name.into(), namespace, cluster, user: fields(&anchored), origin })
    }

    async fn take(&mut self, context: &Context, api: &ApiOptions, authentication: &Authentication) -> Result<()> {
        if api.verify_ssl.as_ref().is_some_and(is_off) {
            self.cluster.insert("insecure-skip-tls-verify".into(), true.into());
        }
        let token = match (&api.api_key, &authentication.gcp_service_account) {
            (Some(key), _) => Some(key.trim().to_string()),
            (None, Some(account)) => Some(gcp::access_token(context, account).await?),
            (None, None) => None,
        };
        if let Some(token) = token {
            self.user = Values::from_iter([("token".into(), token.into())]);
        }
        for (key, given) in [(AUTHORITY, &api.ssl_ca_cert), (CERTIFICATE, &api.cert_file), (KEY, &api.key_file)] {
            let Some(given) = given else { continue };
            let is_pem = |bytes: &Vec<u8>| bytes.starts_with(b"-----BEGIN");
            let pem = match STANDARD.decode(given.trim()).ok().filter(is_pem) {
                Some(decoded) => decoded,
                None if given.contains("-----BEGIN") => given.clone().into_bytes(),
                None => read_credential(context, given.as_ref()).await?,
            };
            let section = if key == AUTHORITY { &mut self.cluster } else { &mut self.user };
            section.insert(format!("{key}-data"), STANDARD.encode(pem).into());
        }
        Ok(())
    }

    fn pass_aws_keys(&mut self, given: &Authentication) {
        let Some(Value::Object(exec)) = self.user.get_mut("exec") else { return };
        let variables = [
            ("AWS_ACCESS_KEY_ID", &given.aws_access_key_id),
            ("AWS_SECRET_ACCESS_KEY", &given.aws_secret_access_key),
            ("AWS_DEFAULT_REGION", &given.aws_default_region),
        ];
        let added = variables.iter().filter_map(|(name, value)| Some(json!({"name": name, "value": value.as_ref()?})));
        let written = exec.get("env").and_then(Value::as_array).cloned().unwrap_or_default();
        exec.insert("env".into(), added.chain(written).collect());
    }

    /// A fresh token in place of one that ctl made earlier, or of an AWS program that is not installed.
    async fn eks_token(&self, context: &Context) -> Result<Option<String>> {
        let user = Value::from(self.user.clone());
        if let Some(token) = user["token"].as_str() {
            return Ok(aws::renew_token(context, &self.server(), token).await?);
        }
        let Some(command) = user["exec"]["command"].as_str().filter(|command| !is_on_path(command)) else {
            return Ok(None);
        };
        let arguments: Vec<_> = items_at(&user, "/exec/args").iter().map(python::display).collect();
        let variable = |entry: &Value| (text_at(entry, "/name").into(), text_at(entry, "/value").into());
        let variables = items_at(&user, "/exec/env").iter().map(variable).collect();
        Ok(aws::token_for_command(context, command, &arguments, &variables).await?)
    }

    pub fn server(&self) -> String {
        normalized(self.cluster.get("server").and_then(Value::as_str).unwrap_or_default())
    }

    pub fn kubeconfig(&self) -> Value {
        let name = &self.context;
        let namespace = self.namespace.as_deref().unwrap_or("default");
        json!({
            "apiVersion": "v1",
            "kind": "Config",
            "current-context": name,
            "contexts": [{"name": name, "context": {"cluster": name, "user": name, "namespace": namespace}}],
            "clusters": [{"name": name, "cluster": self.cluster}],
            "users": [{"name": name, "user": self.user}],
        })
    }
}

fn oidc_config(user: &Value) -> Option<&Value> {
    Some(&user["auth-provider"]["config"])
        .filter(|config| config.is_object() && user["auth-provider"]["name"] == "oidc")
}

/// One spelling for each server.
pub(super) fn normalized(server: &str) -> String {
    let server = server.trim();
    let full = if server.contains("://") { server.into() } else { format!("https://{server}") };
    url::Url::parse(&full).map_or(full, String::from).trim_end_matches('/').into()
}

fn is_off(flag: &Value) -> bool {
    *flag == false || flag.as_str().is_some_and(|word| word.trim().eq_ignore_ascii_case("false"))
}

/// The errors quote nothing of the text, which holds credentials.
fn parse(content: &Value) -> Result<Value> {
    let parsed = match content {
        Value::String(text) => crate::yaml::parse_value(text).ok(),
        other => Some(other.clone()),
    };
    let unreadable = || Error::fatal("the kubeconfig is not a mapping in YAML or JSON");
    parsed.filter(|parsed| parsed.is_object() || parsed.is_null()).ok_or_else(unreadable)
}

/// Puts a file's contents in place of its name.
async fn embed(context: &Context, section: &mut Values, key: &str, folder: &Path) -> Result<()> {
    section.retain(|_, value| !value.is_null() && value != "");
    // helm reads this too, and takes line breaks but not the spaces that YAML folds them into.
    if let Some(Value::String(data)) = section.get_mut(&format!("{key}-data")) {
        data.retain(|letter| !letter.is_whitespace());
    }
    if let Some(Value::String(path)) = section.remove(key)
        && !section.contains_key(&format!("{key}-data"))
    {
        let bytes = read_credential(context, &folder.join(path)).await?;
        section.insert(format!("{key}-data"), STANDARD.encode(bytes).into());
    }
    Ok(())
}

/// A relative path is looked for in the blueprint, then from the working directory.
pub(super) async fn read_credential(context: &Context, path: &Path) -> Result<Vec<u8>> {
    let path = &expand_home(path);
    if path.is_relative()
        && let Ok(bytes) = context.credential_file(&path.to_string_lossy()).await
    {
        return Ok(bytes.to_vec());
    }
    std::fs::read(path).map_err(|error| {
        Error::fatal(format!("cannot read `{}`, which the client configuration names", path.display())).because(error)
    })
}
