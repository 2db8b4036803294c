# You are the demo's oracle: docker compose -f docker-compose.yml -f deploy/compose/human.yml up
x-task: &task ["./deploy/tasks/human.toml:/data/task.toml:ro"]

services:
  epical:
    volumes: *task
  standby:
    volumes: *task
  feeder:
    volumes: *task
    command: [feed, --demo, --rate, "10", --task, /data/task.toml]
