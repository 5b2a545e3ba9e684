# shellcheck shell=bash
# Sourced by vm-test, after setup.sh: makes and boots a virtual machine with Debian 13.

VM=$CACHE/vm
PORT=${MAYFLY_VM_PORT:-22013}
# The guest has no network, so it comes with all that engines, the package and the tests need.
GUEST_PACKAGES=(systemd-sysv udev dbus-user-session libpam-systemd linux-image-cloud-amd64 apparmor
    openssh-server iproute2 sudo docker.io docker-cli podman rootlesskit slirp4netns runsc
    "${RUN_PACKAGES[@]}" libjson-c5 libarchive13t64 libhttp-parser2.9 libmicrohttpd12t64 libcjose0
    apache2-utils busybox-static curl docker-registry jq libcriterion3 openssl procps strace)

make_disk() {
    say "Making the virtual machine in $VM"
    local root=$VM/root
    as_root rm -rf --one-file-system "$VM"
    mkdir -p "$VM"
    ssh-keygen -qt ed25519 -N '' -f "$VM/key"
    # Unpacked and not installed, so that it conflicts with no QEMU package of this machine's.
    quietly as_root mmdebstrap --variant=extract --include=qemu-system-x86 trixie "$VM/qemu"
    quietly as_root mmdebstrap --variant=apt --include="${GUEST_PACKAGES[*]}" trixie "$root"
    as_root install -Dm644 "$VM/key.pub" "$root/root/.ssh/authorized_keys"
    quietly as_root chroot "$root" sh -e <<'END'
printf '[Match]\nName=e*\n[Network]\nDHCP=ipv4\n' >/etc/systemd/network/wired.network
echo '/dev/vda / ext4 defaults 0 0' >/etc/fstab
echo guest >/etc/hostname
echo '127.0.0.1 localhost guest' >/etc/hosts
useradd --create-home --uid 1000 user
echo 'user ALL=NOPASSWD: ALL' >/etc/sudoers.d/user
systemctl enable systemd-networkd
systemctl disable docker.service containerd.service docker-registry.service
systemctl mask systemd-networkd-wait-online.service apt-daily.timer fstrim.timer
END
    as_root cat "$root"/boot/vmlinuz-* >"$VM/kernel"
    as_root cat "$root"/boot/initrd.img-* >"$VM/initrd"
    truncate -s 40G "$VM/disk.new"
    quietly as_root mkfs.ext4 -qFd "$root" "$VM/disk.new"
    as_root rm -rf --one-file-system "$root"
    mv "$VM/disk.new" "$VM/disk"
    echo "${GUEST_PACKAGES[*]}" >"$VM/packages"
}

guest() {
    ssh -F /dev/null -i "$VM/key" -p "$PORT" -o BatchMode=yes -o LogLevel=error \
        -o StrictHostKeyChecking=accept-new -o UserKnownHostsFile="$VM/key.known" \
        -o ControlPath="$work/ssh" root@127.0.0.1 "$@"
}

shut_down() {
    guest systemctl poweroff 2>/dev/null || kill "$qemu"
    wait "$qemu" || true
    rm -rf "$work"
}

# Makes $work, a folder that lasts as long as the machine runs.
boot() {
    install_packages mmdebstrap openssh-client e2fsprogs
    [ "$(cat "$VM/packages" 2>/dev/null)" = "${GUEST_PACKAGES[*]}" ] || make_disk
    local machine=(-accel tcg -cpu Nehalem) usr=$VM/qemu/usr
    local kernel='root=/dev/vda rw console=ttyS0 systemd.default_timeout_start_sec=900'
    # These halve the cost of starting a program under emulation.
    kernel+=' mitigations=off norandmaps init_on_alloc=0'
    if grep -qwE 'vmx|svm' /proc/cpuinfo && [ -w /dev/kvm ]; then
        machine=(-accel kvm -cpu host)
    fi
    say "Booting with ${machine[1]}; the console is in $VM/console.log"
    work=$(mktemp -d)
    # restrict=on: the guest can reach nothing, and is reached only through ssh on loopback.
    "$usr/lib64/ld-linux-x86-64.so.2" --library-path "$usr/lib/x86_64-linux-gnu" \
        "$usr/bin/qemu-system-x86_64" -L "$usr/share/qemu" -L "$usr/share/seabios" \
        "${machine[@]}" -smp 2 -m 5G -nodefaults -display none -no-reboot \
        -serial "file:$VM/console.log" -kernel "$VM/kernel" -initrd "$VM/initrd" -append "$kernel" \
        -drive "file=$VM/disk,format=raw,if=virtio,cache=unsafe" -device virtio-rng-pci \
        -netdev "user,id=net,restrict=on,hostfwd=tcp:127.0.0.1:$PORT-:22" \
        -device virtio-net-pci,netdev=net,romfile= &
    qemu=$!
    trap shut_down EXIT
    local deadline=$((SECONDS + 1200))
    until guest -MNf -o ConnectTimeout=60 2>/dev/null; do
        kill -0 $qemu || die "QEMU has ended"
        [ $SECONDS -lt $deadline ] || die "the virtual machine did not come up"
        sleep 3
    done
}
