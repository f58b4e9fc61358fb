//! What is particular to a VM: its place in the network, its power, its addresses and its password.

use std::time::Duration;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use rsa::pkcs1::DecodeRsaPrivateKey;
use rsa::pkcs8::DecodePrivateKey;
use serde_json::{Value, json};

use super::cloud::Pace;
use super::kinds::INSTANCE;
use super::node::{Node, republish};
use super::values::{append, fields, fill, get, list, text};
use super::{keys, resource, steps};
use crate::client::aws::Service;
use crate::engine::{Failure, Level, Result};
use crate::topology::Values;
use crate::topology::python::is_truthy;

/// An elastic IP may reach the VM's interface a little after the VM has started.
const PUBLIC_ADDRESS_WAIT: Duration = Duration::from_secs(20);

/// What a VM's node is related to.
pub struct Network {
    pub subnet: Option<String>,
    pub groups: Vec<String>,
    /// Each with the device index that it asks for.
    pub interfaces: Vec<(String, Option<u64>)>,
}

impl Network {
    /// Adds to the parameters of RunInstances, which takes a subnet and groups either for the VM or for each interface.
    pub fn add_to(self, parameters: &mut Values) {
        fill(parameters, "SubnetId", self.subnet);
        append(parameters, "SecurityGroupIds", self.groups);
        let mut interfaces: Vec<_> = list(get(parameters, "NetworkInterfaces")).iter().map(fields).collect();
        for (id, index) in self.interfaces {
            match interfaces.iter_mut().find(|given| *get(given, "NetworkInterfaceId") == id) {
                Some(given) => fill(given, "DeviceIndex", index),
                None => interfaces.push(fields(&json!({"NetworkInterfaceId": id, "DeviceIndex": index}))),
            }
        }
        if interfaces.is_empty() {
            return;
        }
        let [subnet, groups] =
            ["SubnetId", "SecurityGroupIds"].map(|name| parameters.shift_remove(name).unwrap_or_default());
        let taken: Vec<_> = interfaces.iter().filter_map(|interface| text(get(interface, "DeviceIndex"))).collect();
        let mut free = (0_u64..).filter(|index| !taken.contains(&index.to_string()));
        for interface in &mut interfaces {
            if get(interface, "DeviceIndex").is_null() {
                fill(interface, "DeviceIndex", free.next());
            }
            if !interface.contains_key("NetworkInterfaceId") {
                fill(interface, "SubnetId", subnet.clone());
                append(interface, "Groups", list(&groups).iter().cloned());
            }
        }
        parameters.insert("NetworkInterfaces".into(), interfaces.into());
    }
}

/// Sends `action` while the VM is in the state `from`, and waits until it is in `to`, or is gone.
async fn switch(node: &Node, mut vm: Value, from: &str, action: &'static str, to: &str) -> Result<Value> {
    let (cloud, pace, id) = (node.cloud().await?, Pace::new(&node.context), INSTANCE.id_in(&vm).unwrap_or_default());
    while INSTANCE.state(&vm) != to && !INSTANCE.is_lost(&vm) {
        if INSTANCE.state(&vm) == from {
            match cloud.change(&Service::Ec2.request(action, json!({"InstanceIds": [id]})), &[]).await {
                // A spot instance, or one with no EBS root, can only be terminated.
                Err(error) if error.code() == "UnsupportedOperation" && to == "stopped" => {
                    node.context.log(Level::Warning, error.to_string());
                    break;
                }
                outcome => outcome.map(drop)?,
            }
        }
        pace.wait(format!("{}, and is to be {to}", INSTANCE.status(&vm))).await?;
        vm = steps::describe(node, &INSTANCE, &id).await?;
    }
    Ok(vm)
}

pub async fn start(node: &Node) -> Result<()> {
    let id = node.own_id()?;
    let mut vm = steps::describe(node, &INSTANCE, &id).await?;
    if !(node.is_legacy() && node.is_external()) {
        vm = switch(node, vm, "stopped", "StartInstances", "running").await?;
    }
    if INSTANCE.is_lost(&vm) {
        return Err(Failure::Fatal(INSTANCE.status(&vm)));
    }
    let pace = Pace::new(&node.context);
    while node.is_set("use_public_ip") && public_address(&vm).is_none() {
        if pace.elapsed() > PUBLIC_ADDRESS_WAIT {
            node.context.log(Level::Warning, format!("VM {id} has no public address, so `ip` is its private one"));
            break;
        }
        pace.wait(format!("VM {id} has no public address yet")).await?;
        vm = steps::describe(node, &INSTANCE, &id).await?;
    }
    node.publish(addresses(node, &vm))?;
    if node.is_set("use_password") && node.stored("password").is_null() {
        let password = password(node, &id).await?;
        node.publish(json!({"password": password}))?;
    }
    Ok(())
}

pub async fn stop(node: &Node) -> Result<()> {
    let vm = match node.is_external() {
        true if is_truthy(&node.inputs["force_operation"]) => {
            Some(steps::describe(node, &INSTANCE, &node.own_id()?).await?)
        }
        true => None,
        false => resource::find(node, &INSTANCE).await?,
    };
    let Some(vm) = vm else { return Ok(()) };
    switch(node, vm, "running", "StopInstances", "stopped").await?;
    let dropped = json!({"public_ip_address": null, "public_dns_name": null});
    if node.is_legacy() { republish(node.this(), dropped) } else { Ok(()) }
}

fn public_address(vm: &Value) -> Option<String> {
    let of_interfaces = list(&vm["NetworkInterfaces"]).iter().map(|interface| &interface["Association"]["PublicIp"]);
    [&vm["PublicIpAddress"]].into_iter().chain(of_interfaces).find_map(text)
}

fn addresses(node: &Node, vm: &Value) -> Value {
    let (private, public) = (text(&vm["PrivateIpAddress"]), public_address(vm));
    if node.is_legacy() {
        let [private_name, public_name] = ["PrivateDnsName", "PublicDnsName"].map(|name| &vm[name]);
        return json!({"ip": private, "public_ip_address": public, "private_dns_name": private_name, "public_dns_name": public_name});
    }
    let of_interfaces = |addresses: &str, field: &str| -> Vec<String> {
        let all = list(&vm["NetworkInterfaces"]).iter().flat_map(|interface| list(&interface[addresses]));
        all.filter_map(|address| text(&address[field])).collect()
    };
    let (ipv4, ipv6) =
        (of_interfaces("PrivateIpAddresses", "PrivateIpAddress"), of_interfaces("Ipv6Addresses", "Ipv6Address"));
    let chosen = [("use_ipv6_ip", ipv6.first()), ("use_public_ip", public.as_ref())];
    let ip = chosen.into_iter().find_map(|(property, address)| address.filter(|_| node.is_set(property)));
    json!({
        "ip": ip.or(private.as_ref()),
        "public_ip_address": public,
        "private_ip_address": private,
        "ipv4_address": ipv4.first().or(private.as_ref()),
        "ipv4_addresses": ipv4,
        "ipv6_addresses": ipv6,
    })
}

/// Windows makes its password at the first boot, and encrypts it with the VM's key pair.
async fn password(node: &Node, id: &str) -> Result<String> {
    let pem = keys::of_machine(node)?;
    let key = rsa::PrivateKey::from_pkcs1_pem(&pem).ok().or_else(|| rsa::PrivateKey::from_pkcs8_pem(&pem).ok());
    let key =
        key.ok_or_else(|| Failure::Fatal("the key for the Windows password is not an RSA key in PEM form".into()))?;
    let (request, pace) =
        (Service::Ec2.request("GetPasswordData", json!({"InstanceId": id})), Pace::new(&node.context));
    loop {
        let reply = node.cloud().await?.client.call(&request).await?;
        let encoded: String = text(&reply["PasswordData"]).unwrap_or_default().split_whitespace().collect();
        if !encoded.is_empty() {
            let decrypted = STANDARD.decode(encoded).ok().and_then(|sealed| key.pkcs1v15_decrypt(&sealed).ok());
            let password = decrypted.and_then(|bytes| String::from_utf8(bytes).ok());
            return password
                .ok_or_else(|| Failure::Fatal(format!("the private key does not open the password of VM {id}")));
        }
        pace.wait(format!("VM {id} has not made its Windows password yet")).await?;
    }
}
