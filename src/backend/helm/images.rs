//! Has helm pass what it renders through ctl, which puts in the images that the blueprint builds.

use std::path::Path;

use super::files;
use super::program::{Command, Program, Version, cannot};
use crate::client::kubernetes::images::{BuiltImage, PUT_IMAGES_FLAG};
use crate::sdk::Result;
use crate::sdk::environment::{own_program, variable};
use crate::sdk::process::quote;

const NAME: &str = "ctl-images";
/// Helm 4 takes a post-renderer only as a plugin.
const PLUGIN: &str = "apiVersion: v1
type: postrenderer/v1
name: ctl-images
version: 1.0.0
runtime: subprocess
runtimeConfig:
  platformCommand:
    - command: ${HELM_PLUGIN_DIR}/ctl-images
";

/// Its files go into `folder`.
pub async fn put_into<'a>(
    command: Command<'a>,
    helm: &Program,
    images: &[BuiltImage],
    folder: &Path,
) -> Result<Command<'a>> {
    if images.is_empty() {
        return Ok(command);
    }
    let (plugins, own) = (folder.join("plugins"), own_program().map_err(cannot("find", "ctl".as_ref()))?);
    let references: Vec<_> = images.iter().map(|image| quote(&image.reference)).collect();
    let script =
        format!("#!/bin/sh\nexec {} {PUT_IMAGES_FLAG} {}\n", quote(&own.to_string_lossy()), references.join(" "));
    let program = plugins.join(NAME).join(NAME);
    files::write(&program, script.as_bytes(), files::EXECUTABLE)?;
    if helm.version().await? < Version(4, 0) {
        return Ok(command.arg("--post-renderer").arg(program));
    }
    files::write(&program.with_file_name("plugin.yaml"), PLUGIN.as_bytes(), files::PRIVATE)?;
    let usual = variable("HELM_PLUGINS").unwrap_or_else(|| helm.home.join("data/plugins").to_string_lossy().into());
    Ok(command.args(["--post-renderer", NAME]).variable("HELM_PLUGINS", format!("{}:{usual}", plugins.display())))
}
