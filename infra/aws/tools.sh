# shellcheck shell=bash
# Sourced from the repository's root. Installs the pinned AWS tools once for each user, puts them
# on PATH, and keeps them away from any real AWS account.

cache=${XDG_CACHE_HOME:-$HOME/.cache}/penstock
tools=$cache/aws-tools-$(cksum <infra/aws/requirements.txt | cut -d' ' -f1)
if [[ ! -e $tools/installed ]]; then
    echo "Installing SAM, cargo-lambda and moto in $tools" >&2
    python3 -m venv --clear "$tools"
    "$tools/bin/pip" install --quiet --disable-pip-version-check uv==0.13.15
    "$tools/bin/uv" pip install --quiet --python "$tools/bin/python" -r infra/aws/requirements.txt
    touch "$tools/installed"
fi
export PATH=$tools/bin:$PATH

# `sam local` would let these override the template.
unset "${!AWS_@}" "${!DATABASE_@}" "${!EMBEDDINGS_@}" TYPESENSE_CA_BUNDLE PENSTOCK_PUBLIC_URL
export AWS_ACCESS_KEY_ID=local AWS_SECRET_ACCESS_KEY=local AWS_EC2_METADATA_DISABLED=true
export AWS_REGION=us-east-1 AWS_DEFAULT_REGION=us-east-1
export AWS_CONFIG_FILE=/dev/null AWS_SHARED_CREDENTIALS_FILE=/dev/null
# The default endpoint is a port where nothing listens. Whatever needs AWS is pointed at moto.
export AWS_ENDPOINT_URL=http://127.0.0.1:9

# SAM asks PyPI for its newest version unless it has done so this week.
export SAM_CLI_TELEMETRY=0 __SAM_CLI_APP_DIR=$tools/sam
mkdir -p "$__SAM_CLI_APP_DIR"
echo "{\"lastVersionCheck\": $(date +%s)}" >"$__SAM_CLI_APP_DIR/metadata.json"

# `penstock dev` provides PostgreSQL and Typesense. Built as the tests build it, to share their work.
build_penstock() {
    cargo build --quiet --locked --workspace --bin penstock
    export PENSTOCK_BIN=${CARGO_TARGET_DIR:-$PWD/target}/debug/penstock
}

# Runs a release build. Dependencies are most of one, so they are kept where every checkout finds them.
in_shared_target() (
    export CARGO_TARGET_DIR=$cache/aws-target
    # cargo-lambda would build for Haswell, which suits Lambda but not every machine.
    export RUSTFLAGS="-C target-cpu=x86-64-v2"
    exec 9>"$cache/aws-target.lock"
    flock 9
    # Cargo compares file times, and would mistake another checkout's crates for this one's.
    if [[ $(cat "$cache/aws-target.source" 2>/dev/null) != "$PWD" ]]; then
        cargo clean --quiet --workspace --release --target x86_64-unknown-linux-gnu
        echo "$PWD" >"$cache/aws-target.source"
    fi
    "$@"
)
