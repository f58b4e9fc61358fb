//! What is particular to a VM: its place in the network, its power, its addresses and its password.

use std::time::Duration;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use rsa::pkcs1::DecodeRsaPrivateKey;
use rsa::pkcs8::DecodePrivateKey;
use serde_json::{Value, json};

use super::context::{AwsContext, republish};
use super::kinds::INSTANCE;
use super::{keys, lifecycle, resource};
use crate::client::aws::Service;
use crate::engine::Level;
use crate::sdk::json::{append, fields, fill, get, items, text};
use crate::sdk::{Error, Result};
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
        let mut interfaces: Vec<_> = items(get(parameters, "NetworkInterfaces")).iter().map(fields).collect();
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
                append(interface, "Groups", items(&groups).iter().cloned());
            }
        }
        parameters.insert("NetworkInterfaces".into(), interfaces.into());
    }
}

/// Sends `action` while the VM is in the state `from`, and waits until it is in `to`, or is gone.
async fn switch(aws: &AwsContext, mut vm: Value, from: &str, action: &'static str, to: &str) -> Result<Value> {
    let cloud = aws.cloud().await?;
    let id = INSTANCE.id_in(&vm).unwrap_or_default();
    let mut poll = aws.poll();
    while INSTANCE.state(&vm) != to && !INSTANCE.is_lost(&vm) {
        if INSTANCE.state(&vm) == from {
            match cloud.change(&Service::Ec2.request(action, json!({"InstanceIds": [id]})), &[]).await {
                // A spot instance, or one with no EBS root, can only be terminated.
                Err(error) if error.code() == "UnsupportedOperation" && to == "stopped" => {
                    aws.context.log(Level::Warning, error.to_string());
                    break;
                }
                outcome => outcome.map(drop)?,
            }
        }
        poll.wait(format!("{}, and is to be {to}", INSTANCE.status(&vm))).await?;
        vm = lifecycle::describe(aws, &INSTANCE, &id).await?;
    }
    Ok(vm)
}

/// Does `work` with the VM stopped, and starts it again whatever comes of that.
pub async fn while_stopped(aws: &AwsContext, vm: &Value, work: impl Future<Output = Result<()>>) -> Result<()> {
    let stopped = switch(aws, vm.clone(), "running", "StopInstances", "stopped").await?;
    let outcome = work.await;
    outcome.and(switch(aws, stopped, "stopped", "StartInstances", "running").await.map(drop))
}

pub async fn start(aws: &AwsContext) -> Result<()> {
    let id = aws.own_id()?;
    let mut vm = lifecycle::describe(aws, &INSTANCE, &id).await?;
    if !(aws.is_legacy() && aws.is_external()) {
        vm = switch(aws, vm, "stopped", "StartInstances", "running").await?;
    }
    if INSTANCE.is_lost(&vm) {
        return Err(INSTANCE.failure(&vm));
    }
    let mut poll = aws.poll();
    while aws.is_set("use_public_ip") && public_address(&vm).is_none() {
        if poll.elapsed() > PUBLIC_ADDRESS_WAIT {
            aws.context.log(Level::Warning, format!("VM {id} has no public address, so `ip` is its private one"));
            break;
        }
        poll.wait(format!("VM {id} has no public address yet")).await?;
        vm = lifecycle::describe(aws, &INSTANCE, &id).await?;
    }
    aws.publish(addresses(aws, &vm))?;
    if aws.is_set("use_password") && aws.stored("password").is_null() {
        let password = password(aws, &id).await?;
        aws.publish(json!({"password": password}))?;
    }
    Ok(())
}

pub async fn stop(aws: &AwsContext) -> Result<()> {
    let vm = if !aws.is_external() {
        resource::find(aws, &INSTANCE).await?
    } else if is_truthy(&aws.inputs["force_operation"]) {
        Some(lifecycle::describe(aws, &INSTANCE, &aws.own_id()?).await?)
    } else {
        None
    };
    let Some(vm) = vm else { return Ok(()) };
    switch(aws, vm, "running", "StopInstances", "stopped").await?;
    let dropped = json!({"public_ip_address": null, "public_dns_name": null});
    if aws.is_legacy() { republish(aws.this(), dropped) } else { Ok(()) }
}

fn public_address(vm: &Value) -> Option<String> {
    let of_interfaces = items(&vm["NetworkInterfaces"]).iter().map(|interface| &interface["Association"]["PublicIp"]);
    [&vm["PublicIpAddress"]].into_iter().chain(of_interfaces).find_map(text)
}

fn addresses(aws: &AwsContext, vm: &Value) -> Value {
    let (private, public) = (text(&vm["PrivateIpAddress"]), public_address(vm));
    if aws.is_legacy() {
        let [private_name, public_name] = ["PrivateDnsName", "PublicDnsName"].map(|name| &vm[name]);
        return json!({"ip": private, "public_ip_address": public, "private_dns_name": private_name, "public_dns_name": public_name});
    }
    let of_interfaces = |addresses: &str, field: &str| -> Vec<String> {
        let all = items(&vm["NetworkInterfaces"]).iter().flat_map(|interface| items(&interface[addresses]));
        all.filter_map(|address| text(&address[field])).collect()
    };
    let (ipv4, ipv6) =
        (of_interfaces("PrivateIpAddresses", "PrivateIpAddress"), of_interfaces("Ipv6Addresses", "Ipv6Address"));
    let ip = match (ipv6.first(), &public) {
        (Some(address), _) if aws.is_set("use_ipv6_ip") => Some(address),
        (_, Some(address)) if aws.is_set("use_public_ip") => Some(address),
        _ => private.as_ref(),
    };
    json!({
        "ip": ip,
        "public_ip_address": public,
        "private_ip_address": private,
        "ipv4_address": ipv4.first().or(private.as_ref()),
        "ipv4_addresses": ipv4,
        "ipv6_addresses": ipv6,
    })
}

/// Windows makes its password at the first boot, and encrypts it with the VM's key pair.
async fn password(aws: &AwsContext, id: &str) -> Result<String> {
    let pem = keys::of_machine(aws)?;
    let key = rsa::PrivateKey::from_pkcs1_pem(&pem).ok().or_else(|| rsa::PrivateKey::from_pkcs8_pem(&pem).ok());
    let key = key.ok_or_else(|| Error::fatal("the key for the Windows password is not an RSA key in PEM form"))?;
    let request = Service::Ec2.request("GetPasswordData", json!({"InstanceId": id}));
    let mut poll = aws.poll();
    loop {
        let reply = aws.cloud().await?.client.call(&request).await?;
        let encoded: String = text(&reply["PasswordData"]).unwrap_or_default().split_whitespace().collect();
        if !encoded.is_empty() {
            let decrypted = STANDARD.decode(encoded).ok().and_then(|sealed| key.pkcs1v15_decrypt(&sealed).ok());
            let password = decrypted.and_then(|bytes| String::from_utf8(bytes).ok());
            return password
                .ok_or_else(|| Error::fatal(format!("the private key does not open the password of VM {id}")));
        }
        poll.wait(format!("VM {id} has not made its Windows password yet")).await?;
    }
}
