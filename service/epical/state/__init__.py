"""What is stored: the schemas of the records, their checksums, and migrations."""
