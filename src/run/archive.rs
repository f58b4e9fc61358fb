//! Reads a zip or tar archive into memory, so that no entry is ever written anywhere.

use std::collections::BTreeMap;
use std::io::{self, Read};
use std::path::{Component, Path};
use std::sync::Arc;

use crate::blueprint::normalized;

const MAX_UNPACKED_BYTES: u64 = 128 << 20;
const MAX_ENTRIES: usize = 50_000;

#[derive(Clone)]
pub(super) struct Content {
    pub bytes: Arc<[u8]>,
    pub is_executable: bool,
}

/// By path, with `/` between the parts.
pub(super) type Contents = BTreeMap<String, Content>;

#[derive(Default)]
struct Unpacker {
    contents: Contents,
    total: u64,
}

/// `None` if the file is not an archive. A single folder around everything is dropped.
pub(super) fn read(path: &Path) -> io::Result<Option<Contents>> {
    let mut head = Vec::new();
    std::fs::File::open(path)?.take(512).read_to_end(&mut head)?;
    let file = || std::fs::File::open(path).map(io::BufReader::new);
    let mut unpacker = Unpacker::default();
    match head.as_slice() {
        [b'P', b'K', 3 | 5, 4 | 6, ..] => unpacker.zip(file()?)?,
        [0x1f, 0x8b, ..] => unpacker.tar(flate2::read::MultiGzDecoder::new(file()?).take(2 * MAX_UNPACKED_BYTES))?,
        _ if head.get(257..262) == Some(b"ustar") => unpacker.tar(file()?)?,
        [b'B', b'Z', b'h', ..] | [0xfd, b'7', b'z', ..] => {
            return Err(io::Error::other("only zip, tar and tar.gz archives are supported"));
        }
        _ => return Ok(None),
    }
    let contents = unpacker.contents;
    let top = contents.keys().next().and_then(|first| first.split_once('/')).map(|(top, _)| format!("{top}/"));
    Ok(Some(match top.filter(|top| contents.keys().all(|path| path.starts_with(top))) {
        Some(top) => contents.into_iter().map(|(path, content)| (path[top.len()..].to_string(), content)).collect(),
        None => contents,
    }))
}

impl Unpacker {
    fn zip(&mut self, file: impl Read + io::Seek) -> io::Result<()> {
        let mut archive = zip::ZipArchive::new(file)?;
        for index in 0..archive.len() {
            let entry = archive.by_index(index)?;
            if entry.is_file() {
                let (name, mode) = (entry.name()?.replace('\\', "/"), entry.unix_mode().unwrap_or(0));
                self.add(Path::new(&name), mode, entry.size(), entry)?;
            }
        }
        Ok(())
    }

    fn tar(&mut self, file: impl Read) -> io::Result<()> {
        for entry in tar::Archive::new(file).entries()? {
            let entry = entry?;
            if entry.header().entry_type().is_file() {
                self.add(&entry.path()?.into_owned(), entry.header().mode()?, entry.size(), entry)?;
            }
        }
        Ok(())
    }

    fn add(&mut self, name: &Path, mode: u32, size: u64, entry: impl Read) -> io::Result<()> {
        let path = normalized(name);
        if !path.components().all(|part| matches!(part, Component::Normal(_))) {
            return Err(io::Error::other(format!("its entry `{}` points outside the archive", name.display())));
        }
        self.total = self.total.saturating_add(size);
        if self.total > MAX_UNPACKED_BYTES || self.contents.len() >= MAX_ENTRIES {
            return Err(io::Error::other(format!(
                "it unpacks past the limit of {} MiB or {MAX_ENTRIES} files",
                MAX_UNPACKED_BYTES >> 20
            )));
        }
        // macOS adds these beside what was packed.
        if !path.starts_with("__MACOSX")
            && !path.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"._"))
        {
            let mut bytes = Vec::new();
            entry.take(size).read_to_end(&mut bytes)?;
            self.contents.insert(
                path.to_string_lossy().into_owned(),
                Content { bytes: bytes.into(), is_executable: mode & 0o100 != 0 },
            );
        }
        Ok(())
    }
}
