"""Bringing a project made by an earlier release up to the installed one."""
