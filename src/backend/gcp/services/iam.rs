//! Projects, custom roles, and grants in a project's policy.

use async_trait::async_trait;
use http::Method;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::backend::gcp::api::{Api, ApiError, ApiResult, Cause, Request, RequestId, ResourcePath};
use crate::backend::gcp::context::GcpContext;
use crate::backend::gcp::resource::Shape::{Text, Texts};
use crate::backend::gcp::resource::{
    ANY, Existing, Kind, Naming, Protocol, Rest, Update, Wanted, claimed, in_place, listing,
};
use crate::backend::gcp::values::{normalized, pruned, text};
use crate::engine::{Failure, decode};
use crate::sdk::json::{items, overlay};
use crate::sdk::{Error, Result};
use crate::state::Digest;

/// Lower versions hide conditions, and writing one back would lose them.
const POLICY_VERSION: u8 = 3;

pub const PROJECT: Kind = Kind {
    label: "project",
    collection: |_| Ok(ResourcePath::new(Api::ResourceManager, &["projects"])),
    naming: Naming::Own(|gcp| {
        let id = ["project_id", "resource_id", "name"].iter().find_map(|name| gcp.properties.get(name));
        id.map(text).ok_or_else(|| Error::fatal("a project needs `project_id` or `name`"))
    }),
    complete: |gcp, path, body| {
        let name = gcp.properties.get("name").map_or_else(|| path.name().into(), text);
        let parent = &gcp.properties["parent"];
        let parent = pruned(&json!({"type": parent["type"], "id": parent.get("id").map(text)}));
        overlay(body, &pruned(&json!({"name": name, "projectId": path.name(), "parent": parent})));
        Ok(())
    },
    publish: |_, path, found| {
        found["resource_id"] = path.name().into();
        Ok(())
    },
    protocol: &Project,
    appears_late: true,
    holds_data: true,
    changes: &[in_place(
        &["labels", "name", "parent"],
        Update::Requests(|edit| {
            let mut project = edit.current.clone();
            overlay(&mut project, &edit.new);
            vec![Request::new(Method::PUT, edit.path).body(project)]
        }),
    )],
    ..Kind::PLAIN
};

pub const ROLE: Kind = Kind {
    label: "role",
    collection: |gcp| gcp.in_project(Api::Iam, &["roles"]),
    naming: Naming::Own(|gcp| {
        Ok(match gcp.properties.get("resource_id") {
            Some(id) if gcp.is_external() => text(id),
            _ => gcp.input("name").unwrap_or_else(|| normalized(gcp.this().id().as_str()).replace('-', "_")),
        })
    }),
    fields: &[
        ("description", "description", Text),
        ("includedPermissions", "permissions", Texts),
        ("stage", "stage", Text),
    ],
    complete: |gcp, path, body| {
        body["title"] = gcp.input("title").unwrap_or_else(|| path.name().into()).into();
        Ok(())
    },
    protocol: &Role,
    changes: &[in_place(ANY, Update::Masked)],
    ..Kind::PLAIN
};

/// One member's place in one binding. Each is claimed apart, so that only what ctl added is ever taken out.
pub const GRANT: Kind = Kind {
    label: "policy binding",
    several: Some(grants),
    protocol: &Grants,
    existing: Existing::Leave,
    // Its path says all that it is, so it is either there or not.
    unread: &["role", "members", "condition"],
    changes: &[in_place(ANY, Update::Again)],
    ..Kind::PLAIN
};

/// A deleted project can still be read for a time, and counts as gone.
struct Project;

#[async_trait]
impl Protocol for Project {
    /// Google answers 403 for a project that does not exist. One that is known to must not pass for gone.
    async fn read(&self, gcp: &GcpContext, path: &ResourcePath) -> ApiResult<Option<Value>> {
        let is_known = gcp.is_external() || claimed(gcp, &PROJECT)?.iter().any(|state| state.intent.is_none());
        match gcp.google().find(path).await {
            Err(error) if error.is(Cause::Forbidden) && !is_known => Ok(None),
            found => Ok(found?.filter(|project| !text(&project["lifecycleState"]).starts_with("DELETE"))),
        }
    }

    /// A listing would have every project that the caller can see.
    async fn look(&self, gcp: &GcpContext, path: &ResourcePath) -> ApiResult<Option<Value>> {
        self.read(gcp, path).await
    }

    /// The id of a deleted project can never be used again, so one that is only marked as deleted is brought back.
    async fn insert(&self, gcp: &GcpContext, wanted: &Wanted, id: &RequestId) -> ApiResult<()> {
        match gcp.google().find(&wanted.path).await {
            Ok(Some(project)) if project["lifecycleState"] == "DELETE_REQUESTED" => {
                gcp.google().send(&Request::verb(&wanted.path, "undelete").body(json!({}))).await?;
                let mut project = gcp.google().get(&wanted.path).await.map_err(ApiError::without_verdict)?;
                overlay(&mut project, &wanted.body);
                let request = Request::new(Method::PUT, &wanted.path).body(project);
                gcp.google().send(&request).await.map(drop).map_err(ApiError::without_verdict)
            }
            _ => Rest::Post.insert(gcp, wanted, id).await,
        }
    }

    async fn delete(&self, gcp: &GcpContext, path: &ResourcePath) -> ApiResult<()> {
        match self.read(gcp, path).await? {
            Some(_) => Rest::Post.delete(gcp, path).await,
            None => Ok(()),
        }
    }
}

/// A deleted role keeps its id for days, so a reinstall brings it back.
struct Role;

#[async_trait]
impl Protocol for Role {
    async fn read(&self, gcp: &GcpContext, path: &ResourcePath) -> ApiResult<Option<Value>> {
        Ok(gcp.google().find(path).await?.filter(|role| role["deleted"] != true))
    }

    async fn insert(&self, gcp: &GcpContext, wanted: &Wanted, _: &RequestId) -> ApiResult<()> {
        let (Wanted { path, body }, google) = (wanted, gcp.google());
        if google.find(path).await?.is_none_or(|role| role["deleted"] != true) {
            let request = Request::post(&path.up(1)).body(json!({"roleId": path.name(), "role": body}));
            return google.send(&request).await.map(drop);
        }
        google.send(&Request::verb(path, "undelete").body(json!({}))).await?;
        let every_field = "title,description,includedPermissions,stage";
        let request = Request::new(Method::PATCH, path).query("updateMask", every_field).body(body.clone());
        // The role is back by now, so it stays on record whatever Google says.
        google.send(&request).await.map(drop).map_err(ApiError::without_verdict)
    }

    async fn delete(&self, gcp: &GcpContext, path: &ResourcePath) -> ApiResult<()> {
        match self.read(gcp, path).await? {
            Some(_) => Rest::Post.delete(gcp, path).await,
            None => Ok(()),
        }
    }
}

/// The input `policy`.
#[derive(Deserialize)]
struct Policy {
    bindings: Vec<Binding>,
}

/// The members that have one role, under one condition.
#[derive(Serialize, Deserialize)]
struct Binding {
    role: String,
    #[serde(default)]
    members: Vec<String>,
    #[serde(default, skip_serializing_if = "Value::is_null")]
    condition: Value,
}

/// A grant's path is `projects/P/bindings/CONDITION/"MEMBER as ROLE"`, so it can be recognised in a policy.
fn grant_path(project: &ResourcePath, binding: &Binding, member: &str) -> ResourcePath {
    let condition = ["title", "expression"].map(|part| binding.condition[part].as_str().unwrap_or_default()).concat();
    let condition = format!("{:.12}", Digest::of(condition.as_bytes()));
    project.join(&["bindings", &condition, &format!("{member} as {}", binding.role)])
}

fn grants(gcp: &GcpContext) -> Result<Vec<Wanted>> {
    let project = gcp.input("resource").map_or_else(|| gcp.config.project.clone(), Ok)?;
    let project = ResourcePath::new(Api::ResourceManager, &["projects", project.trim_start_matches("projects/")]);
    let policy: Policy = decode("`policy`", &gcp.mapping("policy")?)?;
    let of_binding = |binding: &Binding| -> Vec<Wanted> {
        let grant = |member: &String| Wanted {
            path: grant_path(&project, binding, member),
            body: pruned(&json!({"role": binding.role, "members": [member], "condition": binding.condition})),
        };
        binding.members.iter().map(grant).collect()
    };
    Ok(policy.bindings.iter().flat_map(of_binding).collect())
}

/// A grant is made and removed by editing the project's whole policy.
struct Grants;

impl Grants {
    /// The policy, and its bindings. A failed read is never taken for an empty policy.
    async fn policy(gcp: &GcpContext, grant: &ResourcePath) -> ApiResult<(Value, Vec<Binding>)> {
        let options = json!({"options": {"requestedPolicyVersion": POLICY_VERSION}});
        let policy = gcp.google().send(&Request::verb(&grant.first(2), "getIamPolicy").body(options)).await?;
        if !policy["etag"].is_string() {
            return Err(Error::fatal(format!("the policy of {} came without an `etag`", grant.first(2))).into());
        }
        let bindings = decode("the project's policy", &items(&policy["bindings"]).into())?;
        Ok((policy, bindings))
    }

    /// Writes the policy back with its `etag`, so that Google refuses to overwrite another's edit.
    async fn edit(gcp: &GcpContext, grant: &ResourcePath, change: impl FnOnce(&mut Vec<Binding>)) -> ApiResult<()> {
        let _guard = gcp.lock(&grant.first(3)).await?;
        let (mut policy, mut bindings) = Grants::policy(gcp, grant).await?;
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
        match gcp.google().send(&request).await {
            // A new role or account takes a while to be known.
            Err(ApiError::Refused(refusal)) if matches!(refusal.cause, Cause::NotFound | Cause::TooNew) => {
                Err(refusal.to_error(|message| Failure::Retry { message, after: None }).into())
            }
            outcome => outcome.map(drop),
        }
    }
}

#[async_trait]
impl Protocol for Grants {
    async fn read(&self, gcp: &GcpContext, path: &ResourcePath) -> ApiResult<Option<Value>> {
        let (policy, bindings) = Grants::policy(gcp, path).await?;
        Ok(has_grant(&bindings, path).then_some(policy))
    }

    async fn look(&self, gcp: &GcpContext, path: &ResourcePath) -> ApiResult<Option<Value>> {
        let read = async { Ok(Grants::policy(gcp, path).await?.0) };
        let policy = listing::shared(gcp, format!("policy of {}", path.first(2)), read).await?;
        let bindings: Vec<Binding> = decode("the project's policy", &items(&policy["bindings"]).into())?;
        if has_grant(&bindings, path) { Ok(Some(Value::clone(&policy))) } else { self.read(gcp, path).await }
    }

    async fn insert(&self, gcp: &GcpContext, wanted: &Wanted, _: &RequestId) -> ApiResult<()> {
        let new: Binding = decode("a binding", &wanted.body)?;
        Grants::edit(gcp, &wanted.path, |bindings| {
            match bindings.iter_mut().find(|old| old.role == new.role && old.condition == new.condition) {
                Some(old) if new.members.iter().all(|member| old.members.contains(member)) => {}
                Some(old) => old.members.extend(new.members),
                None => bindings.push(new),
            }
        })
        .await
    }

    async fn delete(&self, gcp: &GcpContext, path: &ResourcePath) -> ApiResult<()> {
        Grants::edit(gcp, path, |bindings| {
            for binding in bindings {
                let others = binding.members.iter().filter(|member| !is_grant(&path.first(2), binding, member, path));
                binding.members = others.cloned().collect();
            }
        })
        .await
    }
}

fn has_grant(bindings: &[Binding], grant: &ResourcePath) -> bool {
    let project = grant.first(2);
    bindings.iter().any(|binding| binding.members.iter().any(|member| is_grant(&project, binding, member, grant)))
}

/// Google may change the case of an e-mail address.
fn is_grant(project: &ResourcePath, binding: &Binding, member: &str, grant: &ResourcePath) -> bool {
    grant_path(project, binding, member).to_string().eq_ignore_ascii_case(&grant.to_string())
}
