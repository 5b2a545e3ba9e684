#!/bin/bash
# usage: service.sh DEB
#
# Follows docs/install.md to run the package's unit under systemd, and removes it again.
# scripts/vm-test runs this as root in its virtual machine, where the Python image is loaded.
set -euxo pipefail
export MAYFLY_IMAGE_SOURCE=packages
url=http://127.0.0.1:8080 token=$(openssl rand -hex 32)

clean_up() {
    systemctl disable --now mayfly || true
    journalctl --boot --unit mayfly --no-pager
    dpkg --purge mayfly
    rm -rf /etc/mayfly /var/{lib,log}/{,private/}mayfly
}
trap clean_up EXIT

property() { systemctl show --value --property "$1" mayfly; }

serves() {
    curl -sSf --retry 300 --retry-delay 1 --retry-all-errors -o /dev/null $url/healthz 2>/dev/null
    curl -sSf -H "Authorization: Bearer $token" $url/v1/run -d '{"code": "print(6 * 7)"}' |
        grep -F '"stdout":"42\n"'
}

no_container_is_left() {
    for _ in {1..60}; do
        [ -n "$(docker ps --all --quiet)" ] || return 0
        sleep 1
    done
    return 1
}

dpkg --install "$1"
[ "$(property UnitFileState)" = disabled ]
install -D -m 600 /dev/stdin /etc/mayfly/serve.env <<END
MAYFLY_TOKEN=$token
MAYFLY_OPTIONS=--listen 127.0.0.1:8080 --audit /var/log/mayfly/audit.jsonl
END
mayfly image build
systemctl enable --now mayfly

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
no_container_is_left
[ "$(grep -c '"status":"ok"' /var/log/mayfly/audit.jsonl)" = 2 ]
