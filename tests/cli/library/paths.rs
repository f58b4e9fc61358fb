//! Every path that the crate has made public. This compiles only while each is there.

#![allow(unused_imports)]

mod backend {
    use ctl::backend::registry;
}

mod backend_shared_amazon {
    use ctl::backend::shared::amazon::{
        Client, Config, Error, Request, Service, TOKEN_PREFIX, is_credential, issue_kubeconfig, renew_token,
        sign_token, token_for_command,
    };
}

mod backend_shared_cluster {
    use ctl::backend::shared::cluster::{
        Address, ApiError, Applied, Apply, Cluster, Method, Options, Readiness, SET_BY_SERVER, connect, content, diffs,
        group_of, holds_data, is_account_token, is_built_in, is_credential, is_settled, is_terminating, items,
        readiness, server_identity, stored_form, text, uid, version,
    };
}

mod backend_shared_ctx {
    use ctl::backend::shared::ctx::{Endpoint, Extension, Location, Subject};
}

mod backend_shared_ctx_client {
    use ctl::backend::shared::ctx::client::run;
}

mod backend_shared_ctx_facts {
    use ctl::backend::shared::ctx::facts::{of_instance, of_node, of_operation, of_session};
}

mod backend_shared_ctx_package {
    use ctl::backend::shared::ctx::package::{FILES, folder, write};
}

mod backend_shared_encoding {
    use ctl::backend::shared::encoding::{escape, json_for_yaml};
}

mod backend_shared_environment {
    use ctl::backend::shared::environment::{expand_home, variable};
}

mod backend_shared_google {
    use ctl::backend::shared::google::{Credentials, access_token, redirected, web_url};
}

mod backend_shared_process {
    use ctl::backend::shared::process::{Lines, Tail, quote, run, shell};
}

mod backend_shared_script {
    use ctl::backend::shared::script::{
        Interpreters, Language, PYTHON, Process, Script, is_on_path, require_python, variables,
    };
}

mod backend_shared_script_local {
    use ctl::backend::shared::script::local::{run_extended, run_operation, run_workflow};
}

mod backend_shared_secrets {
    use ctl::backend::shared::secrets::{
        TURN, Worth, create, delete_all_but, has_holder, held, hold, overwrite, release_all_but, share, text,
    };
}

mod backend_shared_ssh {
    use ctl::backend::shared::ssh::{Ended, Host, Job, Settings, Shown};
}

mod backend_shared_template {
    use ctl::backend::shared::template::{ctx, environment, render, render_file, render_with};
}

mod blueprint {
    use ctl::blueprint::{
        Arguments, CORE_TYPES, CORE_TYPES_PATH, Catalog, Constraint, DataTypes, Declaration, Definitions, Described,
        Diagnostic, Function, Given, Location, NodeId, Primitive, Report, Resolver, Role, Schema, Severity, Source,
        SourceFile, VERSIONS, and_suggestion, bind, catalog, counted, dotted, nearest, normalized, parse, quoted,
        suggestion, *,
    };
}

mod blueprint_grammar {
    use ctl::blueprint::grammar::BLUEPRINT;
}

mod blueprint_names {
    use ctl::blueprint::names::{
        COMPUTE, CONTAINED_IN, DEPENDS_ON, EARLY_START, LIFECYCLE, MAKE_DEPLOYMENTS, NAMESPACE_DELIMITER, PARENT_LABEL,
        PREFIX, ROOT, SCALING_POLICY,
    };
}

mod blueprint_shape {
    use ctl::blueprint::shape::{Field, Shape};
}

mod cli {
    use ctl::cli::main;
}

mod engine {
    use ctl::engine::{
        Backend, BlueprintFile, ChildBlueprint, ChildFiles, ChildInstall, Context, Decider, Deployments, Environment,
        Event, Failure, FieldDiff, Level, Live, Mapped, Mode, Outcome, Party, Preview, Published, Registry, Related,
        Remote, Session, Settings, Signals, Sink, Surroundings, Tally, Terms, View, What, Who, decode, explain, lock,
    };
}

mod engine_baseline {
    use ctl::engine::baseline::{Placeholder, current_files, of_properties, of_step};
}

mod engine_process {
    use ctl::engine::process::{GRACE, identify, terminate};
}

mod run {
    use ctl::run::{
        Error, Install, Loaded, Loader, Origin, Plan, Planned, Result, RunWorkflow, Runner, UPDATE, Uninstall, User,
        Watched, expand, unavailable,
    };
}

mod run_adopt {
    use ctl::run::adopt::{Adopted, ExportedSecret, Installed, Passphrase};
}

mod state {
    use ctl::state::{
        Applied, Backup, Claim, Contents, Deployment, DeploymentId, DeploymentState, Digest, Error, Failure, FileEntry,
        Files, Health, Holder, Identity, InstanceRecord, InstanceState, KeySource, Labels, Level, Lock, LogLine, Mask,
        ProcessGroup, Resource, Result, Revision, RevisionId, RunId, RunOutcome, RunRecord, STACK_BYTES, Scaled,
        SecretRecord, Server, StepBaseline, StepKey, Store, StoreLocation, Stored, Summary, is_sensitive_name, lock,
    };
}

mod topology {
    use ctl::topology::{
        Count, Dag, Evaluator, Expansion, Fault, GroupSlot, Instance, InstanceId, Link, MAX_INSTANCES, Need, Scope,
        Subject, Topology, Values, World, bind, has_calls,
    };
}

mod topology_path {
    use ctl::topology::path::{attribute, position, require, step, step_mut};
}

mod topology_python {
    use ctl::topology::python::{display, is_truthy, json, repr};
}

mod ui {
    use ctl::ui::{Printer, Verbosity};
}

mod ui_graph {
    use ctl::ui::graph::Graph;
}

mod ui_plan {
    use ctl::ui::plan::show;
}

mod ui_table {
    use ctl::ui::table::{bare, render};
}

mod workflow {
    use ctl::workflow::{Call, Definition, Dependency, Filter, Model, Step, Task, TaskGraph, Tolerance, Verb, Work};
}

mod workflow_converge {
    use ctl::workflow::converge::{Action, Change, Decision, Differences, create, decide};
}

mod workflow_execute {
    use ctl::workflow::execute::{Order, Sweep};
}

mod workflow_install {
    use ctl::workflow::install::{calls, establish, graph, steps};
}

mod workflow_operation {
    use ctl::workflow::operation::{
        CHECK_DRIFT, CHECK_STATUS, CONFIGURE, CREATE, DELETE, ESTABLISH, HEAL, HOST_STATE, LINK_CHECK_DRIFT,
        LINK_UPDATE, MONITOR_INSTALL, MONITOR_START, MONITOR_STOP, MONITOR_UNINSTALL, MONITORING_START,
        MONITORING_STOP, POSTCONFIGURE, POSTDELETE, POSTHEAL, POSTSTART, POSTUPDATE, PRECONFIGURE, PRECREATE, PREHEAL,
        PRESTOP, PREUPDATE, PULL, START, STARTING, STOP, STOPPING, UNLINK, UPDATE, UPDATE_APPLY, UPDATE_CONFIG,
        UPDATE_POSTAPPLY, UPDATING, VALIDATE_CREATE, VALIDATE_DELETE, WITHOUT_HOST, is_run_by_install, short,
    };
}

mod workflow_uninstall {
    use ctl::workflow::uninstall::{Teardown, calls, unlink};
}

mod yaml {
    use ctl::yaml::{
        Document, Error, FileId, Key, Kind, MAX_DEPTH, MAX_FILE_BYTES, Map, Node, Span, decode, load, load_all,
        parse_value, parse_values,
    };
}

mod macros {
    use ctl::{id_type, python_files, standard};
}

/// A variant can be imported through the enum's released name.
mod variants {
    use ctl::engine::What::Log;
    use ctl::topology::Fault::Later;
}
