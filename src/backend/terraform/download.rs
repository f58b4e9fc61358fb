//! Downloads Terraform or OpenTofu for this machine, and checks it against its published checksum.

use std::io::{Cursor, Read};
use std::path::PathBuf;

use super::program::{OLDEST, TERRAFORM, TOFU, numbers};
use crate::engine::{Context, Level, Mapped, Remote};
use crate::sdk::environment::{cache_folder, go_platform};
use crate::sdk::{Error, Result, files};
use crate::state::Digest;

pub const DEFAULT: &str = "https://releases.hashicorp.com/terraform/1.5.7/terraform_1.5.7_linux_amd64.zip";
const DEFAULT_VERSION: &str = "1.5.7";
const STOCK: [&str; 2] = ["https://releases.hashicorp.com/", "https://github.com/opentofu/opentofu/releases/"];
const MAX_PROGRAM_BYTES: u64 = 512 << 20;

/// What a file such as `terraform_1.5.7_linux_amd64.zip` says by its name.
pub struct Release {
    /// With its last `/`.
    folder: String,
    pub product: &'static str,
    version: String,
}

impl Release {
    pub fn named_by(source: &str) -> Option<Release> {
        let (folder, file) = source.split_at(source.rfind('/')? + 1);
        let [product, version, _, _] = file.strip_suffix(".zip")?.split('_').collect::<Vec<_>>()[..] else {
            return None;
        };
        let product = [TERRAFORM, TOFU].into_iter().find(|known| *known == product)?;
        Some(Release { folder: folder.into(), product, version: version.into() })
    }

    /// Whether it is from its makers, rather than a mirror or a build of the user's own.
    pub fn is_stock(&self) -> bool {
        STOCK.iter().any(|start| self.folder.starts_with(start))
    }

    fn file(&self, end: &str) -> String {
        format!("{}_{}_{end}", self.product, self.version)
    }

    /// The same release, unless ctl cannot run that.
    fn usable(self, context: &Context) -> Release {
        if numbers(&self.version) >= OLDEST {
            return self;
        }
        let message =
            format!("Terraform {} cannot print its plan as JSON, so {DEFAULT_VERSION} runs instead", self.version);
        context.say_once(Level::Warning, message);
        Release { folder: self.folder.replace(&self.version, DEFAULT_VERSION), version: DEFAULT_VERSION.into(), ..self }
    }
}

/// Keeps a run's steps from fetching the same program at once.
#[derive(Default)]
struct Turn(tokio::sync::Mutex<()>);

/// Gives the program's place in the cache.
pub async fn fetch(context: &Context, source: &str) -> Result<PathBuf> {
    let release = Release::named_by(source).map(|release| release.usable(context));
    let file = release.as_ref().map(|release| release.file(&format!("{}.zip", go_platform().join("_"))));
    let url = release
        .as_ref()
        .zip(file.as_ref())
        .map_or(source.into(), |(release, file)| format!("{}{file}", release.folder));
    let unusable = |why: String| {
        Error::fatal(format!("cannot take Terraform from {url}")).because(why).advise(
            "install `terraform` or `tofu`, and set `use_existing_resource: true` unless that is a stock release",
        )
    };
    let turn = context.cache::<Turn>();
    let _turn = turn.0.lock().await;
    let (key, is_local) = match context.remote().locate(&url) {
        Mapped::Url(url) => (Digest::of(url.as_bytes()), false),
        Mapped::Path(_) => (Digest::of(&get(context, &url).await.map_err(unusable)?), true),
    };
    let folder = cache_folder().join("terraform/programs").join(key.as_str());
    if let Some(cached) = [TERRAFORM, TOFU].iter().map(|name| folder.join(name)).find(|path| path.is_file()) {
        return Ok(cached);
    }
    context.log(Level::Info, format!("downloading {url}"));
    let archive = get(context, &url).await.map_err(unusable)?;
    match release.zip(file) {
        Some((release, file)) => match get(context, &format!("{}{}", release.folder, release.file("SHA256SUMS"))).await
        {
            Ok(sums) => verify(&archive, &file, &sums).map_err(unusable)?,
            // The user's own file needs no checksum.
            Err(_) if is_local => {}
            Err(why) => return Err(unusable(format!("cannot get its checksum (`…_SHA256SUMS`): {why}"))),
        },
        None if is_local => {}
        None => {
            context.log(Level::Warning, format!("{url} is not named like a release, so it has no checksum to check"))
        }
    }
    let (name, program) = unzip(&archive).map_err(|error| unusable(error.to_string()))?;
    files::write(&folder.join(name), &program, files::EXECUTABLE).map(|()| folder.join(name))
}

async fn get(context: &Context, url: &str) -> Result<Vec<u8>, String> {
    match context.remote().locate(url) {
        Mapped::Path(path) => std::fs::read(&path).map_err(|error| format!("{}: {error}", path.display())),
        Mapped::Url(url) => {
            let download = context.cancelled().run_until_cancelled(context.remote().get(&url, None, Remote::MAX_BYTES));
            download.await.ok_or("interrupted")?.map_err(|error| error.to_string())
        }
    }
}

fn verify(archive: &[u8], file: &str, sums: &[u8]) -> Result<(), String> {
    let sums = String::from_utf8_lossy(sums);
    let mut lines = sums.lines().filter_map(|line| line.trim().split_once(' '));
    let published = lines.find(|(_, name)| name.trim_start_matches([' ', '*']) == file).map(|(sum, _)| sum);
    let (published, actual) = (published.ok_or("its checksum is not in `…_SHA256SUMS`")?, Digest::of(archive));
    if actual.as_str().eq_ignore_ascii_case(published) {
        return Ok(());
    }
    Err(format!("its checksum is {actual}, but {published} is published"))
}

fn unzip(archive: &[u8]) -> std::io::Result<(&'static str, Vec<u8>)> {
    let mut archive = zip::ZipArchive::new(Cursor::new(archive))?;
    for name in [TERRAFORM, TOFU] {
        if let Ok(entry) = archive.by_name(name) {
            let mut bytes = Vec::new();
            entry.take(MAX_PROGRAM_BYTES).read_to_end(&mut bytes)?;
            return Ok((name, bytes));
        }
    }
    Err(std::io::Error::other("it has no file called `terraform` or `tofu`"))
}
