"""The schema of params.yaml, and its loading. docs/settings.md explains each setting."""
