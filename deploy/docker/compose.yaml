# A daemon with this machine's GPUs, and Prometheus beside it. docs/deployment.md has the steps.
name: tensord

x-image: &image
  image: tensord:0.2.0-cuda
  platform: linux/amd64
  build:
    context: ../..
    dockerfile: deploy/docker/Dockerfile
    target: cuda

x-confined: &confined
  read_only: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]

services:
  tensord:
    <<: [*image, *confined]
    # Only the other containers of this file can reach the metrics.
    command: ["--require_gpu", "--metrics=0.0.0.0:7462", "--public_metrics", "--log_json", "--drain=2"]
    ports: ["7460:7460"]
    volumes:
      - secrets:/etc/tensord:ro
      - data:/var/lib/tensord
      - cache:/var/cache/tensord
    restart: unless-stopped
    # It saves its sessions before it exits.
    stop_grace_period: 15m
    # For NCCL.
    shm_size: 2gb
    deploy:
      resources:
        reservations:
          devices:
            - driver: nvidia
              count: all
              capabilities: [gpu]

  # Runs only when it is named.
  secrets:
    <<: [*image, *confined]
    profiles: [setup]
    entrypoint: ["/opt/tensord/bin/tensord", "--make_secrets=/etc/tensord"]
    network_mode: none
    volumes:
      - secrets:/etc/tensord

  prometheus:
    <<: *confined
    image: prom/prometheus:v3.5.0
    ports: ["127.0.0.1:9090:9090"]
    volumes:
      - ./prometheus.yml:/etc/prometheus/prometheus.yml:ro
      - metrics:/prometheus
    restart: unless-stopped

volumes:
  secrets:
  data:
  cache:
  metrics:
