"""The process of `epical serve --role scorer`."""
