//! Signals the process group of an unfinished step, and never another.

use std::time::Duration;

use rustix::process::{Pid, Signal, kill_process_group, test_kill_process_group};

use crate::state::ProcessGroup;

/// How long a script has to clean up after SIGTERM.
pub const GRACE: Duration = Duration::from_secs(5);

/// Tells a process from any other that had or will have its id, on this machine or another.
#[cfg(target_os = "linux")]
fn start_time(id: i32) -> Option<String> {
    static BOOT: std::sync::LazyLock<String> =
        std::sync::LazyLock::new(|| std::fs::read_to_string("/proc/sys/kernel/random/boot_id").unwrap_or_default());
    const FIELDS_AFTER_NAME: usize = 19;
    let status = std::fs::read_to_string(format!("/proc/{id}/stat")).ok()?;
    let ticks = status.rsplit_once(')')?.1.split_whitespace().nth(FIELDS_AFTER_NAME)?;
    Some(format!("{}/{ticks}", BOOT.trim()))
}

#[cfg(not(target_os = "linux"))]
fn start_time(id: i32) -> Option<String> {
    let listing = std::process::Command::new("ps")
        .args(["-o", "lstart=", "-p", &id.to_string()])
        .env("TZ", "UTC")
        .output()
        .ok()?;
    Some(String::from_utf8_lossy(&listing.stdout).trim().to_string()).filter(|time| !time.is_empty())
}

/// The group that the process `id` leads.
pub fn identify(id: u32) -> Option<ProcessGroup> {
    let id = i32::try_from(id).ok()?;
    Some(ProcessGroup { id, started: start_time(id)? })
}

/// Ends a group if its leader is still the one that was recorded, and tells whether it was.
pub async fn terminate(group: &ProcessGroup) -> bool {
    let Some(id) = Pid::from_raw(group.id) else { return false };
    if start_time(group.id).as_ref() != Some(&group.started) {
        return false;
    }
    // A signal fails only if the group has ended by itself.
    kill_process_group(id, Signal::TERM).ok();
    let deadline = tokio::time::Instant::now() + GRACE;
    // Nothing tells a process when a group that it did not start has emptied.
    while has_members(id) && tokio::time::Instant::now() < deadline {
        tokio::time::sleep(Duration::from_millis(10)).await;
    }
    kill_process_group(id, Signal::KILL).ok();
    true
}

/// Zombies do not count: in a container nothing may ever reap them.
#[cfg(target_os = "linux")]
fn has_members(group: Pid) -> bool {
    let group_id = group.as_raw_nonzero().to_string();
    let is_member = |entry: std::fs::DirEntry| {
        let status = std::fs::read_to_string(entry.path().join("stat")).unwrap_or_default();
        let fields: Vec<_> = status.rsplit_once(')').map_or("", |(_, rest)| rest).split_whitespace().take(3).collect();
        matches!(fields[..], [state, _, found] if state != "Z" && found == group_id)
    };
    test_kill_process_group(group).is_ok() && std::fs::read_dir("/proc").into_iter().flatten().flatten().any(is_member)
}

#[cfg(not(target_os = "linux"))]
fn has_members(group: Pid) -> bool {
    test_kill_process_group(group).is_ok()
}
