# All state is in JetStream, so any pod may be lost with its disk.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: updater
  labels: {app.kubernetes.io/name: updater}
spec:
  replicas: 2
  selector:
    matchLabels: {app.kubernetes.io/name: updater}
  template:
    metadata:
      labels: {app.kubernetes.io/name: updater}
      annotations: {prometheus.io/scrape: "true", prometheus.io/port: "9747"}
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false # A Service named nats would set NATS_* variables.
      terminationGracePeriodSeconds: 60 # For the last checkpoint.
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        fsGroup: 65532
        seccompProfile: {type: RuntimeDefault}
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {app.kubernetes.io/name: updater}
      containers:
        - name: updater
          image: gibbs-updater
          args:
            - serve
            - --config=/etc/updater/models.yaml
            - --data=/data
            - --replicas=3
            - --http=0.0.0.0:9747
            - --insecure # The NetworkPolicy decides who may connect.
            - --log-json
          env:
            - name: NATS_URL
              valueFrom:
                secretKeyRef: {name: updater-nats, key: NATS_URL}
          envFrom:
            - secretRef: {name: updater-nats} # Also NATS_TOKEN, or NATS_USER and NATS_PASSWORD.
          ports:
            - {name: http, containerPort: 9747}
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            timeoutSeconds: 5
            failureThreshold: 6
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            timeoutSeconds: 5
          resources:
            requests: {cpu: 500m, memory: 512Mi}
            limits: {memory: 1Gi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: config, mountPath: /etc/updater, readOnly: true}
            - {name: data, mountPath: /data}
            - {name: tmp, mountPath: /tmp}
      volumes:
        - {name: config, configMap: {name: updater}}
        - {name: data, emptyDir: {}}
        - {name: tmp, emptyDir: {}}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: updater
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {app.kubernetes.io/name: updater}
