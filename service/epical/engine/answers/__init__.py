"""The answer log, and the learner that keeps the models true to it."""
