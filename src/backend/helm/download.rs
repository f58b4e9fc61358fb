//! Downloads helm for this machine, and checks it against its published checksum.

use std::path::PathBuf;

use super::files;
use crate::engine::{Context, Mapped, Remote};
use crate::sdk::environment::go_platform;
use crate::sdk::{Error, Result};
use crate::state::Digest;

pub const NAME: &str = "helm";
const SYSTEMS: [&str; 3] = ["linux", "darwin", "windows"];

/// The same release for this machine, if `source` ends like `-linux-amd64.tar.gz` but names another platform.
pub fn for_this_platform(source: &str) -> Option<String> {
    let stem = source.strip_suffix(".tar.gz").or(source.strip_suffix(".zip"))?;
    let (release, system) = stem.rsplit_once('-')?.0.rsplit_once('-')?;
    let own = format!("{release}-{}", go_platform().join("-"));
    (SYSTEMS.contains(&system) && own != stem).then(|| format!("{own}.tar.gz"))
}

/// Gives the program's place in the cache.
pub async fn fetch(context: &Context, source: &str) -> Result<PathBuf> {
    let (digest, archive) = match context.remote().locate(source) {
        Mapped::Url(url) => {
            context.progress(format!("downloading {source}"));
            let digest = checksum(context, source, &url).await?;
            if files::cached(&digest, NAME).is_file() {
                return Ok(files::cached(&digest, NAME));
            }
            (digest, get(context, &url).await.map_err(|why| unusable(source, why))?)
        }
        // The user's own file needs no checksum.
        Mapped::Path(path) => {
            let archive = std::fs::read(&path).map_err(|why| unusable(source, format!("{}: {why}", path.display())))?;
            let published = std::fs::read(path.with_added_extension("sha256")).ok();
            (published.as_deref().and_then(read_checksum).unwrap_or_else(|| Digest::of(&archive)), archive)
        }
    };
    let actual = Digest::of(&archive);
    if actual != digest {
        return Err(unusable(source, format!("its checksum is {actual}, but {digest} is published")));
    }
    let program = files::unpack_one(&archive, |inner| inner.ends_with(NAME)).map_err(|why| unusable(source, why))?;
    let program = program.ok_or_else(|| unusable(source, "it has no file called `helm`"))?;
    let path = files::cached(&digest, NAME);
    files::write(&path, &program, files::EXECUTABLE).map(|()| path)
}

async fn checksum(context: &Context, source: &str, url: &str) -> Result<Digest> {
    let published = match get(context, &format!("{url}.sha256")).await {
        Err(why) => get(context, &format!("{url}.sha256sum")).await.map_err(|_| why),
        found => found,
    };
    let published = published.map_err(|why| unusable(source, format!("cannot get its checksum (`.sha256`): {why}")))?;
    read_checksum(&published).ok_or_else(|| unusable(source, "its `.sha256` file holds no checksum"))
}

fn read_checksum(published: &[u8]) -> Option<Digest> {
    let text = crate::yaml::decode(published)?.to_ascii_lowercase();
    let is_digest = |word: &&str| word.len() == 64 && word.bytes().all(|byte| byte.is_ascii_hexdigit());
    text.split_whitespace().next().filter(is_digest).map(Digest::from)
}

pub async fn get(context: &Context, url: &str) -> Result<Vec<u8>> {
    let download = context.remote().get(url, None, Remote::MAX_BYTES);
    Ok(context.cancelled().run_until_cancelled(download).await.ok_or_else(Error::interrupted)??)
}

fn unusable(source: &str, why: impl std::fmt::Display) -> Error {
    Error::fatal(format!("cannot take helm from {source}"))
        .because(why)
        .advise("to use an installed helm, set `use_existing_resource: true`")
}
