//! The full names of the operations that workflows run.

macro_rules! operations {
    ($($constant:ident $name:literal)*) => {
        $(pub const $constant: &str = concat!(crate::standard!("interfaces."), $name);)*
    };
}

operations! {
    VALIDATE_CREATE "validation.create"
    VALIDATE_DELETE "validation.delete"
    CHECK_STATUS "validation.check_status"
    PRECREATE "lifecycle.precreate"
    CREATE "lifecycle.create"
    CONFIGURE "lifecycle.configure"
    START "lifecycle.start"
    POSTSTART "lifecycle.poststart"
    PRESTOP "lifecycle.prestop"
    STOP "lifecycle.stop"
    DELETE "lifecycle.delete"
    POSTDELETE "lifecycle.postdelete"
    PULL "lifecycle.pull"
    CHECK_DRIFT "lifecycle.check_drift"
    PREUPDATE "lifecycle.preupdate"
    UPDATE "lifecycle.update"
    POSTUPDATE "lifecycle.postupdate"
    UPDATE_CONFIG "lifecycle.update_config"
    UPDATE_APPLY "lifecycle.update_apply"
    UPDATE_POSTAPPLY "lifecycle.update_postapply"
    PREHEAL "lifecycle.preheal"
    HEAL "lifecycle.heal"
    POSTHEAL "lifecycle.postheal"
    HOST_STATE "host.get_state"
    MONITORING_START "monitoring.start"
    MONITORING_STOP "monitoring.stop"
    MONITOR_INSTALL "monitoring_agent.install"
    MONITOR_START "monitoring_agent.start"
    MONITOR_STOP "monitoring_agent.stop"
    MONITOR_UNINSTALL "monitoring_agent.uninstall"
    PRECONFIGURE "relationship_lifecycle.preconfigure"
    POSTCONFIGURE "relationship_lifecycle.postconfigure"
    ESTABLISH "relationship_lifecycle.establish"
    UNLINK "relationship_lifecycle.unlink"
    LINK_CHECK_DRIFT "relationship_lifecycle.check_drift"
    LINK_UPDATE "relationship_lifecycle.update"
}

/// No type maps it. A back end that runs pods offers it as it does its checks.
pub(crate) const RESTART: &str = "restart";

/// What an install runs from `start` on, and so runs again after a stop.
pub const STARTING: [&str; 6] = [START, HOST_STATE, MONITOR_INSTALL, MONITOR_START, POSTSTART, MONITORING_START];
pub const STOPPING: [&str; 6] = [VALIDATE_DELETE, MONITORING_STOP, PRESTOP, MONITOR_STOP, MONITOR_UNINSTALL, STOP];
pub const UPDATING: [&str; 6] = [PREUPDATE, UPDATE, POSTUPDATE, UPDATE_CONFIG, UPDATE_APPLY, UPDATE_POSTAPPLY];

/// A node that maps one of these takes changed values in place.
pub(crate) const UPDATES: [&str; 3] = [UPDATE, UPDATE_CONFIG, UPDATE_APPLY];

/// A Compute node's operations that run while there is no machine to run them on.
pub const WITHOUT_HOST: [&str; 8] = [VALIDATE_CREATE, PRECREATE, CREATE, CONFIGURE, START, STOP, DELETE, POSTDELETE];

pub fn is_run_by_install(name: &str) -> bool {
    STARTING.contains(&name)
        || [VALIDATE_CREATE, PRECREATE, CREATE, CONFIGURE, PRECONFIGURE, POSTCONFIGURE, ESTABLISH].contains(&name)
}

/// The name for people: `create`, but `validation.create`.
pub fn short(name: &str) -> &str {
    let name = name.strip_prefix(crate::standard!("interfaces.")).unwrap_or(name);
    name.strip_prefix("lifecycle.").or(name.strip_prefix("relationship_lifecycle.")).unwrap_or(name)
}
