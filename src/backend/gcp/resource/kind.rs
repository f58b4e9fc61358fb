//! What one row of the table of kinds says, and the resources that it makes of a step's inputs.

use serde_json::{Value, json};

use super::{Protocol, Rest, Update};
use crate::backend::gcp::api::{Api, Link};
use crate::backend::gcp::step::Step;
use crate::backend::gcp::values::{normalized, overlay, text, texts, with_camel_case_keys};
use crate::engine::{Failure, Result};

/// Amends a request's body, or a reply that is about to become runtime properties.
type Amend = fn(&Step, &Link, &mut Value) -> Result<()>;
type Several = fn(&Step) -> Result<Vec<Wanted>>;

pub struct Kind {
    /// For people, and stored to tell a node's resources apart: it never changes.
    pub label: &'static str,
    pub collection: fn(&Step) -> Result<Link>,
    pub naming: Naming,
    /// The input that holds part of the body in Google's own form, and whether it or `fields` wins.
    pub settings: (&'static str, Precedence),
    /// Google's field, the input that fills it, and how.
    pub fields: &'static [(&'static str, &'static str, Shape)],
    /// Adds what `fields` cannot say.
    pub complete: Amend,
    /// Takes the place of all the above for a node that makes any number of resources.
    pub several: Option<Several>,
    pub publish: Amend,
    pub protocol: &'static dyn Protocol,
    pub existing: Existing,
    /// Whether a create may have been accepted although the resource cannot be read yet.
    pub appears_late: bool,
    pub holds_data: bool,
    /// The fields that change in place, and how. A change to any other replaces the resource.
    pub updates: &'static [(&'static [&'static str], Update)],
    /// Vetoes a change in place, given the field with its old and new values.
    pub admits: fn(&str, &Value, &Value) -> bool,
}

/// What becomes of `name`. With none, the first two use the instance's id.
pub enum Naming {
    Normalized,
    Verbatim,
    OrNodeName,
    Own(fn(&Step) -> Result<String>),
}

pub enum Precedence {
    Under,
    Over,
    OverInCamelCase,
}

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

pub struct Wanted {
    pub link: Link,
    pub body: Value,
}

impl Kind {
    pub const PLAIN: Kind = Kind {
        label: "resource",
        collection: |_| Err(Failure::Fatal("this kind of resource has no collection".into())),
        naming: Naming::Verbatim,
        settings: ("additional_settings", Precedence::Under),
        fields: &[],
        complete: |_, _, _| Ok(()),
        several: None,
        publish: |_, _, _| Ok(()),
        protocol: &Rest::Post,
        existing: Existing::Refuse,
        appears_late: false,
        holds_data: false,
        updates: &[],
        admits: |_, _, _| true,
    };

    pub fn link(&self, step: &Step) -> Result<Link> {
        let mut given = step.input("name");
        if step.is_external() && !matches!(self.naming, Naming::Own(_)) {
            given = Some(external_name(given, step.properties.get("resource_id").map(text))?);
        }
        let instance = || normalized(step.this().id().as_str());
        let name = match self.naming {
            Naming::Normalized => given.map_or_else(instance, |name| normalized(&name)),
            Naming::Verbatim => given.unwrap_or_else(instance),
            Naming::OrNodeName => given.unwrap_or_else(|| step.this().node().to_string()),
            Naming::Own(name) => name(step)?,
        };
        Ok((self.collection)(step)?.join(&[&name]))
    }

    pub fn links(&self, step: &Step) -> Result<Vec<Link>> {
        match self.several {
            Some(several) => Ok(several(step)?.into_iter().map(|wanted| wanted.link).collect()),
            None => Ok(vec![self.link(step)?]),
        }
    }

    pub fn wanted(&self, step: &Step) -> Result<Vec<Wanted>> {
        match self.several {
            Some(several) => several(step),
            None => Ok(vec![self.wanted_at(step, self.link(step)?)?]),
        }
    }

    pub fn wanted_at(&self, step: &Step, link: Link) -> Result<Wanted> {
        let mut body = json!({});
        if link.api == Api::Compute {
            body = json!({"name": link.name(), "description": format!("Cloudify generated {}", self.label)});
        }
        let (settings, precedence) = (step.mapping(self.settings.0)?, &self.settings.1);
        if let Precedence::Under = precedence {
            overlay(&mut body, &settings);
        }
        for (field, input, shape) in self.fields {
            let Some(value) = step.inputs.get(input) else { continue };
            body[field] = match shape {
                Shape::AsIs => value.clone(),
                Shape::Text => text(value).into(),
                Shape::Texts => texts(value).into(),
            };
        }
        (self.complete)(step, &link, &mut body)?;
        match precedence {
            Precedence::Under => {}
            Precedence::Over => overlay(&mut body, &settings),
            Precedence::OverInCamelCase => overlay(&mut body, &with_camel_case_keys(&settings)),
        }
        // No setting may rename the resource, or its record would name another.
        if matches!(link.api, Api::Compute | Api::Container | Api::Dns) && body.get("name").is_some() {
            body["name"] = link.name().into();
        }
        Ok(Wanted { link, body })
    }

    pub fn describe(&self, link: &Link) -> String {
        match link.after("rrsets") {
            Some(owner) => format!("{} {owner} {}", self.label, link.name()),
            None => format!("{} {}", self.label, link.name()),
        }
    }
}

fn external_name(name: Option<String>, id: Option<String>) -> Result<String> {
    match (name, id) {
        (Some(name), Some(id)) if name != id => {
            Err(Failure::Fatal(format!("`name` is `{name}` but `resource_id` is `{id}`; give one of them")))
        }
        (name, id) => {
            id.or(name).ok_or_else(|| Failure::Fatal("`use_external_resource` needs `name` or `resource_id`".into()))
        }
    }
}
