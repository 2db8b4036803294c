# The same as EPICAL_SCORERS=2, for one command: docker compose -f docker-compose.yml -f deploy/compose/scorers.yml up
x-learner: &learner
  environment: {EPICAL_SCORERS: 2}

services:
  epical: *learner
  standby: *learner
  standby-by-profile: *learner
  scorer: {scale: 2}
