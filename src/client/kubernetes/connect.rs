//! One connection for each credential in a run, and the check that it leads to the cluster on record.

use std::collections::{BTreeSet, HashMap};
use std::sync::{Arc, Mutex, OnceLock};
use std::time::{Duration, Instant};

use futures::FutureExt;
use indexmap::IndexSet;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::access::{Access, Credential, normalized};
use super::api::Api;
use super::discovery::Catalog;
use super::health::Troubled;
use super::settings::{ClientSettings, Kubeconfig, Options};
use super::watch_cache::WatchCaches;
use crate::engine::{Context, Failure, Level, NodeInstance, Opaque, lock};
use crate::sdk::{Error, Result};
use crate::state::Identity;

/// The key of an instance's `Mark` among its notes.
const NOTE: &str = "cluster";
/// The shortest-lived tokens that are minted, those of EKS, last 15 minutes.
const LIFETIME: Duration = Duration::from_secs(8 * 60);
/// A credential that is rejected this soon after it was renewed is not renewed again.
const RENEWAL_PAUSE: Duration = Duration::from_secs(60);
/// How long a server that has never answered may refuse connections or have no address, unless a time-out is given.
const REFUSAL_DEADLINE: Duration = Duration::from_secs(20);
const NOBODY_THERE: [&str; 2] = ["Connection refused", "dns error"];

/// What tells one cluster from another.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
struct Mark {
    /// Part of every identity in the cluster: the uid or the server, as first seen.
    id: String,
    server: String,
    /// That of the namespace `kube-system`, if the credential may read it. It outlasts a change of address.
    uid: Option<String>,
    /// It was reached through the user's own kubeconfig.
    is_own: bool,
}

impl Mark {
    /// The cluster in which an instance claims something.
    fn of(instance: &NodeInstance) -> Option<Mark> {
        let mark = Mark::deserialize(instance.note(NOTE)?).ok()?;
        let identity = mark.identity();
        instance.record().resources.values().any(|resource| resource.within.contains(&identity)).then_some(mark)
    }

    fn identity(&self) -> Identity {
        format!("kubernetes:{}", self.id).into()
    }

    fn is_same(&self, other: &Mark) -> bool {
        self.uid.as_ref().zip(other.uid.as_ref()).map_or(self.server == other.server, |(one, other)| one == other)
    }
}

/// The name by which what lives in a cluster refers to the resource that the cluster is.
pub fn server_identity(server: &str) -> Identity {
    format!("kubernetes:{}", normalized(server)).into()
}

/// Whether the identity of the instance's cluster was ever pinned.
pub fn is_pinned(instance: &NodeInstance) -> bool {
    instance.note(NOTE).is_some()
}

/// A client, and what has been learnt through it.
pub(super) struct Connection {
    api: Api,
    access: Access,
    mark: Mark,
    made: Instant,
    /// When its credential runs out, if that is known.
    expires: Option<jiff::Timestamp>,
    pub catalog: Catalog,
    /// The version in which a search found each kind.
    pub preferred: Mutex<HashMap<String, String>>,
    pub watch_caches: WatchCaches,
    pub troubled: Mutex<Troubled>,
}

/// The connections of a run, by their settings.
#[derive(Default)]
struct Pool {
    entries: Mutex<HashMap<String, Arc<tokio::sync::Mutex<PoolEntry>>>>,
    /// Where this deployment's nodes went that use the user's own kubeconfig.
    own_cluster: OnceLock<Option<Mark>>,
    /// The address and uid of each cluster that a deployment has on record, once they were needed.
    on_record: Mutex<Option<BTreeSet<(String, String)>>>,
}

/// One connection, or how the attempts to make it have gone.
#[derive(Default)]
struct PoolEntry {
    connection: Option<Opaque<Connection>>,
    failure: Option<(Instant, Error)>,
    first_tried: Option<Instant>,
}

/// A cluster, as one instance may use it.
#[derive(Clone)]
pub struct Cluster {
    pub(super) connection: Opaque<Connection>,
    mark: Mark,
    /// Another cluster, in which the instance still claims something.
    left: Option<Mark>,
    /// The same for all who reach it by the same client configuration.
    pub(crate) settings_key: Arc<str>,
}

/// `client_config` is the node's own, which a relationship may override.
pub async fn connect(context: &Context, client_config: Option<&Value>, options: &Options) -> Result<Cluster, Failure> {
    Ok(open(context, client_config, options).await?)
}

/// As `connect`, with the cause of a failure and the advice kept apart.
pub(crate) async fn open(context: &Context, client_config: Option<&Value>, options: &Options) -> Result<Cluster> {
    let settings = ClientSettings::of(context, client_config, options).boxed().await?;
    let pool = context.cache::<Pool>();
    // A cluster that this run has replaced may be at the old one's address.
    let key = json!([settings, context.may_move()]).to_string();
    let entry = lock(&pool.entries).entry(key.clone()).or_default().clone();
    let asked = Instant::now();
    let connection = entry.lock().await.connection(context, &settings, asked).await?;

    let mut mark = connection.mark.clone();
    let recorded = Mark::of(context.this());
    let of_others = || {
        let staying = |instance: &NodeInstance| !instance.record().may_move && context.settings().replace.is_empty();
        context
            .instances()
            .into_iter()
            .filter(staying)
            .filter_map(|instance| Mark::of(&instance))
            .find(|mark| mark.is_own)
    };
    let expected = recorded.as_ref().or_else(|| mark.is_own.then(|| pool.own_cluster.get_or_init(of_others))?.as_ref());
    match expected {
        Some(old) if old.is_same(&mark) => (mark.id, mark.uid) = (old.id.clone(), mark.uid.or(old.uid.clone())),
        Some(old) if !context.may_move() => return Err(another_cluster(context, old, &mark)),
        _ => {}
    }
    context.add_synonyms(names_of(context, &pool, &mark)?);
    Ok(Cluster { connection, left: recorded.filter(|old| !old.is_same(&mark)), mark, settings_key: key.into() })
}

/// Every id under which the cluster may be on record, its uid first. A user who may not read that learns it from the
/// records of those who may, at the same address.
fn names_of(context: &Context, pool: &Pool, mark: &Mark) -> Result<Vec<String>> {
    let mut names: IndexSet<_> = mark.uid.iter().cloned().collect();
    if names.is_empty() {
        let mut known = lock(&pool.on_record);
        if known.is_none() {
            let (neighbours, own) = (context.neighbours()?, context.deployment.snapshot());
            let theirs = neighbours.iter().flat_map(|neighbour| &neighbour.records);
            let records = theirs.chain(own.records.values().map(|record| &**record));
            let marks = records.filter_map(|record| Mark::deserialize(record.notes.get(NOTE)?).ok());
            *known = Some(marks.filter_map(|mark| Some((mark.server, mark.uid?))).collect());
        }
        let here = known.iter().flatten().filter(|(server, _)| *server == mark.server);
        names.extend(here.map(|(_, uid)| uid.clone()));
    }
    names.extend([mark.id.clone(), mark.server.clone()]);
    Ok(names.into_iter().collect())
}

fn another_cluster(context: &Context, old: &Mark, new: &Mark) -> Error {
    let now = match old.server == new.server {
        true => "a different cluster is at that address now".into(),
        false => format!("the configuration now leads to a different cluster, at {}", new.server),
    };
    Error::fatal(format!("it was installed in the cluster at {}, but {now}", old.server)).advise(format!(
        "switch back, move it with `ctl install --replace {}`, or drop the record with `ctl uninstall --forget`",
        context.this().node()
    ))
}

impl PoolEntry {
    async fn connection(
        &mut self,
        context: &Context,
        settings: &ClientSettings,
        asked: Instant,
    ) -> Result<Opaque<Connection>> {
        if let Some(connection) = self.connection.as_ref().filter(|old| old.is_usable()) {
            return Ok(connection.clone());
        }
        // Those who waited for an attempt share its result.
        if let Some((_, failure)) = self.failure.as_ref().filter(|(ended, _)| *ended > asked) {
            return Err(failure.clone());
        }
        let is_relapse = self
            .connection
            .as_ref()
            .is_some_and(|old| old.api.was_rejected() && old.made.elapsed() < RENEWAL_PAUSE && !old.has_expired());
        let has_deadline = context.settings().timeout.is_some() || context.call().operation.timeout.is_some();
        let tried_for = self.first_tried.get_or_insert(asked).elapsed();
        let is_hopeless = self.connection.is_none() && !has_deadline && tried_for > REFUSAL_DEADLINE;
        let mut failure = match Connection::open(context, settings, !is_relapse).boxed().await {
            Ok(connection) => return Ok(self.connection.insert(Opaque::new(connection)).clone()),
            Err(failure) => failure,
        };
        if is_hopeless
            && matches!(failure.failure, Failure::Transient(_))
            && NOBODY_THERE.iter().any(|sign| failure.to_string().contains(sign))
        {
            failure = Error { failure: Failure::Fatal(failure.failure.to_string()), ..failure };
        }
        self.failure = Some((Instant::now(), failure.clone()));
        Err(failure)
    }
}

impl Connection {
    fn is_usable(&self) -> bool {
        !self.api.was_rejected() && self.made.elapsed() < LIFETIME && !self.has_expired()
    }

    /// A credential that was stale from the start would be made again for every step.
    fn has_expired(&self) -> bool {
        let overdue =
            self.expires.and_then(|expires| Duration::try_from(jiff::Timestamp::now().duration_since(expires)).ok());
        overdue.is_some_and(|overdue| overdue < self.made.elapsed())
    }

    async fn open(context: &Context, settings: &ClientSettings, may_renew: bool) -> Result<Connection> {
        let access = Access::of(context, settings).await?;
        let (server, is_own) = (access.server(), matches!(settings.kubeconfig, Kubeconfig::Own(_)));
        if is_own && context.dev_loop().is_none() {
            context
                .say_once(Level::Info, format!("using the context `{}` ({server}) of your kubeconfig", access.context));
        }
        let Credential { user, expires } = access.credential(context).await?;
        let mut api = Api::new(server.clone(), access.cluster(), user).await?;
        let uid = match api.get("/api/v1/namespaces/kube-system").await {
            Ok(namespace) => namespace["metadata"]["uid"].as_str().map(String::from),
            Err(error) if matches!(error.code(), Some(403 | 404)) => None,
            Err(error) => return Err(error.into()),
        };
        api.may_renew = may_renew;
        let mark = Mark { id: uid.as_ref().unwrap_or(&server).clone(), server, uid, is_own };
        Ok(Connection {
            api,
            access,
            mark,
            made: Instant::now(),
            expires,
            catalog: Catalog::default(),
            preferred: Mutex::default(),
            watch_caches: WatchCaches::default(),
            troubled: Mutex::default(),
        })
    }
}

impl Cluster {
    pub(super) fn api(&self) -> &Api {
        &self.connection.api
    }

    /// Whether to connect again before the next request, for whoever keeps it longer than a step.
    pub(crate) fn needs_renewal(&self) -> bool {
        !self.connection.is_usable()
    }

    pub(crate) fn is_local(&self) -> bool {
        self.connection.access.locality() != super::Locality::Remote
    }

    /// Tells this cluster from others, in identities.
    pub fn id(&self) -> &str {
        &self.mark.id
    }

    pub fn server(&self) -> &str {
        &self.mark.server
    }

    /// That of the kubeconfig's context.
    pub fn default_namespace(&self) -> &str {
        self.connection.access.namespace.as_deref().unwrap_or("default")
    }

    /// Complete in itself, credentials included.
    pub fn kubeconfig(&self) -> String {
        self.connection.access.kubeconfig().to_string()
    }

    /// Call once a program is done with its `copy` of `kubeconfig`, in which it may have renewed a token.
    pub(crate) fn keep_tokens_of(&self, context: &Context, copy: &std::path::Path) {
        self.connection.access.keep_tokens_of(context, copy);
    }

    /// Whether what the instance claims is in another cluster, which it is allowed to leave.
    pub fn has_moved(&self) -> bool {
        self.left.is_some()
    }

    /// Records this as the instance's cluster, and drops its claims in another. Call it before any change.
    pub(crate) fn pin_identity(&self, context: &Context) -> Result<(), Failure> {
        let this = context.this();
        if let Some(left) = &self.left {
            for (identity, resource) in this.resources() {
                if resource.within.contains(&left.identity()) {
                    let message =
                        format!("leaving {} in the cluster that was at {}", resource.description, left.server);
                    context.log(Level::Warning, message);
                    context.release(&identity)?;
                }
            }
        }
        let mark = Some(json!(self.mark));
        if this.note(NOTE) == mark { Ok(()) } else { this.set_note(NOTE, mark) }
    }

    /// An empty `group` is the core group, and an empty `namespace` the cluster's own scope.
    pub fn identity(&self, group: &str, kind: &str, namespace: &str, name: &str) -> Identity {
        format!("{}/{group}/{kind}/{namespace}/{name}", self.mark.identity()).into()
    }

    /// What a resource in this cluster lives inside.
    pub fn within(&self, namespace: Option<&str>) -> Vec<Identity> {
        let namespace = namespace.map(|name| self.identity("", "Namespace", "", name));
        [self.mark.identity(), server_identity(self.server())].into_iter().chain(namespace).collect()
    }
}
