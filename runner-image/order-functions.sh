#!/bin/sh
# Links nigari with its small functions side by side. rustc calls this in place of cc, and would expect another kind of
# linker from a name such as `link`.
#
# The compiler keeps one copy of equal small functions, wherever it met the first. The kernel maps 64 KiB around each
# page that is touched, so a call of a few bytes would keep the command line's or the runner's code in the controller's
# memory. Together, small functions take about 4 MB less.
set -eu

# Only LLD takes an order. It is rustc's linker on x86-64.
case " $* " in
  *" -fuse-ld=lld "*) ;;
  *) exec cc "$@" ;;
esac

order=$(mktemp)
trap 'rm -f "$order"' EXIT
for argument in "$@"; do
  case $argument in
    *.rcgu.o) nm --print-size --radix=d --no-sort --defined-only "$argument" ;;
  esac
done | awk '$3 ~ /^[tT]$/ && $2 + 0 <= 512 { print $4 }' >"$order"
cc "$@" "-Wl,--symbol-ordering-file=$order,--no-warn-symbol-ordering"
