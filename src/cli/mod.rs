//! The command line: one file for each command, and the wiring of the layers below.

mod app;
mod arguments;
mod blueprints;
mod deployments;
mod dev;
mod environment;
mod exec;
mod forward;
mod graph;
mod help;
mod history;
mod init;
mod inputs;
mod inspect;
mod install;
mod instances;
mod logs;
mod options;
mod outputs;
mod plan;
mod plugins;
mod pods;
mod render;
mod restart;
mod revert;
mod run_workflow;
mod schema;
mod secrets;
mod signals;
mod state;
mod status;
mod terminal;
mod terraform;
mod types;
mod uninstall;
mod validate;
mod watch;

use std::io::Write;
use std::path::Path;
use std::process::ExitCode;

use clap::{CommandFactory, FromArgMatches, Parser, Subcommand};

use self::app::App;
use crate::backend::{KEEPER_FLAG, keep_terraform};
use crate::client::kubernetes::images::{BuiltImage, PUT_IMAGES_FLAG, put_images_in_text};
use crate::run::{Error, Result};
use crate::state::STACK_BYTES;
use crate::ui::Printer;

/// Runs Cloudify (TOSCA) blueprints, with no Manager.
#[derive(Parser)]
#[command(name = "ctl", version, max_term_width = 110)]
#[command(
    after_help = "Exit status: 0 done; 1 the run failed; 2 bad blueprint, input or usage, and nothing was changed; 3 a check found something; 130 interrupted."
)]
struct Cli {
    #[command(subcommand)]
    command: Command,
    #[command(flatten)]
    global: options::Global,
}

#[derive(Subcommand)]
enum Command {
    /// Make the world match a blueprint: a first install, a resume or an update
    #[command(after_help = "Example:\n  ctl install blueprint.yaml -i port=8080")]
    Install(install::Arguments),
    /// Install at each save, with the pods' logs, forwarded ports and synced files
    #[command(after_help = "Example:\n  ctl dev --forward 8080:api:80")]
    Dev(dev::Arguments),
    /// Remove what a deployment made, then forget it
    #[command(after_help = "Example:\n  ctl uninstall -d shop")]
    Uninstall(uninstall::Arguments),
    /// Show what `install` would do, and change nothing
    #[command(after_help = "Example:\n  ctl plan --check")]
    Plan(plan::Arguments),
    /// Go back to what an earlier install made
    #[command(after_help = "Example:\n  ctl revert 14")]
    Revert(revert::Arguments),
    /// List the runs that changed something or failed, or show one's plan
    #[command(after_help = "Example:\n  ctl history -e prod")]
    History(history::Arguments),
    /// List a deployment's inputs, and where each came from
    #[command(after_help = "Example:\n  ctl inputs -d shop")]
    Inputs,
    /// Run a workflow, or list them
    #[command(after_help = "Example:\n  ctl run-workflow scale -p scalable_entity_name=web -p delta=2")]
    RunWorkflow(run_workflow::Arguments),
    /// Give nodes new pods, or stop and start them
    #[command(after_help = "Example:\n  ctl restart api")]
    Restart(restart::Arguments),
    /// Run a command in a node's pod, or on its host
    #[command(after_help = "Example:\n  ctl exec api -- ls /www")]
    Exec(exec::Arguments),
    /// Run a command of Terraform or OpenTofu on a module and its state
    #[command(after_help = "Example:\n  ctl terraform network -- state list")]
    Terraform(terraform::Arguments),
    /// Forward a port of this machine to a node's pods
    #[command(after_help = "Example:\n  ctl forward api 8080:80")]
    Forward(forward::Arguments),
    /// Print the manifests and rendered charts as they would be sent
    #[command(after_help = "Example:\n  ctl render api -i replicas=3")]
    Render(render::Arguments),
    /// Report every mistake in a blueprint
    #[command(after_help = "Example:\n  ctl validate blueprint.yaml")]
    Validate(validate::Arguments),
    /// Print a blueprint's resolved topology as JSON
    #[command(after_help = "Example:\n  ctl inspect blueprint.yaml -i inputs.yaml")]
    Inspect(inspect::Arguments),
    /// Draw a blueprint's nodes and what each comes after
    #[command(after_help = "Example:\n  ctl graph blueprint.yaml --format svg > graph.svg")]
    Graph(graph::Arguments),
    /// Show each instance's state, health and last error
    #[command(after_help = "Example:\n  ctl status -d shop")]
    Status(status::Arguments),
    /// Print a deployment's outputs, or one of them
    #[command(after_help = "Example:\n  curl \"$(ctl outputs url)\"")]
    Outputs(outputs::Arguments),
    /// Print a deployment's capabilities, or one of them
    #[command(after_help = "Example:\n  ctl capabilities endpoint")]
    Capabilities(outputs::Arguments),
    /// List instances with their runtime properties
    #[command(after_help = "Example:\n  ctl instances web --json")]
    Instances(instances::Arguments),
    /// Show the logs of past runs, or of the pods
    #[command(after_help = "Example:\n  ctl logs web --last 1")]
    Logs(logs::Arguments),
    /// List everything that is installed
    #[command(after_help = "Example:\n  ctl deployments --label team=shop")]
    Deployments(deployments::Arguments),
    /// Keep the secrets that `get_secret` reads
    #[command(subcommand, after_help = "Example:\n  ctl secrets set db_password --file password.txt")]
    Secrets(secrets::Command),
    /// Name the blueprints that others refer to by id
    #[command(subcommand, after_help = "Example:\n  ctl blueprints add network ../network")]
    Blueprints(blueprints::Command),
    /// Add Cloudify's Python plugins, to run what ctl has no back end for
    #[command(subcommand, after_help = "Example:\n  ctl plugins add ./my-plugin")]
    Plugins(plugins::Command),
    /// Back up deployments, move them between stores or from Cloudify, or change the key
    #[command(subcommand, after_help = "Example:\n  ctl state export backup.ctl")]
    State(state::Command),
    /// Write an example blueprint into this folder, or draft one for the files that are there
    #[command(after_help = "Example:\n  ctl init kubernetes")]
    Init(init::Arguments),
    /// List the built-in types, or explain one
    #[command(after_help = "Example:\n  ctl types helm.Release")]
    Types(types::Arguments),
    /// Print a JSON Schema for blueprints or ctl.yaml, for an editor's completion
    #[command(after_help = "Example:\n  ctl schema > blueprint.schema.json")]
    Schema(schema::Arguments),
    /// Print a shell's completion script
    #[command(after_help = "Example:\n  ctl completions bash > ~/.local/share/bash-completion/completions/ctl")]
    Completions(help::Completions),
    /// Write the man pages
    #[command(after_help = "Example:\n  ctl man ~/.local/share/man/man1")]
    Man(help::Man),
}

/// How a command ended, when it did not fail.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Ending {
    Done,
    /// `--check` or `check_drift` found something.
    Found,
    /// The status of the command that `exec` or `terraform` ran.
    Status(u8),
}

impl Command {
    /// The blueprint that it names, of those commands that have a deployment too.
    fn blueprint(&self) -> Option<&Path> {
        match self {
            Command::Install(install::Arguments { target, .. })
            | Command::Plan(plan::Arguments { target, .. })
            | Command::Dev(dev::Arguments { target, .. }) => target.blueprint.path.as_deref(),
            Command::Render(arguments) => arguments.blueprint.as_deref(),
            _ => None,
        }
    }

    async fn run(self, app: &App) -> Result<Ending> {
        match self {
            Command::Plan(arguments) => return plan::run(app, arguments).await,
            Command::RunWorkflow(arguments) => return run_workflow::run(app, arguments).await,
            Command::Exec(arguments) => return exec::run(app, arguments).await.map(Ending::Status),
            Command::Terraform(arguments) => return terraform::run(app, arguments).await.map(Ending::Status),
            Command::Dev(arguments) => dev::run(app, arguments).await,
            Command::Restart(arguments) => restart::run(app, arguments).await,
            Command::Forward(arguments) => forward::run(app, arguments).await,
            Command::Render(arguments) => render::run(app, arguments).await,
            Command::Install(arguments) => install::run(app, arguments).await,
            Command::Uninstall(arguments) => uninstall::run(app, arguments).await,
            Command::Validate(arguments) => validate::run(app, arguments).await,
            Command::Inspect(arguments) => inspect::run(app, arguments).await,
            Command::Graph(arguments) => graph::run(app, arguments).await,
            Command::Init(arguments) => init::run(app, &arguments),
            Command::Types(arguments) => types::run(app, &arguments),
            Command::Schema(arguments) => schema::run(app, &arguments),
            Command::Revert(arguments) => revert::run(app, arguments).await,
            Command::History(arguments) => history::run(app, &arguments),
            Command::Inputs => inputs::run(app),
            Command::Completions(arguments) => help::completions(app, &arguments),
            Command::Man(arguments) => help::man(app, &arguments),
            Command::Status(arguments) => status::run(app, &arguments).await,
            Command::Outputs(arguments) => outputs::run(app, &arguments, outputs::Section::Outputs),
            Command::Capabilities(arguments) => outputs::run(app, &arguments, outputs::Section::Capabilities),
            Command::Instances(arguments) => instances::run(app, &arguments),
            Command::Logs(arguments) => logs::run(app, &arguments).await,
            Command::Deployments(arguments) => deployments::run(app, &arguments),
            Command::Secrets(command) => secrets::run(app, command).await,
            Command::Blueprints(command) => blueprints::run(app, command).await,
            Command::Plugins(command) => plugins::run(app, command).await,
            Command::State(command) => state::run(app, command).await,
        }
        .map(|()| Ending::Done)
    }
}

pub fn main() -> ExitCode {
    let mut words = std::env::args_os();
    if words.next().is_some_and(|program| Path::new(&program).ends_with("ctx")) {
        return ctx(words.map(|word| word.to_string_lossy().into_owned()));
    }
    match words.next() {
        Some(first) if first == PUT_IMAGES_FLAG => {
            return put_images(words.map(|word| word.to_string_lossy().into_owned()));
        }
        Some(first) if first == KEEPER_FLAG => return keep_terraform(),
        _ => {}
    }
    let (mut cli, typed) = parse();
    // These work anywhere, even with CTL_ENV set, and help to mend a broken `ctl.yaml`.
    if matches!(
        cli.command,
        Command::Init(_) | Command::Types(_) | Command::Schema(_) | Command::Completions(_) | Command::Man(_)
    ) {
        cli.global.environment = None;
    }
    let (environment, unusable) = match cli.global.take_environment(typed, cli.command.blueprint()) {
        Ok(environment) => (environment, Ok(())),
        Err(error) => (None, Err(error)),
    };
    let app = App::new(cli.global, typed, environment);
    let runtime = tokio::runtime::Builder::new_multi_thread().enable_all().thread_stack_size(STACK_BYTES).build();
    let outcome = runtime.map_err(|error| Error::Failed(format!("cannot start: {error}"))).and_then(|runtime| {
        unusable?;
        crate::ui::trace::start(&app.printer)?;
        let outcome = runtime.block_on(cli.command.run(&app)).map_err(|error| app.root_cause(error));
        crate::ui::trace::end();
        // A prompt that was interrupted is still waiting for its line.
        runtime.shutdown_background();
        outcome
    });
    let outcome = outcome.and_then(|ending| app.printer.require_written().map(|()| ending));
    let status = match &outcome {
        Ok(Ending::Done) => 0,
        Ok(Ending::Found) => 3,
        Ok(Ending::Status(status)) => *status,
        Err(Error::Blueprint(_) | Error::Refused(_)) => 2,
        Err(Error::Interrupted) => signals::EXIT_INTERRUPTED,
        Err(Error::State(_) | Error::Failed(_) | Error::Steps(_)) => 1,
    };
    if let Err(error) = outcome {
        app.printer.error(&error);
        app.printer.error_as_json(&error, status);
    }
    ExitCode::from(status)
}

/// Bad usage ends the process, as `--help` does.
fn parse() -> (Cli, options::Typed) {
    let parsed = Cli::command()
        .try_get_matches()
        .and_then(|matches| Ok((Cli::from_arg_matches(&matches)?, options::Typed::of(&matches))));
    parsed.unwrap_or_else(|error| {
        let is_json = std::env::args_os().take_while(|word| word != "--").any(|word| word == "--json");
        if is_json && error.use_stderr() {
            let text = error.to_string();
            let message = text.split("\n\n").next().unwrap_or_default().trim_start_matches("error: ");
            Printer::new(Default::default(), true, false, Default::default())
                .error_as_json(&Error::refused(message), 2);
        }
        error.exit()
    })
}

fn ctx(words: impl Iterator<Item = String>) -> ExitCode {
    answer(crate::scripting::ctx::client::run(words))
}

/// Helm runs this on the manifests that it has rendered.
fn put_images(references: impl Iterator<Item = String>) -> ExitCode {
    let images: Vec<_> = references.map(|reference| BuiltImage { reference, has_sync: false }).collect();
    let text = std::io::read_to_string(std::io::stdin()).map_err(|error| error.to_string());
    answer(text.and_then(|text| put_images_in_text(&text, &images).map_err(|error| error.to_string())))
}

/// To the program that has called ctl.
fn answer(outcome: Result<String, String>) -> ExitCode {
    let written = match outcome {
        Ok(text) => std::io::stdout().write_all(text.as_bytes()).and_then(|()| std::io::stdout().flush()).is_ok(),
        Err(message) => {
            let _ = writeln!(std::io::stderr(), "{message}");
            false
        }
    };
    if written { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}
