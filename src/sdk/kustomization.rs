//! The files and folders that a kustomization names.

use serde_json::Value;

use super::json::items_at;

/// What its file may be called.
pub(crate) const NAMES: [&str; 3] = ["kustomization.yaml", "kustomization.yml", "Kustomization"];

const LISTS_OF_PATHS: [&str; 9] = [
    "/resources",
    "/bases",
    "/components",
    "/crds",
    "/configurations",
    "/generators",
    "/transformers",
    "/validators",
    "/patchesStrategicMerge",
];

/// As they are written, from the kustomization's folder. URLs and what is written inline are left out.
pub(crate) fn named_paths(kustomization: &Value) -> Vec<&str> {
    let all = |lists: &'static [&str]| lists.iter().flat_map(|list| items_at(kustomization, list));
    let with_path = all(&["/patches", "/patchesJson6902", "/replacements"]).chain([&kustomization["openapi"]]);
    let mut paths: Vec<_> =
        all(&LISTS_OF_PATHS).chain(with_path.map(|entry| &entry["path"])).filter_map(Value::as_str).collect();
    for generator in all(&["/configMapGenerator", "/secretGenerator"]) {
        let sources =
            items_at(generator, "/files").iter().chain(items_at(generator, "/envs")).chain([&generator["env"]]);
        // A file may be given as `KEY=PATH`.
        paths.extend(sources.filter_map(|source| source.as_str()?.rsplit('=').next()));
    }
    paths.retain(|path| !path.contains('\n') && !path.contains("://"));
    paths
}
