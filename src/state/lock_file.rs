//! The locks on resources of a store in a folder. Each is one byte of one empty file, so taking it writes nothing.

use std::fs::File;
use std::io;
use std::os::fd::AsRawFd;

use super::Digest;

/// The locks belong to the open file, and so end with its process.
pub(super) struct ResourceLockFile(pub File);

impl ResourceLockFile {
    /// False if another store has it. Taking one that is held here already changes nothing.
    pub fn try_lock(&self, name: &Digest) -> io::Result<bool> {
        match self.set(name, libc::F_WRLCK as _) {
            Err(error) if matches!(error.raw_os_error(), Some(libc::EAGAIN | libc::EACCES)) => Ok(false),
            outcome => outcome.map(|()| true),
        }
    }

    pub fn unlock(&self, name: &Digest) -> io::Result<()> {
        self.set(name, libc::F_UNLCK as _)
    }

    fn set(&self, name: &Digest, kind: libc::c_short) -> io::Result<()> {
        /// As many of the digest's as an offset can hold.
        const DIGITS: usize = 2 * size_of::<libc::off_t>() - 1;
        let digits = name.as_str().get(..DIGITS).unwrap_or_default();
        let l_start = libc::off_t::from_str_radix(digits, 16).map_err(io::Error::other)?;
        let range = libc::flock { l_type: kind, l_whence: libc::SEEK_SET as _, l_start, l_len: 1, l_pid: 0 };
        // SAFETY: the file is open, and this command only reads the `flock` that it is given.
        let status = unsafe { libc::fcntl(self.0.as_raw_fd(), libc::F_OFD_SETLK, &raw const range) };
        if status == 0 { Ok(()) } else { Err(io::Error::last_os_error()) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_lock_keeps_others_from_its_own_resource_until_it_is_given_back() {
        let file = tempfile::NamedTempFile::new().unwrap();
        let [ours, theirs] = [(); 2].map(|()| ResourceLockFile(file.reopen().unwrap()));
        let [one, other] = [b"a", b"b"].map(|name| Digest::of(name));
        assert!(ours.try_lock(&one).unwrap() && ours.try_lock(&one).unwrap());
        assert!(!theirs.try_lock(&one).unwrap());
        assert!(theirs.try_lock(&other).unwrap());
        theirs.unlock(&one).unwrap();
        assert!(!theirs.try_lock(&one).unwrap());
        ours.unlock(&one).unwrap();
        assert!(theirs.try_lock(&one).unwrap());
        assert!(!ours.try_lock(&other).unwrap());
    }
}
