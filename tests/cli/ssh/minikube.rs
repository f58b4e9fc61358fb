//! The minikube example, on a host where Docker, minikube and the system's tools are stand-ins.
//! The stand-in for minikube hands out the credentials of the lab's cluster.

use serde_json::json;

use super::host::{Host, port, python3};
use crate::support::cluster::Namespace;
use crate::support::lab;

/// `sudo` runs nothing but the stand-ins, which only trace their calls and keep notes in the login's home.
fn bare_host(package_manager: &str, python: &str) -> Host {
    let server = lab("LAB_KUBE_SERVER");
    let host = Host::with_variables(&[("MINIKUBE_APISERVER_PORT", server.rsplit(':').next().unwrap())]);
    host.provide("python", python);
    let stand_in = |name: &str, script: &str| host.stand_in(name, &format!("echo \"{name} $1\" >>$TRACE\n{script}"));
    host.stand_in("sudo", r#"[ "$1" != env ] || shift 2; [ ! -L "$(command -v "$1")" ] && exec "$@""#);
    stand_in(package_manager, r#"[ "$1" != install ] || ln -s /bin/true ~/../bin/docker"#);
    stand_in("install", "mv ~/../bin/minikube.downloaded ~/../bin/minikube");
    ["curl", "systemctl", "usermod"].into_iter().for_each(|name| stand_in(name, ""));
    host.stand_in("iptables", r#"case $3 in -C) [ -e ~/"$4" ] ;; -I) mkdir ~/"$4" ;; -D) rmdir ~/"$4" ;; esac"#);
    let minikube = format!(
        r#"case $1 in
            status) cat ~/status; exit ;;
            start) mkdir -p ~/.minikube/profiles/minikube && cd ~/.minikube && echo Running >~/status
                cp {} ca.crt && cp {} profiles/minikube/client.crt && cp {} profiles/minikube/client.key ;;
            stop) rm ~/status ;;
        esac
        echo "minikube $1${{4:+ $4}}" >>$TRACE"#,
        lab("LAB_KUBE_CA"),
        lab("LAB_KUBE_CERT"),
        lab("LAB_KUBE_KEY"),
    );
    host.stand_in("minikube.downloaded", &minikube);
    host.copy("blueprints/minikube", "minikube");
    host.ctl(&format!("install minikube/network -i host=127.0.0.1:{}", port())).success();
    host
}

const SET_UP: [&str; 5] =
    ["usermod -aG", "systemctl enable", "curl -fsSL", "install -m", "minikube start --apiserver-ips=127.0.0.1"];

/// A third deployment makes objects with the `config` capability, directly and through a SharedCluster.
/// Then all three are uninstalled.
fn use_the_cluster_and_uninstall(host: &Host) {
    let namespace = Namespace::new();
    let config = json!({"configuration": {"get_capability": ["minikube", "config"]}});
    let object = |name: &str| {
        let definition = json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": name}});
        let properties = json!({"definition": definition, "options": {"namespace": namespace.name}});
        json!({"type": "cloudify.kubernetes.resources.ConfigMap", "properties": properties})
    };
    let (mut direct, mut shared) = (object("direct"), object("shared"));
    direct["properties"]["client_config"] = config.clone();
    shared["relationships"] =
        json!([{"type": "cloudify.relationships.kubernetes.connected_to_shared_cluster", "target": "cluster"}]);
    let properties = json!({
        "resource_config": {"deployment": {"id": "minikube"}}, "client_config": config, "options": {"namespace": namespace.name},
    });
    let cluster = json!({"type": "cloudify.nodes.kubernetes.resources.SharedCluster", "properties": properties});
    let nodes = json!({"direct": direct, "cluster": cluster, "shared": shared});
    host.blueprint(&format!("- plugin:cloudify-kubernetes-plugin\nnode_templates: {nodes}"));
    host.ctl("install").success();
    assert_eq!(namespace.names("configmaps"), ["direct", "shared"]);
    host.ctl("uninstall -d minikube").status(2).says("`app`");

    for id in ["app", "minikube", "network"] {
        host.ctl(&format!("uninstall -d {id}")).success();
    }
    assert_eq!(namespace.names("configmaps,serviceaccounts,secrets"), [""; 0]);
    assert_eq!(host.trace(), ["minikube stop", "systemctl stop"]);
    assert_eq!(host.ctl("deployments --json").success().json(), json!([]));
    assert!(host.is_clean());
}

#[test]
fn the_example_sets_up_a_debian_host_and_its_scripts_are_safe_to_repeat() {
    let host = bare_host("apt-get", &python3());
    host.ctl("install minikube").success();
    assert_eq!(host.trace(), [&["apt-get update", "apt-get install"][..], &SET_UP].concat());
    assert_eq!(host.ctl("capabilities endpoint -d minikube").success().stdout.trim(), lab("LAB_KUBE_SERVER"));
    for operation in ["create", "configure", "start"] {
        host.ctl(&format!("run-workflow execute_operation -d minikube -p operation={operation}")).success();
    }
    assert_eq!(host.trace(), ["usermod -aG", "systemctl enable"]);
    assert!(host.remote("home/PREROUTING").exists());
    use_the_cluster_and_uninstall(&host);
    assert!(!host.remote("home/PREROUTING").exists());
}

mod reference {
    use super::*;

    #[test]
    #[ignore = "needs the reference material"]
    fn the_published_minikube_blueprint_installs_unedited_on_a_centos_host() {
        let host = bare_host("yum", &lab("LAB_PYTHON2"));
        let seed = std::fs::read(format!("{}/seeds/minikube-blueprint.yaml", lab("CTL_REFERENCE"))).unwrap();
        host.write("minikube/blueprint.yaml", seed);
        let credentials = json!({"private_key_content": host.key()});
        let inputs =
            json!({"cloud_credentials": credentials, "network_deployment_id": "network", "resource_config": {}});
        host.write("inputs.json", inputs.to_string());
        host.ctl("install minikube -i inputs.json").success().never_says(host.key().lines().nth(2).unwrap());
        assert_eq!(host.trace(), [&["curl -fsSL", "yum install"][..], &SET_UP].concat());
        use_the_cluster_and_uninstall(&host);
    }
}
