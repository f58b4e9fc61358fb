//! The logins of `~/.netrc`, which curl and Python's `requests` send to the hosts that it names.

use std::path::PathBuf;

#[derive(Debug, Default, PartialEq)]
pub(super) struct Login {
    pub user: String,
    pub password: String,
}

pub(super) fn login_for(host: &str) -> Option<Login> {
    let path = std::env::var_os("NETRC").map(PathBuf::from).or_else(|| Some(std::env::home_dir()?.join(".netrc")))?;
    find(&crate::yaml::decode(&std::fs::read(path).ok()?)?, host)
}

fn find(text: &str, host: &str) -> Option<Login> {
    let mut words = words(text).into_iter();
    let mut found: Option<Login> = None;
    while let Some(word) = words.next() {
        match (word, &mut found) {
            ("machine" | "default", Some(_)) => break,
            ("default", None) => found = Some(Login::default()),
            ("machine", None) => found = words.next()?.eq_ignore_ascii_case(host).then(Login::default),
            ("login", Some(login)) => login.user = words.next()?.into(),
            ("password", Some(login)) => login.password = words.next()?.into(),
            ("login" | "password" | "account", _) => _ = words.next(),
            _ => {}
        }
    }
    found.filter(|login| *login != Login::default())
}

/// Splits at spaces outside double quotes.
fn words(text: &str) -> Vec<&str> {
    let lines = text.lines().filter(|line| !line.trim_start().starts_with('#'));
    let parts = lines.flat_map(|line| line.split('"').enumerate());
    parts.flat_map(|(at, part)| if at % 2 == 1 { vec![part] } else { part.split_whitespace().collect() }).collect()
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_host_gets_its_own_entry_or_else_the_default() {
        let text = "# machine b\nmachine a login machine password one\nmachine B\n login me\n password \"two words\"\n";
        let password = |text: &str, host| super::find(text, host).map(|login| login.password);
        assert_eq!((password(text, "b"), password(text, "c")), (Some("two words".into()), None));
        assert_eq!(password(&format!("{text}default login any password last"), "c"), Some("last".into()));
    }
}
