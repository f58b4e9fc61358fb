//! `ctl init`

mod draft;
mod found;

use std::io::Write;
use std::path::{Path, PathBuf};

use clap::Args;
use include_dir::{Dir, File, include_dir};
use serde_json::json;

use super::App;
use crate::blueprint::{quoted, suggestion};
use crate::run::{Error, Result};
use crate::ui::table;
use crate::yaml::{self, FileId};

static EXAMPLES: Dir = include_dir!("$CARGO_MANIFEST_DIR/blueprints");

#[derive(Args)]
pub struct Arguments {
    /// The example to start from
    #[arg(default_value = "hello")]
    example: String,
    /// List the examples, and write nothing
    #[arg(long)]
    list: bool,
    /// Draft a blueprint for the manifests, kustomizations, charts and Dockerfiles at these paths
    #[arg(long, value_name = "PATH", num_args = 1.., conflicts_with_all = ["example", "list"])]
    from: Vec<PathBuf>,
}

fn name<'a>(example: &'a Dir) -> &'a str {
    example.path().to_str().unwrap_or_default()
}

fn files<'a>(folder: &'a Dir<'a>) -> Vec<&'a File<'a>> {
    folder.files().chain(folder.dirs().flat_map(files)).collect()
}

fn summary(example: &Dir) -> Option<String> {
    let text = example.get_file(example.path().join("blueprint.yaml"))?.contents_utf8()?;
    Some(yaml::load(text, FileId::NONE).ok()?.root.at("description").as_str()?.lines().next()?.into())
}

pub fn run(app: &App, arguments: &Arguments) -> Result<()> {
    if arguments.list {
        list(app);
        return Ok(());
    }
    if !arguments.from.is_empty() {
        let draft = draft::Draft::of(found::Found::at(&arguments.from)?);
        write(app, &[("blueprint.yaml".into(), draft.text.as_bytes())])?;
        draft.remarks.iter().for_each(|remark| app.printer.warning(remark));
        app.printer.note("Drafted a blueprint. `ctl render` shows what it would send, and `ctl dev` runs it");
        return Ok(());
    }
    let wanted = arguments.example.as_str();
    let example = EXAMPLES.dirs().find(|example| name(example) == wanted).ok_or_else(|| {
        let help = suggestion(wanted, EXAMPLES.dirs().map(name)).unwrap_or_else(|| "`--list` shows them".into());
        Error::refused(format!("there is no example `{wanted}`; {help}"))
    })?;
    let here = |file: &File<'static>| file.path().strip_prefix(example.path()).unwrap_or(file.path()).to_path_buf();
    let files: Vec<_> = files(example).into_iter().map(|file| (here(file), file.contents())).collect();
    write(app, &files)?;
    app.printer.note(&format!("Wrote the `{wanted}` example. `ctl plan` shows what `ctl install` would do"));
    Ok(())
}

/// All of them, or none if one is there already.
fn write(app: &App, files: &[(PathBuf, &[u8])]) -> Result<()> {
    let is_taken = |path: &Path| path.symlink_metadata().is_ok() || path.ancestors().any(Path::is_file);
    let taken: Vec<_> = files.iter().filter(|(path, _)| is_taken(path)).map(|(path, _)| path.display()).collect();
    if !taken.is_empty() {
        return Err(Error::refused(format!("this would overwrite {}; nothing was written", quoted(taken))));
    }
    for (path, contents) in files {
        let folder = path.parent().map_or(Ok(()), std::fs::create_dir_all);
        let written = folder.and_then(|()| std::fs::File::create_new(path)?.write_all(contents));
        written.map_err(|error| Error::Failed(format!("cannot write `{}`: {error}", path.display())))?;
        app.printer.note(&format!("  + {}", path.display()));
    }
    Ok(())
}

fn list(app: &App) {
    let examples = EXAMPLES.dirs().map(|example| (name(example), summary(example).unwrap_or_default()));
    if app.printer.is_json {
        app.printer.json(&examples.map(|(name, text)| json!({"name": name, "description": text})).collect::<Vec<_>>());
    } else {
        app.printer.data(&table::render(&[], examples.map(|(name, text)| vec![name.into(), text])));
    }
}
