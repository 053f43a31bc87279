# docs/deployment.md gives the steps. Choose --profile cpu or --profile gpu.
name: reelseek

x-service: &service
  restart: unless-stopped
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]

x-models: &models
  REELSEEK_PRESET: ${REELSEEK_PRESET:-default}
  REELSEEK_VISUAL_MODEL: ${REELSEEK_VISUAL_MODEL:-}
  REELSEEK_TEXT_MODEL: ${REELSEEK_TEXT_MODEL:-}
  REELSEEK_SPEECH_MODEL: ${REELSEEK_SPEECH_MODEL:-}

x-triton: &triton
  <<: *service
  environment: *models
  shm_size: 2g # tensors reach each model's process through it
  volumes: ["models:/models"]
  networks:
    servers: { aliases: [triton] }
    downloads: {}
  healthcheck:
    test: [CMD, curl, --fail, --silent, "http://127.0.0.1:8000/v2/health/ready"]
    interval: 10s
    start_period: 30m

services:
  api:
    <<: *service
    build: { context: .., dockerfile: docker/api.Dockerfile }
    command: [serve, --host, 0.0.0.0, --root, /videos]
    init: true
    read_only: true
    tmpfs: [/tmp]
    environment:
      <<: *models
      REELSEEK_API_KEY: ${REELSEEK_API_KEY:?set it to a secret in docker/.env}
      REELSEEK_WRITE_API_KEY: ${REELSEEK_WRITE_API_KEY:-}
      REELSEEK_UPLOADS: /uploads
      REELSEEK_TRITON_URL: triton:8001
      REELSEEK_MILVUS_URI: http://milvus:19530
      REELSEEK_MILVUS_TOKEN: root:${MILVUS_PASSWORD:?set it to a secret in docker/.env}
      REELSEEK_DATABASE_URL: postgresql://reelseek@postgres/reelseek
      PGPASSWORD: ${POSTGRES_PASSWORD:?set it to a secret in docker/.env}
    ports: ["${PUBLISH:-127.0.0.1:8000}:8000"]
    volumes:
      - uploads:/uploads
      - type: bind
        source: ${VIDEOS:?set it to the folder of your videos in docker/.env}
        target: /videos
        read_only: true
    networks: [servers, public]
    depends_on:
      postgres: { condition: service_healthy }
      milvus: { condition: service_healthy }
      triton-cpu: { condition: service_healthy, required: false }
      triton-gpu: { condition: service_healthy, required: false }
    healthcheck:
      test: [CMD, python, -c, "import urllib.request as r; r.urlopen('http://127.0.0.1:8000/readyz')"]
      interval: 15s
      start_period: 1m

  triton-cpu:
    <<: *triton
    profiles: [cpu]
    build: { context: .., dockerfile: docker/triton.Dockerfile }

  triton-gpu:
    <<: *triton
    profiles: [gpu]
    build: { context: .., dockerfile: docker/triton.Dockerfile, args: { EXTRAS: "[gpu]" } }
    environment:
      <<: *models
      NVIDIA_DRIVER_CAPABILITIES: compute,utility,video
    deploy:
      resources:
        reservations:
          devices: [{ driver: nvidia, count: 1, capabilities: [gpu, compute, utility, video] }]

  milvus:
    <<: *service
    build: { context: .., dockerfile: docker/milvus.Dockerfile }
    environment:
      COMMON_SECURITY_AUTHORIZATIONENABLED: "true"
      COMMON_SECURITY_DEFAULTROOTPASSWORD: ${MILVUS_PASSWORD:?set it to a secret in docker/.env}
      # Every segment is searched, so they should be few.
      DATACOORD_SEGMENT_MAXSIZE: "1024"
      DATACOORD_SEGMENT_SEALPROPORTION: "0.5"
      LOG_LEVEL: warn
    volumes: ["milvus:/var/lib/milvus"]
    networks: [servers]
    healthcheck:
      test: [CMD, curl, --fail, --silent, "http://127.0.0.1:9091/healthz"]
      interval: 10s
      start_period: 2m

  postgres:
    <<: *service
    image: postgres:17-bookworm
    user: postgres
    command: [postgres, -c, shared_buffers=2GB]
    shm_size: 256m
    environment:
      POSTGRES_USER: reelseek
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?set it to a secret in docker/.env}
    volumes: ["postgres:/var/lib/postgresql/data"]
    networks: [servers]
    healthcheck:
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, reelseek]
      interval: 5s
      start_period: 1m

networks:
  servers: { internal: true }
  downloads: {}
  public: {}

volumes:
  uploads: {}
  models: {}
  milvus: {}
  postgres: {}
