//! One call of an API: how it goes on the wire, and how its reply is read.

use http::header::CONTENT_TYPE;
use http::{HeaderValue, Method};
use serde_json::Value;
use url::Url;

use super::{Error, form, xml};
use crate::engine::{Failure, Result};
use crate::sdk::encoding::escape;
use crate::sdk::environment::variable;
use crate::topology::Values;

/// EKS is the one service with paths. A parameter that is named in the path stays out of the body.
#[rustfmt::skip]
const EKS_ROUTES: [(&str, Method, &str); 13] = [
    ("CreateCluster", Method::POST, "clusters"),
    ("DescribeCluster", Method::GET, "clusters/:name"),
    ("DeleteCluster", Method::DELETE, "clusters/:name"),
    ("UpdateClusterConfig", Method::POST, "clusters/:name/update-config"),
    ("UpdateClusterVersion", Method::POST, "clusters/:name/updates"),
    ("DescribeUpdate", Method::GET, "clusters/:name/updates/:updateId"),
    ("CreateNodegroup", Method::POST, "clusters/:clusterName/node-groups"),
    ("DescribeNodegroup", Method::GET, "clusters/:clusterName/node-groups/:nodegroupName"),
    ("DeleteNodegroup", Method::DELETE, "clusters/:clusterName/node-groups/:nodegroupName"),
    ("UpdateNodegroupConfig", Method::POST, "clusters/:clusterName/node-groups/:nodegroupName/update-config"),
    ("UpdateNodegroupVersion", Method::POST, "clusters/:clusterName/node-groups/:nodegroupName/update-version"),
    ("TagResource", Method::POST, "tags/:resourceArn"),
    ("UntagResource", Method::DELETE, "tags/:resourceArn"),
];

/// An API of AWS that ctl calls.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Service {
    Ec2,
    Eks,
    Iam,
    Sts,
}

impl Service {
    /// `parameters` is a mapping.
    pub fn request(self, action: &'static str, parameters: impl Into<Value>) -> Request {
        let parameters = if let Value::Object(parameters) = parameters.into() { parameters } else { Values::new() };
        Request { service: self, action, parameters }
    }

    pub(super) fn name(self) -> &'static str {
        match self {
            Service::Ec2 => "ec2",
            Service::Eks => "eks",
            Service::Iam => "iam",
            Service::Sts => "sts",
        }
    }

    /// IAM has one region in each partition.
    pub(super) fn signing_region(self, region: &str) -> &str {
        match self {
            Service::Iam if region.starts_with("cn-") => "cn-north-1",
            Service::Iam if region.starts_with("us-gov-") => "us-gov-west-1",
            Service::Iam => "us-east-1",
            _ => region,
        }
    }

    pub(super) fn host(self, region: &str) -> String {
        match (self, self.signing_region(region)) {
            (_, region) if region.starts_with("cn-") => format!("{}.{region}.amazonaws.com.cn", self.name()),
            (Service::Iam, "us-east-1") => "iam.amazonaws.com".into(),
            (Service::Iam, _) => "iam.us-gov.amazonaws.com".into(),
            (_, region) => format!("{}.{region}.amazonaws.com", self.name()),
        }
    }

    /// A blueprint's endpoint at Amazon serves the one service that it names. Any other serves them all.
    pub(super) fn endpoint(self, region: &str, given: Option<&str>) -> Result<Url> {
        let serves = |text: &&str| {
            !text.contains(".amazonaws.com") || text.split(['/', '.', '-']).any(|part| part == self.name())
        };
        let text = variable(&format!("AWS_ENDPOINT_URL_{}", self.name().to_uppercase()))
            .or_else(|| variable("AWS_ENDPOINT_URL"))
            .or_else(|| given.filter(serves).map(String::from))
            .unwrap_or_else(|| self.host(region));
        let url = Url::parse(&if text.contains("://") { text.clone() } else { format!("https://{text}") });
        url.ok()
            .filter(|url| ["http", "https"].contains(&url.scheme()))
            .ok_or_else(|| Failure::Fatal(format!("the AWS endpoint `{text}` is neither a host name nor an HTTP URL")))
    }
}

/// One action of a service, with its parameters.
#[derive(Clone, Debug, PartialEq)]
pub struct Request {
    pub service: Service,
    pub action: &'static str,
    pub parameters: Values,
}

impl Request {
    pub(super) fn only_reads(&self) -> bool {
        ["Describe", "Get", "List"].iter().any(|verb| self.action.starts_with(verb))
    }

    pub(super) fn encode(&self, endpoint: Url) -> Result<reqwest::Request> {
        let version = match self.service {
            Service::Eks => return self.encode_rest(endpoint),
            Service::Ec2 => "2016-11-15",
            Service::Iam => "2010-05-08",
            Service::Sts => "2011-06-15",
        };
        let body = form::encode(self, version);
        Ok(with_body(Method::POST, endpoint, "application/x-www-form-urlencoded; charset=utf-8", body))
    }

    fn encode_rest(&self, mut url: Url) -> Result<reqwest::Request> {
        let route = EKS_ROUTES.into_iter().find(|(action, ..)| *action == self.action);
        let (_, method, template) = route.ok_or_else(|| Failure::Fatal(format!("EKS has no {}", self.action)))?;
        let mut parameters = self.parameters.clone();
        let mut path = url.path().trim_end_matches('/').to_owned();
        for part in template.split('/') {
            let segment = match part.strip_prefix(':').map(|name| (name, parameters.shift_remove(name))) {
                None => part.into(),
                Some((_, Some(Value::String(text)))) if !text.trim_matches('.').is_empty() => escape(&text),
                Some((name, _)) => return Err(Failure::Fatal(format!("{} needs a name as `{name}`", self.action))),
            };
            path = format!("{path}/{segment}");
        }
        url.set_path(&path);
        if method == Method::POST {
            return Ok(with_body(method, url, "application/json", Value::from(parameters).to_string()));
        }
        let values = parameters.iter().flat_map(|(name, value)| {
            let items = value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice);
            items.iter().filter_map(move |item| Some(format!("{name}={}", escape(item.as_str()?))))
        });
        url.set_query(Some(values.collect::<Vec<_>>().join("&")).filter(|query| !query.is_empty()).as_deref());
        Ok(reqwest::Request::new(method, url))
    }

    /// `error_type` is the header in which EKS gives its error code.
    pub(super) fn decode(&self, status: u16, error_type: Option<&str>, body: &str) -> Result<Value, Error> {
        let is_success = (200..300).contains(&status);
        let reply = match self.service {
            Service::Eks if is_success && body.is_empty() => Some(Values::new().into()),
            Service::Eks => serde_json::from_str(body).ok().filter(Value::is_object),
            _ => xml::decode(body, is_success.then_some(self.action)),
        };
        let reply = match reply {
            Some(reply) if is_success => return Ok(reply),
            reply => reply.unwrap_or_default(),
        };
        let field = |pointers: [&str; 3]| pointers.iter().find_map(|pointer| reply.pointer(pointer)?.as_str());
        let code = error_type.or(field(["/Errors/Error/Code", "/Error/Code", "/__type"]));
        let message = field(["/Errors/Error/Message", "/Error/Message", "/message"]);
        Err(Error::Answered {
            action: self.action,
            status,
            code: code.and_then(|code| code.split(':').next()).map_or_else(|| format!("HTTP {status}"), String::from),
            message: message.or(reply["Message"].as_str()).unwrap_or("the reply is not one of AWS's").into(),
        })
    }
}

fn with_body(method: Method, url: Url, content_type: &'static str, body: String) -> reqwest::Request {
    let mut request = reqwest::Request::new(method, url);
    request.headers_mut().insert(CONTENT_TYPE, HeaderValue::from_static(content_type));
    *request.body_mut() = Some(body.into());
    request
}
