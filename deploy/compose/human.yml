# You are the demo's oracle. In .env: COMPOSE_FILE=docker-compose.yml:deploy/compose/human.yml
x-task: &task ./deploy/tasks/human.toml:/data/task.toml:ro
x-replica: &replica
  volumes: [*task]

services:
  epical: *replica
  standby: *replica
  standby-by-profile: *replica
  scorer: *replica
  apply:
    volumes: [*task, "./deploy/tasks/human.toml.stack:/mark:ro"]
  feeder:
    volumes: [*task]
    command: [feed, --demo, --rate, "10", --task, /data/task.toml]
