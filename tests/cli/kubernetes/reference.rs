//! Checks against the reference material.

use crate::support::reference::assert_matches_seed;

#[test]
#[ignore = "needs the reference material"]
fn the_definitions_match_the_plugins() {
    // The changes may be YAML text as well as a mapping.
    let untyped = "workflows/update_resource_definition/parameters/resource_definition_changes/type";
    assert_matches_seed("cloudify-kubernetes-plugin", "kubernetes-plugin_1_5.yaml", &[untyped]);
}

mod with_pods {
    use crate::kubernetes::Global;
    use crate::support::cluster::kubectl;
    use crate::support::reference::lay_out_case;
    use crate::support::{Sandbox, lab};

    #[test]
    #[ignore = "needs the reference material"]
    fn the_plugins_own_example_installs_unedited() {
        let dev = Sandbox::new();
        let main = lay_out_case(&dev, "cloudify-cosmo/cloudify-kubernetes-plugin/examples/test-deployment.yaml");
        let mut name_image = std::process::Command::new(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/lab/lab"));
        assert!(name_image.args(["image", "nginx:1.7.9"]).output().unwrap().status.success());
        let deployment = Global("deployment/nginx-deployment".into());
        let ready = || kubectl(&["get", &deployment.0, "--ignore-not-found", "-o", "jsonpath={.status.readyReplicas}"]);

        dev.ctl(&format!("secrets set kubernetes_token {}", lab("LAB_KUBE_TOKEN"))).success();
        let master = format!("kubernetes_master={}", lab("LAB_KUBE_SERVER"));
        dev.ctl_with(&["install", main.to_str().unwrap(), "-d", "example", "-i", &master]).success();
        assert_eq!(ready().success().stdout, "3");
        dev.ctl("uninstall -d example").success();
        assert_eq!(ready().success().stdout, "");
    }
}
