# Compose has no "if". A service that a variable can replace extends one of these, chosen by that variable.
services:
  default: {scale: 1}
  default-replaced: {scale: 0}
