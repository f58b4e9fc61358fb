//! The default store: a folder, and a key file.

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;

use super::{deployments, secret, shop, world};
use crate::support::{Ran, Running, Sandbox};

const STATE: &str = "home/.local/state/ctl";
const DATABASE: &str = "home/.local/state/ctl/state.db";
const KEY_FILE: &str = "home/.config/ctl/key";

/// Runs ctl through another program.
fn ctl_under(dev: &Sandbox, wrapper: &[&str], line: &str) -> Ran {
    let mut command = dev.program(wrapper[0]);
    Running::start(command.args(&wrapper[1..]).arg(env!("CARGO_BIN_EXE_ctl")).args(line.split(' '))).wait()
}

#[test]
fn a_new_store_is_private_and_announced_once_with_a_warning_in_ci() {
    let mut dev = shop();
    dev.set("CI", "true");
    for reader in ["plan", "deployments", "secrets list", "validate"] {
        dev.ctl(reader).success().never_says("Keeping state");
    }
    dev.ctl("state export backup.json").status(2).says("there is no state in");
    assert_eq!(dev.files_in("home"), Vec::<PathBuf>::new());

    let announcement = format!("Keeping state in {}", dev.outside(STATE).display());
    ctl_under(&dev, &["sh", "-c", "umask 0; exec \"$@\"", "-"], "install")
        .success()
        .says(&announcement)
        .says("may not last");
    dev.ctl("install").success().never_says("Keeping state").never_says("may not last");
    let mode = |path: &PathBuf| path.metadata().unwrap().permissions().mode() & 0o777;
    dev.files_in("home").iter().for_each(|file| assert_eq!(mode(file), 0o600, "{}", file.display()));
    assert_eq!([STATE, "home/.config/ctl"].map(|folder| mode(&dev.outside(folder))), [0o700; 2]);
    dev.assert_not_stored("small-size");
    shop().ctl("secrets set a b").success().says("Keeping state").never_says("may not last");
}

#[test]
fn a_lost_key_is_not_made_again_and_its_text_works_as_the_variable() {
    let mut dev = shop();
    dev.ctl("install").success();
    let key = fs::read_to_string(dev.outside(KEY_FILE)).unwrap();
    fs::write(dev.outside(KEY_FILE), "").unwrap();
    dev.ctl("status").status(1).says("it is empty");
    fs::remove_file(dev.outside(KEY_FILE)).unwrap();
    for command in ["install", "install -d other", "secrets set a b", "state rekey"] {
        dev.ctl(command).status(1).says("cannot read the key of the state from").says("restore that file");
    }
    assert!(!dev.outside(KEY_FILE).exists());
    dev.set("CTL_KEY", key);
    dev.ctl("uninstall").success();
    assert_eq!(world(&dev), [""; 0]);
}

#[test]
fn renewing_the_key_file_keeps_other_stores_and_older_backups_readable() {
    let mut dev = shop();
    dev.ctl("secrets set name first-store").success();
    dev.ctl("secrets set name second-store --state ../second").success();
    dev.ctl("state export backup.json").success();
    let old_key = fs::read_to_string(dev.outside(KEY_FILE)).unwrap();

    dev.ctl("state rekey").success().says("a new key in");
    dev.ctl("state rekey").success();
    assert_eq!(secret(&dev, "name"), "first-store");
    assert_eq!(secret(&dev, "name --state ../second"), "second-store");
    dev.ctl("state import backup.json --state ../third").success();
    dev.set("CTL_KEY", old_key);
    dev.ctl("secrets get name").status(1).says("is not the one");
    dev.set("CTL_KEY", fs::read_to_string(dev.outside(KEY_FILE)).unwrap());
    assert_eq!(secret(&dev, "name"), "first-store");
}

#[test]
fn a_corrupt_store_is_never_taken_for_an_empty_one() {
    let dev = shop();
    dev.ctl("install").success();
    dev.ctl("deployments").success();
    dev.trace();
    let whole = fs::read(dev.outside(DATABASE)).unwrap();
    let scrambled = [&whole[..4096], &vec![0x5a; whole.len() - 4096]].concat();
    for damaged in [&b""[..], b"not a database, but long enough to be read as one", &whole[..5000], &scrambled] {
        fs::write(dev.outside(DATABASE), damaged).unwrap();
        for command in ["install", "deployments", "uninstall -d app"] {
            dev.ctl(command).status(1).says("cannot use the state in").says("restore it from a backup");
        }
        assert_eq!(fs::read(dev.outside(DATABASE)).unwrap(), damaged);
    }
    assert_eq!(dev.trace(), [""; 0]);
    fs::write(dev.outside(DATABASE), whole).unwrap();
    dev.ctl("uninstall").success();
}

#[test]
fn a_read_only_store_can_be_read_and_stops_a_run_before_its_first_effect() {
    let dev = shop();
    dev.ctl("install").success();
    dev.ctl("deployments").success();
    // In a user namespace, root is held to permissions like anyone else.
    let is_root = rustix::process::geteuid().is_root();
    let wrapper: &[&str] = if is_root { &["unshare", "--user", "--map-user=65534"] } else { &["env"] };
    for (path, modes) in [(DATABASE, [0o400, 0o600]), (STATE, [0o500, 0o700])] {
        fs::set_permissions(dev.outside(path), Permissions::from_mode(modes[0])).unwrap();
        ctl_under(&dev, wrapper, "outputs made").success().says("small-size");
        for command in ["uninstall", "install -i size=large", "secrets set a b"] {
            ctl_under(&dev, wrapper, command).status(1).says("cannot use the state in").says("read-only");
        }
        fs::set_permissions(dev.outside(path), Permissions::from_mode(modes[1])).unwrap();
        assert_eq!(world(&dev), ["small-size", "small-size"]);
    }
    ctl_under(&dev, wrapper, "uninstall").success();
}

#[test]
fn a_read_only_store_of_format_1_is_read_as_it_is() {
    let mut dev = Sandbox::with_copy_of("tests/fixtures/state/format-1");
    dev.set("CTL_STATE", dev.path(""));
    dev.set("CTL_KEY", "the-fixture");
    fs::set_permissions(dev.path("state.db"), Permissions::from_mode(0o400)).unwrap();
    let is_root = rustix::process::geteuid().is_root();
    let wrapper: &[&str] = if is_root { &["unshare", "--user", "--map-user=65534"] } else { &["env"] };
    ctl_under(&dev, wrapper, "history -d shop").success().says("scale");
}

#[test]
fn a_disk_that_fills_during_a_run_stops_it_and_loses_nothing() {
    let dev = shop();
    dev.edit("blueprint.yaml", "first: {type: Thing}", "first: {type: Thing, instances: {deploy: 30}}");
    // Past this limit on a file's size, a write fails as it does on a full disk.
    let cramped = ["bash", "-c", "trap '' XFSZ; ulimit -f 700; exec \"$@\"", "-"];
    ctl_under(&dev, &cramped, "install -j 2").status(1).says("if the disk is full, make room");
    assert!((1..30).contains(&world(&dev).len()), "{:?}", world(&dev));
    assert_eq!(deployments(&dev), ["app interrupted"]);

    dev.ctl("install").success();
    assert_eq!(world(&dev).len(), 31);
    dev.ctl("uninstall").success();
    assert_eq!(world(&dev), [""; 0]);
}

#[test]
fn the_log_of_a_script_that_floods_is_capped() {
    let dev = shop();
    dev.write("create.sh", "#!/bin/sh\nyes \"$(printf '%02000d' 7)\" | head -n 4000\nexit 1\n");
    dev.ctl("install -q").status(1);
    let log = dev.ctl("logs").success().says("passed its limit of 4 MiB").says("exited with status 1").stdout;
    assert!(log.len() < 5 << 20, "{}", log.len());
}

/// macOS refuses such a name itself.
#[cfg(target_os = "linux")]
#[test]
fn a_folder_whose_name_is_not_text_is_refused_and_not_called_damage() {
    let dev = shop();
    let folder = dev.outside("").join(<std::ffi::OsStr as std::os::unix::ffi::OsStrExt>::from_bytes(b"caf\xe9"));
    fs::rename(dev.path(""), &folder).unwrap();
    fs::create_dir(dev.path("")).unwrap();
    for line in [&["install", "-d", "shop"][..], &["blueprints", "add", "shop", "."]] {
        let ran = Running::start(dev.command(line).current_dir(&folder)).wait();
        ran.status(1).says("cannot record").says("UTF-8").never_says("damaged");
    }
    assert_eq!(deployments(&dev), Vec::<String>::new());
    assert_eq!(dev.trace(), Vec::<String>::new());
}
