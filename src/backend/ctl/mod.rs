//! `plugin:ctl`. Its images and commands are here. Its manifests and charts map the Kubernetes and Helm tasks.

mod command;
mod folder;
mod image;
mod shell;

use crate::blueprint::Definitions;
use crate::blueprint::names::OWN_PLUGIN;
use crate::client::kubernetes::images::BUILD_TASK;
use crate::engine::{Backend, Credentials, Handler, Policy};
use crate::sdk;

pub struct Ctl {
    pub cluster_step: image::ClusterStep,
}

impl Backend for Ctl {
    fn definitions(&self) -> &'static [Definitions] {
        &[Definitions { name: OWN_PLUGIN, text: include_str!("definitions.yaml") }]
    }

    fn operation(&self, _plugin: &str, task: &str) -> Option<Box<dyn Handler>> {
        Some(match task {
            BUILD_TASK => Box::new(image::Build { cluster_step: self.cluster_step }),
            "ctl_tasks.forget_image" => sdk::handler(image::forget),
            "ctl_tasks.run_command" => Box::new(command::Run),
            "ctl_tasks.undo_command" => sdk::handler(command::undo),
            _ => return None,
        })
    }

    /// Like a script that install does not run, `undo` is not compared, and the newest is used. So a broken one can be
    /// mended.
    fn credentials(&self) -> Credentials {
        Credentials { is_field: |path| path == ["undo"], ..Credentials::NONE }
    }

    fn usual_policy(&self) -> Policy {
        Policy::PROGRAM
    }
}
