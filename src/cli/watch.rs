//! `ctl install --watch`

use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::app::working_directory;
use super::install::Target;
use super::{App, arguments, outputs};
use crate::engine::OpenDeployment;
use crate::run::{Developed, Error, Install, Result, Watched};

pub(super) struct Watch<'a> {
    app: &'a App,
    target: &'a Target,
    main: PathBuf,
}

pub async fn run(app: &App, target: &Target) -> Result<()> {
    let watch = Watch::new(app, target)?;
    target.runner(app, app.store()?)?.watch_with(&watch, target.options(app)).await
}

impl<'a> Watch<'a> {
    pub fn new(app: &'a App, target: &'a Target) -> Result<Watch<'a>> {
        Ok(Watch { app, target, main: target.blueprint.require(app)?.path })
    }
}

/// As the user would write it.
pub(super) fn short_path(path: &Path) -> std::path::Display<'_> {
    path.strip_prefix(working_directory()).unwrap_or(path).display()
}

impl Developed for Watch<'_> {}

impl Watched for Watch<'_> {
    fn request(&self) -> Result<Install> {
        // Between the two steps of a save by rename, the stored copy must not stand in.
        self.target.blueprint.require(self.app)?;
        self.target.request(self.app)
    }

    fn named_paths(&self) -> Vec<PathBuf> {
        let of_environment = self.app.environment.iter().flat_map(|environment| environment.input_paths());
        let given = of_environment.chain(self.target.inputs.inputs.iter().map(PathBuf::from));
        let inputs = given.flat_map(|path| arguments::files(&path).into_iter().chain([path]));
        inputs.filter(|path| path.exists()).chain([self.main.clone()]).collect()
    }

    fn ended(&self, outcome: Result<Arc<OpenDeployment>>) {
        match outcome {
            Ok(deployment) => outputs::summarize(self.app, &deployment),
            Err(Error::Interrupted) => return,
            Err(error) => self.app.printer.error(&error),
        }
        self.app.printer.note("Watching for changes. Press Ctrl-C to stop");
    }

    fn saved(&self, path: &Path) {
        self.app.printer.note(&format!("\n{} has changed", short_path(path)));
    }
}
