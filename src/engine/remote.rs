//! Downloads, and `--map`, which points a URL at a mirror or a local path.

use std::path::PathBuf;
use std::sync::OnceLock;
use std::time::Duration;

use backon::{ExponentialBuilder, Retryable};

use super::{Failure, Result, explain};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
const READ_TIMEOUT: Duration = Duration::from_secs(30);

/// Where a URL leads, after `--map`.
pub enum Mapped {
    Url(String),
    Path(PathBuf),
}

/// Fetches what blueprints name by URL.
#[derive(Default)]
pub struct Remote {
    map: Vec<(String, String)>,
    /// Loading the system's certificates takes time that most runs need not spend.
    client: OnceLock<Result<reqwest::Client, String>>,
}

impl Remote {
    pub const MAX_BYTES: usize = 256 << 20;

    pub fn new(map: Vec<(String, String)>) -> Remote {
        Remote { map, client: OnceLock::new() }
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

    /// The process's one HTTP client.
    pub fn client(&self) -> Result<&reqwest::Client> {
        let client = self.client.get_or_init(|| Remote::builder().build().map_err(|error| explain(&error)));
        client.as_ref().map_err(|why| Failure::Fatal(format!("cannot set up HTTP: {why}")))
    }

    /// Gets a URL that has been through `locate`, trusting `authority` (PEM) too if it is given.
    pub async fn get(&self, url: &str, authority: Option<&str>, limit: usize) -> Result<Vec<u8>> {
        let client = match authority {
            None => self.client()?.clone(),
            Some(pem) => reqwest::Certificate::from_pem_bundle(pem.as_bytes())
                .and_then(|certificates| Remote::builder().tls_certs_merge(certificates).build())
                .map_err(|error| {
                    Failure::Fatal(format!("cannot use the certificate for {url}: {}", explain(&error)))
                })?,
        };
        let may_pass =
            |error: &reqwest::Error| error.status().map_or(!error.is_timeout(), |status| status.is_server_error());
        let backoff =
            ExponentialBuilder::new().with_min_delay(Duration::from_millis(100)).with_factor(4.0).with_max_times(2);
        let downloaded =
            (|| download(&client, url, limit)).retry(backoff).sleep(tokio::time::sleep).when(may_pass).await;
        let bytes = downloaded.map_err(|error| Failure::Failed(explain(&error.without_url())))?;
        bytes.ok_or_else(|| Failure::Fatal(format!("it is larger than the limit of {} MiB", limit >> 20)))
    }
}

async fn download(client: &reqwest::Client, url: &str, limit: usize) -> reqwest::Result<Option<Vec<u8>>> {
    const MOST_TIME_A_MEBIBYTE: Duration = Duration::from_secs(5);
    tracing::debug!("GET {url}");
    let request = client.get(url).timeout(READ_TIMEOUT + MOST_TIME_A_MEBIBYTE * (limit >> 20) as u32);
    let mut response = request.send().await?.error_for_status()?;
    let mut bytes = Vec::new();
    while let Some(chunk) = response.chunk().await? {
        bytes.extend_from_slice(&chunk);
        if bytes.len() > limit {
            return Ok(None);
        }
    }
    Ok(Some(bytes))
}
