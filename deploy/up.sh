#!/bin/sh
# Makes the secrets, builds and starts the Compose deployment, and publishes the starter model. Safe to run again.
# Arguments go to `docker compose`, as in: deploy/up.sh --profile trainer
set -eu
cd "$(dirname "$0")/.."

sh deploy/secrets.sh .env
docker compose "$@" up --build --remove-orphans --wait

cat <<END
birdfuse is up. From this folder:

  export BIRDFUSE_URL=http://$(docker compose "$@" port api 8000)
  export BIRDFUSE_TOKEN=\$(sed -n s/^API_TOKEN=//p .env)
  birdfuse submit FOLDER --wait --out results
END
