//! A root module as it is to be run: the blueprint's, with whatever workflows have laid over it.

use serde_json::{Value, json};

use super::record::{Record, Reload};
use super::settings::{Backend, Settings, Source, is_login_variable};
use crate::engine::Context;
use crate::sdk::json::{fields, get, is_blank, text};
use crate::sdk::source::{self, Contents, Form, Location};
use crate::sdk::{Error, Result};
use crate::state::Digest;
use crate::topology::Values;

/// The attachment with the files of a reload's own source.
const RELOADED_FILES: &str = "source";
const ENDINGS: [&str; 4] = [".tf", ".tf.json", ".tofu", ".tofu.json"];

#[derive(Clone)]
pub struct Module {
    pub settings: Settings,
    /// The whole source, since a module may refer to `../`.
    pub files: Contents,
    /// The module's folder among them, with its last `/`. It is empty for the top.
    pub folder: String,
    /// The backend that the blueprint or a migration names, in place of the module's own.
    pub backend: Option<Backend>,
    pub reload: Option<Reload>,
    /// Of the blueprint's own module, less its credentials.
    of_blueprint: Digest,
}

pub fn is_configuration(name: &str) -> bool {
    ENDINGS.iter().any(|end| name.ends_with(end))
}

impl Module {
    /// As the blueprint has it.
    pub async fn read(context: &Context, settings: Settings) -> Result<Module> {
        let files = fetch(context, settings.source.location(), settings.folder_in_source()).await?;
        let backend = Some(settings.backend.clone()).filter(|backend| !backend.options.is_empty());
        let mut module =
            Module { settings, files, folder: String::new(), backend, reload: None, of_blueprint: "".into() };
        module.enter()?;
        module.of_blueprint = module.digest(|name| !is_login_variable(name));
        Ok(module)
    }

    /// As it was last applied, for everything but an install.
    pub async fn standing(context: &Context, record: &Record) -> Result<Module> {
        Module::declared(context, record).await?.under(context, record.reload.clone())
    }

    /// For an install, which drops a reload once the blueprint's module has changed.
    pub async fn wanted(context: &Context, record: &Record) -> Result<Module> {
        let module = Module::declared(context, record).await?;
        let reload = record.reload.clone().filter(|reload| reload.over.as_ref() == Some(&module.of_blueprint));
        module.under(context, reload)
    }

    async fn declared(context: &Context, record: &Record) -> Result<Module> {
        let mut module = Module::read(context, Settings::of(context)?).await?;
        let (declared, name) =
            (&module.settings.backend, |backend: &Backend| (backend.name.clone(), backend.options.clone()));
        if let Some(migration) =
            record.migration.as_ref().filter(|migration| name(&migration.declared) == name(declared))
        {
            module.backend = Some(migration.backend.clone());
        }
        Ok(module)
    }

    fn under(mut self, context: &Context, reload: Option<Reload>) -> Result<Module> {
        let Some(reload) = reload else { return Ok(self) };
        if reload.location.is_some() {
            let kept = context.attachments().get(RELOADED_FILES)?;
            self.files =
                source::unpack_own(&kept.ok_or_else(|| Error::fatal("the reloaded source is not in the state"))?)?;
        }
        self.take_on(reload)?;
        Ok(self)
    }

    /// With what the operation's inputs change. The defaults of those only repeat the node's properties.
    pub async fn with_inputs(mut self, context: &Context) -> Result<Module> {
        let declared = context.this().property("resource_config")?.unwrap_or_default();
        let given = |name: &str| {
            let value = get(context.inputs(), name);
            let is_meant = context.call().extra_inputs.contains_key(name) || *value != declared[name];
            Some(value).filter(|value| is_meant && !is_blank(value))
        };
        if ["source", "source_path", "variables", "environment_variables"].iter().all(|name| given(name).is_none()) {
            return Ok(self);
        }
        let mut reload = self.reload.clone().unwrap_or_default();
        reload.over = Some(self.of_blueprint.clone());
        reload.source_path = given("source_path").and_then(text).or(reload.source_path);
        reload.variables.extend(given("variables").map(fields).unwrap_or_default());
        reload.environment_variables.extend(given("environment_variables").map(fields).unwrap_or_default());
        if let Some(source) = given("source").map(Source::parse).transpose()? {
            source.password.iter().for_each(|password| context.mask().learn(password));
            reload.source_path = source.source_path.clone().or(reload.source_path);
            let folder = reload.source_path.as_deref().unwrap_or(self.settings.folder_in_source());
            self.files = fetch(context, Location { is_afresh: true, ..source.location() }, folder).await?;
            reload.location = Some(source.location);
        }
        self.take_on(reload)?;
        Ok(self)
    }

    fn take_on(&mut self, reload: Reload) -> Result<()> {
        let settings = &mut self.settings;
        settings.variables.extend(reload.variables.clone());
        settings.environment_variables.extend(reload.environment_variables.clone());
        settings.source.location = reload.location.clone().unwrap_or(settings.source.location.clone());
        settings.source.source_path = reload.source_path.clone().or(settings.source.source_path.take());
        self.reload = Some(reload);
        self.enter()
    }

    /// Keeps the files of a reload's own source, so that a removal can run them.
    pub async fn attach_files(&self, context: &Context) -> Result<()> {
        if self.reload.as_ref().is_some_and(|reload| reload.location.is_some()) {
            context.attachments().set(RELOADED_FILES, Some(&source::pack(&self.files)?)).await?;
        }
        Ok(())
    }

    pub async fn detach_files(context: &Context) -> Result<()> {
        Ok(context.attachments().set(RELOADED_FILES, None).await?)
    }

    /// Finds the module's folder, and refuses what is wrong with it.
    fn enter(&mut self) -> Result<()> {
        let (location, path) = (&self.settings.source.location, self.settings.folder_in_source());
        let Some(folder) = folder_with_module(&self.files, path) else {
            let known = self.files.keys().filter(|name| is_configuration(name));
            let nearest =
                known.map(|name| name.rsplit_once('/').map_or("", |(folder, _)| folder)).min_by_key(|at| at.len());
            let error = Error::fatal(format!(
                "`{location}` has no `.tf` file in `{}`",
                if path.is_empty() { "." } else { path }
            ));
            return Err(nearest.into_iter().fold(error, |error, at| {
                error.advise(format!("there are some in `{at}`, which `source_path` can name"))
            }));
        };
        self.folder = folder;
        if self.file("terraform.tfstate").is_some_and(|state| !state.is_empty()) {
            return Err(Error::fatal(format!("`{location}` has a `terraform.tfstate`, which ctl would not use")).advise(
                "move it away; `import` blocks take its resources over, and `ctl state import --from-cfy` Cloudify's",
            ));
        }
        match &self.settings.tfvars {
            Some(name) if !name.starts_with('/') && self.file(name).is_none() => {
                Err(Error::fatal(format!("`{location}` has no file `{name}`, which `tfvars` names")))
            }
            _ => Ok(()),
        }
    }

    /// `name` is from the module's folder.
    pub fn file(&self, name: &str) -> Option<&[u8]> {
        Some(&self.files.get(&source::inner_path(&format!("{}{name}", self.folder))?)?.bytes)
    }

    /// Two modules with the same fingerprint are run alike.
    pub fn fingerprint(&self) -> Digest {
        self.digest(|_| true)
    }

    fn digest(&self, counts_variable: impl Fn(&str) -> bool) -> Digest {
        let settings = &self.settings;
        let files: Vec<_> = self.files.iter().map(|(name, content)| (name, source::digest(content))).collect();
        let mut environment: Values = settings.environment_variables.clone();
        environment.retain(|name, _| counts_variable(name));
        let providers: Vec<_> = settings.provider.providers.iter().map(|one| (&one.name, &one.options)).collect();
        let backend = self.backend.as_ref().map(|backend| (&backend.name, &backend.options));
        let mut all: Value = json!([
            files,
            self.folder,
            settings.variables,
            environment,
            settings.tfvars,
            backend,
            providers,
            settings.required_providers.required_providers,
            settings.flags_override,
        ]);
        all.sort_all_objects();
        Digest::of(all.to_string().as_bytes())
    }

    /// For people.
    pub fn describe(&self) -> String {
        match self.folder.trim_end_matches('/') {
            "" => format!("module {}", self.settings.source.location),
            folder => format!("module {folder} of {}", self.settings.source.location),
        }
    }
}

fn folder_with_module(files: &Contents, path: &str) -> Option<String> {
    let folder = source::inner_path(path)?;
    let folder = if folder.is_empty() { folder } else { format!("{folder}/") };
    let mut names = files.keys().filter_map(|name| name.strip_prefix(&folder));
    names.any(|name| !name.contains('/') && is_configuration(name)).then_some(folder)
}

/// Cloudify drops a download's single top folder, and keeps that of another archive. Where that leaves no module at
/// `path`, the other way is taken.
async fn fetch(context: &Context, location: Location<'_>, path: &str) -> Result<Contents> {
    if location.text.is_empty() {
        return Err(Error::fatal("`source.location` is empty"));
    }
    let source = location.read(context).await?;
    let stripped = || source::without_top_folder(source.files.clone());
    let ways = match source.form {
        Form::OneFile if !source.files.keys().all(|name| is_configuration(name)) => {
            return Err(Error::fatal(format!("`{}` is no zip or tar archive, and no `.tf` file", location.text)));
        }
        Form::Folder | Form::OneFile => return Ok(source.files),
        Form::Archive => [source.files.clone(), stripped()],
        Form::DownloadedArchive => [stripped(), source.files.clone()],
    };
    let [usual, other] = ways;
    let is_other = folder_with_module(&usual, path).is_none() && folder_with_module(&other, path).is_some();
    Ok(if is_other { other } else { usual })
}
