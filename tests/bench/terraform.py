"""A Terraform module under ctl, beside the bare OpenTofu commands that do the same."""

import os
import subprocess
from pathlib import Path

from measure import CTL, Samples, workplace

LAB = Path(__file__).resolve().parents[1] / "lab/lab"
RESOURCES = 10
MODULE = f"""
variable "folder" {{}}
resource "random_id" "name" {{
  count       = {RESOURCES // 2}
  byte_length = 4
}}
resource "local_file" "page" {{
  count    = {RESOURCES // 2}
  filename = "${{var.folder}}/${{random_id.name[count.index].hex}}"
  content  = "page"
}}
"""
BLUEPRINT = """
tosca_definitions_version: cloudify_dsl_1_5
imports: [cloudify/types/types.yaml, plugin:cloudify-terraform-plugin]
node_templates:
  program:
    type: cloudify.nodes.terraform
    properties: {terraform_config: {executable_path: PROGRAM}}
  module:
    type: cloudify.nodes.terraform.Module
    properties: {resource_config: {source: {location: module}}}
    relationships: [{type: cloudify.relationships.terraform.run_on_host, target: program}]
"""


def lab_variable(name):
    line = f'eval "$({LAB} env)"; echo "${name}"'
    return subprocess.run(["bash", "-c", line], check=True, capture_output=True, text=True).stdout.strip()


def module(runs, _without):
    subprocess.run([LAB, "up", "terraform"], check=True)
    tofu, samples = lab_variable("LAB_TOFU"), Samples()
    bare = f"{tofu} init -input=false && {tofu} plan -input=false -out=plan && {tofu} apply -input=false plan"
    commands = {
        "ctl": ([CTL, "install"], [CTL, "install"]),
        "tofu": (["sh", "-c", f"cd module && {bare}"], [tofu, "-chdir=module", "plan", "-input=false"]),
    }
    for _ in range(runs):
        for name, (first, again) in commands.items():
            with workplace() as work:
                folder, pages = Path(work, "app"), Path(work, "pages")
                (folder / "module").mkdir(parents=True)
                (folder / "module/main.tf").write_text(MODULE)
                (folder / "blueprint.yaml").write_text(BLUEPRINT.replace("PROGRAM", tofu))
                variables = {"TF_CLI_CONFIG_FILE": lab_variable("LAB_TERRAFORM_CONFIG"), "TF_VAR_folder": str(pages)}
                variables |= {"XDG_CACHE_HOME": f"{work}/.cache", "XDG_DATA_HOME": f"{work}/.data"}
                samples.time((name, "first"), first, folder, variables)
                samples.time((name, "again"), again, folder, variables)
                assert len(os.listdir(pages)) == RESOURCES // 2, name
    work = f"a module of {RESOURCES} resources"
    samples.report(f"Install {work}", ("ctl", "first"), "`tofu init`, `plan` and `apply`", ("tofu", "first"), 1.3)
    samples.report("The same, unchanged", ("ctl", "again"), "`tofu plan`", ("tofu", "again"), 1.2)
