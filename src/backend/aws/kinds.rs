//! The kinds of resource. A new one is a row here; `resource` creates, awaits and deletes them all.

use serde_json::{Value, json};

use super::updates::{self, Update};
use crate::client::aws::{Request, Service};
use crate::sdk::Error;
use crate::sdk::json::{get, items, pick, text};
use crate::topology::Values;

/// How the API creates, describes and deletes one kind of resource.
pub struct Kind {
    /// For people.
    pub noun: &'static str,
    /// On record, and for EC2 the `ResourceType` of its tags.
    pub name: &'static str,
    pub service: Service,
    pub create: &'static str,
    /// The parameter of `create` that makes it safe to repeat.
    pub token: Option<&'static str>,
    pub describe: &'static str,
    /// The parameter of `describe` that takes the id, and the field of its reply that has the resource.
    pub lookup: (&'static str, &'static str),
    pub delete: &'static str,
    /// The parameter of `delete`, if it is not `id`.
    pub delete_by: Option<&'static str>,
    pub id: &'static str,
    /// The parameters that no two have in common. If `id` is among them, the caller chooses the id.
    pub unique: &'static [&'static str],
    pub states: States,
    pub updates: &'static [Update],
    pub holds_data: bool,
    /// If it holds data, the parameters that replace it. A change to one that is neither here nor in `updates` is an error.
    pub fixed: &'static [&'static str],
}

/// Any state that is not listed is one to wait through.
pub struct States {
    pub pointer: &'static str,
    /// Empty if it is ready as soon as it exists.
    pub ready: &'static [&'static str],
    pub failed: &'static [&'static str],
    /// Empty if deletion takes no time.
    pub going: &'static [&'static str],
    /// It is still listed, but there is nothing to delete.
    pub gone: &'static [&'static str],
}

const STATELESS: States = States { pointer: "/State", ready: &[], failed: &[], going: &[], gone: &[] };
const AVAILABLE: States = States { ready: &["available"], failed: &["failed", "error"], ..STATELESS };
const OF_EKS: States = States {
    pointer: "/status",
    ready: &["ACTIVE", "DEGRADED"],
    failed: &["FAILED", "CREATE_FAILED", "DELETE_FAILED"],
    going: &["DELETING"],
    gone: &[],
};

/// A kind whose actions and fields all follow from one word.
macro_rules! regular {
    ($noun:literal, $name:literal, $word:literal) => {
        Kind {
            noun: $noun,
            name: $name,
            service: Service::Ec2,
            create: concat!("Create", $word),
            token: None,
            describe: concat!("Describe", $word, "s"),
            lookup: (concat!($word, "Ids"), concat!($word, "s")),
            delete: concat!("Delete", $word),
            delete_by: None,
            id: concat!($word, "Id"),
            unique: &[],
            states: STATELESS,
            updates: &[],
            holds_data: false,
            fixed: &[],
        }
    };
}

const CLIENT_TOKEN: Option<&str> = Some("ClientToken");

pub const VPC: Kind = Kind { states: AVAILABLE, ..regular!("VPC", "vpc", "Vpc") };
pub const SUBNET: Kind = Kind { states: AVAILABLE, ..regular!("subnet", "subnet", "Subnet") };
pub const GATEWAY: Kind = regular!("internet gateway", "internet-gateway", "InternetGateway");
pub const ROUTE_TABLE: Kind = Kind { token: CLIENT_TOKEN, ..regular!("route table", "route-table", "RouteTable") };
pub const GROUP: Kind = Kind {
    lookup: ("GroupIds", "SecurityGroups"),
    id: "GroupId",
    unique: &["VpcId", "GroupName"],
    ..regular!("security group", "security-group", "SecurityGroup")
};
pub const INTERFACE: Kind = Kind {
    token: CLIENT_TOKEN,
    states: States { pointer: "/Status", ready: &["available", "in-use"], ..STATELESS },
    updates: updates::OF_INTERFACE,
    ..regular!("network interface", "network-interface", "NetworkInterface")
};
pub const ADDRESS: Kind = Kind {
    create: "AllocateAddress",
    describe: "DescribeAddresses",
    lookup: ("PublicIps", "Addresses"),
    delete: "ReleaseAddress",
    delete_by: Some("AllocationId"),
    id: "PublicIp",
    holds_data: true,
    fixed: &["Address", "CustomerOwnedIpv4Pool", "Domain", "IpamPoolId", "NetworkBorderGroup", "PublicIpv4Pool"],
    ..regular!("elastic IP", "elastic-ip", "Address")
};
pub const NAT_GATEWAY: Kind = Kind {
    token: CLIENT_TOKEN,
    states: States { going: &["deleting"], gone: &["deleted", "failed"], ..AVAILABLE },
    ..regular!("NAT gateway", "natgateway", "NatGateway")
};
pub const PEERING: Kind = Kind {
    unique: &["VpcId", "PeerVpcId"],
    states: States {
        pointer: "/Status/Code",
        ready: &["active", "pending-acceptance"],
        gone: &["deleted", "deleting", "expired", "failed", "rejected"],
        ..STATELESS
    },
    ..regular!("peering connection", "vpc-peering-connection", "VpcPeeringConnection")
};
pub const KEY_PAIR: Kind = Kind {
    lookup: ("KeyNames", "KeyPairs"),
    id: "KeyName",
    unique: &["KeyName"],
    ..regular!("key pair", "key-pair", "KeyPair")
};
pub const IMAGE: Kind = Kind {
    delete: "DeregisterImage",
    states: States { gone: &["deregistered"], ..AVAILABLE },
    holds_data: true,
    fixed: &["BlockDeviceMappings", "InstanceId", "Name", "NoReboot"],
    ..regular!("image", "image", "Image")
};
pub const VOLUME: Kind = Kind {
    token: CLIENT_TOKEN,
    states: States { ready: &["available", "in-use"], gone: &["deleting", "deleted"], ..AVAILABLE },
    updates: updates::OF_VOLUME,
    holds_data: true,
    fixed: &["AvailabilityZone", "AvailabilityZoneId", "Encrypted", "KmsKeyId", "OutpostArn", "SnapshotId"],
    ..regular!("volume", "volume", "Volume")
};
pub const INSTANCE: Kind = Kind {
    create: "RunInstances",
    token: CLIENT_TOKEN,
    delete: "TerminateInstances",
    delete_by: Some("InstanceIds"),
    states: States {
        pointer: "/State/Name",
        ready: &["running", "stopped"],
        failed: &[],
        going: &["shutting-down"],
        gone: &["terminated"],
    },
    updates: updates::OF_INSTANCE,
    holds_data: true,
    fixed: &[
        "BlockDeviceMappings",
        "EnclaveOptions",
        "HibernationOptions",
        "ImageId",
        "InstanceMarketOptions",
        "KeyName",
        "LaunchTemplate",
        "NetworkInterfaces",
        "Placement",
        "PrivateIpAddress",
        "SubnetId",
    ],
    ..regular!("VM", "instance", "Instance")
};
pub const ROLE: Kind = Kind {
    service: Service::Iam,
    describe: "GetRole",
    lookup: ("RoleName", "Role"),
    id: "RoleName",
    unique: &["RoleName"],
    updates: updates::OF_ROLE,
    ..regular!("IAM role", "role", "Role")
};
pub const CLUSTER: Kind = Kind {
    service: Service::Eks,
    token: Some("clientRequestToken"),
    describe: "DescribeCluster",
    lookup: ("name", "cluster"),
    id: "name",
    unique: &["name"],
    states: OF_EKS,
    updates: updates::OF_CLUSTER,
    holds_data: true,
    fixed: &["bootstrapSelfManagedAddons", "name", "outpostConfig", "roleArn"],
    ..regular!("EKS cluster", "cluster", "Cluster")
};
pub const NODE_GROUP: Kind = Kind {
    service: Service::Eks,
    token: Some("clientRequestToken"),
    describe: "DescribeNodegroup",
    lookup: ("nodegroupName", "nodegroup"),
    id: "nodegroupName",
    unique: &["clusterName", "nodegroupName"],
    states: OF_EKS,
    updates: updates::OF_NODE_GROUP,
    holds_data: true,
    fixed: &[
        "amiType",
        "capacityType",
        "clusterName",
        "diskSize",
        "instanceTypes",
        "nodeRole",
        "nodegroupName",
        "remoteAccess",
        "subnets",
    ],
    ..regular!("node group", "nodegroup", "Nodegroup")
};

impl PartialEq for Kind {
    fn eq(&self, other: &Kind) -> bool {
        self.name == other.name
    }
}

impl Kind {
    pub fn is_named_by_caller(&self) -> bool {
        self.unique.contains(&self.id)
    }

    /// The id that these parameters give it, if the caller chooses that.
    pub fn chosen_name(&self, parameters: &Values) -> Option<String> {
        if self.is_named_by_caller() { text(get(parameters, self.id)) } else { None }
    }

    /// A request about one resource. A node group is found within its cluster, which `scope` names.
    pub fn request(&self, action: &'static str, key: &str, id: &str, scope: &Values) -> Request {
        let mut parameters = pick(scope, &["clusterName"]);
        parameters.insert(key.into(), if key.ends_with('s') { json!([id]) } else { json!(id) });
        self.service.request(action, parameters)
    }

    /// The resources in a reply to `describe`.
    pub fn found_in(&self, reply: &Value) -> Vec<Value> {
        let mut found = items(&reply[self.lookup.1]).to_vec();
        for reservation in items(&reply["Reservations"]) {
            for mut instance in items(&reservation[self.lookup.1]).iter().filter_map(Value::as_object).cloned() {
                instance.insert("ReservationId".into(), reservation["ReservationId"].clone());
                found.push(instance.into());
            }
        }
        found
    }

    /// The id in a resource, or in the reply to `create`, which may wrap it.
    pub fn id_in(&self, value: &Value) -> Option<String> {
        let wrapped = value.as_object().into_iter().flat_map(|fields| fields.values()).flat_map(items);
        [value].into_iter().chain(wrapped).find_map(|value| text(&value[self.id]))
    }

    pub fn state<'a>(&self, resource: &'a Value) -> &'a str {
        resource.pointer(self.states.pointer).and_then(Value::as_str).unwrap_or_default()
    }

    pub fn is_ready(&self, resource: &Value) -> bool {
        self.states.ready.is_empty() || self.states.ready.contains(&self.state(resource))
    }

    pub fn is_gone(&self, resource: &Value) -> bool {
        self.states.gone.contains(&self.state(resource))
    }

    /// It is ready for changes, and does not do its job.
    pub fn is_degraded(&self, resource: &Value) -> bool {
        self.state(resource) == "DEGRADED"
    }

    /// Whether it will never be ready.
    pub fn is_lost(&self, resource: &Value) -> bool {
        let States { failed, going, gone, .. } = self.states;
        [failed, going, gone].concat().contains(&self.state(resource))
    }

    /// As `VM i-0a1b is terminated`, with AWS's reason if it gives one.
    pub fn status(&self, resource: &Value) -> String {
        self.failure(resource).to_string()
    }

    /// The error for a resource that is in the wrong state.
    pub fn failure(&self, resource: &Value) -> Error {
        const REASONS: [&str; 4] =
            ["/StateReason/Message", "/FailureMessage", "/Status/Message", "/health/issues/0/message"];
        let id = self.id_in(resource).unwrap_or_default();
        let error = Error::fatal(format!("{} {id} is {}", self.noun, self.state(resource)));
        match REASONS.iter().find_map(|pointer| text(resource.pointer(pointer)?)) {
            Some(reason) => error.because(reason),
            None => error,
        }
    }
}
