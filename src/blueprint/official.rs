//! Where Cloudify's own plugins are, so that an error can give the line that adds one.

/// Older releases need a compiler.
const NEWER_CRYPTO: &str = " --with 'pycryptodome>=3.20'";

/// Each plugin's name, its owner on GitHub, a tag or commit, and what `plugins add` needs besides.
const PLUGINS: [(&str, &str, &str, &str); 12] = [
    ("cloudify-ansible-plugin", "cloudify-cosmo", "4ada5e96723b", ""),
    ("cloudify-aws-plugin", "cloudify-cosmo", "3.2.4", NEWER_CRYPTO),
    ("cloudify-azure-plugin", "cloudify-cosmo", "e1938b86d8c5", ""),
    ("cloudify-docker-plugin", "cloudify-cosmo", "2.0.16", ""),
    ("cloudify-fabric-plugin", "cloudify-cosmo", "9617d6ef0679", ""),
    ("cloudify-gcp-plugin", "cloudify-cosmo", "ce4b929316e5", NEWER_CRYPTO),
    ("cloudify-helm-plugin", "cloudify-incubator", "0.4.11", ""),
    ("cloudify-kubernetes-plugin", "cloudify-cosmo", "6b92ea403ad9", ""),
    ("cloudify-openstack-plugin", "cloudify-cosmo", "3.3.9", NEWER_CRYPTO),
    ("cloudify-terraform-plugin", "cloudify-cosmo", "0.20.9", " --with 'networkx<3'"),
    ("cloudify-utilities-plugin", "cloudify-incubator", "d4945c5dfdae", ""),
    ("cloudify-vsphere-plugin", "cloudify-cosmo", "2.20.16", ""),
];

/// `versions` is what the blueprint allows, as in `>=3.0,<4`.
pub(crate) fn how_to_add(name: &str, versions: &str) -> String {
    let wanted =
        if versions.is_empty() { String::new() } else { format!(" (the blueprint asks for version {versions})") };
    let Some((_, owner, usual, options)) = PLUGINS.iter().find(|(known, ..)| *known == name) else {
        return format!("add `{name}`{wanted} with `ctl plugins add SOURCE`, given its folder, archive or wagon");
    };
    let exact = versions.trim_start_matches(['=', ' ']);
    let is_exact = !exact.is_empty() && exact.chars().all(|c| c.is_ascii_digit() || c == '.');
    let tag = if is_exact { exact } else { usual };
    format!(
        "add the real plugin{wanted} with `ctl plugins add https://github.com/{owner}/{name}/archive/{tag}.zip{options}`"
    )
}
