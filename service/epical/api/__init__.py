"""The Python interface: the names that `import epical` gives."""
