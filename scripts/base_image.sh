#!/usr/bin/env bash
# Make a base image for servers/deploy/Dockerfile on a machine that reaches no image registry.
# Needs Debian, root, uv, debootstrap, podman and runc. Prints the settings that make the workbook use it:
#
#   settings=$(bash scripts/base_image.sh) && eval "$settings"
set -euo pipefail

suite=$(. /etc/os-release && echo "$VERSION_CODENAME")
# Debian's own Python is too old, so the image gets a copy of the one that runs the course.
python=$(uv run --no-sync python -c 'import sys; print(sys.base_prefix)')
tag=$suite-$(uv run --no-sync python -c 'import platform; print(platform.python_version())')
image=localhost/workbook-base:$tag
cache=${XDG_CACHE_HOME:-$HOME/.cache}/mcp-a2a-workbook
archive=$cache/base-$tag.tar
trusted=/etc/ssl/certs/ca-certificates.crt
mkdir -p "$cache"

if [ ! -f "$archive" ]; then
    root=$(mktemp -d)
    trap 'rm -rf --one-file-system "$root"' EXIT
    chmod 755 "$root"
    debootstrap --variant=minbase --include=python3-venv,ca-certificates "$suite" "$root" >&2
    rm -rf "$root"/var/cache/apt/archives/*.deb "$root"/var/lib/apt/lists/*
    if [ "$python" != /usr ]; then
        tar -C "$python" --exclude=site-packages --exclude=test -c bin lib | tar -C "$root/usr/local" -x
        ldconfig -r "$root"
    fi
    cp "$trusted" "$root$trusted"  # pip must trust what this machine does, such as a package cache
    tar -C "$root" -cf "$archive.partial" .
    mv "$archive.partial" "$archive"
fi

# The default limits are higher than a sandboxed CI machine may grant.
cat > "$cache/containers.conf" <<CONF
[containers]
default_ulimits = ["nofile=1024:1024", "nproc=1024:1024"]
[engine]
runtime = "runc"
CONF
export CONTAINERS_CONF=$cache/containers.conf
podman image exists "$image" ||
    podman import --quiet --change "ENV PIP_CERT=$trusted" "$archive" "$image" >&2

printf 'export %s=%q\n' CONTAINERS_CONF "$CONTAINERS_CONF" WORKBOOK_ENGINE podman \
    WORKBOOK_BUILD_OPTIONS "--build-arg BASE=$image --pull=never --network=host"
