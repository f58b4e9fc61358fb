//! A loopback front for what moto leaves out: signatures, the order of a teardown, what needs a stop, managed policies,
//! EKS's updates, a Kubernetes behind EKS, and whatever a test wants to go wrong. Each front has an account of its own.

use std::collections::{BTreeMap, HashMap};
use std::sync::{Arc, Mutex};

use axum::body::{Body, Bytes};
use axum::http::{HeaderMap, Method, Response, Uri};
use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde_json::{Value, json};

use super::eks_updates::Updates;
use super::moto::{Answer, Moto, first};
use super::signature::Claim;
use crate::support::cluster::{kubeconfig, trusting_client, unique};
use crate::support::{Sandbox, Server, eventually, lab};

const MANAGED: &str = "arn:aws:iam::aws:policy/";

#[derive(Clone, Debug)]
pub struct Call {
    /// For EKS, the method and the path.
    pub action: String,
    /// As they were on the wire.
    pub parameters: BTreeMap<String, String>,
    pub key_id: String,
}

impl Call {
    pub fn changes(&self) -> bool {
        !["Describe", "Get", "List", "GET ", "AssumeRole"].iter().any(|verb| self.action.starts_with(verb))
    }
}

pub enum Reply {
    Forward,
    /// An HTTP status and an error code.
    Refused(u16, &'static str),
    /// A refusal with status 400: its code and its message.
    Said(&'static str, &'static str),
    /// Forwards the request, and never answers.
    Withheld,
    /// Forwards the request, and answers that the server failed.
    Lost,
    /// Forwards the request, and edits the answer.
    Edited(Box<dyn FnOnce(String) -> String + Send>),
}

type Rule = Box<dyn FnMut(&Call) -> Reply + Send>;

#[derive(Default)]
struct State {
    /// The secret and the account of each access key.
    keys: Mutex<HashMap<String, (String, String)>>,
    rule: Mutex<Option<Rule>>,
    log: Mutex<Vec<Call>>,
    out_of_order: Mutex<Vec<String>>,
    clusters: Mutex<Vec<String>>,
    updates: Mutex<Updates>,
    /// moto is not safe for two requests at once in an account.
    turn: Mutex<()>,
}

pub struct Aws {
    pub moto: Moto,
    pub url: String,
    /// Every EKS cluster's endpoint: the lab's API server, where a valid EKS token is the administrator's.
    pub cluster_url: String,
    state: Arc<State>,
    _servers: [Server; 2],
}

impl Aws {
    /// Points the sandbox at a new account, whose keys become the secrets `aws_access_key_id` and `aws_secret_access_key`.
    pub fn before(sandbox: &mut Sandbox) -> Aws {
        let state = Arc::new(State::default());
        let shared = state.clone();
        let handle = move |method, uri, headers, body| to_cluster(shared.clone(), method, uri, headers, body);
        let cluster = Server::start(axum::Router::new().fallback(handle));
        let (shared, endpoint) = (state.clone(), cluster.url.clone());
        let handle =
            move |method, uri, headers, body| to_moto(shared.clone(), endpoint.clone(), method, uri, headers, body);
        let api = Server::start(axum::Router::new().fallback(handle));
        let (url, cluster_url) = (api.url.clone(), cluster.url.clone());
        let aws = Aws { moto: Moto::new(), url, cluster_url, state, _servers: [api, cluster] };
        sandbox.set("AWS_ENDPOINT_URL", &aws.url);
        aws.change_keys(sandbox, &aws.moto);
        aws
    }

    /// An access key's id and secret.
    pub fn new_key(&self, account: &Moto) -> (String, String) {
        let (id, secret) = (unique("AKIA").replace('-', ""), unique("secret/key+"));
        self.state.keys.lock().unwrap().insert(id.clone(), (secret.clone(), account.account.clone()));
        (id, secret)
    }

    /// Revokes every key, and gives the sandbox a new one.
    pub fn change_keys(&self, sandbox: &Sandbox, account: &Moto) {
        self.state.keys.lock().unwrap().clear();
        let (id, secret) = self.new_key(account);
        sandbox.ctl(&format!("secrets set aws_access_key_id {id}")).success();
        sandbox.ctl(&format!("secrets set aws_secret_access_key {secret}")).success();
    }

    pub fn rule(&self, rule: impl FnMut(&Call) -> Reply + Send + 'static) {
        *self.state.rule.lock().unwrap() = Some(Box::new(rule));
    }

    pub fn lift(&self) {
        self.rule(|_| Reply::Forward);
    }

    /// The calls that have been dealt with since this was last asked.
    pub fn calls(&self) -> Vec<Call> {
        std::mem::take(&mut self.state.log.lock().unwrap())
    }

    /// As `calls`: the actions that change something.
    pub fn actions(&self) -> Vec<String> {
        self.calls().into_iter().filter(Call::changes).map(|call| call.action).collect()
    }

    /// The cluster or node group at `path`, with the updates that moto does not know of.
    pub fn eks(&self, path: &str) -> Value {
        self.state.described(&self.moto, path)
    }

    /// As someone would in the console.
    pub fn change_in_eks(&self, path: &str, change: Value) {
        self.state.updates.lock().unwrap().set(path, &change);
    }

    /// Runs ctl, and kills it between the effect of `action` and the reply.
    pub fn kill_during(&self, sandbox: &Sandbox, line: &str, action: &'static str) {
        self.calls();
        self.rule(move |call| if call.action == action { Reply::Withheld } else { Reply::Forward });
        let running = sandbox.spawn(line);
        eventually(action, || self.state.log.lock().unwrap().iter().any(|call| call.action == action));
        running.kill();
        self.lift();
    }

    /// Fails unless the account holds exactly `before`, and nothing was asked to go while it was in use.
    #[track_caller]
    pub fn assert_back_to(&self, before: &[String]) {
        assert_eq!(self.moto.inventory(), before);
        assert_eq!(*self.state.out_of_order.lock().unwrap(), [""; 0]);
    }
}

impl State {
    fn account_of(&self, claim: &Claim) -> Option<String> {
        let (secret, account) = self.keys.lock().unwrap().get(&claim.key_id)?.clone();
        claim.is_signed_with(&secret).then_some(account)
    }

    fn forward(&self, moto: &Moto, service: &str, call: &Call, method: &str, path: &str, body: &str) -> Answer {
        let _turn = self.turn.lock().unwrap();
        if let Some(code) = in_use(moto, call) {
            self.out_of_order.lock().unwrap().push(call.action.clone());
            return refusal(service, 400, code);
        }
        if let Some(code) = unmodifiable(moto, call) {
            return refusal(service, 400, code);
        }
        if service == "eks" {
            return self.forward_to_eks(moto, method, path, body);
        }
        let own = format!("arn:aws:iam::{}:policy/", moto.account);
        if let Some(name) = call.parameters.get("PolicyArn").and_then(|arn| arn.strip_prefix(MANAGED)) {
            let document = r#"{"Version":"2012-10-17","Statement":[{"Effect":"Allow","Action":"*","Resource":"*"}]}"#;
            moto.send("iam", "POST", "/", &format!("Action=CreatePolicy&PolicyName={name}&PolicyDocument={document}"));
        }
        let escaped = |text: &str| url::form_urlencoded::byte_serialize(text.as_bytes()).collect::<String>();
        let mut body = body.replace(&escaped(MANAGED), &escaped(&own));
        // AWS takes this in base64, as it does any blob. moto decodes it twice.
        if let Some(data) = call.parameters.get("UserData.Value") {
            let field = |data: &str| format!("UserData.Value={}", escaped(data));
            body = body.replace(&field(data), &field(&STANDARD.encode(data)));
        }
        let mut answer = moto.send(service, method, path, &body);
        answer.body = answer.body.replace(&own, MANAGED);
        if call.action == "ModifyInstanceAttribute" {
            regroup_first_interface(moto, call);
        }
        if call.action == "AssumeRole" {
            let account = call.parameters["RoleArn"].split(':').nth(4).unwrap().into();
            let key = (first(&answer.body, "SecretAccessKey"), account);
            self.keys.lock().unwrap().insert(first(&answer.body, "AccessKeyId"), key);
        }
        answer
    }

    fn described(&self, moto: &Moto, path: &str) -> Value {
        let mut description = moto.eks(path)[noun_at(path)].take();
        self.updates.lock().unwrap().amend(path, &mut description);
        description
    }

    fn forward_to_eks(&self, moto: &Moto, method: &str, path: &str, body: &str) -> Answer {
        let success = |reply: Value| Answer { status: 200, error_type: None, body: reply.to_string() };
        if let Some((cluster, _)) = path.split_once("/updates/") {
            return success(self.updates.lock().unwrap().finish(cluster));
        }
        if let Some(subject) = Updates::subject_of(path) {
            let (current, change) = (self.described(moto, subject), serde_json::from_str(body).unwrap());
            let begun = self.updates.lock().unwrap().begin(subject, &current, change);
            return begun.map_or_else(|(code, message)| explained_refusal("eks", 400, code, &message), success);
        }
        // moto tags only clusters.
        if let ("POST", [_, cluster, group, _]) = (method, &path.split("%2F").collect::<Vec<_>>()[..]) {
            let subject = format!("/clusters/{cluster}/node-groups/{group}");
            self.updates.lock().unwrap().set(&subject, &serde_json::from_str(body).unwrap());
            return success(json!({}));
        }
        let answer = moto.send("eks", method, path, body);
        match (method, answer.status) {
            ("GET", 200) if answer.body.contains("\"arn\"") || answer.body.contains("\"nodegroupArn\"") => {
                return success(json!({noun_at(path): self.described(moto, path)}));
            }
            ("DELETE", 200) => self.updates.lock().unwrap().forget(path),
            _ => {}
        }
        answer
    }

    /// moto's endpoint is an invented name under Amazon's domain, which nothing may connect to.
    fn relocate_cluster(&self, answer: &mut Answer, endpoint: &str) {
        let mut reply: Value = serde_json::from_str(&answer.body).unwrap_or_default();
        let Some(name) = reply["cluster"]["name"].as_str() else { return };
        self.clusters.lock().unwrap().push(name.into());
        let authority = &kubeconfig("", "")["clusters"][0]["cluster"]["certificate-authority-data"];
        (reply["cluster"]["endpoint"], reply["cluster"]["certificateAuthority"]) =
            (endpoint.into(), json!({"data": authority}));
        answer.body = reply.to_string();
    }
}

fn noun_at(path: &str) -> &'static str {
    if path.contains("/node-groups/") { "nodegroup" } else { "cluster" }
}

/// The EC2 API Reference, ModifyInstanceAttribute: one attribute at a time, and some only while the VM is stopped.
fn unmodifiable(moto: &Moto, call: &Call) -> Option<&'static str> {
    let id = call.parameters.get("InstanceId").filter(|_| call.action == "ModifyInstanceAttribute")?;
    let attributes = Vec::from_iter(call.parameters.keys().filter_map(|name| name.strip_suffix(".Value")));
    let is_running = moto.machines().iter().any(|machine| machine.contains(id) && machine.contains("<name>running<"));
    match attributes[..] {
        [_, _, ..] => Some("InvalidParameterCombination"),
        ["EbsOptimized" | "InstanceType" | "UserData"] if is_running => Some("IncorrectInstanceState"),
        _ => None,
    }
}

/// A VM's groups are those of its first interface. moto keeps the two apart.
fn regroup_first_interface(moto: &Moto, call: &Call) {
    let groups = call.parameters.iter().filter(|(name, _)| name.starts_with("GroupId."));
    let groups: String = groups.map(|(name, id)| format!("&Security{name}={id}")).collect();
    if !groups.is_empty() {
        let machine = moto.ec2(&format!("DescribeInstances&InstanceId.1={}", call.parameters["InstanceId"]));
        let interface = first(&machine, "networkInterfaceId");
        moto.ec2(&format!("ModifyNetworkInterfaceAttribute&NetworkInterfaceId={interface}{groups}"));
    }
}

/// The code with which AWS would refuse to delete what is in use.
fn in_use(moto: &Moto, call: &Call) -> Option<&'static str> {
    let (parameter, code) = match call.action.as_str() {
        "DeleteNetworkInterface" => ("NetworkInterfaceId", "InvalidNetworkInterface.InUse"),
        "DeleteSubnet" => ("SubnetId", "DependencyViolation"),
        "DeleteSecurityGroup" => ("GroupId", "DependencyViolation"),
        "ReleaseAddress" => ("AllocationId", "InvalidIPAddress.InUse"),
        _ => return None,
    };
    let (id, mut users) = (&call.parameters[parameter], moto.machines());
    users.push(moto.ec2("DescribeNatGateways&Filter.1.Name=state&Filter.1.Value.1=available"));
    if ["SubnetId", "GroupId"].contains(&parameter) {
        users.push(moto.ec2("DescribeNetworkInterfaces&Filter.1.Name=tag-key&Filter.1.Value.1=ctl-id"));
    }
    // moto keeps the association of a NAT gateway that was deleted.
    let is_associated = parameter == "AllocationId"
        && moto.ec2(&format!("DescribeAddresses&AllocationId.1={id}")).contains("eipassoc-")
        && !moto.ec2("DescribeNatGateways").contains(id);
    (is_associated || users.iter().any(|user| user.contains(id))).then_some(code)
}

fn refusal(service: &str, status: u16, code: &str) -> Answer {
    explained_refusal(service, status, code, "the front says no")
}

fn explained_refusal(service: &str, status: u16, code: &str, message: &str) -> Answer {
    let error = format!("<Error><Code>{code}</Code><Message>{message}</Message></Error>");
    let (error_type, body) = match service {
        "eks" => (Some(code.into()), json!({"message": message}).to_string()),
        "ec2" => (None, format!("<Response><Errors>{error}</Errors></Response>")),
        _ => (None, format!("<ErrorResponse>{error}</ErrorResponse>")),
    };
    Answer { status, error_type, body }
}

async fn to_moto(
    state: Arc<State>,
    endpoint: String,
    method: Method,
    uri: Uri,
    headers: HeaderMap,
    body: String,
) -> Response<Body> {
    let claim = Claim::of_request(method.as_str(), &uri, &headers, &body);
    let mut parameters: BTreeMap<_, _> = url::form_urlencoded::parse(body.as_bytes()).into_owned().collect();
    let action = parameters.remove("Action").unwrap_or_else(|| format!("{method} {}", uri.path()));
    let call = Call { action, parameters, key_id: claim.key_id.clone() };
    // On a thread of its own, the effect and its log entry do not depend on whether ctl still listens.
    let answer = tokio::task::spawn_blocking(move || {
        let (account, service) = (state.account_of(&claim), claim.service.as_str());
        let reply = match (&account, state.rule.lock().unwrap().as_mut()) {
            (None, _) => Reply::Refused(403, "InvalidClientTokenId"),
            (_, rule) => rule.map_or(Reply::Forward, |rule| rule(&call)),
        };
        let moto = Moto { account: account.unwrap_or_default(), region: claim.region.clone() };
        let mut answer = match reply {
            Reply::Refused(status, code) => refusal(service, status, code),
            Reply::Said(code, message) => explained_refusal(service, 400, code, message),
            _ => state.forward(&moto, service, &call, method.as_str(), &uri.to_string(), &body),
        };
        state.relocate_cluster(&mut answer, &endpoint);
        state.log.lock().unwrap().push(call);
        match reply {
            Reply::Withheld => None,
            Reply::Lost => Some(refusal(service, 500, "InternalError")),
            Reply::Edited(edit) => Some(Answer { body: edit(answer.body), ..answer }),
            _ => Some(answer),
        }
    });
    let Some(answer) = answer.await.unwrap() else { return std::future::pending().await };
    let response = Response::builder().status(answer.status);
    let response =
        answer.error_type.into_iter().fold(response, |response, code| response.header("x-amzn-errortype", code));
    response.body(answer.body.into()).unwrap()
}

async fn to_cluster(state: Arc<State>, method: Method, uri: Uri, headers: HeaderMap, body: Bytes) -> Response<Body> {
    let header = |name| headers.get(name).map_or("", |value| value.to_str().unwrap());
    let token = header("authorization").trim_start_matches("Bearer ");
    let signs =
        |cluster: &String| Claim::of_token(token, cluster).is_some_and(|claim| state.account_of(&claim).is_some());
    let is_administrator = state.clusters.lock().unwrap().iter().any(signs);
    let client = trusting_client();
    let request = client
        .request(method, format!("{}{uri}", lab("LAB_KUBE_SERVER")))
        .header("content-type", header("content-type"));
    let request = request.bearer_auth(if is_administrator { lab("LAB_KUBE_TOKEN") } else { token.into() });
    let answer = request.body(body).send().await.unwrap();
    Response::builder().status(answer.status()).body(Body::from_stream(answer.bytes_stream())).unwrap()
}
