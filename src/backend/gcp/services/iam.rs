//! Projects, custom roles, and grants in a project's policy.

use async_trait::async_trait;
use http::Method;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::backend::gcp::api::{Api, Cause, Error, Link, Request, RequestId, Result};
use crate::backend::gcp::resource::Shape::{Text, Texts};
use crate::backend::gcp::resource::{ANY, Existing, Kind, Naming, Protocol, Rest, Update, Wanted, held};
use crate::backend::gcp::step::Step;
use crate::backend::gcp::values::{items, normalized, overlay, pruned, text};
use crate::engine::{self, Failure, decode};
use crate::state::Digest;

/// Lower versions hide conditions, and writing one back would lose them.
const POLICY_VERSION: u8 = 3;

pub const PROJECT: Kind = Kind {
    label: "project",
    collection: |_| Ok(Link::new(Api::ResourceManager, &["projects"])),
    naming: Naming::Own(|step| {
        let id = ["project_id", "resource_id", "name"].iter().find_map(|name| step.properties.get(name));
        id.map(text).ok_or_else(|| Failure::Fatal("a project needs `project_id` or `name`".into()))
    }),
    complete: |step, link, body| {
        let name = step.properties.get("name").map_or_else(|| link.name().into(), text);
        let parent = &step.properties["parent"];
        let parent = pruned(&json!({"type": parent["type"], "id": parent.get("id").map(text)}));
        overlay(body, &pruned(&json!({"name": name, "projectId": link.name(), "parent": parent})));
        Ok(())
    },
    publish: |_, link, found| {
        found["resource_id"] = link.name().into();
        Ok(())
    },
    protocol: &Project,
    appears_late: true,
    holds_data: true,
    updates: &[(
        &["name", "parent"],
        Update::Own(|edit| {
            let mut project = edit.current.clone();
            overlay(&mut project, edit.new);
            Box::pin(edit.perform(Request::new(Method::PUT, edit.link).body(project)))
        }),
    )],
    ..Kind::PLAIN
};

pub const ROLE: Kind = Kind {
    label: "role",
    collection: |step| step.in_project(Api::Iam, &["roles"]),
    naming: Naming::Own(|step| {
        let external = step.properties.get("resource_id").filter(|_| step.is_external()).map(text);
        Ok(external.or(step.input("name")).unwrap_or_else(|| normalized(step.this().id().as_str()).replace('-', "_")))
    }),
    fields: &[
        ("description", "description", Text),
        ("includedPermissions", "permissions", Texts),
        ("stage", "stage", Text),
    ],
    complete: |step, link, body| {
        body["title"] = step.input("title").unwrap_or_else(|| link.name().into()).into();
        Ok(())
    },
    protocol: &Role,
    updates: &[(ANY, Update::Masked)],
    ..Kind::PLAIN
};

/// One member's place in one binding. Each is held apart, so that only what ctl added is ever taken out.
pub const GRANT: Kind = Kind {
    label: "policy binding",
    several: Some(grants),
    protocol: &Grants,
    existing: Existing::Leave,
    ..Kind::PLAIN
};

struct Project;

#[async_trait]
impl Protocol for Project {
    /// Google answers 403 for a project that does not exist. One that is known to must not pass for gone.
    async fn read(&self, step: &Step, link: &Link) -> Result<Option<Value>> {
        let is_known = step.is_external() || held(step, &PROJECT)?.iter().any(|held| held.intent.is_none());
        match step.google().find(link).await {
            Err(error) if error.is(Cause::Forbidden) && !is_known => Ok(None),
            found => Ok(found?.filter(|project| !text(&project["lifecycleState"]).starts_with("DELETE"))),
        }
    }

    async fn insert(&self, step: &Step, wanted: &Wanted, id: &RequestId) -> Result {
        Rest::Post.insert(step, wanted, id).await
    }

    async fn delete(&self, step: &Step, link: &Link) -> Result {
        match self.read(step, link).await? {
            Some(_) => Rest::Post.delete(step, link).await,
            None => Ok(()),
        }
    }
}

/// A deleted role keeps its id for days, so a reinstall brings it back.
struct Role;

#[async_trait]
impl Protocol for Role {
    async fn read(&self, step: &Step, link: &Link) -> Result<Option<Value>> {
        Ok(step.google().find(link).await?.filter(|role| role["deleted"] != true))
    }

    async fn insert(&self, step: &Step, wanted: &Wanted, _: &RequestId) -> Result {
        let (Wanted { link, body }, google) = (wanted, step.google());
        if google.find(link).await?.is_none_or(|role| role["deleted"] != true) {
            let request = Request::post(&link.up(1)).body(json!({"roleId": link.name(), "role": body}));
            return google.send(&request).await.map(drop);
        }
        google.send(&Request::verb(link, "undelete").body(json!({}))).await?;
        let every_field = "title,description,includedPermissions,stage";
        let request = Request::new(Method::PATCH, link).query("updateMask", every_field).body(body.clone());
        // The role is back by now, so it stays on record whatever Google says.
        Ok(google.send(&request).await.map(drop).map_err(Failure::from)?)
    }

    async fn delete(&self, step: &Step, link: &Link) -> Result {
        match self.read(step, link).await? {
            Some(_) => Rest::Post.delete(step, link).await,
            None => Ok(()),
        }
    }
}

#[derive(Deserialize)]
struct Policy {
    bindings: Vec<Binding>,
}

#[derive(Serialize, Deserialize)]
struct Binding {
    role: String,
    #[serde(default)]
    members: Vec<String>,
    #[serde(default, skip_serializing_if = "Value::is_null")]
    condition: Value,
}

/// A grant's link is `projects/P/bindings/CONDITION/"MEMBER as ROLE"`, so it can be recognised in a policy.
fn grant_link(project: &Link, binding: &Binding, member: &str) -> Link {
    let condition = ["title", "expression"].map(|part| binding.condition[part].as_str().unwrap_or_default()).concat();
    let condition = format!("{:.12}", Digest::of(condition.as_bytes()));
    project.join(&["bindings", &condition, &format!("{member} as {}", binding.role)])
}

fn grants(step: &Step) -> engine::Result<Vec<Wanted>> {
    let project = step.input("resource").map_or_else(|| step.config.project.clone(), Ok)?;
    let project = Link::new(Api::ResourceManager, &["projects", project.trim_start_matches("projects/")]);
    let policy: Policy = decode("`policy`", &step.mapping("policy")?)?;
    let of_binding = |binding: &Binding| -> Vec<Wanted> {
        let grant = |member: &String| Wanted {
            link: grant_link(&project, binding, member),
            body: pruned(&json!({"role": binding.role, "members": [member], "condition": binding.condition})),
        };
        binding.members.iter().map(grant).collect()
    };
    Ok(policy.bindings.iter().flat_map(of_binding).collect())
}

struct Grants;

impl Grants {
    /// The policy, and its bindings. A failed read is never taken for an empty policy.
    async fn policy(step: &Step, grant: &Link) -> Result<(Value, Vec<Binding>)> {
        let options = json!({"options": {"requestedPolicyVersion": POLICY_VERSION}});
        let policy = step.google().send(&Request::verb(&grant.first(2), "getIamPolicy").body(options)).await?;
        if !policy["etag"].is_string() {
            return Err(Error::fatal(format!("the policy of {} came without an `etag`", grant.first(2))));
        }
        let bindings = decode("the project's policy", &items(&policy["bindings"]).into())?;
        Ok((policy, bindings))
    }

    /// Writes the policy back with its `etag`, so that Google refuses to overwrite another's edit.
    async fn edit(step: &Step, grant: &Link, change: impl FnOnce(&mut Vec<Binding>)) -> Result {
        let _turn = step.turn(&grant.first(3)).await;
        let (mut policy, mut bindings) = Grants::policy(step, grant).await?;
        let before = json!(bindings);
        change(&mut bindings);
        bindings.retain(|binding| !binding.members.is_empty());
        if bindings.iter().any(|binding| !binding.condition.is_null()) {
            policy["version"] = POLICY_VERSION.into();
        }
        policy["bindings"] = json!(bindings);
        if policy["bindings"] == before {
            return Ok(());
        }
        let request = Request::verb(&grant.first(2), "setIamPolicy").body(json!({"policy": policy}));
        match step.google().send(&request).await {
            // A new role or account takes a while to be known.
            Err(Error::Refused(refusal)) if refusal.cause == Cause::NotFound => {
                Err(Failure::Retry { message: refusal.message, after: None }.into())
            }
            outcome => outcome.map(drop),
        }
    }
}

#[async_trait]
impl Protocol for Grants {
    async fn read(&self, step: &Step, link: &Link) -> Result<Option<Value>> {
        let ((policy, bindings), project) = (Grants::policy(step, link).await?, link.first(2));
        let has_it = |binding: &Binding| binding.members.iter().any(|member| is_grant(&project, binding, member, link));
        Ok(bindings.iter().any(has_it).then_some(policy))
    }

    async fn insert(&self, step: &Step, wanted: &Wanted, _: &RequestId) -> Result {
        let new: Binding = decode("a binding", &wanted.body)?;
        Grants::edit(step, &wanted.link, |bindings| {
            match bindings.iter_mut().find(|old| old.role == new.role && old.condition == new.condition) {
                Some(old) if new.members.iter().all(|member| old.members.contains(member)) => {}
                Some(old) => old.members.extend(new.members),
                None => bindings.push(new),
            }
        })
        .await
    }

    async fn delete(&self, step: &Step, link: &Link) -> Result {
        Grants::edit(step, link, |bindings| {
            for binding in bindings {
                let others = binding.members.iter().filter(|member| !is_grant(&link.first(2), binding, member, link));
                binding.members = others.cloned().collect();
            }
        })
        .await
    }
}

/// Google may change the case of an e-mail address.
fn is_grant(project: &Link, binding: &Binding, member: &str, grant: &Link) -> bool {
    grant_link(project, binding, member).to_string().eq_ignore_ascii_case(&grant.to_string())
}
