#!/bin/sh
# Stands in for Gramine's SGX loader. sgx.rs answers at the other end of the pipes.
set -eu
export PATH=/usr/bin:/bin
machine="${0%/bin/*}"
[ "$1" != --version ] || exec cat "$machine/version"

files="$machine/$$"
measurement="$(sha256sum <"$1.manifest.sgx" | head -c 64)"
mkdir -p "$files/keys"
printf dcap >"$files/attestation_type"
cat "$machine/chip" "$1.manifest.sgx" | sha256sum | head -c 16 >"$files/keys/_sgx_mrenclave"
sha256sum <"$machine/chip" | head -c 16 >"$files/keys/_sgx_mrsigner"
mkfifo "$files/user_report_data" "$files/quote"
echo "$measurement $files" >"$machine/loaded"
exec "./$1" "$files"
