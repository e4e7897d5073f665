# Two gateways on your PostgreSQL, for Kubernetes 1.30 or later. Make the Secret first: see ../deploy.md.
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: vaubaan
spec:
  replicas: 2
  serviceName: vaubaan-replicas
  podManagementPolicy: Parallel
  # All replicas must be of one version, so a new image is not rolled out beside the old one.
  updateStrategy: { type: OnDelete }
  selector:
    matchLabels: { app.kubernetes.io/name: vaubaan }
  template:
    metadata:
      labels: { app.kubernetes.io/name: vaubaan }
    spec:
      automountServiceAccountToken: false
      # Kubernetes would otherwise add variables whose names look like the gateway's settings.
      enableServiceLinks: false
      # The preStop pause, and then up to 65 seconds to finish the pushes in flight.
      terminationGracePeriodSeconds: 80
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        fsGroup: 65532
        seccompProfile: { type: RuntimeDefault }
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: { app.kubernetes.io/name: vaubaan }
      containers:
        - name: vaubaan
          # Your build of the Dockerfile.
          image: registry.example.com/vaubaan:0.1.0
          ports:
            - { name: http, containerPort: 8417 }
          env:
            - { name: VAUBAAN_PUBLIC_URL, value: "https://git.example.com" }
            - { name: VAUBAAN_DATABASE_URL_FILE, value: /secrets/database-url }
            - { name: VAUBAAN_GITHUB_TOKEN_FILE, value: /secrets/github-token }
            - { name: VAUBAAN_ADMIN_TOKEN_FILE, value: /secrets/admin-token }
            - { name: VAUBAAN_AUDIT_KEY_FILE, value: /secrets/audit-key }
            # The volume holds twice the spool, 2 GiB for each review, and 2 GiB of shared clones.
            - { name: VAUBAAN_MAX_SPOOL_SIZE, value: 4GiB }
            - { name: VAUBAAN_MAX_REVIEWS, value: "4" }
          volumeMounts:
            - { name: data, mountPath: /data }
            # Without subPath, so that a replaced credential reaches the running gateway.
            - { name: secrets, mountPath: /secrets, readOnly: true }
          # The gateway answers once it has migrated the database, which gets ten minutes.
          startupProbe:
            httpGet: { path: /healthz, port: http }
            periodSeconds: 5
            timeoutSeconds: 3
            failureThreshold: 120
          readinessProbe:
            httpGet: { path: /readyz, port: http }
            periodSeconds: 5
            timeoutSeconds: 5
          # Not /readyz: a restart does not bring the database back.
          livenessProbe:
            httpGet: { path: /healthz, port: http }
            periodSeconds: 10
            timeoutSeconds: 5
            failureThreshold: 6
          lifecycle:
            # The gateway closes its port on SIGTERM, so the Service must stop sending to it first.
            preStop:
              sleep: { seconds: 5 }
          resources:
            requests: { cpu: 500m, memory: 512Mi }
            limits: { memory: 2Gi }
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: { drop: [ALL] }
      volumes:
        - name: secrets
          secret: { secretName: vaubaan, defaultMode: 0440 }
  # Each replica keeps its last audit checkpoint here, by which it notices a database that was taken back.
  volumeClaimTemplates:
    - metadata:
        name: data
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: { storage: 20Gi }
---
# For your ingress, which must add TLS and keep /metrics inside.
apiVersion: v1
kind: Service
metadata:
  name: vaubaan
spec:
  selector: { app.kubernetes.io/name: vaubaan }
  ports:
    - { name: http, port: 8417, targetPort: http }
---
# An address for each replica, from which Prometheus can scrape /metrics.
apiVersion: v1
kind: Service
metadata:
  name: vaubaan-replicas
spec:
  clusterIP: None
  publishNotReadyAddresses: true
  selector: { app.kubernetes.io/name: vaubaan }
  ports:
    - { name: http, port: 8417, targetPort: http }
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: vaubaan
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: { app.kubernetes.io/name: vaubaan }
