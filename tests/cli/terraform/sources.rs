//! Where a module comes from.

use std::io::Write;

use axum::http::{HeaderMap, StatusCode, Uri};
use serde_json::json;

use super::project::{ECHO, Project};
use crate::support::{Running, Sandbox, Server};

on_both_programs!(
    each_kind_of_archive_folder_and_file_is_a_source,
    a_url_is_pinned_until_refresh_and_not_needed_again,
    a_repository_is_cloned_with_its_submodules_and_pinned
);

pub fn zip(files: &[(&str, &[u8])]) -> Vec<u8> {
    let mut archive = zip::ZipWriter::new(std::io::Cursor::new(Vec::new()));
    for (name, bytes) in files {
        archive.start_file(*name, zip::write::SimpleFileOptions::default()).unwrap();
        archive.write_all(bytes).unwrap();
    }
    archive.finish().unwrap().into_inner()
}

fn saying(text: &str) -> String {
    ECHO.replace("\"one\"", &format!("{text:?}"))
}

pub fn shell(dev: &Sandbox, line: &str) {
    Running::start(dev.program("sh").args(["-ec", line])).wait().success();
}

/// Serves a folder to the user `me` with the password `pa ss/word`.
fn behind_a_login(folder: std::path::PathBuf) -> Server {
    let serve = move |uri: Uri, headers: HeaderMap| {
        let is_known = headers.get("authorization").is_some_and(|given| given == "Basic bWU6cGEgc3Mvd29yZA==");
        let found = std::fs::read(folder.join(uri.path().trim_start_matches('/'))).map_err(|_| StatusCode::NOT_FOUND);
        std::future::ready(if is_known { found } else { Err(StatusCode::UNAUTHORIZED) })
    };
    Server::start(axum::Router::new().fallback(serve))
}

fn each_kind_of_archive_folder_and_file_is_a_source(program: &str) {
    let dev = Project::new(program, ECHO);
    let applies = |config: serde_json::Value, text: &str| {
        dev.configure(config);
        dev.ctl("install").success();
        assert_eq!(dev.output("text"), text);
    };
    // The whole source is laid out, since a module may refer to `../`.
    let root = "module \"inner\" { source = \"../lib\" }\noutput \"text\" { value = module.inner.text }";
    dev.write("a.zip", zip(&[("top/app/main.tf", root.as_bytes()), ("top/lib/main.tf", saying("zip").as_bytes())]));
    applies(json!({"source": {"location": "a.zip"}, "source_path": "top/app"}), "zip");
    dev.configure(json!({"source": {"location": "a.zip"}, "source_path": "app"}));
    dev.ctl("plan --json").success().never_says("terraform_data.echo:");

    for (name, flag) in [("a.tar", ""), ("a.tgz", "z"), ("a.tbz", "j")] {
        dev.write("../packed/top/main.tf", saying(name));
        shell(&dev, &format!("tar -C ../packed -c{flag}f ../{name} top"));
        applies(json!({"source": {"location": dev.outside(name)}, "source_path": "top"}), name);
    }
    dev.write("../packed/top/main.tf", saying("folder"));
    applies(json!({"source": {"location": dev.outside("packed")}, "source_path": "top"}), "folder");
    let one =
        json!({"resource": {"terraform_data": {"echo": {"input": "file"}}}, "output": {"text": {"value": "file"}}});
    dev.write("only.tf.json", one.to_string());
    applies(json!({"source": {"location": "only.tf.json"}}), "file");

    applies(json!({"source": {"location": dev.outside("packed")}, "source_path": "top"}), "folder");
    std::fs::remove_dir_all(dev.outside("packed")).unwrap();
    dev.uninstall();
}

fn a_url_is_pinned_until_refresh_and_not_needed_again(program: &str) {
    let dev = Project::new(program, ECHO);
    let publish =
        |text: &str| dev.write("../served/main.zip", zip(&[("repo-main/app/main.tf", saying(text).as_bytes())]));
    publish("first");
    let server = behind_a_login(dev.outside("served"));
    let source =
        |password: &str| json!({"location": "https://example.com/main.zip", "username": "me", "password": password});
    let install = format!("install --map https://example.com={}", server.url);
    dev.configure(json!({"source": source("wrong-one"), "source_path": "app"}));
    dev.ctl(&install)
        .status(2)
        .says("cannot download https://example.com/main.zip")
        .says("401")
        .never_says("wrong-one");
    dev.configure(json!({"source": source("pa ss/word"), "source_path": "app"}));
    dev.ctl(&install).success();

    publish("second");
    dev.ctl(&install).success().says("1 unchanged");
    dev.ctl(&format!("{install} --refresh")).success();
    assert_eq!(dev.output("text"), "second");
    // The top folder may be named all the same.
    dev.configure(json!({"source": source("pa ss/word"), "source_path": "repo-main/app"}));
    drop(server);
    dev.ctl("install").success();
    dev.uninstall();
}

fn a_repository_is_cloned_with_its_submodules_and_pinned(program: &str) {
    let dev = Project::new(program, ECHO);
    dev.write(
        "../home/.gitconfig",
        "[user]\nname = test\nemail = test@example.com\n[protocol \"file\"]\nallow = always\n",
    );
    dev.write("../lib/main.tf", saying("tagged"));
    dev.write(
        "../repo/main.tf",
        "module \"inner\" { source = \"./lib\" }\noutput \"text\" { value = module.inner.text }",
    );
    let server = behind_a_login(dev.outside("served"));
    let serve = "rm -rf ../served; for name in lib repo; do git clone -q --bare ../$name ../served/$name.git; \
                 git -C ../served/$name.git update-server-info; done";
    shell(
        &dev,
        "cd ../lib; git init -q; git add .; git commit -qm lib; cd ../repo; git init -q; git submodule -q add ../lib lib; \
         git config -f .gitmodules submodule.lib.url ../lib.git; git add .; git commit -qm first; git tag v1",
    );
    shell(&dev, serve);
    let with = |location: String| {
        dev.configure(json!({"source": {"location": location, "username": "me", "password": "pa ss/word"}}))
    };
    with(format!("{}/repo.git", server.url));
    dev.ctl("install").success();
    assert_eq!(dev.output("text"), "tagged");

    dev.edit("../repo/main.tf", "module.inner.text", "\"newest\"");
    shell(&dev, &format!("git -C ../repo commit -qam second; {serve}"));
    dev.ctl("plan --check").success();
    dev.ctl("install --refresh").success();
    assert_eq!(dev.output("text"), "newest");
    with(format!("git::{}/repo.git?ref=v2", server.url));
    dev.ctl("install").status(2).says("cannot clone");
    with(format!("git::{}/repo.git?ref=v1", server.url));
    dev.ctl("install").success();
    assert_eq!(dev.output("text"), "tagged");
    dev.assert_not_on_disk("pa ss/word");
    drop(server);
    dev.uninstall();
}
