# shellcheck shell=bash
# What Python plugins are built from, so that tests need no index: wheels, Cloudify's AWS plugin, and uv.

PLUGIN_LIBRARIES=(
  "cloudify-common[dispatcher]==7.0.2" "setuptools<80" "PyYAML>=6.0.1,<=6.0.2" pip
  boto3 "cloudify-utilities-plugins-sdk>=0.0.119" "pycryptodome>=3.20" deepdiff==6.3.1 datetime pytz==2022.2.1
  urllib3==1.26.16 requests-toolbelt==0.9.1
)

tools_plugins() {
  conda_tool python3.11 "python=3.11 pip"
  conda_tool uv uv=0.12.21
  have wheels "${PLUGIN_LIBRARIES[*]}" && return
  say "downloading the libraries of Python plugins"
  rm -rf "${TOOLS:?}/wheels"
  local pip=("$TOOLS/python3.11/bin/python" -m pip -q --no-cache-dir --disable-pip-version-check)
  "${pip[@]}" wheel -w "$TOOLS/wheels" "${PLUGIN_LIBRARIES[@]}" >&2
  "${pip[@]}" wheel -w "$TOOLS/wheels" --no-deps cloudify-aws-plugin==3.1.7 >&2
  echo "${PLUGIN_LIBRARIES[*]}" >"$TOOLS/wheels/.pin"
}

up_plugins() {
  mkdir -p "$RUN/plugins"
  publish plugins LAB_PYTHON="$TOOLS/python3.11/bin/python" LAB_UV="$TOOLS/uv/bin" LAB_WHEELS="$TOOLS/wheels" \
    LAB_PLUGIN_CACHE="$RUN/plugins"
}
