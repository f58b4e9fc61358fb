//! Inventories that are made of the blueprint's own hosts.

use async_trait::async_trait;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::settings::SOURCES;
use super::{compare, copies};
use crate::blueprint::names::{COMPUTE, GROUP_MEMBERS};
use crate::engine::{Context, Handler, Mode, NodeInstance};
use crate::sdk::json::{entries, get, is_blank, items, text, without_blanks};
use crate::sdk::{Error, Result};
use crate::state::PropertyKind;
use crate::topology::Values;

pub const TASK: &str = "ansible_requires_host";
/// The note of where each target is in `sources`.
const GATHERED: &str = "ansible.hosts";

/// What a relationship says of its target.
#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Naming {
    group_name: Value,
    hostname: Value,
    host_config: Option<Values>,
}

#[derive(Serialize, Deserialize)]
pub struct Host {
    /// Its variables are in the first.
    groups: Vec<String>,
    name: String,
    #[serde(skip)]
    variables: Values,
}

impl Host {
    pub fn of(context: &Context, instance: &NodeInstance, naming: Naming) -> Result<Host> {
        let group = text(&naming.group_name).unwrap_or_else(|| instance.types().name().into());
        let name = text(&naming.hostname).unwrap_or_else(|| instance.id().to_string()).to_lowercase().replace('_', "-");
        let variables = match naming.host_config.filter(|given| !given.is_empty()) {
            Some(given) => given,
            None => login(context, instance)?,
        };
        let blueprint = &instance.definition.revision.topology.blueprint;
        let declared =
            blueprint.plugin_properties.get(GROUP_MEMBERS).map(|groups| groups.to_value()).unwrap_or_default();
        let own =
            entries(&declared).filter(|(_, members)| items(members).iter().any(|one| one == instance.node().as_str()));
        let more: Vec<_> = own.map(|(name, _)| name.clone()).filter(|name| *name != group).collect();
        Ok(Host { groups: [vec![group], more].concat(), name, variables })
    }

    pub fn add_to(&self, inventory: &mut Value) {
        section(inventory, &["all", "hosts"]);
        for (position, group) in self.groups.iter().enumerate() {
            let hosts = section(inventory, &["all", "children", group, "hosts"]);
            hosts[&self.name] = if position == 0 { self.variables.clone().into() } else { Value::Null };
        }
    }

    fn take_from(&self, inventory: &mut Value) {
        let Some(groups) = inventory.pointer_mut("/all/children").and_then(Value::as_object_mut) else { return };
        for group in &self.groups {
            let hosts = groups.get_mut(group).and_then(|group| group.get_mut("hosts")?.as_object_mut());
            hosts.and_then(|hosts| hosts.shift_remove(&self.name));
            if groups.get(group) == Some(&json!({"hosts": {}})) {
                groups.shift_remove(group);
            }
        }
    }
}

/// The mapping at `path`, which is made if anything else is there.
fn section<'a>(value: &'a mut Value, path: &[&str]) -> &'a mut Value {
    if !value.is_object() {
        *value = json!({});
    }
    match path {
        [] => value,
        [first, rest @ ..] => section(&mut value[*first], rest),
    }
}

/// How to log in, by the instance's `ip` and `agent_config`.
fn login(context: &Context, instance: &NodeInstance) -> Result<Values> {
    let properties = instance.properties()?;
    for kind in [PropertyKind::Runtime, PropertyKind::Node] {
        context.note_read(instance, kind, vec!["ip".into()]);
    }
    let own = text(get(&instance.runtime_properties(), "ip")).or_else(|| text(get(&properties, "ip")));
    let Some(address) = own.or(instance.host_ip()?) else {
        return Err(Error::fatal(format!("`{}` has no `ip` for the inventory", instance.node()))
            .advise("give `host_config` or `sources`"));
    };
    let agent = get(&properties, "agent_config");
    let login = json!({
        "ansible_host": address,
        "ansible_port": agent["port"],
        "ansible_user": agent["user"],
        "ansible_ssh_pass": agent["password"],
        "ansible_ssh_private_key_file": agent["key"],
        "ansible_become": properties.get("ansible_become").unwrap_or(&Value::Bool(true)),
        "ansible_ssh_common_args": "-o StrictHostKeyChecking=no",
    });
    Ok(without_blanks(crate::sdk::json::fields(&login)))
}

fn of_link(context: &Context) -> Result<(String, Host)> {
    let target = context.target().ok_or_else(|| Error::fatal(format!("`{TASK}` is for a relationship")))?;
    Ok((link_name(context), Host::of(context, target, context.inputs_as()?)?))
}

fn link_name(context: &Context) -> String {
    context.call().key.relationship().map(|(type_name, target)| format!("{type_name} {target}")).unwrap_or_default()
}

fn noted(context: &Context) -> indexmap::IndexMap<String, Host> {
    context.this().note(GATHERED).and_then(|note| serde_json::from_value(note).ok()).unwrap_or_default()
}

pub fn are_gathered(context: &Context) -> bool {
    context.this().note(GATHERED).is_some() || !copies::steps(context, TASK).is_empty()
}

/// The hosts of the instance's relationships as they are now. `sources` misses those that were added by scaling, and
/// those whose relationship has gone with no `unlink`.
pub struct Gathered(indexmap::IndexMap<String, Host>);

impl Gathered {
    pub fn now(context: &Context) -> Result<Gathered> {
        let host = |call| of_link(&Context::new(context, &call, Mode::Preview(Default::default()))?);
        copies::steps(context, TASK).into_iter().map(host).collect::<Result<_>>().map(Gathered)
    }

    pub fn alone(&self) -> Value {
        let mut inventory = json!({});
        self.0.values().for_each(|host| host.add_to(&mut inventory));
        inventory
    }

    /// With whatever else `sources` has.
    pub fn whole(&self, context: &Context) -> Result<Value> {
        let mut inventory = get(&context.this().runtime_properties(), SOURCES).clone();
        noted(context).values().for_each(|host| host.take_from(&mut inventory));
        self.0.values().for_each(|host| host.add_to(&mut inventory));
        if !context.is_preview() {
            context.this().set_note(GATHERED, Some(json!(self.0)))?;
            context.this().set_runtime_property(SOURCES, inventory.clone())?;
        }
        Ok(inventory)
    }
}

/// Takes the relationship's host out of `sources`, and puts `new` in.
fn replace(context: &Context, new: Option<Host>) -> Result<()> {
    let (this, mut noted) = (context.this(), noted(context));
    let old = noted.shift_remove(&link_name(context));
    this.update_runtime_properties(|properties| {
        let inventory = properties.entry(SOURCES).or_insert_with(|| json!({}));
        old.iter().for_each(|old| old.take_from(inventory));
        new.iter().for_each(|new| new.add_to(inventory));
    })?;
    noted.extend(new.map(|new| (link_name(context), new)));
    Ok(this.set_note(GATHERED, Some(json!(noted)))?)
}

pub struct Require;

#[async_trait]
impl Handler for Require {
    async fn run(&self, context: &Context) -> Result<Value> {
        self.validate(context)?;
        replace(context, Some(of_link(context)?.1)).map(|()| Value::Null)
    }

    fn validate(&self, context: &Context) -> Result<()> {
        let is_named = ["group_name", "hostname"].iter().any(|name| !is_blank(get(context.inputs(), name)));
        match context.target().filter(|target| !is_named && !target.types().includes(COMPUTE)) {
            Some(target) => {
                Err(Error::fatal(format!("`{}` is no Compute, so it needs `group_name` or `hostname`", target.node())))
            }
            None => Ok(()),
        }
    }

    fn is_bookkeeping(&self) -> bool {
        true
    }

    /// Cloudify has put the host there, and a later change must be able to take it out.
    async fn adopt(&self, context: &Context, _folder: &std::path::Path, has_run: bool) -> Result<()> {
        if has_run { self.run(context).await.map(drop) } else { Ok(()) }
    }
}

pub async fn remove(context: &Context) -> Result<()> {
    replace(context, None)?;
    // A host that is made anew under the same name and address needs the playbook again.
    compare::forget_inventories(context)
}
