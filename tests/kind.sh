#!/usr/bin/env bash
# Runs the specs on a new kind cluster, and deletes it. `make e2e-kind` builds what
# this needs, and calls it in the repository's root:
#
#   tests/kind.sh KIND IMAGE NODE_IMAGE [FLAGS OF THE SPECS]
#
# An empty NODE_IMAGE is kind's own.
set -euo pipefail
kind=$1 image=$2 node_image=$3
shift 3

logs=bin/e2e-logs
# The cluster has a name and a kubeconfig of its own, so no other is changed or deleted.
dir=$(mktemp -d)
name=segue-e2e-$$-$RANDOM
kubeconfig=$dir/kubeconfig
created=false

finish() {
  local status=$?
  trap - EXIT
  if $created; then
    if ((status != 0)); then
      "$kind" export logs --name "$name" "$logs" || true
    fi
    "$kind" delete cluster --name "$name" --kubeconfig "$kubeconfig" || status=1
  fi
  rm -rf "$dir"
  exit "$status"
}
trap finish EXIT
trap 'exit 130' INT TERM

# This fails, before anything is made, if no container engine runs.
clusters=$("$kind" get clusters)
if grep -qx "$name" <<<"$clusters"; then
  echo "There is a kind cluster named $name already: run this again." >&2
  exit 1
fi
created=true
"$kind" create cluster --name "$name" --kubeconfig "$kubeconfig" --image "$node_image" --wait 5m --retain
"$kind" load image-archive --name "$name" bin/segue-image.tar
bin/segue install --kubeconfig "$kubeconfig" --image "$image"
go test ./tests -v -count=1 -cluster-kubeconfig="$kubeconfig" "$@"
