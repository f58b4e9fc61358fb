//! Runs `init` when something that it reads has changed, and finds out who keeps the state.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::configuration::{self, HTTP, LOCAL, LOCK_FILE};
use super::folder::has_its_providers;
use super::invocation::{BACKEND_FILE, Hidden, in_base64};
use super::workspace::Workspace;
use crate::engine::{Frozen, Level};
use crate::sdk::environment::{cache_folder, expand_home, variable};
use crate::sdk::{Error, Result, files};
use crate::state::{Digest, RunId};

const SEALED_AS: &str = "init";
/// The backend's file of a module that has never been initialised. Terraform refuses an empty one.
const NO_BACKEND: &str = r#"{"version": 3}"#;
const CHOICE: &str = "providers";

/// What an `init` gave.
#[derive(Default, Serialize, Deserialize)]
pub struct Initialized {
    /// The type of the user's own backend.
    pub backend: Option<String>,
    pub override_file: Option<Hidden>,
    #[serde(with = "in_base64")]
    pub backend_file: Vec<u8>,
    /// The lock file.
    pub providers: Option<String>,
}

/// The last `init` in a folder.
#[derive(Serialize, Deserialize)]
struct LastInit {
    read: Digest,
    /// The lock file that it began with.
    pinned: Option<String>,
    run: RunId,
    gave: Initialized,
}

fn cache() -> PathBuf {
    cache_folder().join("terraform/providers")
}

fn has_own_cache() -> bool {
    let files = variable("TF_CLI_CONFIG_FILE")
        .map_or_else(|| vec!["~/.terraformrc".into(), "~/.tofurc".into()], |given| vec![given]);
    let names_one =
        |file: &String| std::fs::read_to_string(expand_home(file)).is_ok_and(|text| text.contains("plugin_cache_dir"));
    variable("TF_PLUGIN_CACHE_DIR").is_some() || files.iter().any(names_one)
}

/// Without the second, a module with no lock file installs its providers anew, over those that others are running.
pub fn cache_variables() -> Vec<(String, String)> {
    if has_own_cache() {
        return Vec::new();
    }
    let may_break = ("TF_PLUGIN_CACHE_MAY_BREAK_DEPENDENCY_LOCK_FILE".into(), "true".into());
    vec![("TF_PLUGIN_CACHE_DIR".into(), cache().to_string_lossy().into()), may_break]
}

impl Workspace<'_> {
    pub(super) async fn initialize(&mut self) -> Result<()> {
        let context = self.context;
        let upgrades = self.module.settings.provider_upgrade || self.flags.init.iter().any(|flag| flag == "-upgrade");
        let planned = (context.deployment.frozen() == Some(Frozen::Plan))
            .then(|| context.frozen_choice::<String>(CHOICE))
            .flatten();
        let renews = (upgrades || context.settings().refresh) && planned.is_none();
        let shipped = self.module.file(LOCK_FILE).map(|bytes| String::from_utf8_lossy(bytes).into_owned());
        let is_shipped = shipped.is_some();
        let pinned = planned.or(shipped).or_else(|| self.site.record.providers.clone().filter(|_| !renews));
        let variables = self.program.evaluates_early().then_some(&self.module.settings.variables);
        let variables = variables.filter(|_| configuration::may_have_backend(&self.module));
        let more = json!([self.module.folder, self.module.backend, self.flags.init, variables]);
        let read = self.layout.digest_for_init(&self.program, &more);

        let is_current = |last: &LastInit| {
            let has_same_pins = last.pinned == pinned || last.gave.providers == pinned;
            let is_whole = has_its_providers(&self.directory(), last.gave.providers.is_some());
            last.read == read && has_same_pins && (!renews || last.run == context.run_id) && is_whole
        };
        if let Some(last) = self.last_init().filter(is_current) {
            self.initialized = last.gave;
            return Ok(());
        }
        files::remove(&self.site.folder.init_file())?;
        if renews {
            files::remove(&self.directory().join(".terraform/modules"))?;
        }
        self.write_lock_file(pinned.as_deref())?;
        self.init_with_backend(Options { upgrades: upgrades && renews, may_unpin: !is_shipped }).await?;
        self.initialized.providers = std::fs::read_to_string(self.directory().join(LOCK_FILE)).ok();
        if self.site.folder.is_lasting {
            let last =
                LastInit { read, pinned, run: context.run_id.clone(), gave: std::mem::take(&mut self.initialized) };
            let sealed = context.attachments().seal(SEALED_AS, json!(last).to_string().as_bytes())?;
            files::write(&self.site.folder.init_file(), &sealed, files::PRIVATE)?;
            self.initialized = last.gave;
        }
        Ok(())
    }

    /// So that a saved plan is applied with the providers that it was made with.
    pub(super) fn note_providers(&self) -> Result<()> {
        self.initialized.providers.iter().try_for_each(|providers| Ok(self.context.note_choice(CHOICE, providers)?))
    }

    fn last_init(&self) -> Option<LastInit> {
        let sealed = std::fs::read(self.site.folder.init_file()).ok()?;
        serde_json::from_slice(&self.context.attachments().unseal(SEALED_AS, &sealed).ok()?).ok()
    }

    fn write_lock_file(&self, text: Option<&str>) -> Result<()> {
        let path = self.directory().join(LOCK_FILE);
        text.map_or_else(|| files::remove(&path), |text| files::write(&path, text.as_bytes(), files::PRIVATE))
    }

    /// An override silently replaces any backend, so the module's own is looked for first.
    async fn init_with_backend(&mut self, options: Options) -> Result<()> {
        let first = match &self.module.backend {
            Some(given) if given.name == LOCAL => None,
            Some(given) => Some(configuration::backend_override(given, &self.program)),
            None => configuration::may_have_backend(&self.module).then(configuration::no_override),
        };
        if let Some(override_file) = first {
            self.initialized.backend = Some(String::new());
            let found = self.init(override_file, options).await?;
            match found["type"].as_str() {
                None => {}
                Some(LOCAL) => self.refuse_local_state(found["config"]["path"].as_str())?,
                Some(name) => {
                    self.initialized.backend = Some(name.into());
                    return Ok(());
                }
            }
        }
        self.initialized.backend = None;
        if self.init(configuration::own_backend_override(), options).await?["type"] != HTTP {
            return Err(Error::fatal("an override file of the module has it keep its state in a plain file")
                .advise("remove that `backend \"local\"`"));
        }
        Ok(())
    }

    fn refuse_local_state(&self, path: Option<&str>) -> Result<()> {
        match path.filter(|path| self.directory().join(path).metadata().is_ok_and(|file| file.len() > 0)) {
            Some(path) => Err(Error::fatal(format!("the module has a state in `{path}`, which ctl would not use"))
                .advise("move it away; `import` blocks take its resources over")),
            None => Ok(()),
        }
    }

    /// Gives what it has recorded of the backend.
    async fn init(&mut self, override_file: Hidden, options: Options) -> Result<Value> {
        (self.initialized.override_file, self.initialized.backend_file) = (Some(override_file), NO_BACKEND.into());
        let mut arguments = vec!["init".to_string(), "-input=false".into(), "-no-color".into()];
        arguments.extend(self.flags.init.iter().filter(|flag| *flag != "-upgrade").cloned());
        arguments.extend(options.upgrades.then(|| "-upgrade".into()));
        if self.program.evaluates_early() {
            arguments.extend(self.variable_options());
        }
        let invocation = self.invocation(arguments);
        let _lock = self.context.lock_file(&cache().with_extension("lock"), "another module's `init`").await?;
        self.context.progress("initialising");
        loop {
            let mark = begin_using_cache()?;
            let ran = self.look(&invocation).await?;
            if ran.output.status.code().is_some() {
                files::remove(&mark)?;
            }
            if ran.output.status.success() {
                self.initialized.backend_file = ran.files.read(BACKEND_FILE)?;
                return Ok(
                    serde_json::from_slice::<Value>(&self.initialized.backend_file).unwrap_or_default()["backend"]
                        .take(),
                );
            }
            if !options.may_unpin || !self.unpin(&String::from_utf8_lossy(&ran.output.stderr))? {
                return Err(self.failure(&invocation, &ran.output.stderr));
            }
        }
    }

    /// Drops ctl's pin of a provider that the module now wants in another version. Tells whether there was one.
    fn unpin(&self, complaint: &str) -> Result<bool> {
        let words: Vec<_> = complaint.split_whitespace().collect();
        let named = words.windows(3).find(|words| words[..2] == ["locked", "provider"]).map(|words| words[2]);
        let text = std::fs::read_to_string(self.directory().join(LOCK_FILE)).unwrap_or_default();
        let Some((name, (before, rest))) =
            named.and_then(|name| Some((name, text.split_once(&format!("provider \"{name}\""))?)))
        else {
            return Ok(false);
        };
        self.context.log(Level::Info, format!("the module asks for another version of {name}"));
        let after = rest.split_once("\n}").map_or("", |(_, after)| after);
        self.write_lock_file(Some(&format!("{before}{after}"))).map(|()| true)
    }
}

#[derive(Clone, Copy)]
struct Options {
    upgrades: bool,
    /// The lock file is ctl's, and not the module's own.
    may_unpin: bool,
}

/// Gives a mark that stays if this `init` is killed. Terraform would trust a provider that is half unpacked, so what is
/// newer than such a mark is removed.
fn begin_using_cache() -> Result<PathBuf> {
    const DOWN_TO_A_PLATFORM: usize = 5;
    let (cache, changed) = (cache(), |path: &Path| path.symlink_metadata().and_then(|found| found.modified()).ok());
    let mark = cache.with_extension("unfinished");
    if let Some(began) = changed(&mark) {
        let entries =
            ignore::WalkBuilder::new(&cache).standard_filters(false).max_depth(Some(DOWN_TO_A_PLATFORM)).build();
        let platforms: Vec<_> = entries.flatten().filter(|entry| entry.depth() == DOWN_TO_A_PLATFORM).collect();
        platforms
            .iter()
            .filter(|entry| changed(entry.path()) >= Some(began))
            .try_for_each(|entry| files::remove(entry.path()))?;
    }
    files::make_private_folder(&cache)?;
    files::write(&mark, b"", files::PRIVATE).map(|()| mark)
}
