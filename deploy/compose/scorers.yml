# One learner and two scorers: docker compose -f docker-compose.yml -f deploy/compose/scorers.yml up
x-learner: &learner
  command: [serve, --role, learner, --task, /data/task.toml]

services:
  epical: *learner
  standby: *learner
  scorer:
    extends: {file: docker-compose.yml, service: epical}
    command: [serve, --role, scorer, --task, /data/task.toml]
    scale: 2
    ports: !reset []
    depends_on:
      epical: {condition: service_healthy}
