//! Reads a zip or tar archive into memory, so that no entry is ever written anywhere.

use std::collections::BTreeMap;
use std::io::{self, Read, Seek};
use std::path::{Component, Path, PathBuf};
use std::sync::Arc;

use crate::blueprint::normalized;

const MAX_UNPACKED_BYTES: u64 = 128 << 20;
const MAX_ENTRIES: usize = 50_000;
const MAX_LINK_BYTES: u64 = 4096;

/// One file of a blueprint that is held in memory.
#[derive(Clone)]
pub(crate) struct Content {
    pub bytes: Arc<[u8]>,
    pub is_executable: bool,
}

/// By path, with `/` between the parts.
pub(crate) type Contents = BTreeMap<String, Content>;

/// Gathers the entries of an archive, within the limits.
#[derive(Default)]
struct Unpacker {
    contents: Contents,
    /// Where each link leads, from the top of the archive.
    links: BTreeMap<PathBuf, PathBuf>,
    entries: usize,
    bytes: u64,
}

/// `None` if it is not an archive. A single folder around everything is dropped.
pub(super) fn read(file: impl Read + Seek) -> io::Result<Option<Contents>> {
    Ok(read_as_it_is(file)?.map(without_top_folder))
}

/// `None` if it is not an archive.
pub(crate) fn read_as_it_is(file: impl Read + Seek) -> io::Result<Option<Contents>> {
    let (mut file, mut head) = (io::BufReader::new(file), Vec::new());
    (&mut file).take(512).read_to_end(&mut head)?;
    file.seek_relative(-(head.len() as i64))?;
    let mut unpacker = Unpacker::default();
    match head.as_slice() {
        [b'P', b'K', 3 | 5, 4 | 6, ..] => unpacker.zip(file)?,
        [0x1f, 0x8b, ..] => unpacker.tar(flate2::read::MultiGzDecoder::new(file))?,
        _ if head.get(257..262) == Some(b"ustar") => unpacker.tar(file)?,
        [b'B', b'Z', b'h', ..] | [0xfd, b'7', b'z', ..] => {
            return Err(io::Error::other("only zip, tar and tar.gz archives are supported"));
        }
        _ => return Ok(None),
    }
    unpacker.follow_links().map(Some)
}

/// Drops a single folder around everything, if there is one.
pub(crate) fn without_top_folder(contents: Contents) -> Contents {
    let top = contents.keys().next().and_then(|first| first.split_once('/')).map(|(top, _)| PathBuf::from(top));
    match top.filter(|top| contents.keys().all(|path| Path::new(path).starts_with(top))) {
        Some(top) => seen_from(&top, contents),
        None => contents,
    }
}

/// The same files, with their paths starting from `folder`. Those that have no such path are left out.
pub(super) fn seen_from(folder: &Path, contents: Contents) -> Contents {
    let rename = |(path, content): (String, Content)| {
        let path = Path::new(&path);
        let shared = folder.components().zip(path.components()).take_while(|(a, b)| a == b).count();
        let up = folder.components().skip(shared).map(|part| is_name(part).then_some(Component::ParentDir));
        let path: Option<PathBuf> = up.chain(path.components().skip(shared).map(Some)).collect();
        Some((path?.to_string_lossy().into_owned(), content))
    };
    contents.into_iter().filter_map(rename).collect()
}

fn is_name(part: Component<'_>) -> bool {
    matches!(part, Component::Normal(_))
}

fn escapes(name: &Path) -> io::Error {
    io::Error::other(format!("its entry `{}` points outside the archive", name.display()))
}

fn too_large() -> io::Error {
    io::Error::other(format!("it unpacks past the limit of {} MiB or {MAX_ENTRIES} files", MAX_UNPACKED_BYTES >> 20))
}

impl Unpacker {
    fn zip(&mut self, file: impl Read + Seek) -> io::Result<()> {
        let mut archive = zip::ZipArchive::new(file)?;
        for index in 0..archive.len() {
            let entry = archive.by_index(index)?;
            let path = self.admit(Path::new(&entry.name()?.replace('\\', "/")), entry.size())?;
            if entry.is_symlink() {
                let target = io::read_to_string(entry.take(MAX_LINK_BYTES))?;
                self.links.insert(path.clone(), path.with_file_name("").join(target));
            } else if entry.is_file() {
                self.add(&path, entry.unix_mode().unwrap_or(0), entry.size(), entry)?;
            }
        }
        Ok(())
    }

    fn tar(&mut self, file: impl Read) -> io::Result<()> {
        // Headers and long names are read before any entry can be counted.
        let mut archive = tar::Archive::new(file.take(2 * MAX_UNPACKED_BYTES));
        let read_all = || {
            for entry in archive.entries()? {
                let entry = entry?;
                let (kind, path) = (entry.header().entry_type(), self.admit(&entry.path()?, entry.size())?);
                if kind.is_file() {
                    self.add(&path, entry.header().mode()?, entry.size(), entry)?;
                } else if let Some(target) = entry.link_name()?.map(PathBuf::from) {
                    let target = if kind.is_hard_link() { target } else { path.with_file_name("").join(target) };
                    self.links.insert(path, target);
                }
            }
            Ok(())
        };
        let outcome: io::Result<()> = { read_all }();
        if archive.into_inner().limit() == 0 { Err(too_large()) } else { outcome }
    }

    /// Counts an entry against the limits, and gives its path.
    fn admit(&mut self, name: &Path, size: u64) -> io::Result<PathBuf> {
        let path = normalized(name);
        self.entries += 1;
        self.bytes = self.bytes.saturating_add(size);
        if !path.components().all(is_name) {
            return Err(escapes(name));
        }
        if self.bytes > MAX_UNPACKED_BYTES || self.entries > MAX_ENTRIES {
            return Err(too_large());
        }
        Ok(path)
    }

    fn add(&mut self, path: &Path, mode: u32, size: u64, entry: impl Read) -> io::Result<()> {
        // macOS adds these beside what was packed.
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        if path.starts_with("__MACOSX") || name.starts_with("._") || name == ".DS_Store" {
            return Ok(());
        }
        let mut bytes = Vec::new();
        // Reading past the end is what has the checksum compared.
        if entry.take(size + 1).read_to_end(&mut bytes)? as u64 != size {
            return Err(io::Error::other(format!("its entry `{}` is damaged", path.display())));
        }
        let content = Content { bytes: bytes.into(), is_executable: mode & 0o100 != 0 };
        self.contents.insert(path.to_string_lossy().into_owned(), content);
        Ok(())
    }

    /// A link becomes a copy of what it leads to. One that leads out is dropped, unless an entry lies behind it.
    fn follow_links(mut self) -> io::Result<Contents> {
        for (link, target) in std::mem::take(&mut self.links) {
            let target = normalized(&target);
            if !target.components().all(is_name) {
                match self.under(&link).next() {
                    Some((rest, _)) => return Err(escapes(Path::new(&format!("{}{rest}", link.display())))),
                    None => continue,
                }
            }
            let copies: Vec<_> = self
                .under(&target)
                .map(|(rest, content)| (format!("{}{rest}", link.display()), content.clone()))
                .collect();
            for (path, content) in copies {
                self.admit(Path::new(&path), content.bytes.len() as u64)?;
                self.contents.insert(path, content);
            }
        }
        Ok(self.contents)
    }

    /// The file at `path` or the files below it, each with the rest of its path.
    fn under(&self, path: &Path) -> impl Iterator<Item = (&str, &Content)> {
        let path = path.to_string_lossy().into_owned();
        let itself = self.contents.get(&path).map(|content| ("", content));
        // `0` is the character after `/`.
        let below = self.contents.range(format!("{path}/")..format!("{path}0"));
        itself.into_iter().chain(below.filter_map(move |(name, content)| Some((name.get(path.len()..)?, content))))
    }
}
