"""What the services share: settings, the object store, job state and the Celery app."""
