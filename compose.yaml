services:
  pairsbot:
    build: .
    restart: unless-stopped
    # Read when the container is made: after a change run `docker compose up -d`, not `restart`.
    env_file:
      - path: .env
        format: raw # or Compose would expand a $ in a password
    environment:
      # Inside the container the dashboard listens on every address, so it has a token. To see it:
      #   docker compose exec pairsbot cat state/dashboard.token
      PAIRSBOT_DASHBOARD__HOST: 0.0.0.0
      PAIRSBOT_DASHBOARD__TOKEN_FILE: dashboard.token
    ports:
      - 127.0.0.1:8080:8080
    volumes:
      - state:/app/state
      - type: bind
        source: ./pairsbot.toml
        target: /app/pairsbot.toml
        read_only: true
        bind:
          create_host_path: false
    stop_grace_period: 75s # the running job gets a minute to finish
    cap_drop: [ALL]
    security_opt: ["no-new-privileges:true"]
    logging:
      driver: json-file
      options: { max-size: 10m, max-file: "5" }

volumes:
  state:
