# Prometheus alert rules for one deployment. docs/operations.md says what to do about each.
groups:
  - name: birdfuse
    rules:
      - alert: BirdfuseWorkerAbsent
        # A queue with no work and no worker has only been scaled to zero.
        expr: max by (queue) (birdfuse_queue_tasks) > 0 and max by (queue) (birdfuse_queue_workers) == 0
        for: 10m
        labels: {severity: critical}
        annotations:
          summary: Queue {{ $labels.queue }} has work and no worker.
      - alert: BirdfuseJobStuck
        expr: max(birdfuse_job_idle_seconds) > 1800
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: A running job has completed no task for {{ $value | humanizeDuration }}.
      - alert: BirdfuseReconcilerSilent
        # The two alerts above rest on the reconciler's figures.
        expr: >-
          time() - max(birdfuse_reconciled_timestamp_seconds) > 300 or absent(birdfuse_reconciled_timestamp_seconds)
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: The reconciler is down, or cannot reach Redis or the object store.
      - alert: BirdfuseWorkGivenUp
        expr: sum by (what) (increase(birdfuse_failures_total[15m])) > 0
        labels: {severity: warning}
        annotations:
          summary: A {{ $labels.what }} was given up.
