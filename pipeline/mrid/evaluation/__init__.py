"""Text, clinical and progression metrics, controls and figures."""
