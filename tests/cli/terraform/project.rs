//! A blueprint with one Module, and a world of files that its resources make.

use std::ops::{Deref, DerefMut};
use std::path::PathBuf;

use rustix::process::Pid;
use serde_json::{Value, json};

use crate::support::{Running, Sandbox, eventually, hide_programs, lab, write_program};

const PROGRAMS: [&str; 2] = ["terraform", "tofu"];

/// The real program of that name.
pub fn real(program: &str) -> String {
    lab(&format!("LAB_{}", program.to_uppercase()))
}

/// Puts the program first on PATH, behind a script that notes each command and its process.
pub fn provide(sandbox: &mut Sandbox, program: &str) {
    let (calls, pid, real) = (sandbox.outside("calls"), sandbox.outside("pid"), real(program));
    let (calls, pid) = (calls.display(), pid.display());
    write_program(
        &sandbox.outside("bin").join(program),
        &format!("#!/bin/sh\necho \"{program} $*\" >>{calls}\necho $$ >{pid}\nexec {real} \"$@\"\n"),
    );
    hide_programs(sandbox, &PROGRAMS);
    sandbox.set("TF_CLI_CONFIG_FILE", lab("LAB_TERRAFORM_CONFIG"));
}

/// A resource that is a file `NAME.ID` in the world, so that each orphan and each duplicate shows. Once it has made
/// that, it waits for as long as a gate of its name is closed.
pub fn thing(name: &str, more: &str) -> String {
    format!(
        r#"
resource "terraform_data" "{name}" {{
  {more}
  provisioner "local-exec" {{
    command = "touch $WORLD/{name}.${{self.id}}; while [ -e $WORLD/../gate-{name} ]; do sleep 0.02; done"
  }}
  provisioner "local-exec" {{
    when    = destroy
    command = "rm $WORLD/{name}.${{self.id}}"
  }}
}}
"#
    )
}

/// Three things in a row.
pub fn chain() -> String {
    [thing("a", ""), thing("b", "depends_on = [terraform_data.a]"), thing("c", "depends_on = [terraform_data.b]")]
        .concat()
}

/// A module whose one resource is the file `page` in the world.
pub const PAGE: &str = r#"
variable "world" {}
variable "text" { default = "one" }
resource "local_file" "page" {
  filename = "${var.world}/page"
  content  = var.text
}
output "text" { value = local_file.page.content }
"#;

/// A module that needs no provider, and gives back its variable.
pub const ECHO: &str = r#"
variable "text" { default = "one" }
resource "terraform_data" "echo" { input = var.text }
output "text" { value = terraform_data.echo.output }
"#;

pub struct Project(pub Sandbox);

impl Deref for Project {
    type Target = Sandbox;

    fn deref(&self) -> &Sandbox {
        &self.0
    }
}

impl DerefMut for Project {
    fn deref_mut(&mut self) -> &mut Sandbox {
        &mut self.0
    }
}

impl Project {
    /// The node is `infra`, and the module is in `tf`.
    pub fn new(program: &str, module: &str) -> Project {
        let mut project = Project::without_program(module);
        provide(&mut project, program);
        project
    }

    pub fn without_program(module: &str) -> Project {
        let mut project = Project(Sandbox::new());
        hide_programs(&mut project, &PROGRAMS);
        let world = project.outside("world");
        std::fs::create_dir(&world).unwrap();
        project.set("WORLD", &world);
        project.set("TF_VAR_world", &world);
        project.write("tf/main.tf", module);
        project.configure(json!({}));
        project
    }

    /// A Module. `config` is laid over its `resource_config`.
    pub fn node(config: Value) -> Value {
        let mut whole = json!({"source": {"location": "tf"}});
        whole.as_object_mut().unwrap().extend(config.as_object().unwrap().clone());
        json!({"type": "cloudify.nodes.terraform.Module", "properties": {"resource_config": whole}})
    }

    pub fn configure(&self, config: Value) {
        self.nodes(json!({"infra": Project::node(config)}));
    }

    pub fn nodes(&self, nodes: Value) {
        self.blueprint(&format!("- plugin:cloudify-terraform-plugin\nnode_templates: {nodes}"));
    }

    /// The commands since the last call, each by its first word.
    pub fn calls(&self) -> Vec<String> {
        self.whole_calls().iter().map(|line| line.split(' ').nth(1).unwrap().into()).collect()
    }

    pub fn whole_calls(&self) -> Vec<String> {
        let text = std::fs::read_to_string(self.outside("calls")).unwrap_or_default();
        let _ = std::fs::remove_file(self.outside("calls"));
        text.lines().map(String::from).collect()
    }

    /// The names of the world's files, without their ids.
    pub fn world(&self) -> Vec<String> {
        let name = |path: &PathBuf| path.file_stem().unwrap().to_string_lossy().into_owned();
        crate::support::sorted(self.files_in("world").iter().map(name).collect())
    }

    pub fn page(&self) -> String {
        std::fs::read_to_string(self.outside("world/page")).unwrap()
    }

    #[track_caller]
    pub fn output(&self, name: &str) -> Value {
        self.runtime_properties("infra")["outputs"][name]["value"].clone()
    }

    pub fn open_gate(&self, name: &str) {
        std::fs::remove_file(self.outside(&format!("gate-{name}"))).unwrap();
    }

    /// Gives the command once it is in the middle of making that thing.
    pub fn run_until(&self, command: &str, name: &str) -> Running {
        std::fs::write(self.outside(&format!("gate-{name}")), "").unwrap();
        let mut running = self.spawn(command);
        running.wait_for(&format!("creating terraform_data.{name}"), 1);
        eventually("the thing is made", || self.world().contains(&name.to_string()));
        running
    }

    /// The process of the last command.
    pub fn process(&self) -> Pid {
        Pid::from_raw(std::fs::read_to_string(self.outside("pid")).unwrap().trim().parse().unwrap()).unwrap()
    }

    /// The parent of the last command.
    pub fn keeper(&self) -> Pid {
        let status = std::fs::read_to_string(format!("/proc/{}/stat", self.process().as_raw_nonzero())).unwrap();
        Pid::from_raw(status.rsplit_once(')').unwrap().1.split_whitespace().nth(1).unwrap().parse().unwrap()).unwrap()
    }

    /// Fails if a file that ctl or Terraform wrote holds `secret`. The providers' cache is large, and only holds programs.
    #[track_caller]
    pub fn assert_not_on_disk(&self, secret: &str) {
        assert!(!self.files_in("home/.local").is_empty());
        for file in [self.files_in("home/.local"), self.files_in("tmp")].concat() {
            let bytes = std::fs::read(&file).unwrap_or_default();
            assert!(!String::from_utf8_lossy(&bytes).contains(secret), "{} holds the secret", file.display());
        }
    }

    #[track_caller]
    pub fn uninstall(&self) {
        self.ctl("uninstall").success();
        assert_eq!(self.world(), [""; 0]);
        assert_eq!([self.files_in("tmp"), self.files_in("home/.local/share")].concat(), Vec::<PathBuf>::new());
    }
}
