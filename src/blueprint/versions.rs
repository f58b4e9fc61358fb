//! Which versions of a plugin an import allows, as in `plugin:NAME?version= >=3.0,<4`.

use std::cmp::Ordering;

/// The name and the allowed versions in what follows `plugin:`.
pub(super) fn split_import(text: &str) -> (&str, &str) {
    let (name, query) = text.split_once('?').unwrap_or((text, ""));
    let versions = query.split('&').find_map(|part| part.trim().strip_prefix("version")).unwrap_or_default().trim();
    (name.trim(), versions.strip_prefix('=').unwrap_or(versions).trim())
}

/// The numbers with which a version begins.
fn numbers(version: &str) -> Vec<u64> {
    let leading = |part: &str| part.split(|c: char| !c.is_ascii_digit()).next()?.parse().ok();
    version.trim().split('.').map_while(leading).collect()
}

pub(crate) fn compare(one: &str, other: &str) -> Ordering {
    let (mut one, mut other) = (numbers(one), numbers(other));
    let length = one.len().max(other.len());
    one.resize(length, 0);
    other.resize(length, 0);
    one.cmp(&other)
}

/// `versions` are comparisons joined by commas. A bare version means exactly that one.
pub(crate) fn allows(versions: &str, version: &str) -> bool {
    versions.split(',').map(str::trim).filter(|clause| !clause.is_empty()).all(|clause| {
        let bound = clause.trim_start_matches(['<', '>', '=', '!', '~', ' ']);
        let order = compare(version, bound);
        let is_same = if bound.ends_with('*') { numbers(version).starts_with(&numbers(bound)) } else { order.is_eq() };
        match clause[..clause.len() - bound.len()].trim() {
            "" | "=" | "==" | "===" => is_same,
            "!=" => !is_same,
            ">=" => order.is_ge(),
            "<=" => order.is_le(),
            ">" => order.is_gt(),
            "<" => order.is_lt(),
            "~=" => {
                order.is_ge()
                    && numbers(bound).split_last().is_some_and(|(_, start)| numbers(version).starts_with(start))
            }
            _ => false,
        }
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_query_allows_the_versions_that_it_says() {
        let known = ["1.2", "1.10.0", "2.0.1"];
        for (import, expected) in [
            ("p", &known[..]),
            ("p?version= >=1.3", &known[1..]),
            ("p?version=>1.2,<2&distribution=centos", &known[1..2]),
            ("p?distribution=centos&version=1.2.0", &known[..1]),
            ("p?version= ==1.*", &known[..2]),
            ("p?version= ~=1.2", &known[..2]),
            ("p?version= !=1.2", &known[1..]),
            ("p?version= <=1.1", &[]),
            ("p?version=latest", &[]),
        ] {
            let (name, versions) = split_import(import);
            let allowed: Vec<_> = known.into_iter().filter(|version| allows(versions, version)).collect();
            assert_eq!((name, &allowed[..]), ("p", expected), "{import}");
        }
    }
}
