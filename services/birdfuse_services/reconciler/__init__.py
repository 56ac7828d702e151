"""The process that finds lost work and sends it again."""
