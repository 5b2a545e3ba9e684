#!/bin/bash
# Follows the docs' steps that need root, and undoes them. scripts/vm-test runs this as root in its
# virtual machine, in a copy of the checkout that has the .deb in build-package/.

# shellcheck source=scripts/setup.sh
. scripts/setup.sh
set -x
url=http://127.0.0.1:8080

clean_up() {
    systemctl disable --now mayfly || true
    journalctl --boot --unit mayfly --no-pager
    dpkg --purge mayfly
    echo '{}' >/etc/docker/daemon.json
    gpasswd --delete user docker
    rm -rf /etc/mayfly /var/{lib,log}/{,private/}mayfly
}
trap clean_up EXIT

# Each time is a new login, of a user who may use sudo.
as_user() {
    runuser -u user -- bash -euo pipefail -c "${1:?}"
}

property() { systemctl show --value --property "$1" mayfly; }

serves() {
    curl -sSf --retry 300 --retry-delay 1 --retry-all-errors -o /dev/null $url/healthz 2>/dev/null
    curl -sSf -H "Authorization: Bearer $token" $url/v1/run -d '{"code": "print(6 * 7)"}' |
        grep -F '"stdout":"42\n"'
}

# The real one has run outside, where there is a compiler.
echo 'echo build-package/*.deb' >scripts/package
as_user "$(example group)"
as_user "$(example deb)"
[ "$(property UnitFileState)" = disabled ]

as_user "$(example service)"
token=$(sed -n 's/^MAYFLY_TOKEN=//p' /etc/mayfly/serve.env)
serves
[ "$(curl -s -o /dev/null -w '%{http_code}' $url/v1/run -d '{"code": "1"}')" = 401 ]
status=/proc/$(property MainPID)/status
grep -P '^Uid:\t[1-9]' "$status"
grep -P '^CapBnd:\t0+$' "$status"

systemctl kill --signal KILL mayfly
serves
[ "$(property NRestarts)" = 1 ]

systemctl stop mayfly
[ "$(property Result) $(property ExecMainStatus)" = 'success 0' ]
[ "$(grep -c '"status":"ok"' /var/log/mayfly/audit.jsonl)" = 2 ]

example runsc >/etc/docker/daemon.json
as_user "$(example gvisor)" | tee /tmp/gvisor
grep -x 42 /tmp/gvisor
