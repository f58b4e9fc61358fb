# shellcheck shell=bash
# OpenTofu, Terraform, and a mirror of small providers. There is nothing to start.

tools_terraform() {
  conda_tool tofu opentofu=1.11.5
  conda_tool terraform terraform=1.15.5
  conda_tool providers \
    "terraform-provider-local=2.9.0 terraform-provider-null=3.3.0 terraform-provider-random=3.9.0 terraform-provider-time=0.14.0"
  # Each program looks for a provider under the name of its own registry.
  local mirror=$TOOLS/providers/plugins
  [[ -d $mirror/registry.opentofu.org ]] || cp -al "$mirror/registry.terraform.io" "$mirror/registry.opentofu.org"
}

up_terraform() {
  mkdir -p "$RUN/terraform"
  cat >"$RUN/terraform/mirror.tfrc" <<END
provider_installation {
  filesystem_mirror { path = "$TOOLS/providers/plugins" }
}
END
  publish terraform LAB_TOFU="$TOOLS/tofu/bin/tofu" LAB_TERRAFORM="$TOOLS/terraform/bin/terraform" \
    LAB_TERRAFORM_CONFIG="$RUN/terraform/mirror.tfrc" LAB_TERRAFORM_PROVIDERS="$TOOLS/providers/plugins"
}
