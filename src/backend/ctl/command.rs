//! `ctl.nodes.Command`: a shell line that runs again, in place, when what it stands on has changed.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use async_trait::async_trait;
use globset::{GlobBuilder, GlobMatcher};
use indexmap::IndexMap;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{folder, shell};
use crate::blueprint::{normalized, quoted};
use crate::engine::{Context, FieldDiff, Filter, Handler, Level, NodeInstance, Preview, Reconciler, Tree};
use crate::scripting::script::variables;
use crate::sdk::{Error, Result};
use crate::state::Digest;
use crate::topology::{InstanceId, Values};
use crate::workflow::converge::Change;

/// The key of `Ran` among the instance's notes.
const NOTE: &str = "command";

#[derive(Deserialize)]
struct Properties {
    run: String,
    undo: Option<String>,
    env: Option<Values>,
    sources: Option<Vec<String>>,
    after_changes: Option<bool>,
}

/// What the last run that succeeded began with. It is stored, so it is part of the state format.
#[derive(Default, Serialize, Deserialize)]
struct Ran {
    sources: IndexMap<String, Digest>,
    /// The last change of each.
    dependencies: IndexMap<InstanceId, Option<Value>>,
}

/// The files that a pattern such as `src/**/*.go` matches.
struct Pattern {
    matcher: GlobMatcher,
    /// How many parts a path can have, unless the pattern has a `**`.
    depth: Option<usize>,
}

impl Filter for Pattern {
    fn admits(&self, path: &Path) -> bool {
        path.ancestors().any(|path| self.matcher.is_match(path))
    }

    fn enters(&self, folder: &Path) -> bool {
        !folder.ends_with(".git")
            && (self.depth.is_none_or(|depth| folder.iter().count() < depth) || self.admits(folder))
    }
}

fn tree_of(base: &Path, source: &str) -> Result<Tree> {
    let is_plain = |part: &&std::ffi::OsStr| !part.to_string_lossy().contains(['*', '?', '[', '{']);
    if Path::new(source).iter().all(|part| is_plain(&part)) || base.join(source).exists() {
        return Ok(Tree::whole(folder::resolve(base, source)));
    }
    let start: PathBuf = Path::new(source).iter().take_while(is_plain).collect();
    let rest: PathBuf = Path::new(source).iter().skip_while(is_plain).collect();
    let root = folder::resolve(base, &start.to_string_lossy());
    let whole = format!("{}/{}", globset::escape(&root.to_string_lossy()), rest.display());
    let glob = GlobBuilder::new(&whole).literal_separator(true).build();
    let glob = glob.map_err(|error| Error::fatal(format!("`{source}` is not a pattern")).because(error.kind()))?;
    let depth = (!source.contains("**")).then(|| root.join(rest).iter().count());
    Ok(Tree { root, filter: Arc::new(Pattern { matcher: glob.compile_matcher(), depth }) })
}

impl Properties {
    fn dependencies(&self, context: &Context) -> Vec<NodeInstance> {
        if self.after_changes == Some(true) { context.this().dependencies() } else { Vec::new() }
    }

    async fn now(&self, context: &Context, base: &Path) -> Result<Ran> {
        let mut now = Ran::default();
        for source in self.sources.iter().flatten() {
            let tree = tree_of(base, source)?;
            now.sources.insert(source.clone(), folder::list(context, &tree).await?.digest(&tree.root, |_| true));
        }
        now.dependencies = self.dependencies(context).iter().map(|one| (one.id().clone(), one.last_change())).collect();
        Ok(now)
    }

    async fn execute(&self, context: &Context, line: &str, base: &Path) -> Result<()> {
        let state = context.remote().team.state.iter().map(|place| ("CTL_STATE", place));
        let process = shell::line(line, base).envs(state).envs(variables(self.env.iter().flatten())?);
        shell::run(context, &format!("`{}`", first_line(line)), process).await
    }
}

fn first_line(text: &str) -> &str {
    text.trim().lines().next().unwrap_or_default()
}

pub(super) struct Run;

#[async_trait]
impl Handler for Run {
    async fn run(&self, context: &Context) -> Result<Value> {
        let (properties, base) = (context.this().properties_as::<Properties>()?, folder::of_blueprint(context).await?);
        // A source that is saved while the command runs counts as changed.
        let began_with = properties.now(context, &base).await?;
        for source in properties.sources.iter().flatten() {
            if tree_of(&base, source)?.list().is_ok_and(|listing| listing.files.is_empty()) {
                context.log(Level::Warning, format!("the source `{source}` names no file"));
            }
        }
        properties.execute(context, &properties.run, &base).await?;
        context.this().set_note(NOTE, Some(json!(began_with)))?;
        context.conclude("passed", "");
        Ok(Value::Null)
    }

    fn reconciler(&self) -> Option<&dyn Reconciler> {
        Some(self)
    }

    fn is_script(&self) -> bool {
        true
    }
}

#[async_trait]
impl Reconciler for Run {
    async fn diff(&self, context: &Context) -> Result<Option<Preview>> {
        let (properties, base) = (context.this().properties_as::<Properties>()?, folder::of_blueprint(context).await?);
        let now = properties.now(context, &base).await?;
        let mut preview = Preview { summary: first_line(&properties.run).into(), ..Preview::default() };
        let Some(ran) = context.this().note(NOTE).and_then(|note| Ran::deserialize(note).ok()) else {
            return Ok(Some(Preview { change: Change::InPlace, ..preview }));
        };
        let is_edited =
            |(source, digest): &(&String, &Digest)| ran.sources.get(*source).is_some_and(|old| old != *digest);
        let mut remarks: Vec<_> =
            now.sources.iter().filter(is_edited).map(|(source, _)| format!("{source} was edited")).collect();
        let mut changed = properties.dependencies(context);
        changed.retain(|one| one.is_pending() || ran.dependencies.get(one.id()) != now.dependencies.get(one.id()));
        if !changed.is_empty() {
            let nodes: indexmap::IndexSet<_> = changed.iter().map(NodeInstance::node).collect();
            remarks.push(format!("it runs after changes to {}", quoted(nodes)));
        }
        preview.change = if remarks.is_empty() { Change::None } else { Change::InPlace };
        preview.diffs = remarks.into_iter().map(|path| FieldDiff { path, old: None, new: None }).collect();
        Ok(Some(preview))
    }
}

pub(super) async fn undo(context: &Context) -> Result<()> {
    let properties: Properties = context.this().properties_as()?;
    let Some(line) = properties.undo.as_deref().filter(|line| !line.trim().is_empty()) else { return Ok(()) };
    let mut base = folder::of_blueprint(context).await?;
    // A node is often removed together with its script.
    let stored = &context.call().files.files;
    let words = line.split(|c: char| c.is_whitespace() || ";&|()'\"".contains(c)).filter(|word| !word.is_empty());
    let is_script = |name: &str| {
        stored.get(name).is_some_and(|file| file.is_executable || name.ends_with(".sh") || name.ends_with(".py"))
    };
    let mut named = words.map(|word| normalized(Path::new(word)).to_string_lossy().into_owned());
    if let Some(gone) = named.find(|name| is_script(name) && !base.join(name).exists()) {
        context
            .log(Level::Info, format!("`{gone}` has gone, so this runs in a copy of the folder as it was installed"));
        base = folder::stored_copy(context).await?;
    }
    properties.execute(context, line, &base).await
}
