"""Error control, audits, the error bound and the detection of drift."""
