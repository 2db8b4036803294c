apiVersion: 1
providers:
  - name: Epical
    type: file
    options: {path: /etc/grafana/dashboards}
