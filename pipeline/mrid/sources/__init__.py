"""One reader per dataset, all giving the same tables, and the phantom generator."""
