# shellcheck shell=bash
# moto, a simulator of AWS.

MOTO_VERSION=5.2.7

tools_aws() {
  have moto "$MOTO_VERSION" && return
  conda_tool python "python=3.12 pip"
  say "installing moto $MOTO_VERSION"
  rm -rf "${TOOLS:?}/moto"
  "$TOOLS/python/bin/python" -m venv "$TOOLS/moto"
  "$TOOLS/moto/bin/pip" install -q --no-cache-dir --no-compile --disable-pip-version-check "moto[server]==$MOTO_VERSION" >&2
  echo "$MOTO_VERSION" >"$TOOLS/moto/.pin"
}

up_aws() {
  local port
  port=$(free_ports 1)
  mkdir -p "$RUN/aws"
  spawn moto env -i -C "$RUN/aws" HOME="$RUN/aws" TMPDIR="$RUN/aws" AWS_EC2_METADATA_DISABLED=true \
    "$TOOLS/moto/bin/moto_server" -H 127.0.0.1 -p "$port"
  await moto http_ok "http://127.0.0.1:$port/moto-api/data.json"
  publish aws LAB_BOTO_PYTHON="$TOOLS/moto/bin/python" AWS_ENDPOINT_URL="http://127.0.0.1:$port" \
    AWS_ACCESS_KEY_ID=testing AWS_SECRET_ACCESS_KEY=testing \
    AWS_REGION=us-east-1 AWS_DEFAULT_REGION=us-east-1 AWS_CONFIG_FILE=/dev/null AWS_SHARED_CREDENTIALS_FILE=/dev/null
  echo 'unset AWS_PROFILE AWS_SESSION_TOKEN' >>"$RUN/env/aws"
}
