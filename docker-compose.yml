# `docker compose up`, then open http://localhost:3000. See docs/deployment.md.
#
# The stack's shape is kept in .env:
#
#   EPICAL_TASK=./task.toml    your own task, and no demo feeder
#   EPICAL_BROKER=host:9092    your own broker, and no Kafka container
#   EPICAL_STANDBY=1           a standby
#   EPICAL_SCORERS=2           a learner and two scorers
name: epical

x-container: &container
  restart: unless-stopped
  security_opt: ["no-new-privileges:true"]
  logging: {driver: local}

x-health: &health {interval: 5s, timeout: 5s, retries: 3, start_period: 2m}

x-epical: &epical
  <<: *container
  # Only `epical` builds it: two builds of one tag can collide.
  image: ${COMPOSE_PROJECT_NAME}-epical
  pull_policy: never
  read_only: true
  tmpfs: [/tmp]
  cap_drop: [ALL]
  # Secrets, and any other key of the task.
  env_file: [{path: .env, required: false}]
  extra_hosts: ["host.docker.internal:host-gateway"]
  volumes:
    - data:/data
    - &task-file
      type: bind
      source: ${EPICAL_TASK:-./deploy/tasks/demo.toml}
      target: /data/task.toml
      read_only: true
      bind: {create_host_path: false}
    # With create_host_path, Docker tidies the path before it looks for it.
    - &task-folder
      type: bind
      source: ${EPICAL_TASK:-./deploy/tasks/demo.toml}/..
      target: /task
      read_only: true
      bind: {create_host_path: true}

x-environment: &environment
  EPICAL_KAFKA__BOOTSTRAP_SERVERS: ${EPICAL_BROKER:-kafka:19092}
  EPICAL_MONITORING__HOST: 0.0.0.0
  EPICAL_MONITORING__PORT: 9464
  EPICAL_WEB__HOST: 0.0.0.0
  # The same port as on the host, so that printed links work.
  EPICAL_WEB__PORT: ${EPICAL_PAGE_PORT:-8080}
  EPICAL_STACK_FOLDER: /task
  EPICAL_STACK_HOST: host.docker.internal
  EPICAL_SCORERS: ${EPICAL_SCORERS:-0}
  # For copies of the state and the index of a second pass, which grow with the stream. /tmp is memory.
  SQLITE_TMPDIR: /data

x-replica: &replica
  <<: *epical
  command: serve --task /data/task.toml ${EPICAL_SERVE_OPTIONS:-}
  depends_on: &after-epical
    apply: {condition: service_completed_successfully}
    epical: {condition: service_healthy}
  # Prometheus finds every replica by this one name.
  networks: {default: {aliases: [replicas]}}
  # Longer than a commit may take.
  stop_grace_period: 30s
  healthcheck:
    <<: *health
    test:
      - CMD
      - python
      - -c
      - |
        from http.client import HTTPConnection
        service = HTTPConnection("127.0.0.1:9464")
        service.request("GET", "/healthz")
        reply = service.getresponse()
        print(reply.read().decode())
        raise SystemExit(reply.status != 200)

services:
  kafka:
    <<: *container
    extends: {file: deploy/compose/switch.yml, service: "default${EPICAL_BROKER:+-replaced}"}
    # From 4.3.0 on, a restart can leave a transaction hanging (KAFKA-20734): see docs/operations.md.
    image: apache/kafka:4.2.2
    environment:
      CLUSTER_ID: RXBpY2FsIG9uZSBub2RlIQ
      KAFKA_HEAP_OPTS: -Xmx512m
      KAFKA_NODE_ID: 1
      KAFKA_PROCESS_ROLES: broker,controller
      KAFKA_LOG_DIRS: /var/lib/kafka/data
      # Containers and the host know the broker by different addresses, so each has a listener.
      KAFKA_LISTENERS: CONTAINERS://0.0.0.0:19092,HOST://0.0.0.0:9092,CONTROLLER://127.0.0.1:9093
      KAFKA_ADVERTISED_LISTENERS: CONTAINERS://kafka:19092,HOST://127.0.0.1:${EPICAL_KAFKA_PORT:-9092}
      KAFKA_LISTENER_SECURITY_PROTOCOL_MAP: CONTAINERS:PLAINTEXT,HOST:PLAINTEXT,CONTROLLER:PLAINTEXT
      KAFKA_INTER_BROKER_LISTENER_NAME: CONTAINERS
      KAFKA_CONTROLLER_LISTENER_NAMES: CONTROLLER
      KAFKA_CONTROLLER_QUORUM_VOTERS: 1@127.0.0.1:9093
      # A topic made by a stray client would not be compacted.
      KAFKA_AUTO_CREATE_TOPICS_ENABLE: "false"
      KAFKA_GROUP_INITIAL_REBALANCE_DELAY_MS: 0
      KAFKA_OFFSETS_TOPIC_NUM_PARTITIONS: 1
      KAFKA_OFFSETS_TOPIC_REPLICATION_FACTOR: 1
      KAFKA_SHARE_COORDINATOR_STATE_TOPIC_MIN_ISR: 1
      KAFKA_SHARE_COORDINATOR_STATE_TOPIC_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_MIN_ISR: 1
      KAFKA_TRANSACTION_STATE_LOG_NUM_PARTITIONS: 1
      KAFKA_TRANSACTION_STATE_LOG_REPLICATION_FACTOR: 1
    ports: ["127.0.0.1:${EPICAL_KAFKA_PORT:-9092}:9092"]
    volumes: ["kafka:/var/lib/kafka/data"]
    stop_grace_period: 30s
    healthcheck:
      <<: *health
      test: [CMD, bash, -c, ": </dev/tcp/kafka/19092"]

  epical:
    <<: *replica
    build:
      context: .
      dockerfile: deploy/Dockerfile
      args: {PACKAGES: "${EPICAL_PACKAGES:-.[images,msk,registry]}"}
    # Each `up` builds, so a new release reaches every container. With nothing new, the cache has it all.
    pull_policy: build
    environment:
      <<: *environment
      EPICAL_STACK_SERVICE: epical
      EPICAL_KAFKA__STATE_FILE: /data/state-copy.sqlite
    depends_on:
      kafka: {condition: service_healthy}

  # Runs once at each `up`. It checks the task, and restarts the replicas that run an earlier edit.
  apply:
    <<: *epical
    command: [apply, --task, /data/task.toml]
    environment: *environment
    restart: "no"
    volumes:
      - data:/data
      - *task-file
      - *task-folder
      # Docker makes this empty folder. It tells `epical labellers` on the host that the task runs here.
      - type: bind
        source: ${EPICAL_TASK:-./deploy/tasks/demo.toml}.stack
        target: /mark
        read_only: true
        bind: {create_host_path: true}
    depends_on:
      epical: {condition: service_started}

  # These two always exist, if only with no container, so that plain `up` and `down` reach them.
  standby:
    <<: *replica
    extends: {file: deploy/compose/switch.yml, service: "EPICAL_STANDBY-is-0-or-1.${EPICAL_STANDBY:-0}"}
    environment: {<<: *environment, EPICAL_STACK_SERVICE: standby}

  scorer:
    <<: *replica
    command: [serve, --role, scorer, --task, /data/task.toml]
    scale: ${EPICAL_SCORERS:-0}
    environment: {<<: *environment, EPICAL_STACK_SERVICE: scorer}

  # What `--profile standby` starts, unless EPICAL_STANDBY is set. A profile cannot change another service.
  standby-by-profile:
    <<: *replica
    extends: {file: deploy/compose/switch.yml, service: "by-profile${EPICAL_STANDBY:+-replaced}"}
    environment: {<<: *environment, EPICAL_STACK_SERVICE: standby-by-profile}
    networks: {default: {aliases: [replicas, standby]}}
    ports: ["127.0.0.1:${EPICAL_STANDBY_PORT:-8081}:${EPICAL_PAGE_PORT:-8080}"]

  # The labelling page's one address. It leads to whichever replica is active.
  page:
    <<: *container
    extends: {file: deploy/compose/switch.yml, service: "EPICAL_STANDBY-is-0-or-1.page.${EPICAL_STANDBY:-0}"}
    image: caddy:2.11.2
    command: [caddy, run, --config, /etc/caddy/Caddyfile, --adapter, caddyfile]
    user: "10001"
    read_only: true
    tmpfs: [/tmp]
    cap_drop: [ALL]
    # The image's program has this capability set, and cannot start without it.
    cap_add: [NET_BIND_SERVICE]
    environment:
      PAGE__HOST: 0.0.0.0
      PAGE__PORT: ${EPICAL_PAGE_PORT:-8080}
      REPLICAS: epical:${EPICAL_PAGE_PORT:-8080} standby:${EPICAL_PAGE_PORT:-8080}
      NO_PROXY: "*"
      XDG_CONFIG_HOME: /tmp
      XDG_DATA_HOME: /tmp
    # So that the name of a replica that is not running is never sought outside the stack.
    dns_opt: ["ndots:1"]
    dns_search: ["."]
    ports: ["127.0.0.1:${EPICAL_PAGE_PORT:-8080}:${EPICAL_PAGE_PORT:-8080}"]
    volumes: ["./deploy/caddy:/etc/caddy:ro"]
    depends_on:
      apply: {condition: service_completed_successfully, restart: true}
    healthcheck:
      <<: *health
      test: [CMD, wget, -q, -Y, "off", -O, "-", "http://127.0.0.1:${EPICAL_PAGE_PORT:-8080}/readyz"]

  feeder:
    <<: *epical
    extends: {file: deploy/compose/switch.yml, service: "default${EPICAL_TASK:+-replaced}"}
    command: [feed, --demo, --rate, "100", --task, /data/task.toml]
    environment: *environment
    # It starts last, so that the dashboard has the story from its beginning.
    depends_on:
      <<: *after-epical
      prometheus: {condition: service_healthy}

  prometheus:
    <<: *container
    image: prom/prometheus:v3.14.0
    command:
      - --config.file=/etc/prometheus/prometheus.yml
      - --storage.tsdb.path=/prometheus
      - --storage.tsdb.retention.time=30d
      - --storage.tsdb.retention.size=2GB
      - --web.listen-address=0.0.0.0:9090
    ports: ["127.0.0.1:${EPICAL_PROMETHEUS_PORT:-9090}:9090"]
    volumes: ["./deploy/prometheus:/etc/prometheus:ro", "prometheus:/prometheus"]
    # An upgrade replaces `apply`. Prometheus then starts again, with the new release's rules.
    depends_on:
      apply: {condition: service_started, restart: true}
    healthcheck:
      <<: *health
      test: [CMD, promtool, query, instant, "http://127.0.0.1:9090", up]

  grafana:
    <<: *container
    image: grafana/grafana:13.2.3
    environment:
      # There is no account, and so no password: whoever reaches the port may look.
      GF_AUTH_ANONYMOUS_ENABLED: "true"
      GF_AUTH_ANONYMOUS_ORG_ROLE: Viewer
      GF_AUTH_BASIC_ENABLED: "false"
      GF_AUTH_DISABLE_LOGIN_FORM: "true"
      GF_SECURITY_DISABLE_INITIAL_ADMIN_CREATION: "true"
      GF_ANALYTICS_CHECK_FOR_UPDATES: "false"
      GF_ANALYTICS_CHECK_FOR_PLUGIN_UPDATES: "false"
      GF_ANALYTICS_REPORTING_ENABLED: "false"
      # Otherwise each start replaces the image's plug-ins with their newest releases.
      GF_PLUGINS_PREINSTALL_AUTO_UPDATE: "false"
      GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /etc/grafana/dashboards/learning.json
    ports: ["127.0.0.1:${EPICAL_GRAFANA_PORT:-3000}:3000"]
    volumes:
      - ./deploy/grafana/provisioning/dashboards:/etc/grafana/provisioning/dashboards:ro
      - ./deploy/grafana/provisioning/datasources:/etc/grafana/provisioning/datasources:ro
      - ./deploy/grafana/dashboards:/etc/grafana/dashboards:ro
    healthcheck:
      <<: *health
      test: [CMD, curl, --fail, --silent, --noproxy, "*", "http://127.0.0.1:3000/api/health"]

volumes:
  data:
  kafka:
  prometheus:
