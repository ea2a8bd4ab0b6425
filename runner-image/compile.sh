#!/bin/sh
# Compiles a static nigari for Linux. Usage: compile.sh amd64|arm64 PROFILE DESTINATION
set -eu
architecture=$1 profile=$2 destination=$3

case $architecture in
  amd64) processor=x86_64 ;;
  arm64) processor=aarch64 ;;
  *) echo "nigari is built for amd64 and arm64, not for '$architecture'" >&2 && exit 1 ;;
esac

target='' linker=$PWD/runner-image/order-functions.sh
if [ "$processor" != "$(uname -m)" ]; then
  target=$processor-unknown-linux-gnu
  apt-get update
  apt-get install --yes --no-install-recommends "crossbuild-essential-$architecture"
  rustup target add "$target"
  linker=$processor-linux-gnu-gcc
  export TARGET_CC="$linker"
fi

# In RUSTFLAGS, crt-static would also reach procedural macros, which cannot be static. Packed relocations take less
# memory, and need glibc 2.36.
cargo rustc --locked --package nigari --bin nigari --profile "$profile" ${target:+--target "$target"} \
  -- -C target-feature=+crt-static -C link-arg=-Wl,-z,pack-relative-relocs -C "linker=$linker"

[ "$profile" != dev ] || profile=debug
cp "target/$target/$profile/nigari" "$destination"
