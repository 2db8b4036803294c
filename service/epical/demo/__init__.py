"""What `epical demo` runs on."""
