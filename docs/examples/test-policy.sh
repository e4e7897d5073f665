#!/usr/bin/env bash
# Tests a policy with real pushes, through a gateway and a stand-in for GitHub on loopback.
# Usage: test-policy.sh [POLICY]. Needs vaubaan, git and jq.
set -euo pipefail
policy=${1:-$(dirname "$0")/policy.toml}
work=$(mktemp -d)
export GIT_CONFIG_GLOBAL=/dev/null no_proxy=127.0.0.1

# The demo prints one line once it is ready. SIGTERM stops it and removes its files.
mkfifo "$work/ready"
vaubaan demo --json --policy "$policy" >"$work/ready" &
demo=$!
trap 'kill "$demo" 2>/dev/null || true; wait; rm -rf "$work"' EXIT
read -r ready <"$work/ready"
field() { jq -er ".$1" <<<"$ready"; }
VAUBAAN_URL=$(field url) VAUBAAN_TOKEN=$(field admin_token)
export VAUBAAN_URL VAUBAAN_TOKEN

git clone -q -c user.name=agent -c user.email=agent@example.com "$(field clone_url)" "$work/app"
cd "$work/app"

# push BRANCH FILE: pushes a new branch that adds FILE, and keeps the gateway's record of the push.
push() {
    git switch -q --no-track -c "$1" origin/main
    mkdir -p "$(dirname "$2")" && echo change >"$2" && git add "$2" && git commit -q -m "Add $2"
    git push -q origin "$1" || true
    record=$(vaubaan push list --limit 1 --json | jq '.[0]')
}
verdict() { jq -r '[.code // .state, .findings[].rule] | join(" ")' <<<"$record"; }
upstream() { git ls-remote "$(field github_clone_url)" "refs/heads/$1" | cut -f1 || echo unreachable; }
# expect WHAT ACTUAL WANTED
expect() {
    [ "$2" = "$3" ] || { echo "FAILED  $1: got '$2', wanted '$3'" >&2; exit 1; }
    echo "ok      $1"
}

push agent/feature src/feature.py
expect "source code lands" "$(verdict)" landed
expect "upstream has it" "$(upstream agent/feature)" "$(git rev-parse HEAD)"

push agent/index db/migrations/0042.sql
expect "a migration is held" "$(verdict)" "held migrations"
expect "upstream lacks it" "$(upstream agent/index)" ""
id=$(jq -r .id <<<"$record")
vaubaan push approve "$id"
vaubaan push wait "$id" --timeout 1m
expect "upstream has it after approval" "$(upstream agent/index)" "$(git rev-parse HEAD)"

push agent/scale deploy/production/app.yml
expect "a change to production is denied" "$(verdict)" "denied production"
expect "upstream lacks it" "$(upstream agent/scale)" ""
