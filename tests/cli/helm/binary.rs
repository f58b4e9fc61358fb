//! Where helm comes from. The download is a loopback stand-in for Helm's site.

use std::path::Path;

use sha2::{Digest, Sha256};

use super::fixture::Project;

pub fn platform() -> String {
    let architecture = if cfg!(target_arch = "aarch64") { "arm64" } else { "amd64" };
    format!("{}-{architecture}", if cfg!(target_os = "macos") { "darwin" } else { "linux" })
}

/// Packs the project's helm into the served folder, and gives the archive's name.
pub fn publish_helm(app: &Project, version: &str) -> String {
    let mut archive = tar::Builder::new(flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast()));
    archive.append_path_with_name(app.outside("bin/helm"), format!("{}/helm", platform())).unwrap();
    let bytes = archive.into_inner().unwrap().finish().unwrap();
    let name = format!("helm-{version}-{}.tar.gz", platform());
    let checksum: String = Sha256::digest(&bytes).iter().map(|byte| format!("{byte:02x}")).collect();
    app.write(format!("../served/{name}.sha256"), format!("{checksum}  {name}\n"));
    app.write(format!("../served/{name}"), bytes);
    name
}

fn binary(app: &Project, properties: &str) {
    app.nodes("");
    app.change("helm.Binary", &format!("helm.Binary, properties: {{ {properties} }}"));
}

fn executable(app: &Project) -> String {
    app.runtime_properties("helm")["executable_path"].as_str().unwrap().into()
}

#[test]
fn a_download_is_checked_cached_and_removed() {
    let app = Project::new("helm3");
    let (name, server) = (publish_helm(&app, "v3.9.0"), app.serve());
    binary(&app, &format!("installation_source: '{}/{name}'", server.url));
    let (archive, checksum) = (format!("../served/{name}"), format!("../served/{name}.sha256"));
    let published = app.read(&checksum);
    std::fs::remove_file(app.path(&checksum)).unwrap();
    app.ctl("install").status(1).says("cannot get its checksum");
    app.write(&checksum, "0".repeat(64));
    app.ctl("install").status(1).says("its checksum is");
    assert_eq!(app.calls().len(), 0);

    app.write(&checksum, published);
    app.ctl("install").success();
    let link = executable(&app);
    assert!(Path::new(&link).canonicalize().unwrap().starts_with(app.outside("home/.cache/ctl")));
    app.ctl("uninstall").success();
    assert!(!Path::new(&link).exists());

    std::fs::remove_file(app.path(archive)).unwrap();
    let own = app.outside("tools/helm");
    app.change(
        "installation_source",
        &format!("helm_config: {{ executable_path: {} }}, installation_source", own.display()),
    );
    app.ctl("install").success();
    assert!(own.is_file());
    app.ctl("uninstall").success();
    assert!(!own.exists());
}

#[test]
fn a_source_for_another_platform_gives_way_to_path_or_to_this_platform() {
    let mut app = Project::new("helm4");
    publish_helm(&app, "v4.2.0");
    let server = app.serve();
    binary(&app, &format!("installation_source: '{}/helm-v4.2.0-windows-amd64.zip'", server.url));
    app.ctl("install").success();
    assert_eq!(Path::new(&executable(&app)), app.outside("bin/helm"));

    app.set("PATH", "/no/programs");
    app.ctl("install --replace helm").success().says(&format!("helm-v4.2.0-{}.tar.gz", platform()));
}

#[test]
fn an_existing_program_must_be_there_and_is_never_removed() {
    let mut app = Project::new("helm3");
    app.set("PATH", "/no/programs");
    binary(&app, "use_existing_resource: true");
    app.ctl("install").status(2).says("there is no `helm` on PATH");
    binary(&app, "use_existing_resource: true, helm_config: { executable_path: /no/helm }");
    app.ctl("install").status(2).says("there is no helm program at /no/helm");

    let own = app.outside("bin/helm");
    binary(&app, &format!("helm_config: {{ executable_path: {} }}", own.display()));
    app.ctl("install").success();
    std::fs::rename(&own, app.outside("aside")).unwrap();
    app.ctl("run-workflow check_status").status(1).says("there is no helm program at");
    std::fs::rename(app.outside("aside"), &own).unwrap();
    app.ctl("uninstall").success();
    assert!(own.exists());
}

#[test]
fn a_release_with_no_binary_uses_the_helm_on_path() {
    let app = Project::new("helm4");
    app.change("{ type: cloudify.helm.relationships.run_on_host, target: helm }", "");
    app.ctl("install --only web").success();
    assert_eq!(app.page("web")["greeting"], "hello");
    app.uninstall_leaves_nothing();
}
