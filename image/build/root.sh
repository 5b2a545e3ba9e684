#!/bin/sh
# Runs on the host. Writes a Debian root file system with the packages $1 to standard output.
# $2, if not empty, is an entry for dpkg's list of what is installed already.
# The release is the pinned base's, whichever one the host runs; only the mirrors are the host's.
set -eu
release=bookworm
keyring=/usr/share/keyrings/debian-archive-keyring.gpg

fail() {
    echo "E: $1" >&2
    exit 1
}

mirror() {
    # shellcheck disable=SC2016 # apt expands it
    apt-get indextargets --format '$(REPO_URI)' 'Origin: Debian' "Label: $1" | head -n 1
}

command -v mmdebstrap >/dev/null || fail "mmdebstrap is missing; install it with: apt install mmdebstrap"
main=$(mirror Debian)
security=$(mirror Debian-Security)
[ -n "$main" ] ||
    fail "apt knows no Debian mirror. On Debian, run apt-get update; elsewhere, name a mirror of Docker Hub in MAYFLY_REGISTRY, or docker load an image that was built on Debian"

# mmdebstrap's apt reads none of the host's settings.
eval "$(apt-config shell http_proxy Acquire::http::Proxy https_proxy Acquire::https::Proxy)"
export http_proxy https_proxy MAYFLY_PRESENT="${2:-}" TMPDIR="${TMPDIR:-/var/tmp}"

sources() {
    echo "deb [signed-by=$keyring] $main $release main"
    [ -z "$security" ] || echo "deb [signed-by=$keyring] $security $release-security main"
}

# sh has no pipefail, so a failure ends the process group, which mayfly made for this script.
assemble() {
    # shellcheck disable=SC2016 # the hook's own shell expands it
    mmdebstrap --variant=essential --format=tar --include="$1" \
        --dpkgopt=force-unsafe-io \
        --dpkgopt='path-exclude=/usr/share/man/*' \
        --dpkgopt='path-include=/usr/share/man/man[0-9]' \
        --dpkgopt='path-exclude=/usr/share/info/*' \
        --dpkgopt='path-exclude=/usr/share/locale/*' \
        --dpkgopt='path-exclude=/usr/share/doc/*' \
        --dpkgopt='path-include=/usr/share/doc/*/copyright' \
        --essential-hook='printf %s "$MAYFLY_PRESENT" >>"$1/var/lib/dpkg/status"' \
        --customize-hook='cd "$1" && rm -f etc/apt/sources.list etc/hostname etc/resolv.conf' \
        "$release" - - || kill 0
}

# A rootless engine cannot add device files to an image.
sources | assemble "${1:-base-files}" | mmtarfilter --path-exclude='/dev/*'
