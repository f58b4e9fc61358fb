//! The properties of an image.

use std::path::{Component, Path};

use serde::Deserialize;
use serde_json::Value;

use crate::blueprint::normalized;
use crate::client::kubernetes::images::repository;
use crate::engine::{Context, decode};
use crate::sdk::environment::is_on_path;
use crate::sdk::{Error, Result};
use crate::topology::{Values, has_calls};

#[derive(Deserialize)]
pub(super) struct Settings {
    pub name: String,
    pub context: String,
    pub dockerfile: Option<String>,
    pub target: Option<String>,
    pub build_args: Option<Values>,
    builder: Option<Builder>,
    pub command: Option<String>,
    pub deliver: Deliver,
    pub sync: Option<Vec<Sync>>,
}

#[derive(Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(super) enum Builder {
    Docker,
    Podman,
    Buildah,
}

#[derive(Deserialize)]
#[serde(rename_all = "lowercase")]
pub(super) enum Deliver {
    Auto,
    Push,
    None,
    Command(String),
}

#[derive(Deserialize, serde::Serialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Sync {
    pub from: String,
    pub to: String,
}

impl Builder {
    pub fn program(self) -> &'static str {
        match self {
            Builder::Docker => "docker",
            Builder::Podman => "podman",
            Builder::Buildah => "buildah",
        }
    }
}

impl Settings {
    pub fn of(context: &Context) -> Result<Settings> {
        Settings::read(context, context.this().properties()?)
    }

    /// Before a run. `None` if a property other than `build_args` is not known yet.
    pub fn ahead(context: &Context) -> Result<Option<Settings>> {
        let properties = context.this().properties()?;
        let is_known = properties.iter().all(|(name, value)| name == "build_args" || !has_calls(value));
        is_known.then(|| Settings::read(context, properties)).transpose()
    }

    fn read(context: &Context, mut properties: Values) -> Result<Settings> {
        // An input that is left empty is as good as absent.
        properties.retain(|name, value| ["name", "context"].contains(&name.as_str()) || value != "");
        let settings: Settings =
            decode(&format!("the properties of `{}`", context.this().node()), &Value::from(properties))?;
        let name = &settings.name;
        let (host, path) = name.split_once('/').unwrap_or(("", name));
        let is_fit = |text: &str, more: &str| {
            text.chars().all(|c| c.is_ascii_lowercase() || c.is_ascii_digit() || more.contains(c))
        };
        if repository(name) != name {
            return Err(Error::fatal(format!("the image's name `{name}` has a tag"))
                .advise("leave it out: ctl tags by content")
                .at_word(name));
        }
        if !name.starts_with(|c: char| c.is_ascii_alphanumeric())
            || !is_fit(&host.to_lowercase(), ".-_:")
            || !is_fit(path, ".-_/")
        {
            return Err(
                Error::fatal(format!("`{name}` is not an image's name, such as `example.com/shop`")).at_word(name)
            );
        }
        for Sync { from, to } in settings.sync.iter().flatten() {
            if Path::new(from).is_absolute() || normalized(Path::new(from)).starts_with("..") {
                return Err(Error::fatal(format!("`from` must be a path in the blueprint's folder, but is `{from}`"))
                    .at_word(from));
            }
            if !Path::new(to).is_absolute() || Path::new(to).components().any(|part| part == Component::ParentDir) {
                return Err(
                    Error::fatal(format!("`to` must be an absolute path with no `..`, but is `{to}`")).at_word(to)
                );
            }
        }
        Ok(settings)
    }

    pub fn builder(&self) -> Result<Builder> {
        let is_found = |builder: &Builder| is_on_path(builder.program());
        match self.builder {
            Some(builder) if is_found(&builder) => Ok(builder),
            Some(builder) => Err(Error::fatal(format!("the builder `{}` is not on PATH", builder.program()))),
            None => [Builder::Docker, Builder::Podman, Builder::Buildah].into_iter().find(is_found).ok_or_else(|| {
                Error::fatal("there is no builder: none of `docker`, `podman` and `buildah` is on PATH")
                    .advise("install one, or give the image a `command` and a `deliver` that need none")
            }),
        }
    }
}
