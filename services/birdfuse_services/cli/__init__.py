"""The `birdfuse` command."""
