//! One place can be on record under several names, as a cluster is by its uid and by its address. The identities of
//! what is in it are then spelt in as many ways, and all of them mean one resource.

use std::sync::Mutex;

use super::{Session, lock};
use crate::state::Identity;

/// The names of each place that the run has met. Locks go by the first.
#[derive(Default)]
struct Synonyms(Mutex<Vec<Vec<String>>>);

impl Session {
    /// A name is what follows the scheme in an identity, up to a `/`.
    pub(crate) fn add_synonyms(&self, names: Vec<String>) {
        let synonyms = self.cache::<Synonyms>();
        let mut places = lock(&synonyms.0);
        match places.iter_mut().find(|known| known.first() == names.first()) {
            Some(known) => {
                let new: Vec<_> = names.into_iter().filter(|name| !known.contains(name)).collect();
                known.extend(new);
            }
            None => places.push(names),
        }
    }

    /// Every way in which the identity may be on record.
    pub(crate) fn spellings(&self, identity: &Identity) -> Vec<Identity> {
        let (scheme, rest) = identity.as_str().split_once(':').unwrap_or_default();
        let path_after =
            |name: &String| rest.strip_prefix(name).filter(|path| path.is_empty() || path.starts_with('/'));
        for names in lock(&self.cache::<Synonyms>().0).iter() {
            if let Some(path) = names.iter().find_map(path_after) {
                return names.iter().map(|name| format!("{scheme}:{name}{path}").into()).collect();
            }
        }
        vec![identity.clone()]
    }
}
