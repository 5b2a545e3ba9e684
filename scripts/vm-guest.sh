#!/usr/bin/env bash
# What vm-test does as root inside its machine: vm-guest.sh FUNCTION ARGUMENT...

# shellcheck source=scripts/setup.sh
. "$(dirname "$0")/setup.sh"
ROOTLESS=/usr/share/docker.io/contrib/dockerd-rootless.sh
AS_USER=(runuser -u user -- env XDG_RUNTIME_DIR=/run/user/1000
    DBUS_SESSION_BUS_ADDRESS=unix:path=/run/user/1000/bus)

# Stops the last engine, starts this one and prints its socket.
start_engine() {
    local socket=/run/docker.sock change='' driver=systemd
    systemctl --no-warn stop docker.service user@1000.service
    # The checkout may be in there.
    chmod o+x /root
    # Owners differ between engines.
    rm -rf build/tests/store*
    case $1 in
    system | service) echo '{}' >/etc/docker/daemon.json ;;&
    containerd) echo '{"data-root": "/var/lib/docker-snapshots",
        "features": {"containerd-snapshotter": true}}' >/etc/docker/daemon.json ;;&
    system | service | containerd) systemctl start docker.service ;;
    no-cgroups) driver=cgroupfs ;;&
    no-cpu) change='s/^Delegate=cpu/Delegate=\nDelegate=/' ;;&
    rootless | no-cgroups | no-cpu)
        example delegate | sed "$change" |
            install -Dm644 /dev/stdin /etc/systemd/system/user@.service.d/delegate.conf
        systemctl daemon-reload
        systemctl start user@1000.service
        "${AS_USER[@]}" systemd-run --quiet --user -p Delegate=yes -p Type=notify \
            -p NotifyAccess=all -p TimeoutStartSec=900 -E PATH=/usr/sbin:/usr/bin \
            $ROOTLESS --exec-opt native.cgroupdriver=$driver
        socket=/run/user/1000/docker.sock
        ;;
    podman)
        systemctl start podman.socket
        socket=/run/podman/podman.sock
        ;;
    *) die "there is no engine $1" ;;
    esac
    echo $socket
}

# run_tests ENGINE PROGRAM: each test that standard input names.
run_tests() {
    local owner=root as=(env MAYFLY_TEST_SYSTEMD=--system)
    if [ "$1" = rootless ]; then
        # The tests take dockerd's place in its namespaces, where sshd needs files of its own.
        owner=user
        # gVisor cannot make its cgroup without root, so there mayfly runs nothing in it.
        exec < <(grep -v gvisor)
        as=("${AS_USER[@]}" MAYFLY_TEST_SYSTEMD=--user DOCKER_HOST=unix:///run/user/1000/docker.sock
            DOCKERD_ROOTLESS_ROOTLESSKIT_STATE_DIR=/run/user/1000/tests DOCKERD=sh "$ROOTLESS"
            -c 'rm -f /run/sshd /etc/shadow; echo "root:*:::::::" >/etc/shadow; exec "$@"' sh)
    fi
    mkdir -p cache
    chown $owner: build/tests
    chown -R $owner: cache
    # The rootless script traces itself.
    XDG_CACHE_HOME=$PWD/cache "${as[@]}" xargs -rn 1 -P 2 bash "$0" run_test "$2" 2>/var/log/tests.log
}

run_test() {
    local output
    exec 2>&1
    output=$("$1" --filter "$2" 2>&1) || die "$2 failed: $output"
    [[ $output == *'Tested: 1 | Passing: 1 '* ]] || die "$2 did not run: $output"
    say "$2 passed in $SECONDS s"
}

"$@"
