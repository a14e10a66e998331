scrape_configs:
  - job_name: tensord
    scrape_interval: 15s
    static_configs:
      - targets: ["tensord:7462"]
