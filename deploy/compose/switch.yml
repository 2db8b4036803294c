# Compose has no "if". A service that depends on a variable extends one of these, chosen by that variable.
services:
  default: {scale: 1}
  default-replaced: {scale: 0}

  # Once replaced it has no profile, so that plain `up` removes its container, which holds a port of the page.
  by-profile: {scale: 1, profiles: [standby]}
  by-profile-replaced: {scale: 0}

  # Any other value is refused with this name in the message.
  EPICAL_STANDBY-is-0-or-1.0: {scale: 0}
  EPICAL_STANDBY-is-0-or-1.1: {scale: 1}

  # People may hold links to the standby's port, so it leads to the active replica too.
  EPICAL_STANDBY-is-0-or-1.page.0: {scale: 1}
  EPICAL_STANDBY-is-0-or-1.page.1:
    ports: ["127.0.0.1:${EPICAL_STANDBY_PORT:-8081}:${EPICAL_PAGE_PORT:-8080}"]
