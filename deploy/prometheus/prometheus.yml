global:
  scrape_interval: 5s
  evaluation_interval: 15s

rule_files:
  - alerts.yml

scrape_configs:
  # List every updater: each exports only the keys that it owns.
  - job_name: updater
    static_configs:
      - targets: ["updater:9747"]
