# shellcheck shell=bash disable=SC2034
# Sourced by the other scripts: installs what is missing, builds, and finds an engine.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."

BUILD_PACKAGES=(gcc libc6-dev cmake ninja-build pkg-config
    libcurl4-openssl-dev libjson-c-dev libarchive-dev libssl-dev libhttp-parser-dev
    libmicrohttpd-dev libcjose-dev libjansson-dev)
# Images are assembled from Debian's packages where no registry answers.
RUN_PACKAGES=(ca-certificates mmdebstrap debian-archive-keyring uidmap)
TEST_PACKAGES=(apache2-utils busybox-static curl fish g++ gdb git groff-base iproute2 jq
    libcriterion-dev openssh-client openssl procps python3 python3-pip-whl python3-requests runsc
    strace zsh)
# Servers that the tests start for themselves, on loopback.
TEST_SERVERS=(docker-registry openssh-server)

CACHE=${XDG_CACHE_HOME:-$HOME/.cache}/mayfly-tools

say() { printf '==> %s\n' "$*" >&2; }
die() { printf '%s: %s\n' "$0" "$*" >&2 && exit 1; }
have() { command -v "$1" >/dev/null || [ -x "/usr/sbin/$1" ]; }

# Prints a script's opening comment.
usage() { sed -n '2,/^[^#]/s/^# \?//p' "scripts/${0##*/}"; }

# Prints the block of the docs that has this name after its language.
example() {
    sed -n "/^\`\`\`[a-z]* $1\$/,/^\`\`\`/{/^\`\`\`/!p}" docs/*.md | grep . || die "no example $1"
}

as_root() {
    if [ "$EUID" = 0 ]; then
        "$@"
    elif have sudo; then
        sudo "$@"
    else
        die "this needs root, and there is no sudo: $*"
    fi
}

# Shows a command's output only if it fails.
quietly() {
    local output
    output=$("$@" 2>&1) || { printf '%s\n' "$output" >&2 && return 1; }
}

missing_packages() {
    local installed package
    installed=$(dpkg-query -Wf '${db:Status-Status} ${Package}\n' "$@" 2>/dev/null || true)
    for package; do
        grep -qxF "installed $package" <<<"$installed" || echo "$package"
    done
}

apt_get() {
    quietly as_root env DEBIAN_FRONTEND=noninteractive NEEDRESTART_SUSPEND=1 \
        apt-get -o DPkg::Lock::Timeout=300 "$@"
}

install_packages() {
    if ! have apt-get; then
        say "No apt here, so assuming that you have the equivalents of: $*"
        return
    fi
    local missing
    mapfile -t missing < <(missing_packages "$@")
    [ ${#missing[@]} != 0 ] || return 0
    say "Installing with apt: ${missing[*]}"
    # One unreachable source should not stop an install from the others.
    apt_get update || true
    apt_get install -y --no-install-recommends --no-remove "${missing[@]}"
}

install_basics() {
    install_packages "${BUILD_PACKAGES[@]}" "${RUN_PACKAGES[@]}"
    # mayfly finds Debian's mirrors in apt's lists, which machine images often come without.
    if have apt-get && [ -z "$(apt-get indextargets)" ]; then
        say "Fetching apt's package lists"
        apt_get update || true
    fi
}

# Debian starts a server when it is installed, and at every boot. This does neither.
install_servers() (
    have apt-get || { install_packages "$@" && return; }
    mapfile -t missing < <(missing_packages "$@")
    [ ${#missing[@]} != 0 ] || return 0
    policy=/usr/sbin/policy-rc.d
    if [ ! -e $policy ]; then
        trap 'as_root rm -f /usr/sbin/policy-rc.d' EXIT
        printf '#!/bin/sh\nexit 101\n' | as_root tee $policy >/dev/null
        as_root chmod 755 $policy
    fi
    install_packages "${missing[@]}"
    mapfile -t units < <(dpkg -L "${missing[@]}" |
        sed -nE 's,.*/systemd/system/([^/@]+\.(service|socket|timer))$,\1,p')
    if [ ${#units[@]} != 0 ] && have systemctl; then
        quietly as_root systemctl disable "${units[@]}"
    fi
)

# Prints the path of a virtual environment that holds the packages of a requirements file.
python_tools() (
    set -e
    venv=$CACHE/$(sha256sum <"$1" | cut -c1-16)
    mkdir -p "$CACHE"
    exec 9>"$venv.lock"
    flock 9
    if [ ! -e "$venv/ready" ] || [ ! -x "$venv/bin/python" ]; then
        install_packages python3-venv
        say "Installing from PyPI into $venv: $(grep -v '^#' "$1" | xargs)"
        quietly python3 -m venv --clear "$venv"
        quietly "$venv/bin/pip" install -r "$1"
        touch "$venv/ready"
    fi
    echo "$venv"
)

# configure DIRECTORY [CMAKE-OPTION...]
configure() {
    CMAKE_GENERATOR=Ninja quietly cmake -S . -B "$1" -DCMAKE_BUILD_TYPE=Release "${@:2}"
}

# compile DIRECTORY TARGET...
compile() {
    say "Building in $1/"
    local output
    output=$(cmake --build "$1" --parallel "$(nproc)" --target "${@:2}" 2>&1) ||
        { printf '%s\n' "$output" >&2 && die "the build failed"; }
    grep -A4 'warning:' <<<"$output" >&2 || true
}

# mayfly itself is asked, since it knows where to look and says what is wrong.
engine_answers() { build/mayfly image list >/dev/null; }

wait_for_engine() {
    for _ in {1..150}; do
        engine_answers 2>/dev/null && return
        "$@" || return 1
        sleep 0.2
    done
    return 1
}

start_dockerd() {
    local log=/var/log/mayfly-dockerd.log
    say "Starting dockerd${*:+ $*}, with its log in $log"
    PATH=$PATH:/usr/sbin:/sbin setsid dockerd "$@" </dev/null >>$log 2>&1 &
    wait_for_engine test -d /proc/$!
}

# Needs build/mayfly. Leaves alone an engine that the user chose, or may not use.
ensure_engine() {
    engine_answers 2>/dev/null && return
    local socket=/var/run/docker.sock
    if [ "${DOCKER_HOST:-unix://$socket}" = unix://$socket ] && [ -z "${DOCKER_CONTEXT:-}" ] &&
        { [ ! -S $socket ] || [ -w $socket ]; }; then
        have dockerd || install_packages docker.io
        if [ -d /run/systemd/system ]; then
            say "Starting the docker service"
            as_root systemctl start docker
        elif [ "$EUID" = 0 ] && ! engine_answers 2>/dev/null; then
            # Inside a container the firewall may be out of reach, and jobs need no network.
            start_dockerd || start_dockerd --iptables=false --ip-masq=false || true
        fi
    fi
    engine_answers || die "no Docker engine answers"
}
