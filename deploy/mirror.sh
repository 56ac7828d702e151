#!/bin/sh
# Makes TO a copy of birdfuse's bucket FROM: a backup, or, the other way round, a restore. Each is a folder or an
# rclone remote. The service may go on writing to FROM.
set -eu
from=${1:?usage: mirror.sh FROM TO} to=${2:?usage: mirror.sh FROM TO}

if [ -z "$(rclone lsf "$from/models/names")" ]; then
    echo "$from holds no birdfuse model, so $to is left as it is" >&2
    exit 1
fi
pass() { rclone "$1" "$from" "$to" --include "/{$2}/**" ${3:-}; }

# Marks of unfinished work are taken before and after the records: a spare one is harmless, and a missing one is not.
pass sync active,training/unfinished
pass sync catalogue,idempotency,models/names,datasets/names,training/runs --ignore-times
pass copy active,training/unfinished
# Content goes last, so that whatever a record speaks of is there. Tensors and plans are left out: jobs remake them.
pass sync jobs,models/files,datasets/content
