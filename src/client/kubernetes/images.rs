//! Puts the images that a blueprint builds into the manifests of the nodes that depend on them.

use std::collections::HashMap;
use std::sync::Mutex;

use serde::Serialize;
use serde_json::Value;

use crate::engine::{Context, NodeInstance, lock};
use crate::sdk::json::{get, is_blank};
use crate::topology::InstanceId;
use crate::yaml::{self, FileId, Node};

/// The task that builds an image, and stores its `reference`.
pub(crate) const BUILD_TASK: &str = "ctl_tasks.build_image";
pub(crate) const REFERENCE: &str = "reference";
/// As ctl's first argument, followed by references, it makes ctl a filter that puts them into manifests.
pub(crate) const PUT_IMAGES_FLAG: &str = "--put-images";
/// On a pod that `ctl dev` has copied files to.
pub(crate) const SYNCED_ANNOTATION: &str = "ctl/synced";
/// The lists of containers, wherever they stand, so that custom kinds with a pod's template count too.
const CONTAINER_LISTS: [&str; 3] = ["containers", "initContainers", "ephemeralContainers"];
const PULL_POLICY: &str = "imagePullPolicy";
/// A tag by content never comes to mean another image, and one that was loaded cannot be pulled.
const NO_NEEDLESS_PULL: &str = "IfNotPresent";

#[derive(Clone, Serialize)]
pub(crate) struct BuiltImage {
    /// `NAME:TAG`
    pub reference: String,
    #[serde(skip)]
    pub has_sync: bool,
}

/// What each image will be called once it has been built.
#[derive(Default)]
struct Planned(Mutex<HashMap<InstanceId, String>>);

/// For the preview of an image, which those of its dependents follow.
pub(crate) fn plan_reference(context: &Context, reference: String) {
    lock(&context.cache::<Planned>().0).insert(context.this().id().clone(), reference);
}

pub(crate) fn is_image(instance: &NodeInstance) -> bool {
    instance.definition.template().operations.values().any(|operation| operation.implementation.task() == BUILD_TASK)
}

/// Those that the operation's instance depends on.
pub(crate) fn built_images(context: &Context) -> Vec<BuiltImage> {
    if !context.imports_own_plugin() {
        return Vec::new();
    }
    let describe = |image: NodeInstance| {
        let planned = lock(&context.cache::<Planned>().0).get(image.id()).filter(|_| image.is_pending()).cloned();
        let reference =
            planned.or_else(|| get(&image.record().runtime_properties, REFERENCE).as_str().map(String::from))?;
        Some(BuiltImage {
            reference,
            has_sync: !is_blank(&image.definition.template().properties.at("sync").to_value()),
        })
    };
    context.this().dependencies().into_iter().filter(is_image).filter_map(describe).collect()
}

/// An image's name less its tag and digest.
pub(crate) fn repository(image: &str) -> &str {
    let named = image.split('@').next().unwrap_or(image);
    named.rsplit_once(':').filter(|(_, tag)| !tag.contains('/')).map_or(named, |(name, _)| name)
}

/// With the registry that a kubelet takes a short name to mean.
pub(crate) fn qualified(image: &str) -> String {
    let image = image.strip_prefix("docker.io/").unwrap_or(image);
    match image.split_once('/') {
        Some((host, _)) if host.contains(['.', ':']) || host == "localhost" => image.into(),
        Some(_) => format!("docker.io/{image}"),
        None => format!("docker.io/library/{image}"),
    }
}

fn reference_for<'a>(written: &str, images: &'a [BuiltImage]) -> Option<&'a str> {
    let is_named = |image: &&BuiltImage| qualified(repository(&image.reference)) == qualified(repository(written));
    images.iter().find(is_named).map(|image| image.reference.as_str())
}

pub(crate) fn put_images(object: &mut Value, images: &[BuiltImage]) {
    match object {
        _ if images.is_empty() => {}
        Value::Array(items) => items.iter_mut().for_each(|item| put_images(item, images)),
        Value::Object(fields) => {
            for (name, inner) in fields {
                let Some(containers) = inner.as_array_mut().filter(|_| CONTAINER_LISTS.contains(&name.as_str())) else {
                    put_images(inner, images);
                    continue;
                };
                for container in containers {
                    let Some(reference) = container["image"].as_str().and_then(|image| reference_for(image, images))
                    else {
                        continue;
                    };
                    container["image"] = reference.into();
                    if container[PULL_POLICY] == "Always" {
                        container[PULL_POLICY] = NO_NEEDLESS_PULL.into();
                    }
                }
            }
        }
        _ => {}
    }
}

/// As `put_images`, for a stream of manifests whose comments and layout must stay as they are.
pub(crate) fn put_images_in_text(text: &str, images: &[BuiltImage]) -> Result<String, yaml::Error> {
    let mut edits = Vec::new();
    for document in yaml::load_all(text, FileId::NONE)? {
        find_edits(&document.root, images, &mut edits);
    }
    // An alias has the place of its anchor.
    edits.sort_by_key(|(span, _)| std::cmp::Reverse(span.start));
    edits.dedup_by_key(|(span, _)| span.start);
    let mut edited = text.to_string();
    for (span, new) in edits {
        let place = span.start as usize..span.end as usize;
        if let Some(old) = text.get(place.clone()) {
            let length = old.trim_end().len();
            edited.replace_range(place.start..place.start + length, &Value::from(new).to_string());
        }
    }
    Ok(edited)
}

fn find_edits<'a>(node: &Node, images: &'a [BuiltImage], edits: &mut Vec<(yaml::Span, &'a str)>) {
    for container in CONTAINER_LISTS.iter().flat_map(|list| node.at(list).items()) {
        let (image, policy) = (container.at("image"), container.at(PULL_POLICY));
        if let Some(reference) = image.as_str().and_then(|image| reference_for(image, images)) {
            edits.push((image.span, reference));
            edits.extend((policy.as_str() == Some("Always")).then_some((policy.span, NO_NEEDLESS_PULL)));
        }
    }
    node.entries().values().chain(node.items()).for_each(|inner| find_edits(inner, images, edits));
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_containers_of_that_name_change_in_either_form() {
        let images = [BuiltImage { reference: "shop:1f".into(), has_sync: false }];
        let text = "# Source: é\nimage: shop\nspec:\n  containers:\n  - image: 'docker.io/library/shop:old' # kept\n    \
                    imagePullPolicy: Always\n  - {image: shop@sha256:0}\n  - {image: 'localhost:5000/shop', imagePullPolicy: Always}\n";
        let edited = put_images_in_text(text, &images).unwrap();
        assert_eq!(
            edited,
            "# Source: é\nimage: shop\nspec:\n  containers:\n  - image: \"shop:1f\" # kept\n    \
             imagePullPolicy: \"IfNotPresent\"\n  - {image: \"shop:1f\"}\n  - {image: 'localhost:5000/shop', imagePullPolicy: Always}\n"
        );
        let mut object = yaml::parse_value(text).unwrap();
        put_images(&mut object, &images);
        assert_eq!(object, yaml::parse_value(&edited).unwrap());
    }
}
