//! The files that a program is to run from: a folder, an archive, a URL or a git repository.
//!
//! What the stored copy of the blueprint lacks is pinned, so that a removal needs no source. The engine does not compare
//! a folder that is read here: the back end knows which of its files matter.

mod folder;
mod git;

use std::io::{Cursor, Read};
use std::path::{Path, PathBuf};

use super::{Error, Result, files};
use crate::blueprint::normalized;
use crate::engine::{Context, Mapped, Remote};
use crate::run::archive;
pub(crate) use crate::run::archive::{Content, Contents, without_top_folder};
use crate::state::Digest;

/// Where some files are, as the blueprint says it.
#[derive(Clone, Copy, Default)]
pub(crate) struct Location<'a> {
    pub text: &'a str,
    /// A user and a password.
    pub login: Option<(&'a str, &'a str)>,
    /// It is read as it is now, and nothing is pinned.
    pub is_afresh: bool,
}

/// What a location turned out to be.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Form {
    /// Or a repository.
    Folder,
    Archive,
    DownloadedArchive,
    OneFile,
}

pub(crate) struct Source {
    pub form: Form,
    /// Those of an archive are as it has them, with any top folder.
    pub files: Contents,
}

fn is_url(text: &str) -> bool {
    ["http://", "https://", "file://"].iter().any(|scheme| text.starts_with(scheme))
}

impl<'a> Location<'a> {
    pub fn of(text: &'a str) -> Location<'a> {
        Location { text, ..Location::default() }
    }

    /// Whether reading it may need a server.
    pub fn is_remote(&self) -> bool {
        is_url(self.text) || git::is_repository(self.text)
    }

    pub async fn read(&self, context: &Context) -> Result<Source> {
        let as_folder = |files| Source { form: Form::Folder, files };
        if git::is_repository(self.text) {
            return git::read(context, self).await.map(as_folder);
        }
        if !is_url(self.text) {
            let files = folder::read(context, self.text, self.is_afresh)?;
            if !files.is_empty() {
                return Ok(as_folder(files));
            }
            return self.open(&self.local_file(context).await?, Form::Archive);
        }
        match context.remote().locate(self.text) {
            Mapped::Path(path) if path.is_dir() => {
                folder::read(context, &path.canonicalize().unwrap_or(path).to_string_lossy(), self.is_afresh)
                    .map(as_folder)
            }
            Mapped::Path(_) => self.open(&context.file(self.text).await?, Form::DownloadedArchive),
            Mapped::Url(url) => {
                let bytes = self.pinned(context, self.text, self.download(context, url)).await?;
                self.open(&bytes, Form::DownloadedArchive)
            }
        }
    }

    async fn local_file(&self, context: &Context) -> Result<Vec<u8>> {
        let on_disk = folder::on_disk(context, self.text).filter(|_| self.is_afresh);
        if let Some(bytes) = on_disk.and_then(|path| std::fs::read(path).ok()) {
            return Ok(bytes);
        }
        context.require_file(self.text).map_err(|_| {
            Error::fatal(format!("there is no file `{}`, and no folder with files", self.text)).at_word(self.text)
        })?;
        Ok(context.file(self.text).await?.to_vec())
    }

    /// What `fetch` gave at its first use.
    async fn pinned(
        &self,
        context: &Context,
        name: &str,
        fetch: impl Future<Output = Result<Vec<u8>>>,
    ) -> Result<Vec<u8>> {
        if let Some(bytes) = context.pinned(name)?.filter(|_| !self.is_afresh) {
            return Ok(bytes.to_vec());
        }
        let bytes = context.cancelled().run_until_cancelled(fetch).await.ok_or_else(Error::interrupted)??;
        if !self.is_afresh {
            context.pin(name, bytes.clone())?;
        }
        Ok(bytes)
    }

    async fn download(&self, context: &Context, mut url: String) -> Result<Vec<u8>> {
        if let Some(((user, password), mut parsed)) = self.login.zip(url::Url::parse(&url).ok()) {
            let escaped =
                |text| percent_encoding::utf8_percent_encode(text, percent_encoding::NON_ALPHANUMERIC).to_string();
            context.mask().learn(&escaped(password));
            // These fail only for a URL without a host, which the download then reports.
            parsed.set_username(&escaped(user)).and_then(|()| parsed.set_password(Some(&escaped(password)))).ok();
            url = parsed.into();
        }
        let downloaded = context.remote().get(&url, None, Remote::MAX_BYTES).await;
        downloaded.map_err(|why| Error::failed(format!("cannot download {}", self.text)).because(why))
    }

    fn open(&self, bytes: &[u8], form: Form) -> Result<Source> {
        let unreadable = |error| Error::fatal(format!("cannot read the archive `{}`", self.text)).because(error);
        if let Some(files) = unpack(bytes).map_err(unreadable)? {
            return Ok(Source { form, files });
        }
        let name = self.text.split(['?', '#']).next().unwrap_or_default().rsplit('/').next().unwrap_or_default();
        let content = Content { bytes: bytes.into(), is_executable: false };
        Ok(Source { form: Form::OneFile, files: [(name.into(), content)].into() })
    }
}

/// The files of a folder of the blueprint, or of this machine. None if there is no such folder.
pub(crate) fn read_folder(context: &Context, path: &str) -> Result<Contents> {
    folder::read(context, path, false)
}

/// `None` if it is no archive.
pub(crate) fn unpack(bytes: &[u8]) -> std::io::Result<Option<Contents>> {
    if !bytes.starts_with(b"BZh") {
        return archive::read_as_it_is(Cursor::new(bytes));
    }
    let mut tar = Vec::new();
    bzip2::read::MultiBzDecoder::new(bytes).take(Remote::MAX_BYTES as u64).read_to_end(&mut tar)?;
    archive::read_as_it_is(Cursor::new(tar))
}

/// An archive whose bytes depend on nothing but the files.
pub(crate) fn pack(files: &Contents) -> Result<Vec<u8>> {
    let mut archive = tar::Builder::new(Vec::new());
    let mut add = |(path, content): (&String, &Content)| {
        let mut header = tar::Header::new_gnu();
        header.set_size(content.bytes.len() as u64);
        header.set_mode(mode_of(content));
        archive.append_data(&mut header, path, &*content.bytes)
    };
    let packed = files.iter().try_for_each(&mut add).and_then(|()| archive.into_inner());
    packed.map_err(|error| Error::fatal("cannot keep a copy of the source").because(error))
}

/// The opposite of `pack`.
pub(crate) fn unpack_own(bytes: &[u8]) -> Result<Contents> {
    let files = unpack(bytes).map_err(|error| Error::fatal("cannot read the copy of the source").because(error))?;
    Ok(files.unwrap_or_default())
}

fn mode_of(content: &Content) -> u32 {
    if content.is_executable { files::EXECUTABLE } else { 0o644 }
}

/// Writes the file, unless it is there already.
pub(crate) fn lay(path: &Path, content: &Content) -> Result<()> {
    use std::os::unix::fs::PermissionsExt;
    let is_alike = |found: std::fs::Metadata| found.is_file() && found.permissions().mode() & 0o777 == mode_of(content);
    if path.symlink_metadata().is_ok_and(is_alike) && std::fs::read(path).is_ok_and(|found| found == *content.bytes) {
        return Ok(());
    }
    files::write(path, &content.bytes, mode_of(content))
}

pub(crate) fn digest(content: &Content) -> Digest {
    Digest::of(&[&[u8::from(content.is_executable)], &*content.bytes].concat())
}

/// A path within a source, as its files are named. `None` if it leads out.
pub(crate) fn inner_path(path: &str) -> Option<String> {
    let path: PathBuf = normalized(Path::new(path.trim_start_matches('/')));
    (!path.starts_with("..")).then(|| path.to_string_lossy().into_owned())
}
