#!/bin/sh
# Adds to FILE each secret that it lacks. Those that it holds never change.
set -eu
file=${1:?usage: secrets.sh FILE}

random() { od -An -N24 -tx1 /dev/urandom | tr -d ' \n'; }
add() { grep -q "^$1=" "$file" || echo "$1=$2" >>"$file"; }

umask 077
touch "$file"
chmod 600 "$file"
[ -z "$(tail -c 1 "$file")" ] || echo >>"$file"
add API_TOKEN "$(random)"
add OTHER_API_TOKENS ""
add REDIS_PASSWORD "$(random)"
add REDIS_URL "redis://:$(sed -n 's/^REDIS_PASSWORD=//p' "$file")@redis:6379/0"
add STORE_ACCESS_KEY birdfuse
add STORE_SECRET_KEY "$(random)"
