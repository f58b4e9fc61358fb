//! Undoes the escapes that programs write, so that a secret is found however JSON, Python, a shell or a URL spelt it.

/// Text with escapes undone.
pub(super) struct Unescaped {
    pub bytes: Vec<u8>,
    /// For each byte, and for the end, where it came from in the original text.
    pub origins: Vec<usize>,
}

/// Reads one escape from the start of some bytes. Gives what it stands for, and its length.
type Escape = fn(&[u8]) -> Option<(Vec<u8>, usize)>;

/// Each way of reading `text` that differs from it.
pub(super) fn readings(text: &str) -> Vec<Unescaped> {
    let mut readings = Vec::new();
    let plain = || Unescaped { bytes: text.into(), origins: (0..=text.len()).collect() };
    if text.contains('\\') {
        let once = plain().undo(backslash);
        // JSON inside JSON, or a `repr` of it, is escaped twice.
        readings.extend(once.bytes.contains(&b'\\').then(|| once.undo(backslash)));
        readings.push(once);
    }
    if text.contains("\\x") {
        readings.push(plain().undo(latin_or_backslash));
    }
    if text.contains('%') {
        readings.push(plain().undo(percent));
    }
    readings
}

impl Unescaped {
    fn undo(&self, escape: Escape) -> Unescaped {
        let mut undone = Unescaped { bytes: Vec::new(), origins: Vec::new() };
        let mut at = 0;
        while at < self.bytes.len() {
            let mut length = 1;
            match escape(&self.bytes[at..]) {
                Some((meant, read)) => {
                    undone.bytes.extend(meant);
                    length = read;
                }
                None => undone.bytes.push(self.bytes[at]),
            }
            undone.origins.resize(undone.bytes.len(), self.origins[at]);
            at += length;
        }
        undone.origins.push(self.origins[at]);
        undone
    }
}

fn number(digits: Option<&[u8]>, radix: u32) -> Option<u32> {
    digits?
        .iter()
        .try_fold(0, |number: u32, digit| number.checked_mul(radix)?.checked_add(char::from(*digit).to_digit(radix)?))
}

fn byte(code: u32, length: usize) -> Option<(Vec<u8>, usize)> {
    Some((vec![u8::try_from(code).ok()?], length))
}

fn character(code: u32, length: usize) -> Option<(Vec<u8>, usize)> {
    Some((char::from_u32(code)?.to_string().into(), length))
}

fn percent(bytes: &[u8]) -> Option<(Vec<u8>, usize)> {
    byte(number(bytes.strip_prefix(b"%")?.get(..2), 16)?, 3)
}

fn backslash(bytes: &[u8]) -> Option<(Vec<u8>, usize)> {
    let (letter, rest) = bytes.strip_prefix(b"\\")?.split_first()?;
    match letter {
        b'n' => byte(b'\n'.into(), 2),
        b'r' => byte(b'\r'.into(), 2),
        b't' => byte(b'\t'.into(), 2),
        b'x' => byte(number(rest.get(..2), 16)?, 4),
        b'0'..=b'3' => byte(number(bytes.get(1..4), 8)?, 4),
        b'U' => character(number(rest.get(..8), 16)?, 10),
        b'u' => {
            let first = number(rest.get(..4), 16)?;
            character(first, 6).or_else(|| {
                let second = number(rest.get(4..)?.strip_prefix(b"\\u")?.get(..4), 16)?;
                let pair = [first, second].map(|half| u16::try_from(half).unwrap_or_default());
                character(char::decode_utf16(pair).next()?.ok()?.into(), 12)
            })
        }
        other => other.is_ascii().then(|| (vec![*other], 2)),
    }
}

/// In Python's text, unlike its bytes, `\xe9` is a whole character.
fn latin_or_backslash(bytes: &[u8]) -> Option<(Vec<u8>, usize)> {
    match bytes.strip_prefix(b"\\x") {
        Some(rest) => character(number(rest.get(..2), 16)?, 4),
        None => backslash(bytes),
    }
}
