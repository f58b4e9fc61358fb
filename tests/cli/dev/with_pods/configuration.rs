//! A changed ConfigMap or Secret reaches the pods that read it.

use crate::dev::shop::Shop;

fn reader(name: &str, metadata: &str, uses: &str, volumes: &str) -> String {
    format!(
        "---\napiVersion: apps/v1\nkind: Deployment\nmetadata: {{name: {name}, {metadata}}}\nspec:\n  selector: {{matchLabels: {{app: {name}}}}}\n  \
         template:\n    metadata: {{labels: {{app: {name}}}}}\n    spec:\n      volumes: [{volumes}]\n      containers:\n      \
         - {{name: main, image: 'busybox:1.37', readinessProbe: {{tcpSocket: {{port: 80}}, periodSeconds: 1}}, {uses}}}\n"
    )
}

#[test]
fn each_reader_is_restarted_once_and_the_plan_says_so() {
    let mut shop = Shop::empty();
    let (mount, volume) = ("volumeMounts: [{name: page, mountPath: /www}]", "{name: page, configMap: {name: page}}");
    let password = "env: [{name: PASSWORD, valueFrom: {secretKeyRef: {name: db, key: password}}}]";
    let apps = [
        reader("web", "", &format!("{mount}, {password}"), volume),
        reader("shy", "annotations: {ctl/restart: 'false'}", mount, volume),
        reader("other", "", "", ""),
    ];
    shop.write("apps.yaml", apps.concat());
    shop.write("page.html", "first");
    shop.write(
        "db.yaml",
        "apiVersion: v1\nkind: Secret\nmetadata: {name: db}\nstringData: {password: '{{ password }}'}\n",
    );
    shop.blueprint(&format!(
        "
        - plugin:ctl
        - plugin:cloudify-kubernetes-plugin
        node_templates:
          page:
            type: cloudify.nodes.kubernetes.resources.ConfigMap
            properties:
              options: {{namespace: {}}}
              definition: {{metadata: {{name: page}}, data: {{index.html: {{get_file: page.html}}}}}}
          db: {{type: ctl.nodes.Manifests, properties: {{path: db.yaml, variables: {{password: {{get_secret: db}}}}}}}}
          apps: {{type: ctl.nodes.Manifests, properties: {{path: apps.yaml}}, depends_on: [page, db]}}",
        shop.namespace.name
    ));
    shop.set("CTL_SECRET_db", "first-password");
    shop.ctl("install").success();
    let untouched = (shop.pods("shy"), shop.pods("other"));

    shop.write("page.html", "second");
    shop.set("CTL_SECRET_db", "second-password");
    assert_eq!(shop.plan(""), ["apps update", "db update", "page update"]);
    shop.ctl("plan").says("/web is restarted: it ").never_says("/shy is restarted");
    shop.ctl("install").success().says("restarted").never_says("second-password");
    assert_eq!(shop.in_pod("cat /www/index.html; echo \" $PASSWORD\""), "second second-password\n");
    assert_eq!(
        shop.namespace.get("deployment/web").unwrap()["metadata"]["annotations"]["deployment.kubernetes.io/revision"],
        "2"
    );
    assert_eq!((shop.pods("shy"), shop.pods("other")), untouched);
    assert_eq!(shop.plan(""), [""; 0]);
}

#[test]
fn a_cloudify_blueprint_is_told_of_stale_pods_and_restart_replaces_them() {
    let shop = Shop::of_cloudify();
    shop.ctl("install").success();
    let before = shop.pods("web");
    shop.edit("k8s/config.yaml", "all day", "late");
    shop.ctl("install").success().says("are stale").says("`ctl restart web`");
    assert_eq!(shop.pods("web"), before);
    assert_eq!(shop.plan(""), [""; 0]);
    shop.ctl("restart web").success().says("restarted");
    assert_eq!(shop.in_pod("echo $MOTTO"), "Open late\n");
    shop.ctl("install").success().never_says("stale");
    assert_eq!(shop.plan(""), [""; 0]);
}

#[test]
fn a_restart_that_a_killed_run_still_owed_is_made_by_the_next() {
    let shop = Shop::of_cloudify();
    shop.nodes(
        "
        config: {type: ctl.nodes.Manifests, properties: {path: k8s/config.yaml}}
        pause: {type: ctl.nodes.Command, properties: {run: 'if rm kill; then kill -9 $PPID; fi', after_changes: true}, depends_on: [config]}
        web: {type: ctl.nodes.Manifests, properties: {path: k8s/web.yaml}, depends_on: [pause]}",
    );
    shop.ctl("install").success();
    shop.edit("k8s/config.yaml", "all day", "late");
    shop.write("kill", "");
    assert_eq!(shop.ctl("install").status, None);
    assert_eq!(shop.in_pod("echo $MOTTO"), "Open all day\n");
    shop.ctl("install").success();
    assert_eq!(shop.in_pod("echo $MOTTO"), "Open late\n");
}
