//! Downloads, and `--map`, which points a URL at a mirror or a local path.

use std::path::PathBuf;
use std::sync::OnceLock;
use std::time::Duration;

use reqwest::StatusCode;

use super::{Failure, Result, explain, netrc};
use crate::state::tls::{self, Authorities, ClientCertificate, NameCheck};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
const READ_TIMEOUT: Duration = Duration::from_secs(30);
/// The pauses, in milliseconds, between attempts at a download from a server that says that it is busy.
const WHILE_BUSY: [u64; 7] = [100, 400, 1000, 2000, 4000, 8000, 15000];
/// How many of those any other fault that may pass gets.
const QUICK_RETRIES: usize = 2;
const LONGEST_RETRY_AFTER: Duration = Duration::from_secs(30);
/// Where Python's `requests` and curl find more authorities.
const BUNDLE_VARIABLES: [&str; 2] = ["REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE"];

/// Where a URL leads, after `--map`.
pub enum Mapped {
    Url(String),
    Path(PathBuf),
}

pub(crate) type OpenStore = Box<dyn Fn() -> Result<crate::state::Store, String> + Send + Sync>;

/// Fetches what blueprints name by URL.
#[derive(Default)]
pub struct Remote {
    map: Vec<(String, String)>,
    client: OnceLock<Result<reqwest::Client, String>>,
    /// `--no-drift`: servers are not asked about what the blueprint leaves as it was.
    pub(crate) skips_drift: bool,
    /// `--watch` has had its first round.
    pub(crate) is_later_round: std::sync::atomic::AtomicBool,
    /// `plan --playbooks`: programs that can check what they would change are asked to, although that contacts hosts.
    pub(crate) checks_playbooks: bool,
    /// `--bridge`: the real plugins of these names run new instances, even where ctl has a back end.
    pub(crate) bridged: Vec<String>,
    /// Opens the store that has the added plugins, for a command that reads a blueprint and no deployment.
    pub(crate) open_store: Option<OpenStore>,
    /// `--verbose`
    pub(crate) is_verbose: bool,
    /// Under `ctl dev`, which decides what servers a run may reach.
    pub(crate) dev_loop: Option<std::sync::Arc<super::DevLoop>>,
    /// What the command line and the environment say to every run of this process, those of children too.
    pub(crate) team: super::TeamOptions,
}

impl Remote {
    pub const MAX_BYTES: usize = 256 << 20;

    pub fn new(map: Vec<(String, String)>) -> Remote {
        Remote { map, ..Remote::default() }
    }

    fn rewrite(&self, url: &str) -> Option<String> {
        let matches = self.map.iter().filter_map(|(from, to)| Some((url.strip_prefix(from.as_str())?, from, to)));
        let (rest, from, to) = matches.min_by_key(|(rest, ..)| rest.len())?;
        let slash = if from.ends_with('/') && !to.ends_with('/') && !rest.is_empty() { "/" } else { "" };
        Some(format!("{to}{slash}{rest}"))
    }

    pub fn is_mapped(&self, url: &str) -> bool {
        self.rewrite(url).is_some()
    }

    /// Applies the longest `--map` that `url` starts with.
    pub fn locate(&self, url: &str) -> Mapped {
        let target = self.rewrite(url).unwrap_or_else(|| url.into());
        match url::Url::parse(&target) {
            Ok(url) if url.scheme() == "file" => Mapped::Path(url.to_file_path().unwrap_or_else(|()| target.into())),
            Ok(_) => Mapped::Url(target),
            Err(_) => Mapped::Path(target.into()),
        }
    }

    pub fn builder() -> reqwest::ClientBuilder {
        let agent = concat!("ctl/", env!("CARGO_PKG_VERSION"));
        reqwest::Client::builder().connect_timeout(CONNECT_TIMEOUT).read_timeout(READ_TIMEOUT).user_agent(agent)
    }

    /// As `builder`, with ctl's own rules for TLS. The system's authorities include those that variables name.
    pub(crate) fn trusting(
        mut authorities: Authorities,
        own: Option<&ClientCertificate>,
    ) -> Result<reqwest::ClientBuilder, String> {
        if let Authorities::SystemAnd(more) = &mut authorities {
            let bundles = BUNDLE_VARIABLES.iter().filter_map(std::env::var_os).flat_map(std::fs::read);
            more.extend(bundles.flat_map(|pem| tls::certificates(&pem)).flatten());
        }
        let mut config = tls::client_config(authorities, NameCheck::CommonNameToo, own)?;
        config.alpn_protocols = vec![b"h2".into(), b"http/1.1".into()];
        Ok(Remote::builder().tls_backend_preconfigured(config))
    }

    /// The process's one HTTP client.
    pub fn client(&self) -> Result<&reqwest::Client> {
        let client = self.client.get_or_init(|| client_trusting(Vec::new()));
        client.as_ref().map_err(|why| Failure::Fatal(format!("cannot set up HTTP: {why}")))
    }

    /// Gets a URL that has been through `locate`, trusting `authority` (PEM) too if it is given.
    pub async fn get(&self, url: &str, authority: Option<&str>, limit: usize) -> Result<Vec<u8>> {
        let client = match authority {
            None => self.client()?.clone(),
            Some(pem) => tls::certificates(pem.as_bytes())
                .and_then(client_trusting)
                .map_err(|why| Failure::Fatal(format!("cannot use the certificate for {url}: {why}")))?,
        };
        let mut pauses = WHILE_BUSY.into_iter().map(Duration::from_millis).enumerate();
        loop {
            let mut asked = Duration::ZERO;
            let error = match download(&client, url, limit, &mut asked).await {
                Ok(Some(bytes)) => return Ok(bytes),
                Ok(None) => return Err(Failure::Fatal(format!("it is larger than the limit of {} MiB", limit >> 20))),
                Err(error) => error,
            };
            match pauses.next() {
                Some((retry, pause)) if retry < retries_after(&error) => tokio::time::sleep(pause.max(asked)).await,
                _ => return Err(Failure::Failed(explain(&error.without_url()))),
            }
        }
    }
}

fn client_trusting(more: Vec<tls::Certificate>) -> Result<reqwest::Client, String> {
    Remote::trusting(Authorities::SystemAnd(more), None)?.build().map_err(|error| explain(&error))
}

fn retries_after(error: &reqwest::Error) -> usize {
    match error.status().map(|status| status.as_u16()) {
        Some(408 | 429 | 502..=504) => WHILE_BUSY.len(),
        Some(500..) => QUICK_RETRIES,
        None if !error.is_timeout() => QUICK_RETRIES,
        _ => 0,
    }
}

/// `None` if it is past the `limit`. `asked` gets the pause that a busy server asks for.
async fn download(
    client: &reqwest::Client,
    url: &str,
    limit: usize,
    asked: &mut Duration,
) -> reqwest::Result<Option<Vec<u8>>> {
    const MOST_TIME_A_MEBIBYTE: Duration = Duration::from_secs(5);
    tracing::debug!("GET {url}");
    let mut request = client.get(url).timeout(READ_TIMEOUT + MOST_TIME_A_MEBIBYTE * (limit >> 20) as u32);
    let without_login = url::Url::parse(url).ok().filter(|url| url.username().is_empty());
    if let Some(login) = without_login.and_then(|url| netrc::login_for(url.host_str()?)) {
        request = request.basic_auth(login.user, Some(login.password));
    }
    let response = request.send().await?;
    if response.status() != StatusCode::OK
        && let Some(seconds) = response.headers().get("retry-after").and_then(|value| value.to_str().ok()?.parse().ok())
    {
        *asked = Duration::from_secs(seconds).min(LONGEST_RETRY_AFTER);
    }
    let mut response = response.error_for_status()?;
    let mut bytes = Vec::new();
    while let Some(chunk) = response.chunk().await? {
        bytes.extend_from_slice(&chunk);
        if bytes.len() > limit {
            return Ok(None);
        }
    }
    Ok(Some(bytes))
}
