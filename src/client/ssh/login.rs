//! Where to connect, as whom and by what route: the blueprint's settings, completed from `~/.ssh/config`.

use std::fmt;
use std::time::Duration;

use futures::future::BoxFuture;
use serde_json::Value;

use super::SshSettings;
use super::algorithms::Algorithms;
use super::config::{Config, Proxy, USUAL_PORT, local_user};
use super::credentials::{self, Credential};
use crate::engine::{Context, Failure, Level, Result};
use crate::sdk::environment::expand_home;
use crate::sdk::process::quote;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
const MOST_GATEWAYS: usize = 8;

#[derive(Clone, PartialEq)]
pub(super) struct Login {
    pub host: String,
    pub port: u16,
    pub user: String,
    /// To be tried in order.
    pub credentials: Vec<Credential>,
    pub route: Route,
    pub connect_timeout: Duration,
    pub forwards_agent: bool,
    pub algorithms: Algorithms,
    /// For a jump host whose user nobody names: the user to try if `user` is refused.
    pub other_user: Option<String>,
}

#[derive(Clone, PartialEq)]
pub(super) enum Route {
    Direct,
    Gateway(Box<Login>),
    /// A local shell command whose input and output lead to the host.
    Command(String),
}

/// Where a host's name comes from.
#[derive(Clone, Copy, PartialEq)]
enum NamedBy {
    Blueprint,
    Config,
}

impl fmt::Display for Login {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}@{}", self.user, self.address())
    }
}

fn refuse<T>(message: impl Into<String>) -> Result<T> {
    Err(Failure::Fatal(message.into()))
}

/// `[ssh://][USER@]HOST[:PORT]`. An IPv6 address needs brackets only if a port follows.
fn split(address: &str) -> Option<(Option<&str>, &str, Option<u16>)> {
    let address = address.strip_prefix("ssh://").map_or(address, |rest| rest.trim_end_matches('/'));
    let (user, place) = address.rsplit_once('@').map_or((None, address), |(user, place)| (Some(user), place));
    let (host, port) = match place.rsplit_once(':') {
        Some((host, port)) if !host.contains(':') || host.ends_with(']') => (host, Some(port.parse().ok()?)),
        _ => (place, None),
    };
    let host = host.trim_matches(['[', ']']);
    let is_name = host.chars().all(|c| c.is_ascii_alphanumeric() || ".-_:%".contains(c));
    (is_name && !host.is_empty() && !host.starts_with('-')).then_some((user, host, port))
}

impl Login {
    pub fn address(&self) -> String {
        let Login { host, port, .. } = self;
        if host.contains(':') { format!("[{host}]:{port}") } else { format!("{host}:{port}") }
    }

    pub async fn resolve(context: &Context, settings: &SshSettings) -> Result<Login> {
        Login::resolve_hop(context, settings.clone(), NamedBy::Blueprint, &[]).await
    }

    /// `behind` are the hosts that this one is the gateway to, the nearest last.
    fn resolve_hop<'a>(
        context: &'a Context,
        settings: SshSettings,
        named_by: NamedBy,
        behind: &'a [Login],
    ) -> BoxFuture<'a, Result<Login>> {
        Box::pin(async move {
            let address = settings.host.as_deref().unwrap_or_default().trim();
            let Some((user, alias, port)) = split(address) else {
                return refuse(format!("`{address}` is not a host; expected HOST or HOST:PORT"));
            };
            let user = user.or(settings.user.as_deref());
            let config = Config::of(alias, user, &settings)?;
            let target = behind.last();
            // OpenSSH enters a jump host as the local user. Blueprints count on the user of the host behind it.
            let (user, other_user) = match (user.or(config.get("user")), target) {
                (Some(user), _) => (user.to_string(), None),
                (None, Some(target)) if target.user == local_user() => (local_user(), None),
                (None, Some(target)) if named_by == NamedBy::Config => (local_user(), Some(target.user.clone())),
                (None, Some(target)) => (target.user.clone(), Some(local_user())),
                (None, None) => return refuse(format!("there is no `user` to log in to {alias} as")),
            };
            let timeout = settings.connect_timeout.or_else(|| config.get("connecttimeout")?.parse().ok());
            let timeout = timeout.and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
            let mut login = Login {
                host: config.host(),
                port: port.or(settings.port).or(config.port()).unwrap_or(USUAL_PORT),
                user,
                other_user,
                algorithms: Algorithms::of(&config),
                credentials: credentials::given(context, &settings).await?,
                route: Route::Direct,
                connect_timeout: timeout.filter(|timeout| !timeout.is_zero()).unwrap_or(CONNECT_TIMEOUT),
                forwards_agent: settings.forward_agent,
            };
            if login.credentials.is_empty() {
                login.borrow_credentials(context, &settings, &config, target)?;
            }
            login.route = login.find_route(context, &settings, &config, named_by, behind).await?;
            Ok(login)
        })
    }

    /// With none of its own, any host takes the user's. A gateway also takes the keys of the host behind it, and never
    /// its password.
    fn borrow_credentials(
        &mut self,
        context: &Context,
        settings: &SshSettings,
        config: &Config,
        target: Option<&Login>,
    ) -> Result<()> {
        let fill = |path: &str| expand_home(config.fill(path, &self.user, self.port, str::to_string));
        let own = credentials::own(settings, config, fill);
        let mut borrowed = target.map(|target| target.credentials.clone()).unwrap_or_default();
        borrowed.retain(|credential| !matches!(credential, Credential::Password(_)) && !own.contains(credential));
        // A server hangs up after a few wrong keys, so the likelier ones come first.
        let is_described = config.get("identityfile").or(config.get("hostname")).is_some();
        self.credentials = if is_described { [own, borrowed] } else { [borrowed, own] }.concat();
        if self.credentials.is_empty() {
            return refuse(format!(
                "there is no key or password for {self}: the blueprint gives none, and you have no SSH agent or key"
            ));
        }
        if target.is_none() {
            let names = credentials::describe(&self.credentials);
            context.say_once(Level::Info, format!("the blueprint has no credential for {self}; using {names}"));
        }
        Ok(())
    }

    async fn find_route(
        &self,
        context: &Context,
        settings: &SshSettings,
        config: &Config,
        named_by: NamedBy,
        behind: &[Login],
    ) -> Result<Route> {
        let command = |text: &str| Ok(Route::Command(config.fill(text, &self.user, self.port, quote)));
        // Of several jumps, the last is reached through the others.
        let jump = |hosts: &str| {
            let (earlier, last) = hosts.rsplit_once(',').map_or((None, hosts), |(first, last)| (Some(first), last));
            SshSettings { host: Some(last.into()), gateway: earlier.map(Value::from), ..SshSettings::default() }
        };
        let gateway = match (&settings.gateway, config.proxy()) {
            (Some(Value::String(text)), _) if text.trim().contains(' ') => return command(text),
            (Some(Value::String(hosts)), _) => jump(hosts),
            (Some(mapping @ Value::Object(_)), _) => SshSettings::read("`gateway`", mapping)?,
            (Some(Value::Bool(false)), _) | (None, None) => return Ok(Route::Direct),
            (Some(_), _) => return refuse("`gateway` must be a host, a mapping of settings, or a command"),
            (None, Some(Proxy::Jump(hosts))) => jump(&config.fill(hosts, &self.user, self.port, str::to_string)),
            (None, Some(Proxy::Command(text))) => return command(text),
        };
        if behind.len() == MOST_GATEWAYS {
            return refuse(format!("the gateways to {self} go round in a circle"));
        }
        let gateway = SshSettings {
            use_ssh_config: settings.use_ssh_config,
            ssh_config_path: settings.ssh_config_path.clone(),
            connect_timeout: gateway.connect_timeout.or(settings.connect_timeout),
            no_agent: settings.no_agent,
            ..gateway
        };
        let behind = [behind, std::slice::from_ref(self)].concat();
        let named_by = if settings.gateway.is_none() { NamedBy::Config } else { named_by };
        Ok(Route::Gateway(Login::resolve_hop(context, gateway, named_by, &behind).await?.into()))
    }
}
