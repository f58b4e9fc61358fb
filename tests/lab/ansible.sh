# shellcheck shell=bash
# Today's ansible-core, and that of the plugin's default `ansible==4.10.0`. There is nothing to start.

# ansible_tool NAME VERSION
ansible_tool() {
  have "$1" "$2" && return
  conda_tool python3.11 "python=3.11 pip"
  say "installing ansible-core $2"
  rm -rf "${TOOLS:?}/$1"
  "$TOOLS/python3.11/bin/python" -m venv "$TOOLS/$1"
  "$TOOLS/$1/bin/pip" install -q --no-cache-dir --disable-pip-version-check "ansible-core==$2" >&2
  echo "$2" >"$TOOLS/$1/.pin"
}

tools_ansible() {
  ansible_tool ansible 2.19.15
  ansible_tool old-ansible 2.11.12
}

up_ansible() {
  publish ansible LAB_ANSIBLE="$TOOLS/ansible" LAB_OLD_ANSIBLE="$TOOLS/old-ansible"
}
