//! The algorithms that a connection offers: OpenSSH's usual ones, as the configuration changes them.

use std::borrow::Cow;

use russh::{Preferred, cipher, kex, mac};

use super::config::{Config, matches};

/// What OpenSSH offers, and the library leaves out.
const MORE_KEX: [kex::Name; 5] =
    [kex::ECDH_SHA2_NISTP256, kex::ECDH_SHA2_NISTP384, kex::ECDH_SHA2_NISTP521, kex::DH_G16_SHA512, kex::DH_G18_SHA512];
const MORE_CIPHERS: [cipher::Name; 1] = [cipher::AES_128_GCM];
const MORE_MACS: [mac::Name; 2] = [mac::HMAC_SHA1_ETM, mac::HMAC_SHA1];

/// The configuration's lists, as written.
#[derive(Clone, PartialEq)]
pub(super) struct Algorithms {
    kex: Option<String>,
    ciphers: Option<String>,
    macs: Option<String>,
}

impl Algorithms {
    pub fn of(config: &Config) -> Algorithms {
        let list = |keyword| config.get(keyword).map(String::from);
        Algorithms { kex: list("kexalgorithms"), ciphers: list("ciphers"), macs: list("macs") }
    }

    pub fn preferred(&self) -> Preferred {
        let usual = Preferred::default();
        // These are signals to the server, which no list of the user's removes.
        let is_signal =
            |name: &kex::Name| ["ext-info-", "kex-strict-"].iter().any(|start| name.as_ref().starts_with(start));
        let (signals, methods): (Vec<kex::Name>, Vec<kex::Name>) = usual.kex.iter().copied().partition(is_signal);
        Preferred {
            kex: Cow::Owned([changed([&methods[..], &MORE_KEX].concat(), self.kex.as_deref()), signals].concat()),
            cipher: Cow::Owned(changed([&usual.cipher[..], &MORE_CIPHERS].concat(), self.ciphers.as_deref())),
            mac: Cow::Owned(changed([&usual.mac[..], &MORE_MACS].concat(), self.macs.as_deref())),
            ..usual
        }
    }
}

/// A list replaces the usual names, or after `+`, `^` or `-` is put behind them, before them or taken out of them.
fn changed<Name>(mut usual: Vec<Name>, list: Option<&str>) -> Vec<Name>
where
    Name: Clone + AsRef<str> + for<'a> TryFrom<&'a str>,
{
    let Some(list) = list else { return usual };
    let words = list.trim_start_matches(['+', '^', '-']).split(',');
    let is_secure = |word: &&str| !["none", "clear"].contains(word);
    let named: Vec<Name> = words.clone().filter(is_secure).filter_map(|word| Name::try_from(word).ok()).collect();
    match list.chars().next() {
        Some('+') => [usual, named].concat(),
        Some('^') => [named, usual].concat(),
        Some('-') => {
            usual.retain(|name| !words.clone().any(|pattern| matches(pattern, name.as_ref())));
            usual
        }
        _ => named,
    }
}
