//! One account of the lab's moto, reached directly. It speaks the wire's names, and shares no code with ctl.

use std::io::{Read, Write};

use crate::support::lab;

#[derive(Clone)]
pub struct Moto {
    pub account: String,
    pub region: String,
}

pub struct Answer {
    pub status: u16,
    pub error_type: Option<String>,
    pub body: String,
}

/// The text of each element with this name.
pub fn all(xml: &str, name: &str) -> Vec<String> {
    let (open, close) = (format!("<{name}>"), format!("</{name}>"));
    xml.split(&open).skip(1).filter_map(|rest| Some(rest.split_once(&close)?.0.into())).collect()
}

#[track_caller]
pub fn first(xml: &str, name: &str) -> String {
    all(xml, name).into_iter().next().unwrap_or_else(|| panic!("no <{name}> in {xml}"))
}

impl Moto {
    pub fn new() -> Moto {
        Moto {
            account: rand::random_range(200_000_000_000_u64..1_000_000_000_000).to_string(),
            region: "us-east-1".into(),
        }
    }

    pub fn send(&self, service: &str, method: &str, path: &str, body: &str) -> Answer {
        let host = lab("AWS_ENDPOINT_URL").replace("http://", "");
        let content_type = if service == "eks" { "application/json" } else { "application/x-www-form-urlencoded" };
        let scope = format!("test/20240101/{}/{service}/aws4_request", self.region);
        let request = format!(
            "{method} {path} HTTP/1.0\r\nHost: {host}\r\nx-moto-account-id: {}\r\nContent-Type: {content_type}\r\n\
             Authorization: AWS4-HMAC-SHA256 Credential={scope}, SignedHeaders=host, Signature=0\r\n\
             Content-Length: {}\r\n\r\n{body}",
            self.account,
            body.len()
        );
        let (mut stream, mut reply) = (std::net::TcpStream::connect(host).unwrap(), String::new());
        stream.write_all(request.as_bytes()).and_then(|()| stream.read_to_string(&mut reply)).unwrap();
        let (head, body) = reply.split_once("\r\n\r\n").unwrap();
        let headers = head.lines().filter_map(|line| line.split_once(": "));
        let error_type = headers.into_iter().find(|(name, _)| name.eq_ignore_ascii_case("x-amzn-errortype"));
        Answer {
            status: head[9..12].parse().unwrap(),
            error_type: error_type.map(|(_, value)| value.into()),
            body: body.into(),
        }
    }

    /// `query` is the action and its parameters, as `DeleteVpc&VpcId=vpc-1`.
    #[track_caller]
    pub fn ec2(&self, query: &str) -> String {
        self.succeed("ec2", "POST", "/", &format!("Version=2016-11-15&Action={query}"))
    }

    #[track_caller]
    pub fn iam(&self, query: &str) -> String {
        self.succeed("iam", "POST", "/", &format!("Version=2010-05-08&Action={query}"))
    }

    #[track_caller]
    pub fn eks(&self, path: &str) -> serde_json::Value {
        serde_json::from_str(&self.succeed("eks", "GET", path, "")).unwrap()
    }

    #[track_caller]
    fn succeed(&self, service: &str, method: &str, path: &str, body: &str) -> String {
        let answer = self.send(service, method, path, body);
        assert_eq!(answer.status, 200, "{path} {body}: {}", answer.body);
        answer.body
    }

    /// The description of each VM that is not terminated.
    pub fn machines(&self) -> Vec<String> {
        let machines = all(&self.ec2("DescribeInstances"), "instancesSet").into_iter();
        machines.filter(|machine| !machine.contains("<name>terminated</name>")).collect()
    }

    /// The ids and names of all that exists in the account, sorted. A new account has its default VPC.
    pub fn inventory(&self) -> Vec<String> {
        const LISTS: [(&str, &str); 11] = [
            ("DescribeVpcs", "vpcId"),
            ("DescribeSubnets", "subnetId"),
            ("DescribeInternetGateways", "internetGatewayId"),
            ("DescribeRouteTables", "routeTableId"),
            ("DescribeSecurityGroups&Filter.1.Name=description&Filter.1.Value.1=test*", "groupId"),
            ("DescribeNetworkInterfaces&Filter.1.Name=tag-key&Filter.1.Value.1=ctl-id", "networkInterfaceId"),
            ("DescribeAddresses", "allocationId"),
            ("DescribeVolumes&Filter.1.Name=tag-key&Filter.1.Value.1=ctl-id", "volumeId"),
            ("DescribeKeyPairs", "keyName"),
            ("DescribeNatGateways&Filter.1.Name=state&Filter.1.Value.1=available", "natGatewayId"),
            ("DescribeImages&Owner.1=self", "imageId"),
        ];
        let mut found: Vec<_> = LISTS.iter().flat_map(|(query, name)| all(&self.ec2(query), name)).collect();
        found.extend(self.machines().iter().map(|machine| first(machine, "instanceId")));
        found.extend(all(&self.iam("ListRoles"), "RoleName"));
        found.extend(self.eks("/clusters")["clusters"].as_array().unwrap().iter().map(ToString::to_string));
        found.sort();
        found.dedup();
        found
    }

    /// The ids in `inventory` that begin with `prefix`.
    pub fn ids(&self, prefix: &str) -> Vec<String> {
        self.inventory().into_iter().filter(|id| id.starts_with(prefix)).collect()
    }
}
