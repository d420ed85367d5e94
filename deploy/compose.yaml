# MODELS=/folder/that/holds/model EIGENSERVE_API_KEY=... docker compose -f deploy/compose.yaml up
services:
  eigenserve:
    build: ..
    image: eigenserve
    ports: ["127.0.0.1:8000:8000"]
    environment:
      EIGENSERVE_API_KEY: ${EIGENSERVE_API_KEY:?choose a key}
      EIGENSERVE_MODEL: /models/model
      EIGENSERVE_WATCH: "true"
    # The parent is mounted, because `train` replaces the bundle's own folder.
    volumes: ["${MODELS:?name the folder that holds the bundle}:/models:ro"]
    read_only: true
    tmpfs: [/tmp]
    cap_drop: [ALL]
    security_opt: ["no-new-privileges:true"]
    stop_grace_period: 15s
    restart: unless-stopped
