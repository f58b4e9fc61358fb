//! `ctl forward`

use clap::Args;

use super::App;
use super::pods::{Looked, until_interrupted};
use crate::blueprint::quoted;
use crate::client::pods::{Destination, Member, News, Observer, bind, bind_like, container_ports, serve, service_port};
use crate::run::{Error, Result};
use crate::sdk::json::items_at;

#[derive(Args)]
pub struct Arguments {
    /// A node or an instance
    node: String,
    /// A port of its Service or of its pods, by number or name. LOCAL is the same if that is free, and else any
    #[arg(value_name = "[LOCAL:]PORT", value_parser = ports)]
    ports: Ports,
}

#[derive(Clone)]
struct Ports {
    local: Option<u16>,
    remote: String,
}

fn ports(text: &str) -> Result<Ports, String> {
    let (local, remote) = text.split_once(':').unwrap_or(("", text));
    let local = (!local.is_empty()).then(|| local.parse()).transpose().map_err(|_| "LOCAL must be a port's number")?;
    if remote.is_empty() || remote.contains(':') {
        return Err("expected PORT or LOCAL:PORT".into());
    }
    Ok(Ports { local, remote: remote.into() })
}

/// A Service's port comes before a pod's.
fn destination(observer: &Observer, name: &str, wanted: &str) -> Result<Destination> {
    let (members, mut offered) = (observer.members(), Vec::new());
    for member in members.iter() {
        for address in member.objects.iter().filter(|address| address.is_service()) {
            let Some(Some(service)) = observer.get(&member.site, address) else { continue };
            if let Some(port) = service_port(&service, wanted) {
                return Ok(Destination { member: Member { objects: vec![address.clone()], ..member.clone() }, port });
            }
            offered.extend(items_at(&service, "/spec/ports").iter().map(|port| port["port"].to_string()));
        }
    }
    let pods = observer.pods(&members);
    let mut declared = pods.iter().flat_map(|pod| container_ports(&pod.object));
    let named =
        declared.find(|port| port["name"] == wanted).and_then(|port| port["containerPort"].as_u64()?.try_into().ok());
    let member = members.iter().find(|member| member.objects.iter().any(|address| address.has_pods()));
    match member.zip(wanted.parse().ok().filter(|port| *port > 0).or(named)) {
        Some((member, port)) => {
            let objects = member.objects.iter().filter(|address| address.has_pods()).cloned().collect();
            Ok(Destination { member: Member { objects, ..member.clone() }, port })
        }
        None if offered.is_empty() => Err(Error::refused(format!("{name} has no TCP port `{wanted}`"))),
        None => {
            Err(Error::refused(format!("{name} has no TCP port `{wanted}`; its Services have {}", quoted(offered))))
        }
    }
}

pub async fn run(app: &App, Arguments { node, ports }: Arguments) -> Result<()> {
    let looked = Looked::at(app, Some(&node))?;
    let observer = looked.observe_pods(app).await?;
    let destination = destination(&observer, &looked.name, &ports.remote)?;
    let listener = match ports.local {
        Some(local) => bind(local).await,
        None => bind_like(destination.port).await,
    };
    let port = ports.local.map_or("a port".into(), |local| format!("port {local}"));
    let (address, listener) = listener
        .and_then(|listener| Ok((listener.local_addr()?, listener)))
        .map_err(|error| Error::Failed(format!("cannot listen on {port}: {error}")))?;
    super::app::raise_open_file_limit();
    let forward = async {
        let news = News::Forwarding { url: format!("http://{address}"), target: destination.to_string() };
        (observer.tell)(Some(&destination.member.who), news);
        serve(observer, listener, destination).await;
    };
    until_interrupted(forward).await
}
