//! What one row of the table of kinds says, and the resources that it makes of a step's inputs.

use serde_json::{Value, json};

use super::{Asked, Proposal, Protocol, Rest, Row};
use crate::backend::gcp::api::{Api, ResourcePath};
use crate::backend::gcp::context::GcpContext;
use crate::backend::gcp::values::{normalized, text, texts, with_camel_case_keys};
use crate::sdk::changes::Effect;
use crate::sdk::json::overlay;
use crate::sdk::{Error, Result};

/// Amends a request's body, or a reply that is about to become runtime properties.
type Amend = fn(&GcpContext, &ResourcePath, &mut Value) -> Result<()>;
type Several = fn(&GcpContext) -> Result<Vec<Wanted>>;

/// One kind of resource: where it lives, how its body is made, and what changes in place.
pub struct Kind {
    /// For people, and stored to tell a node's resources apart: it never changes.
    pub label: &'static str,
    pub collection: fn(&GcpContext) -> Result<ResourcePath>,
    pub naming: Naming,
    /// The input that holds part of the body in Google's own form, and whether it or `fields` wins.
    pub settings: (&'static str, Precedence),
    /// Google's field, the input that fills it, and how.
    pub fields: &'static [(&'static str, &'static str, Shape)],
    /// Adds what `fields` cannot say.
    pub complete: Amend,
    /// Mends the finished body, settings included.
    pub polish: fn(&mut Value),
    /// Takes the place of all the above for a node that makes any number of resources.
    pub several: Option<Several>,
    pub publish: Amend,
    pub protocol: &'static dyn Protocol,
    pub existing: Existing,
    /// Whether a create may have been accepted although the resource cannot be read yet.
    pub appears_late: bool,
    pub holds_data: bool,
    /// Other nodes live on it or in it, so one that has vanished is installed again from the start, with them.
    pub has_contents: bool,
    /// Under a new name it is made before the old one goes, so nothing that refers to it is replaced.
    pub is_renamed_in_place: bool,
    /// How each field changes. Any other replaces the resource, or is an error if that holds data.
    pub changes: &'static [Row],
    /// Overrules `changes` where the values decide.
    pub judge: fn(&Proposal) -> Option<Effect>,
    /// What a change in place would destroy.
    pub losses: fn(&Proposal) -> Vec<String>,
    /// The fields that Google does not give back, or that it changes by itself.
    pub unread: &'static [&'static str],
    /// Puts a resource into the form of a body, and takes out of its lists what others have added.
    pub observe: fn(&Asked, &mut Value),
}

/// What becomes of `name`. With none, the first two use the instance's id.
pub enum Naming {
    Normalized,
    Verbatim,
    OrNodeName,
    Own(fn(&GcpContext) -> Result<String>),
}

/// Whether the settings go under the fields that ctl fills in, or over them.
pub enum Precedence {
    Under,
    Over,
    OverInCamelCase,
}

/// The form in which an input is sent.
pub enum Shape {
    AsIs,
    Text,
    Texts,
}

/// What to do on finding a resource that ctl did not make.
#[derive(PartialEq)]
pub enum Existing {
    Refuse,
    /// Count on it, and never remove it.
    Leave,
    /// It is a setting of something else, and so is always there.
    Overwrite,
}

/// A resource as the blueprint asks for it.
pub struct Wanted {
    pub path: ResourcePath,
    pub body: Value,
}

impl Kind {
    pub const PLAIN: Kind = Kind {
        label: "resource",
        collection: |_| Err(Error::fatal("this kind of resource has no collection")),
        naming: Naming::Verbatim,
        settings: ("additional_settings", Precedence::Under),
        fields: &[],
        complete: |_, _, _| Ok(()),
        polish: |_| {},
        several: None,
        publish: |_, _, _| Ok(()),
        protocol: &Rest::Post,
        existing: Existing::Refuse,
        appears_late: false,
        holds_data: false,
        has_contents: false,
        is_renamed_in_place: false,
        changes: &[],
        judge: |_| None,
        losses: |_| Vec::new(),
        unread: &[],
        observe: |_, _| {},
    };

    /// Whether a resource that the node no longer names is removed without replacing the node.
    pub fn drops_in_place(&self) -> bool {
        self.several.is_some() || self.is_renamed_in_place
    }

    pub fn path(&self, gcp: &GcpContext) -> Result<ResourcePath> {
        let mut given = gcp.input("name");
        if gcp.is_external() && !matches!(self.naming, Naming::Own(_)) {
            given = Some(external_name(given, gcp.properties.get("resource_id").map(text))?);
        }
        let instance = || normalized(gcp.this().id().as_str());
        let name = match self.naming {
            Naming::Normalized => given.map_or_else(instance, |name| normalized(&name)),
            Naming::Verbatim => given.unwrap_or_else(instance),
            Naming::OrNodeName => given.unwrap_or_else(|| gcp.this().node().to_string()),
            Naming::Own(name) => name(gcp)?,
        };
        Ok((self.collection)(gcp)?.join(&[&name]))
    }

    pub fn paths(&self, gcp: &GcpContext) -> Result<Vec<ResourcePath>> {
        match self.several {
            Some(several) => Ok(several(gcp)?.into_iter().map(|wanted| wanted.path).collect()),
            None => Ok(vec![self.path(gcp)?]),
        }
    }

    pub fn wanted(&self, gcp: &GcpContext) -> Result<Vec<Wanted>> {
        match self.several {
            Some(several) => several(gcp),
            None => Ok(vec![self.wanted_at(gcp, self.path(gcp)?)?]),
        }
    }

    pub fn wanted_at(&self, gcp: &GcpContext, path: ResourcePath) -> Result<Wanted> {
        let mut body = json!({});
        if path.api == Api::Compute {
            body = json!({"name": path.name(), "description": format!("Cloudify generated {}", self.label)});
        }
        let (settings, precedence) = (gcp.mapping(self.settings.0)?, &self.settings.1);
        if let Precedence::Under = precedence {
            overlay(&mut body, &settings);
        }
        for (field, input, shape) in self.fields {
            let Some(value) = gcp.inputs.get(input) else { continue };
            body[field] = match shape {
                Shape::AsIs => value.clone(),
                Shape::Text => text(value).into(),
                Shape::Texts => texts(value).into(),
            };
        }
        (self.complete)(gcp, &path, &mut body)?;
        match precedence {
            Precedence::Under => {}
            Precedence::Over => overlay(&mut body, &settings),
            Precedence::OverInCamelCase => overlay(&mut body, &with_camel_case_keys(&settings)),
        }
        (self.polish)(&mut body);
        // No setting may rename the resource, or its record would name another.
        if matches!(path.api, Api::Compute | Api::Container | Api::Dns) && body.get("name").is_some() {
            body["name"] = path.name().into();
        }
        Ok(Wanted { path, body })
    }

    pub fn describe(&self, path: &ResourcePath) -> String {
        match path.after("rrsets") {
            Some(record_name) => format!("{} {record_name} {}", self.label, path.name()),
            None => format!("{} {}", self.label, path.name()),
        }
    }
}

fn external_name(name: Option<String>, id: Option<String>) -> Result<String> {
    match (name, id) {
        (Some(name), Some(id)) if name != id => {
            Err(Error::fatal(format!("`name` is `{name}` but `resource_id` is `{id}`")).advise("give one of them"))
        }
        (name, id) => id.or(name).ok_or_else(|| Error::fatal("`use_external_resource` needs `name` or `resource_id`")),
    }
}
