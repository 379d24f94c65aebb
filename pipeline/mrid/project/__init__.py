"""What knows about a DVC project: its paths, presets and set-up."""
