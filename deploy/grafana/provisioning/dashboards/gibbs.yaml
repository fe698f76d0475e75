apiVersion: 1
providers:
  - name: gibbs
    type: file
    folder: Gibbs
    options:
      path: /etc/grafana/dashboards
