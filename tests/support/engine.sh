#!/bin/bash
# Keeps the private engine of engine.c: engine.sh SCRATCH. Runs each NUL-terminated script from
# standard input and prints its exit code. At end of file all that was started ends.
#
# With MAYFLY_TEST_SYSTEMD=--system or --user, that systemd makes the engine's cgroups.
set -uo pipefail
export PATH=$PATH:/usr/sbin:/sbin
SCRATCH=$1
SYSTEMD=${MAYFLY_TEST_SYSTEMD:-}
# To systemd, a dash means nesting.
CGROUP=mayflytest${SCRATCH##*-}${SYSTEMD:+.slice}
DATA=/run/docker
export DOCKER_HOST=unix://$SCRATCH/docker.sock

if [ $# = 1 ] && [ -n "$SYSTEMD" ]; then
    # systemd is given process ids, so a slice takes the place of their namespace.
    systemd-run "$SYSTEMD" --quiet --scope --slice "$CGROUP" unshare --mount --net bash "$0" "$1" in
    systemctl "$SYSTEMD" kill --signal KILL "$CGROUP" 2>/dev/null
    systemctl "$SYSTEMD" stop "$CGROUP"
    exit
elif [ $# = 1 ]; then
    unshare --pid --fork --kill-child --mount-proc --net bash "$0" "$1" in
    shopt -s nullglob
    for group in /sys/fs/cgroup/{,*/}"$CGROUP"; do
        [ ! -d "$group" ] || find "$group" -depth -type d -delete
    done
    exit
fi

# await COMMAND...: until it succeeds, so long as the last background process runs.
await() {
    until "$@" >/dev/null 2>&1; do
        kill -0 $! || return 1
        sleep 0.05
    done
}

start() {
    local driver=cgroupfs parent=/$CGROUP
    [ -z "$SYSTEMD" ] || driver=systemd parent=$CGROUP
    rm -f $DATA/pid
    # With no bridge, dockerd deletes docker0, but in this namespace there is none.
    dockerd --config-file $DATA/daemon.json --data-root $DATA/data --exec-root $DATA/exec \
        --pidfile $DATA/pid -H "$DOCKER_HOST" --bridge=none --iptables=false --ip-masq=false \
        --exec-opt native.cgroupdriver=$driver --cgroup-parent "$parent" \
        "${ARGUMENTS[@]}" >>engine.log 2>&1 &
    DOCKERD=$!
    await curl -sf --unix-socket "$SCRATCH/docker.sock" http://localhost/_ping ||
        { tail -n 5 engine.log && return 1; }
}

# signal NAME, and wait for the end.
end() {
    [ -n "$DOCKERD" ] || return 0
    kill -"$1" "$DOCKERD" && kill -CONT "$DOCKERD"
    wait "$DOCKERD"
    DOCKERD=
}

no_job_runs() {
    local pid
    for pid in $(pgrep -U 10001 --runstates R,S,D,T); do
        ! grep -qF "/$CGROUP/" "/proc/$pid/cgroup" || return
    done
}

load() {
    docker -H "$SHARED_DOCKER_HOST" save "$@" | docker load
}

# load_cached FOLDER IMAGE...: loading costs seconds, so the store that it leaves in an empty engine
# is kept in FOLDER, and copied in the next time.
load_cached() {
    local cache=$1 store=$DATA/data key
    shift
    if [ ! -d $store/overlay2 ] || [ -n "$(docker images -aq)" ]; then
        load "$@"
        return
    fi
    key=$(docker -H "$SHARED_DOCKER_HOST" image inspect -f '{{.Id}} {{.RepoTags}}' "$@") &&
        mkdir -p "$cache" && flock 9 || return
    if [ "$(cat "$cache/key")" = "$key" ]; then
        flock -s 9
        end TERM
        cp -a "$cache"/{image,overlay2} $store && start 9>&-
    else
        rm -rf "${cache:?}"/{key,image,overlay2}
        load "$@" && cp -a $store/{image,overlay2} "$cache" && echo "$key" >"$cache/key"
    fi
} 9>"$1.lock"

ARGUMENTS=()
DOCKERD=
cd "$SCRATCH" || exit
ip link set lo up
# A dockerd adopts the containerd, the shims and the plugins that it finds here.
for folder in /run/containerd $DATA; do
    mkdir -p "$folder" && mount -t tmpfs -o mode=711 tmpfs "$folder" || exit
done
echo '{}' >$DATA/daemon.json
while IFS= read -rd '' script; do
    eval "$script" </dev/null >engine.out 2>&1
    echo $?
done
