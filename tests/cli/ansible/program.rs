//! Which Ansible runs, and what ctl installs for it. pip is given only packages that the tests make.

use serde_json::{Value, json};

use super::project::{Project, say, with};
use crate::support::lab;
use crate::terraform::sources::{shell, zip};

on_both_versions!(collections_and_roles_go_into_the_cache);

fn version() -> Value {
    json!([say("{{ ansible_version.full }}")])
}

fn related(dev: &Project, ansible: Value, own: Value) {
    let after = json!({"relationships": [{"type": "cloudify.relationships.depends_on", "target": "ansible"}]});
    let ansible = json!({"type": "cloudify.nodes.ansible.Ansible", "properties": ansible});
    dev.nodes(json!({"ansible": ansible, "site": with(dev.executor(own), after)}));
}

#[test]
fn the_users_own_comes_before_path_and_gets_nothing_installed() {
    let (dev, old) = (Project::new("LAB_ANSIBLE", version()), lab("LAB_OLD_ANSIBLE"));
    related(&dev, json!({"ansible_external_venv": old}), json!({"extra_packages": ["jinja2", "not-there>=1"]}));
    dev.ctl("install").success().says("lacks `not-there` of `extra_packages`");
    assert_eq!(dev.runtime_properties("site")["playbook_venv"], old);
    let own = json!({"ansible_playbook_executable_path": format!("{}/bin/ansible-playbook", lab("LAB_ANSIBLE"))});
    related(&dev, json!({"ansible_external_venv": old}), own);
    dev.ctl("install").success();
    dev.ctl("uninstall").success();
    assert_eq!((dev.trace(), dev.calls()), (vec!["2.11.12".into(), "2.19.15".into()], vec![]));
    assert!(std::path::Path::new(&old).exists());
}

/// A wheel in the folder that pip looks in. That of `ansible` has a program, which runs the lab's older one.
fn publish(dev: &Project, name: &str, version: &str) {
    let info = format!("{name}-{version}.dist-info");
    let module = format!(
        "import os, sys\ndef main():\n    open(os.environ['TRACE'], 'a').write('{name} {version}\\n')\n    \
         os.execv('{0}/bin/ansible-playbook', ['ansible-playbook'] + sys.argv[1:])\n",
        lab("LAB_OLD_ANSIBLE")
    );
    let programs = if name == "ansible" { "[console_scripts]\nansible-playbook = of_ansible:main\n" } else { "" };
    let wheel = zip(&[
        (&format!("of_{name}.py"), module.as_bytes()),
        (&format!("{info}/METADATA"), format!("Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n").as_bytes()),
        (&format!("{info}/WHEEL"), b"Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n"),
        (&format!("{info}/entry_points.txt"), programs.as_bytes()),
        (&format!("{info}/RECORD"), b""),
    ]);
    dev.write(format!("../wheels/{name}-{version}-py3-none-any.whl"), wheel);
}

#[test]
fn an_environment_is_built_once_for_its_requirements_and_shared() {
    let mut dev = Project::new("LAB_ANSIBLE", json!([say("ran")]));
    let (wheels, python) = (dev.outside("wheels"), format!("{}/bin/python3", lab("LAB_OLD_ANSIBLE")));
    crate::support::write_program(&dev.outside("bin/python3"), &format!("#!/bin/sh\nexec {python} \"$@\"\n"));
    dev.set("PIP_NO_INDEX", "1");
    dev.set("PIP_FIND_LINKS", wheels);
    [("ansible", "4.10.0"), ("ansible", "9.0.0"), ("first", "1.0")]
        .iter()
        .for_each(|(name, version)| publish(&dev, name, version));
    related(&dev, json!({"extra_packages": ["first"]}), json!({}));
    let installed = dev.ctl("install").success();
    assert_eq!(
        (dev.trace(), installed.stderr.matches("installing").count()),
        (vec!["ansible 4.10.0".into(), "ran".into()], 1)
    );
    let has = |module: &str| {
        let environment = dev.runtime_properties("site")["playbook_venv"].as_str().unwrap().to_string();
        std::process::Command::new(format!("{environment}/bin/python"))
            .args(["-c", &format!("import {module}")])
            .output()
            .unwrap()
            .status
            .success()
    };
    assert!(has("of_first") && !has("of_second"));

    let update = |packages: Value| {
        dev.ctl_with(&["run-workflow", "update_playbook_venv", "-p", &json!({"extra_packages": packages}).to_string()])
    };
    update(json!(["second"])).status(1).says("cannot install").says("second");
    publish(&dev, "second", "1.0");
    update(json!(["second", "ansible==9.0.0"])).success();
    dev.ctl("run-workflow reload_ansible_playbook").success().never_says("installing");
    assert!(has("of_first") && has("of_second"));
    assert_eq!(dev.trace(), ["ansible 9.0.0", "ran"]);
    dev.ctl("uninstall").success();
}

#[test]
fn with_no_ansible_and_no_python_nothing_runs() {
    let mut dev = Project::new("LAB_ANSIBLE", version());
    let nowhere = dev.outside("nowhere");
    dev.set("PATH", nowhere);
    dev.ctl("install").status(2).says("there is no `ansible-playbook` on PATH, and no `python3`");
}

fn collections_and_roles_go_into_the_cache(ansible: &str) {
    let dev = Project::new(
        ansible,
        json!([{"include_role": {"name": "own.tools.greeter"}}, {"include_role": {"name": "plain"}}]),
    );
    let galaxy =
        json!({"namespace": "own", "name": "tools", "version": "1.0.0", "readme": "README.md", "authors": ["test"]});
    dev.write("../tools/galaxy.yml", galaxy.to_string());
    dev.write("../tools/README.md", "");
    dev.write("../tools/roles/greeter/tasks/main.yml", json!([say("collection")]).to_string());
    dev.write("../plain/tasks/main.yml", json!([say("role")]).to_string());
    dev.write("../plain/meta/main.yml", "galaxy_info: {}");
    shell(&dev, "cd ..; ansible-galaxy collection build tools; tar -czf plain.tar.gz plain");
    let role = format!("file://{},,plain", dev.outside("plain.tar.gz").display());
    dev.configure(json!({"galaxy_collections": [dev.outside("own-tools-1.0.0.tar.gz")], "roles": [role]}));
    dev.ctl("install").success();
    assert_eq!(dev.trace(), ["collection", "role"]);
    assert!(!dev.outside("home/.ansible/collections").exists() && !dev.outside("home/.ansible/roles").exists());
}
