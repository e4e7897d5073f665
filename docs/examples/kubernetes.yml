# Runs an agent as a Job, with no stored secret. See ../workloads.md.
# Only the init container sees the service account's token, and the agent gets only its mission's key.
apiVersion: batch/v1
kind: Job
metadata:
  name: upgrade-dependencies
  namespace: agents
spec:
  backoffLimit: 0
  activeDeadlineSeconds: 7200
  template:
    spec:
      serviceAccountName: agent
      automountServiceAccountToken: false
      restartPolicy: Never
      initContainers:
        - name: exchange
          # Your image, with vaubaan, git, jq and `run-agent`, which starts your agent.
          image: registry.example.com/agent:1
          env:
            - { name: VAUBAAN_URL, value: "https://git.example.com" }
          command:
            - sh
            - -ec
            - vaubaan key exchange cluster --repo acme/app --token-file /token/jwt --json >/mission/created.json
          volumeMounts:
            - { name: token, mountPath: /token, readOnly: true }
            - { name: mission, mountPath: /mission }
      containers:
        - name: agent
          image: registry.example.com/agent:1
          env:
            - { name: VAUBAAN_URL, value: "https://git.example.com" }
          command:
            - sh
            - -ec
            - |
              VAUBAAN_KEY=$(jq -r .key /mission/created.json) && export VAUBAAN_KEY
              trap 'vaubaan mission finish "$(jq -r .name /mission/created.json)"' EXIT
              cd && vaubaan setup --apply
              git clone "$VAUBAAN_URL/git/acme/app.git" work && cd work
              vaubaan setup --apply
              run-agent "Upgrade the dependencies, and open a pull request."
          volumeMounts:
            - { name: mission, mountPath: /mission, readOnly: true }
      volumes:
        - name: mission
          emptyDir: { medium: Memory }
        - name: token
          projected:
            sources:
              - serviceAccountToken: { path: jwt, audience: "https://git.example.com", expirationSeconds: 600 }
