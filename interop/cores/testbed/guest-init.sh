#!/bin/sh
# Process 1 of the user-mode-linux guest. Runs the file "job" beside it, records the exit status
# in "status", and powers off.
set -eu
export PATH=/usr/sbin:/usr/bin:/sbin:/bin
exchange=$(dirname "$0")

mount -t proc proc /proc
trap 'sync; echo o >/proc/sysrq-trigger; sleep 10' EXIT
mount -t sysfs sysfs /sys
mkdir -p /dev/shm /tmp/UERANSIM.proc-table
mount -t tmpfs tmpfs /dev/shm
# UERANSIM lists its processes here, and a guest's process ids mean nothing to the host.
mount -t tmpfs tmpfs /tmp/UERANSIM.proc-table

# Debian keeps the guest's modules where modprobe does not look. SCTP asks for hmac at run time.
mkdir -p /dev/shm/root/lib
ln -s /usr/lib/uml/modules /dev/shm/root/lib/modules
modprobe --dirname /dev/shm/root --all hmac sctp
ip link set lo up

status=0
TMPDIR=/dev/shm sh "$exchange/job" || status=$?
echo "$status" >"$exchange/status"
