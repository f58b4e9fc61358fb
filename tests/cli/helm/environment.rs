//! Releases on a cluster that another deployment publishes.

use super::fixture::Project;
use crate::support::lab;

on_both_helms!(a_release_goes_to_a_shared_cluster_with_its_token);

/// Runs `test` under the deployment `local-cluster`, with no kubeconfig of the user's own to fall back on.
pub fn under_local_cluster(app: &mut Project, test: impl FnOnce(&Project)) {
    app.copy("blueprints/local-cluster", "../local-cluster");
    app.set("PATH", std::env::var_os("PATH").unwrap());
    app.ctl(&format!("install ../local-cluster -i namespace={}", app.ns.name)).success();
    app.unset("KUBECONFIG");
    let path = format!("{}:/usr/bin:/bin", app.outside("bin").display());
    app.set("PATH", path);
    test(app);
    app.set("KUBECONFIG", lab("KUBECONFIG"));
    app.ctl("uninstall -d local-cluster").success();
}

fn a_release_goes_to_a_shared_cluster_with_its_token(helm: &str) {
    under_local_cluster(&mut Project::new(helm), |app| {
        let shared = format!(
            "shared: {{ type: cloudify.nodes.kubernetes.resources.SharedCluster, properties: {{ \
             resource_config: {{ deployment: {{ id: local-cluster }} }}, options: {{ namespace: {} }}, \
             client_config: {{ configuration: {{ get_capability: [local-cluster, connection_details] }} }} }} }}\n",
            app.ns.name
        );
        app.nodes(&(shared + &app.release("web", "chart", "")));
        app.change("- plugin:", "- plugin:cloudify-kubernetes-plugin\n- plugin:");
        let link = "{ type: cloudify.relationships.helm.connected_to_shared_cluster, target: shared }";
        app.change("relationships: [", &format!("relationships: [{link}, "));
        app.converge("", &["helm create", "shared create", "web create"], &["upgrade web"]);
        assert_eq!(app.page("web")["greeting"], "hello");
        app.ctl("uninstall -d app").success();
        assert_eq!(app.ns.names("configmaps").len(), 0);
    });
}
