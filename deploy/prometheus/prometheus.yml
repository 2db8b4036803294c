global:
  scrape_interval: 5s
  evaluation_interval: 5s

rule_files: [counts.yml, alerts.yml]

scrape_configs:
  # One job for each task. Its name must begin with "epical".
  - job_name: epical
    dns_sd_configs:
      - {names: [replicas], type: A, port: 9464, refresh_interval: 5s}
