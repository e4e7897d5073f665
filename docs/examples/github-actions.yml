# Runs an agent on each issue that gets the label `agent`, with no stored secret. See ../workloads.md.
#
# The agent runs in a container that shares no file, socket or process with the runner, and gets
# only the variables named with --env. A process on the runner itself could read the job's tokens
# from other processes, whatever was unset for it.
name: Agent

on:
  issues:
    types: [labeled]

permissions: {}

concurrency:
  group: agent-${{ github.event.issue.number }}-${{ github.event.label.name }}
  cancel-in-progress: true

jobs:
  agent:
    name: Work on the issue
    if: github.event.label.name == 'agent'
    runs-on: ubuntu-latest
    timeout-minutes: 60
    permissions:
      id-token: write # For the OIDC token. GITHUB_TOKEN may write nothing, and nothing is checked out.
    env:
      VAUBAAN_URL: https://git.example.com
      # Your image, with vaubaan, git and `run-agent`, which starts your agent. Pin it by its digest.
      IMAGE: registry.example.com/agent:1
      # Only the number. The agent reads the issue through the gateway, so its text meets no shell.
      ISSUE: ${{ github.event.issue.number }}
    steps:
      - name: Exchange the job's token for a mission
        id: mission
        run: |
          created=$(docker run --rm --env VAUBAAN_URL \
            --env ACTIONS_ID_TOKEN_REQUEST_URL --env ACTIONS_ID_TOKEN_REQUEST_TOKEN \
            "$IMAGE" vaubaan key exchange agents --label "issue=$ISSUE" --json)
          key=$(jq -r .key <<<"$created")
          echo "::add-mask::$key"
          echo "key=$key" >>"$GITHUB_OUTPUT"
          echo "name=$(jq -r .name <<<"$created")" >>"$GITHUB_OUTPUT"

      - name: Run the agent
        env:
          VAUBAAN_KEY: ${{ steps.mission.outputs.key }}
        run: |
          # The runner must not take what the agent prints for workflow commands.
          resume=$(od -An -N16 -tx1 /dev/urandom | tr -d ' ')
          echo "::stop-commands::$resume"
          trap 'printf "\n::%s::\n" "$resume"' EXIT
          docker run --rm --interactive --user 1000:1000 --cap-drop ALL --security-opt no-new-privileges \
            --env VAUBAAN_URL --env VAUBAAN_KEY --env GITHUB_REPOSITORY --env ISSUE \
            "$IMAGE" sh -e 2>&1 <<'AGENT'
          HOME=$(mktemp -d) && export HOME && cd
          vaubaan setup --apply
          git clone "$VAUBAAN_URL/git/$GITHUB_REPOSITORY.git" work && cd work
          vaubaan setup --apply
          exec run-agent "Read issue $ISSUE of $GITHUB_REPOSITORY with get_issue, fix it, and open a pull request."
          AGENT

      - name: Finish the mission
        if: always() && steps.mission.outcome == 'success'
        env:
          VAUBAAN_KEY: ${{ steps.mission.outputs.key }}
          MISSION: ${{ steps.mission.outputs.name }}
        run: |
          docker run --rm --env VAUBAAN_URL --env VAUBAAN_KEY "$IMAGE" vaubaan mission finish "$MISSION"
