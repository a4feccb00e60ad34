# Written by "benchlog grafana init".
apiVersion: 1
providers:
- name: benchlog
  folder: benchlog
  type: file
  options:
    path: /etc/benchlog/dashboards
