# One vessel server. `make .env` makes the keys; docs/deployment.md has the rest.
name: helivox

x-service: &service
  restart: unless-stopped
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  logging:
    driver: local

x-helivox: &helivox
  <<: *service
  # One service builds each image, since two that build the same one collide.
  image: helivox:cpu
  pull_policy: never
  init: true
  read_only: true
  tmpfs: ["/tmp:exec"]
  volumes: ["data:/data", "cache:/cache"]
  depends_on: [redis]
  stop_grace_period: 40s
  environment: &environment
    HELIVOX_HOST: 0.0.0.0
    HELIVOX_MODEL: ${HELIVOX_MODEL:-auto}
    HELIVOX_API_KEY: ${HELIVOX_API_KEY:?run make .env}
    HELIVOX_KEYS: prometheus:monitor:${MONITOR_KEY:?run make .env},${HELIVOX_KEYS:-}
    HELIVOX_REDIS_URL: redis://:${REDIS_PASSWORD:?run make .env}@redis:6379

x-gpu: &gpu
  profiles: [gpu]
  image: helivox:cuda
  deploy:
    resources:
      reservations:
        devices:
          - {driver: nvidia, count: 1, capabilities: [gpu]}

x-on-cpu: &on-cpu
  deploy:
    replicas: ${ON_CPU:-1}

services:
  redis:
    <<: *service
    image: valkey/valkey:9-alpine
    user: "999"
    read_only: true
    environment:
      REDIS_PASSWORD: ${REDIS_PASSWORD:?run make .env}
    # Speech passes through it, so it keeps nothing on disk.
    entrypoint:
      - sh
      - -c
      - |
        exec valkey-server - <<END
        requirepass $$REDIS_PASSWORD
        save ""
        appendonly no
        END

  frontend:
    <<: *helivox
    build:
      context: .
      args:
        MODELS: ${HELIVOX_MODEL:-auto}
    command: [serve, frontend]
    environment:
      <<: *environment
      HELIVOX_TRAINER: trainer:50052
      HELIVOX_KEEP_HOURS: ${HELIVOX_KEEP_HOURS:-}
      HELIVOX_WEBHOOK_URL: ${HELIVOX_WEBHOOK_URL:-}
    ports:
      - 127.0.0.1:50051:50051
      - 127.0.0.1:8080:8080
      # RTP and telemetry have no key. Give the address of the comms network, and no other.
      - ${COMMS_ADDRESS:-127.0.0.1}:5004-5039:5004-5039/udp
    healthcheck:
      test: [CMD, python, -c, "import socket; socket.create_connection(('127.0.0.1', 50051))"]

  trainer:
    <<: *helivox
    command: [serve, trainer]
    environment:
      <<: *environment
      HELIVOX_WORKER: "false"
    ports:
      - 127.0.0.1:50052:50052

  asr: &asr
    <<: [*on-cpu, *helivox]
    command: [serve, asr]
    shm_size: 512m

  worker: &worker
    <<: [*on-cpu, *helivox]
    command: [serve, worker]
    cpu_shares: 2 # what captions leave over

  asr-gpu:
    <<: [*gpu, *asr]
    build:
      context: .
      args:
        VARIANT: cuda
        MODELS: ${HELIVOX_MODEL:-auto}
    networks:
      default:
        aliases: [asr]

  worker-gpu:
    <<: [*gpu, *worker]

  prometheus:
    <<: *service
    image: prom/prometheus:v3.5.0
    volumes:
      - ./deploy/prometheus/prometheus.yml:/etc/prometheus/prometheus.yml:ro
      - ./deploy/helm/helivox/files/rules.yml:/etc/prometheus/rules.yml:ro
      - prometheus:/prometheus
    secrets: [monitor_key]
    ports:
      - 127.0.0.1:9090:9090

secrets:
  monitor_key:
    environment: MONITOR_KEY

volumes:
  data:
  cache:
  prometheus:
