//! Files that are made for helm: temporary ones, and the user's cache of programs and charts.

use std::borrow::Cow;
use std::io::Write;
use std::path::{Path, PathBuf};

use tempfile::TempDir;

use crate::engine::Context;
use crate::sdk::Result;
use crate::sdk::environment::cache_folder;
use crate::sdk::files::cannot;
pub(super) use crate::sdk::files::{EXECUTABLE, PRIVATE, write};
use crate::state::Digest;

/// Removed when dropped, or by the next run after a crash.
pub async fn temporary(context: &Context) -> Result<TempDir> {
    let parent = context.temporary_folder().await?;
    tempfile::tempdir_in(&parent).map_err(cannot("write in", &parent))
}

/// Where `name` is kept for a download with this digest. Deployments share it, and it may be deleted at any time.
pub fn cached(digest: &Digest, name: &str) -> PathBuf {
    cache_folder().join("helm").join(digest.as_str()).join(name)
}

/// The first file of a `.tar.gz` whose path `is_wanted`.
pub fn unpack_one(archive: &[u8], is_wanted: impl Fn(&Path) -> bool) -> std::io::Result<Option<Vec<u8>>> {
    use std::io::Read;
    const MOST_BYTES: u64 = 512 << 20;
    for entry in tar::Archive::new(flate2::read::GzDecoder::new(archive).take(MOST_BYTES)).entries()? {
        let mut entry = entry?;
        if entry.header().entry_type().is_file() && is_wanted(&entry.path()?) {
            let mut bytes = Vec::new();
            entry.read_to_end(&mut bytes)?;
            return Ok(Some(bytes));
        }
    }
    Ok(None)
}

/// A server may call an archive's own gzip a `Content-Encoding`, and so have it unpacked on the way.
pub fn gzipped(archive: &[u8]) -> Cow<'_, [u8]> {
    const TAR_MARK: std::ops::Range<usize> = 257..262;
    if archive.get(TAR_MARK) != Some(b"ustar") {
        return archive.into();
    }
    let mut packed = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    packed.write_all(archive).and_then(|()| packed.finish()).map_or(archive.into(), Cow::Owned)
}
