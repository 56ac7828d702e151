"""The programs built on the birdfuse library."""
