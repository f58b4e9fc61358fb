//! Tells of the cluster's Warning events about a deployment's objects and pods.

use std::collections::{HashMap, HashSet};

use super::{News, Observer, Who};
use crate::client::kubernetes::workloads::name_of;
use crate::client::kubernetes::{is_terminating, uid};
use crate::sdk::json::text_at;

/// Never ends. What had happened before it began is left out, and what repeats is told once.
pub(crate) async fn follow_warnings(observer: &Observer) {
    let (mut changes, began) = (observer.changes(), jiff::Timestamp::now().as_second());
    let mut told = HashSet::<String>::new();
    loop {
        let members = observer.members();
        let mut subjects = HashMap::<(&str, Option<&str>, &str), &Who>::new();
        let mut places = HashMap::new();
        for member in members.iter() {
            for address in member.objects.iter().filter(|address| address.namespace.is_some()) {
                subjects.insert((&address.kind, address.namespace.as_deref(), &address.name), &member.who);
                places.insert((&member.site.key, &address.namespace), (&member.site, address.beside("Event", "")));
            }
        }
        let lists: Vec<_> = places.values().map(|(site, like)| observer.all(site, like)).collect();
        let events: Vec<_> = lists.iter().flatten().flatten().collect();
        // A probe fails as a matter of course while its pod is being stopped.
        let mut pods = if events.is_empty() { Vec::new() } else { observer.pods(&members) };
        pods.retain(|pod| !is_terminating(&pod.object));
        subjects
            .extend(pods.iter().map(|pod| (("Pod", pod.address.namespace.as_deref(), name_of(&pod.object)), &pod.who)));
        for event in &events {
            let [kind, namespace, name] =
                ["kind", "namespace", "name"].map(|field| text_at(&event["involvedObject"], &format!("/{field}")));
            let time = ["/series/lastObservedTime", "/lastTimestamp", "/eventTime"]
                .iter()
                .find_map(|field| text_at(event, field).parse::<jiff::Timestamp>().ok());
            if let Some(who) = subjects.get(&(kind, Some(namespace), name))
                && time.is_none_or(|time| time.as_second() >= began)
                && told.insert(uid(event).into())
            {
                let (reason, message) = (text_at(event, "/reason"), text_at(event, "/message").trim());
                (observer.tell)(Some(who), News::warning(format!("{kind} {name}: {reason}: {message}")));
            }
        }
        if lists.iter().all(Option::is_some) {
            let present: HashSet<_> = events.iter().map(|event| uid(event)).collect();
            told.retain(|known| present.contains(known.as_str()));
        }
        changes.next().await;
    }
}
