# Any pod answers for any key. Prometheus must scrape the pods, not this Service.
apiVersion: v1
kind: Service
metadata:
  name: updater
  labels: {app.kubernetes.io/name: updater}
spec:
  selector: {app.kubernetes.io/name: updater}
  ports:
    - {name: http, port: 9747, targetPort: http}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: updater
spec:
  podSelector:
    matchLabels: {app.kubernetes.io/name: updater}
  policyTypes: [Ingress]
  ingress:
    - from:
        - namespaceSelector:
            matchLabels: {kubernetes.io/metadata.name: monitoring}
        - podSelector:
            matchLabels: {updater-client: "true"}
      ports:
        - {port: http}
