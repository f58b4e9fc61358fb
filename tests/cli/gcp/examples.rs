//! The blueprints that `ctl init` offers.

use super::{Fake, uninstall_leaves_nothing};
use crate::support::Sandbox;

fn example(name: &str) -> (Fake, Sandbox) {
    let (google, mut dev) = (Fake::start(), Sandbox::with_copy_of(&format!("blueprints/{name}")));
    google.attach(&mut dev);
    (google, dev)
}

#[test]
fn gcp_vm_installs_changes_in_place_and_uninstalls() {
    let (google, dev) = example("gcp-vm");
    dev.ctl("plan -i project=demo-project").success().says("5 to create");
    dev.ctl("install -i project=demo-project").success().says("url = http://198.51.");
    dev.edit("startup.sh", "Hello", "Goodbye");
    google.take_changes();
    dev.ctl("install").success().says("1 updated, 4 unchanged");
    assert_eq!(google.take_changes(), ["POST setMetadata"]);
    uninstall_leaves_nothing(&google, &dev);
}

mod with_pods {
    use super::{example, uninstall_leaves_nothing};
    use crate::support::cluster::Namespace;
    use crate::support::lab;

    #[test]
    fn gke_makes_a_cluster_and_fills_it_in_one_run() {
        let ((google, dev), namespace) = (example("gke"), Namespace::new());
        google.issue_token(&lab("LAB_KUBE_TOKEN"));
        google.serve_clusters_at(&lab("LAB_KUBE_SERVER"), &std::fs::read(lab("LAB_KUBE_CA")).unwrap());
        let install = format!("install -i namespace={} -i image={}", namespace.name, lab("LAB_IMAGE"));
        dev.ctl(&install).success().says("5 created").never_says(&lab("LAB_KUBE_TOKEN"));
        assert_eq!(google.get("nodePools/workers")["initialNodeCount"], 2);
        assert_eq!(namespace.get("deployment/web").unwrap()["status"]["availableReplicas"], 1);
        assert_eq!(namespace.get("configmap/page").unwrap()["data"]["index.html"], "Hello from GKE");

        assert_eq!(dev.plan(""), [""; 0]);
        assert_eq!(
            dev.plan("-i cluster_name=other"),
            ["cluster replace", "page replace", "pool replace", "web replace"]
        );
        uninstall_leaves_nothing(&google, &dev);
        assert_eq!(namespace.names("deployments,configmaps,secrets"), [""; 0]);
    }
}
