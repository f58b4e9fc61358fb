//! The manual's list of changes, which a unit test holds equal to the code's.

/// What the manual says of one kind.
#[derive(Clone)]
pub struct Row {
    pub kind: &'static str,
    /// In place, with or without a stop.
    pub changeable: Vec<&'static str>,
    pub replaced: Vec<&'static str>,
    /// Whether a field that the row does not name replaces the resource.
    pub replaces_others: bool,
}

pub fn rows() -> Vec<Row> {
    let row = |section: &'static str| {
        let line = |title| section.lines().find_map(|line| line.strip_prefix(title)).unwrap_or_default();
        let fields = |title| Vec::from_iter(line(title).split('`').skip(1).step_by(2));
        Row {
            kind: section.lines().next().unwrap(),
            changeable: [fields("- In place: "), fields("- Needs a stop: ")].concat(),
            replaced: fields("- Replaces: "),
            replaces_others: ["any", "any other"].iter().any(|words| line("- Replaces: ").ends_with(words)),
        }
    };
    let rows: Vec<_> = include_str!("../../../docs/gcp-edits.md").split("\n### ").skip(1).map(row).collect();
    assert!(rows.len() > 30);
    rows
}

/// The table against Google's discovery documents.
mod reference {
    use std::collections::{BTreeMap, BTreeSet};

    use serde::Deserialize;
    use serde_json::Value;

    use super::{Row, rows};
    use crate::gcp::fake::discovery_document;

    /// A name says which resource is meant, and the others guard a request against a stale read.
    const NO_SETTINGS: [&str; 3] = ["name", "fingerprint", "labelFingerprint"];

    /// One entry of `immutable.yaml`.
    #[derive(Deserialize)]
    #[serde(deny_unknown_fields)]
    struct InGoogle {
        api: String,
        collections: Vec<String>,
        #[serde(default)]
        immutable: Vec<Citation>,
    }

    #[derive(Deserialize)]
    #[serde(deny_unknown_fields)]
    struct Citation {
        fields: Option<Vec<String>>,
        says: Option<String>,
        see: Option<String>,
    }

    fn entries(value: &Value) -> impl Iterator<Item = (&String, &Value)> {
        value.as_object().into_iter().flatten()
    }

    fn properties<'a>(
        document: &'a Value,
        reference: &Value,
    ) -> impl Iterator<Item = (&'a String, &'a Value)> + use<'a> {
        entries(&document["schemas"][reference["$ref"].as_str().unwrap_or_default()]["properties"])
    }

    /// Google keeps nothing of an input, so it has nothing to change either.
    fn is_setting(name: &str, property: &Value) -> bool {
        let description = property["description"].as_str().unwrap_or_default().to_lowercase();
        let is_one_way = ["output only", "output-only", "input only"].iter().any(|words| description.contains(words));
        !is_one_way && property["readOnly"] != true && !NO_SETTINGS.contains(&name)
    }

    /// In lower case: what a method is named after, what its request has, and what a wrapper in that has.
    fn changed_by(document: &Value, name: &str, method: &Value, resource: &Value) -> Vec<String> {
        let Some(subject) = ["update", "patch", "set"].iter().find_map(|verb| name.strip_prefix(verb)) else {
            return Vec::new();
        };
        let request = Vec::from_iter(properties(document, &method["request"]));
        let wrappers = request.iter().filter(|(field, inner)| *field == "update" || inner["$ref"] == resource["$ref"]);
        let wrapped = wrappers.flat_map(|(_, inner)| properties(document, inner));
        let settings = request.iter().copied().chain(wrapped).filter(|(field, property)| is_setting(field, property));
        let fields = settings.map(|(field, _)| field.trim_start_matches("desired"));
        fields.chain([subject]).map(str::to_lowercase).collect()
    }

    /// The fields that `row` replaces, although Google has a method for them and nothing says that they are immutable.
    fn needlessly_replaced(row: &Row) -> BTreeSet<String> {
        let all: BTreeMap<String, InGoogle> = serde_yaml::from_str(include_str!("immutable.yaml")).unwrap();
        let google = all.get(row.kind).unwrap_or_else(|| panic!("immutable.yaml lacks the {}", row.kind));
        let document = discovery_document(&google.api);
        let text = document.to_string().replace("\\n", " ").split_whitespace().collect::<Vec<_>>().join(" ");
        for Citation { says, see, .. } in &google.immutable {
            assert!(says.as_ref().map_or(see.is_some(), |words| text.contains(words)), "{}: {says:?}", row.kind);
        }
        let is_cited = |field: &String| {
            google.immutable.iter().any(|citation| citation.fields.as_ref().is_none_or(|fields| fields.contains(field)))
        };
        let mut found = BTreeSet::new();
        for collection in &google.collections {
            let methods = &collection.split('.').fold(&document, |outer, name| &outer["resources"][name])["methods"];
            let resource = &methods["get"]["response"];
            assert!(resource.is_object(), "there is no collection {collection}");
            let changed: Vec<_> =
                entries(methods).flat_map(|(name, method)| changed_by(&document, name, method, resource)).collect();
            let others = properties(&document, resource).map(|(field, _)| field.as_str());
            let others = others.filter(|field| row.replaces_others && !row.changeable.contains(field));
            let has_method = |field: &&str| changed.contains(&field.rsplit('.').next().unwrap().to_lowercase());
            found.extend(row.replaced.iter().copied().chain(others).filter(has_method).map(String::from));
        }
        found.retain(|field| !is_cited(field));
        found
    }

    #[test]
    #[ignore = "needs the reference material"]
    fn nothing_is_replaced_that_google_has_a_method_to_change() {
        for row in rows().iter().filter(|row| row.replaces_others || !row.replaced.is_empty()) {
            assert_eq!(needlessly_replaced(row), BTreeSet::new(), "of the {}", row.kind);
        }
    }

    #[test]
    #[ignore = "needs the reference material"]
    fn the_check_sees_each_form_of_method() {
        let wrongs = [
            ("address", "labels"),
            ("instance", "deletionProtection"),
            ("cluster", "masterAuthorizedNetworksConfig"),
            ("node pool", "config.machineType"),
            ("DNS zone", "dnssecConfig"),
            ("subscription", "ackDeadlineSeconds"),
        ];
        for (kind, field) in wrongs {
            let row = Row { kind, changeable: Vec::new(), replaced: vec![field], replaces_others: false };
            assert_eq!(Vec::from_iter(needlessly_replaced(&row)), [field]);
        }
        let row = Row { kind: "instance group", changeable: Vec::new(), replaced: Vec::new(), replaces_others: true };
        assert_eq!(Vec::from_iter(needlessly_replaced(&row)), ["namedPorts"]);
    }
}
