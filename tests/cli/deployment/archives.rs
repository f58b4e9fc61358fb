//! Blueprints that come as zip or tar archives.

use std::io::Write;

use flate2::Compression;
use flate2::write::GzEncoder;
use tar::EntryType;
use zip::write::SimpleFileOptions;

use super::{LEAF, NONE, blueprint_in, deployments, parent_of, tree};
use crate::support::{Sandbox, Server};

type Entries = Vec<(String, Vec<u8>)>;

fn zip(entries: &Entries) -> Vec<u8> {
    let mut archive = zip::ZipWriter::new(std::io::Cursor::new(Vec::new()));
    for (name, bytes) in entries {
        archive
            .start_file(name, SimpleFileOptions::default().compression_method(zip::CompressionMethod::Stored))
            .unwrap();
        archive.write_all(bytes).unwrap();
    }
    archive.finish().unwrap().into_inner()
}

/// Written by hand, since the library refuses bad names.
fn header(name: &str, kind: EntryType, size: usize, link: &str) -> Vec<u8> {
    let mut header = tar::Header::new_ustar();
    header.as_old_mut().name[..name.len()].copy_from_slice(name.as_bytes());
    header.set_link_name_literal(link).unwrap();
    header.set_entry_type(kind);
    header.set_size(size as u64);
    header.set_mode(0o644);
    header.set_cksum();
    header.as_bytes().to_vec()
}

fn tar(entries: &Entries) -> Vec<u8> {
    let entry = |(name, bytes): &(String, Vec<u8>)| {
        let padding = vec![0; bytes.len().next_multiple_of(512) - bytes.len()];
        [header(name, EntryType::Regular, bytes.len(), ""), bytes.clone(), padding].concat()
    };
    entries.iter().flat_map(entry).collect()
}

fn gzip(bytes: &[u8]) -> Vec<u8> {
    let mut packed = GzEncoder::new(Vec::new(), Compression::fast());
    packed.write_all(bytes).unwrap();
    packed.finish().unwrap()
}

/// The files of a folder, inside one more called `top`.
fn entries(dev: &Sandbox, folder: &str) -> Entries {
    let files = dev.files_in("app").into_iter();
    let entry = |file: std::path::PathBuf| {
        Some((format!("top/{}", file.strip_prefix(dev.path(folder)).ok()?.display()), std::fs::read(&file).unwrap()))
    };
    files.filter_map(entry).collect()
}

pub fn pack(dev: &Sandbox, folder: &str, name: &str) {
    let entries = entries(dev, folder);
    let bytes = match name.rsplit('.').next() {
        Some("zip") => zip(&entries),
        Some("tar") => tar(&entries),
        _ => gzip(&tar(&entries)),
    };
    dev.write(name, bytes);
}

fn with_leaf() -> Sandbox {
    let dev = Sandbox::new();
    blueprint_in(&dev, "leaf", LEAF);
    dev
}

#[test]
fn each_kind_of_archive_installs_by_itself_and_as_a_child() {
    for name in ["packed.zip", "packed.tar", "packed.tar.gz"] {
        let dev = with_leaf();
        pack(&dev, "leaf", name);
        dev.blueprint(&parent_of(&format!("blueprint_archive: {name}"), "inputs: { word: child }"));
        dev.ctl(&format!("install {name}")).success().says("Installed packed");
        dev.ctl("install").success().says("word = child");
        std::fs::remove_file(dev.path(name)).unwrap();
        dev.ctl("uninstall -d packed").success();
        dev.ctl("uninstall -d app").success();
        assert_eq!(dev.trace(), ["create plain", "create child", "delete plain", "delete child"]);
    }
}

#[test]
fn an_archive_brings_its_own_children() {
    let dev = tree("one");
    pack(&dev, "", "../whole.zip");
    std::fs::remove_dir_all(dev.path("bottom")).unwrap();
    dev.ctl("install ../whole.zip").success().says("word = one");
    dev.ctl("plan ../whole.zip --check").success();
    assert_eq!(deployments(&dev), ["whole", "middle<whole", "bottom<middle"]);
}

#[test]
fn a_main_file_in_a_subfolder_finds_the_scripts_beside_it() {
    let dev = with_leaf();
    dev.write("README", "");
    pack(&dev, "", "all.zip");
    dev.ctl("install all.zip --main-file leaf/blueprint.yaml").success();
    // This is how a blueprint names its own archive on a Manager.
    let own = "../../../uploaded-blueprints/default_tenant/app/app.tar.gz";
    for archive in ["all.zip", own] {
        dev.blueprint(&parent_of(&format!("blueprint_archive: {archive}, main_file_name: leaf/blueprint.yaml"), ""));
        dev.ctl("install").success().says("word = plain");
    }
    assert_eq!(dev.trace(), ["create plain", "create plain"]);
}

#[test]
fn a_childs_url_is_pinned_until_refresh_and_can_be_mapped() {
    let dev = with_leaf();
    pack(&dev, "leaf", "../served/leaf.zip");
    let server = Server::of_folder(dev.outside("served"));
    let url = format!("{}/leaf.zip", server.url);
    dev.blueprint(&parent_of(&format!("blueprint_archive: '{url}.absent'"), ""));
    dev.ctl("install").status(2).says("404");
    dev.edit("blueprint.yaml", ".absent", "");
    dev.ctl("install").success();
    dev.edit("leaf/blueprint.yaml", "plain", "newer");
    pack(&dev, "leaf", "../served/leaf.zip");
    dev.ctl("install").success().says("1 unchanged");
    dev.ctl("install --refresh").success().says("word = newer");
    drop(server);
    dev.edit("leaf/blueprint.yaml", "newer", "local");
    dev.ctl(&format!("install --map {url}=leaf")).success().says("word = local");
    dev.ctl("uninstall").success();
}

#[test]
fn a_link_within_an_archive_is_followed() {
    let dev = with_leaf();
    let mut files = entries(&dev, "leaf");
    files.iter_mut().for_each(|(name, _)| *name = name.replace("step.sh", "real/step.sh"));
    files.push((".DS_Store".into(), vec![]));
    dev.write("linked.tar", [tar(&files), header("top/step.sh", EntryType::Symlink, 0, "real/step.sh")].concat());
    dev.ctl("install linked.tar").success();
    assert_eq!(dev.trace(), ["create plain"]);
}

#[test]
fn an_archive_that_escapes_overflows_or_is_damaged_is_refused() {
    let dev = with_leaf();
    let (sound, outside) = (entries(&dev, "leaf"), dev.outside("escaped"));
    let with = |name: &str| [sound.clone(), vec![(name.into(), b"x".to_vec())]].concat();
    let link = header("top/out", EntryType::Symlink, 0, dev.outside("").to_str().unwrap());
    let mut flipped = zip(&sound);
    flipped[70] ^= 1;
    let (escapes, overflows) = ("points outside the archive", "past the limit of 128 MiB");
    for (bytes, why) in [
        (zip(&with("top/../../escaped")), escapes),
        (zip(&with("..\\escaped")), escapes),
        (tar(&with("../escaped")), escapes),
        (gzip(&tar(&with(outside.to_str().unwrap()))), escapes),
        ([link, tar(&with("top/out/escaped"))].concat(), escapes),
        (
            [gzip(&header("top/big", EntryType::Regular, 129 << 20, "")), gzip(&vec![0; 1 << 20]).repeat(129)].concat(),
            overflows,
        ),
        (tar(&sound)[..520].to_vec(), "is damaged"),
        (flipped, "cannot read"),
    ] {
        dev.write("bad.archive", bytes);
        dev.blueprint(&parent_of("blueprint_archive: bad.archive", ""));
        dev.ctl("install bad.archive").status(2).says(why);
        dev.ctl("install").status(2).says(why);
        assert!(!outside.exists());
    }
    assert_eq!(deployments(&dev), NONE);
    assert_eq!(dev.trace(), NONE);
}
