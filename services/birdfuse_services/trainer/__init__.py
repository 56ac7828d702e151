"""The job that trains a model, publishes it, and promotes it if it does no worse."""
