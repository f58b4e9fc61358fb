//! One commit of a git repository, with its submodules.

use std::path::Path;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;

use super::{Contents, Location, folder, pack, unpack_own};
use crate::engine::{Context, Mapped};
use crate::sdk::environment::is_on_path;
use crate::sdk::files::cannot;
use crate::sdk::process::Process;
use crate::sdk::{Error, Result};

pub(super) fn is_repository(text: &str) -> bool {
    let address = text.split('?').next().unwrap_or_default();
    text.starts_with("git::") || text.starts_with("git@") || text.starts_with("http") && address.ends_with(".git")
}

pub(super) async fn read(context: &Context, location: &Location<'_>) -> Result<Contents> {
    let pin = format!("git:{}", location.text);
    unpack_own(&location.pinned(context, &pin, fetch(context, location)).await?)
}

async fn fetch(context: &Context, location: &Location<'_>) -> Result<Vec<u8>> {
    let text = location.text.strip_prefix("git::").unwrap_or(location.text);
    let (address, query) = text.split_once('?').unwrap_or((text, ""));
    let reference = url::form_urlencoded::parse(query.as_bytes()).find(|(name, _)| name == "ref");
    let address = match context.remote().locate(address) {
        Mapped::Url(url) => url,
        Mapped::Path(path) => path.to_string_lossy().into_owned(),
    };
    let failed = || Error::failed(format!("cannot clone {}", location.text));
    if !is_on_path("git") {
        return Err(failed().because("there is no `git` on PATH"));
    }
    let parent = context.temporary_folder().await?;
    let clone = tempfile::tempdir_in(&parent).map_err(cannot("write in", &parent))?;
    let variables = variables(context, &address, location.login);
    let git = async |arguments: &[&str]| {
        // Set inside a hook, these would point at the user's own repository.
        let process = Process::tethered("git").without_variables(&["GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE"]);
        let output = process.args(arguments).envs(variables.clone()).output().await?;
        let said = String::from_utf8_lossy(&output.stderr);
        if output.status.success() { Ok(()) } else { Err(failed().because(said.trim())) }
    };
    let place = clone.path().to_string_lossy();
    git(&["clone", "--quiet", "--", &address, &place]).await?;
    if let Some((_, reference)) = reference {
        if reference.starts_with('-') {
            return Err(failed().because(format!("`{reference}` is no branch, tag or commit")));
        }
        git(&["-C", &place, "checkout", "--quiet", &reference, "--"]).await?;
    }
    git(&["-C", &place, "submodule", "--quiet", "update", "--init", "--recursive"]).await?;
    require_no_links_out(clone.path()).map_err(|why| failed().because(why))?;
    pack(&folder::walk(clone.path(), &Contents::new())?)
}

/// The login goes to that server alone, and is in no argument or file.
fn variables(context: &Context, address: &str, login: Option<(&str, &str)>) -> Vec<(&'static str, String)> {
    let mut variables = vec![("GIT_TERMINAL_PROMPT", "0".to_string())];
    if let Some(((user, password), url)) = login.zip(url::Url::parse(address).ok()) {
        let encoded = STANDARD.encode(format!("{user}:{password}"));
        context.mask().learn(&encoded);
        variables.extend([
            ("GIT_CONFIG_COUNT", "1".into()),
            ("GIT_CONFIG_KEY_0", format!("http.{}/.extraHeader", url.origin().ascii_serialization())),
            ("GIT_CONFIG_VALUE_0", format!("Authorization: Basic {encoded}")),
        ]);
    }
    variables
}

/// Links are followed, and a repository must not bring in this machine's files.
fn require_no_links_out(root: &Path) -> Result<(), String> {
    let real_root = root.canonicalize().map_err(|error| error.to_string())?;
    let mut entries = ignore::WalkBuilder::new(root).standard_filters(false).build().flatten();
    let leads_out =
        |entry: &ignore::DirEntry| entry.path().canonicalize().is_ok_and(|real| !real.starts_with(&real_root));
    match entries.find(|entry| entry.path_is_symlink() && leads_out(entry)) {
        Some(link) => {
            Err(format!("its link `{}` leads out of it", link.path().strip_prefix(root).unwrap_or(root).display()))
        }
        None => Ok(()),
    }
}
