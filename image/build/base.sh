#!/bin/sh
# Turns a Debian root into a runtime's base. It finds beside it the packages still to install and
# the manifest's steps. Lines that start with "I: " are shown as progress.
set -eu
cd /opt/mayfly/build
export LANG=C.UTF-8 HOME=/tmp DEBIAN_FRONTEND=noninteractive

if [ -s packages ]; then
    echo "I: installing $(cat packages)"
    mkdir -p /usr/share/man/man1
    apt-get -q update --error-on=any
    xargs apt-get -q install -y --no-install-recommends -o Dpkg::Options::=--force-unsafe-io <packages
fi
dpkg-query -W >/opt/mayfly/packages.txt

echo 'sandbox:x:10001:10001:sandbox:/tmp:/bin/sh' >>/etc/passwd
echo 'sandbox:x:10001:' >>/etc/group

for step in step-*; do
    [ ! -e "$step" ] || (cd /tmp && sh -eu "/opt/mayfly/build/$step")
done

# /var/lib/dpkg/status stays, for vulnerability scanners.
cd /
rm -rf /usr/bin/apt /usr/bin/apt-* /usr/lib/apt /etc/apt /var/lib/apt /usr/bin/dpkg* /usr/sbin/dpkg* \
    /var/lib/dpkg/info /usr/bin/openssl /usr/bin/logger /var/cache/* /var/log/* /opt/mayfly/build
find /tmp -mindepth 1 -delete
find / -xdev -type f -perm /6000 -exec chmod ug-s {} +
