# Alerts for Leasehold. Load this under rule_files in Prometheus, and scrape every replica of one
# installation under one job name. Each alert has an owner label, from the pool's config, to route by.
# Those of budgets, which span pools, have a quota label instead.
#
# Owners are joined replica by replica before replicas are merged, so that a change of owner, which
# replicas see at different times, never makes a rule fail.
groups:
  - name: leasehold
    rules:
      - alert: LeaseholdAmbiguousAcquire
        expr: |
          max by (job, pool, owner) (
            leasehold_pool_freeze_cause{reason="acquire_ambiguous"}
            * on (job, instance, pool) group_left (owner) leasehold_pool_info
          )
        labels:
          severity: critical
        annotations:
          summary: 'A claim in pool {{ $labels.pool }} could not be settled'
          description: >-
            A worker may exist that the ledger does not count, so the pool is frozen.
            Owner: {{ or $labels.owner "nobody is named" }}.
          runbook_url: https://github.com/leasehold-dev/leasehold/blob/main/docs/operations/runbook.md#leaseholdambiguousacquire

      - alert: LeaseholdReplacementDrift
        expr: |
          max by (job, pool, owner, reason) (
            leasehold_pool_freeze_cause{reason=~"replacement_ambiguous|ledger_drift"}
            * on (job, instance, pool) group_left (owner) leasehold_pool_info
          )
        labels:
          severity: critical
        annotations:
          summary: 'The slots of pool {{ $labels.pool }} have drifted ({{ $labels.reason }})'
          description: >-
            A slot does not show what was written to it, so the pool is frozen.
            Owner: {{ or $labels.owner "nobody is named" }}.
          runbook_url: https://github.com/leasehold-dev/leasehold/blob/main/docs/operations/runbook.md#leaseholdreplacementdrift

      - alert: LeaseholdFreezeFailed
        expr: |
          max by (job, instance, pool, owner) (
            leasehold_pool_freeze_pending
            * on (job, instance, pool) group_left (owner) leasehold_pool_info
          ) > 0
        for: 1m
        labels:
          severity: critical
        annotations:
          summary: '{{ $labels.instance }} cannot store a freeze of pool {{ $labels.pool }}'
          description: >-
            Other replicas may still admit work, so stop scheduling by other means.
            Owner: {{ or $labels.owner "nobody is named" }}.
          runbook_url: https://github.com/leasehold-dev/leasehold/blob/main/docs/operations/runbook.md#leaseholdfreezefailed

      - alert: LeaseholdPoolFrozen
        expr: |
          max by (job, pool, owner, reason) (
            leasehold_pool_freeze_cause
            * on (job, instance, pool) group_left (owner) leasehold_pool_info
          )
        labels:
          severity: critical
        annotations:
          summary: 'Pool {{ $labels.pool }} is frozen ({{ $labels.reason }})'
          description: >-
            Nothing starts until an operator reconciles and unfreezes it.
            Owner: {{ or $labels.owner "nobody is named" }}.
          runbook_url: https://github.com/leasehold-dev/leasehold/blob/main/docs/operations/runbook.md#leaseholdpoolfrozen

      - alert: LeaseholdLeaseLapsed
        expr: |
          max by (job, pool, owner) (
            leasehold_leases{state="lapsed"}
            * on (job, instance, pool) group_left (owner) leasehold_pool_info
          ) > 0
        for: 2m
        labels:
          severity: warning
        annotations:
          summary: 'Pool {{ $labels.pool }} has {{ $value }} lapsed lease(s)'
          description: >-
            A holder went silent, and its slot stays closed until there is proof that its worker is gone.
            Owner: {{ or $labels.owner "nobody is named" }}.
          runbook_url: https://github.com/leasehold-dev/leasehold/blob/main/docs/operations/runbook.md#leaseholdleaselapsed

      - alert: LeaseholdSlotQuarantined
        expr: |
          max by (job, pool, owner) (
            leasehold_leases_quarantined
            * on (job, instance, pool) group_left (owner) leasehold_pool_info
          ) > 0
        for: 2m
        labels:
          severity: warning
        annotations:
          summary: 'Pool {{ $labels.pool }} has {{ $value }} quarantined slot(s)'
          description: >-
            A worker cannot be accounted for. Its slot stays closed, and the rest of the pool works on.
            Owner: {{ or $labels.owner "nobody is named" }}.
          runbook_url: https://github.com/leasehold-dev/leasehold/blob/main/docs/operations/runbook.md#leaseholdslotquarantined

      - alert: LeaseholdResourceQuarantined
        expr: |
          max by (job, pool, owner) (
            leasehold_resources{state="quarantined"}
            * on (job, instance, pool) group_left (owner) leasehold_pool_info
          ) > 0
        for: 1m
        labels:
          severity: warning
        annotations:
          summary: 'Pool {{ $labels.pool }} has {{ $value }} quarantined resource(s)'
          description: >-
            Cleaning failed every try. Each stays out of use until it is enabled, and the rest of the pool works on.
            Owner: {{ or $labels.owner "nobody is named" }}.
          runbook_url: https://github.com/leasehold-dev/leasehold/blob/main/docs/operations/runbook.md#leaseholdresourcequarantined

      - alert: LeaseholdLongWaitForCapacity
        expr: |
          max by (job, pool, owner) (
            leasehold_leases_waiting_for_capacity
            * on (job, instance, pool) group_left (owner) leasehold_pool_info
          ) > 0
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: 'Pool {{ $labels.pool }} has waited 15 minutes for capacity'
          description: >-
            Its provisioners refuse to launch. The leases keep their slots and spend no tries.
            Owner: {{ or $labels.owner "nobody is named" }}.
          runbook_url: https://github.com/leasehold-dev/leasehold/blob/main/docs/operations/runbook.md#leaseholdlongwaitforcapacity

      - alert: LeaseholdWorkersUnseen
        expr: |
          min by (job, pool, owner, location) (
            leasehold_workers_unseen
            * on (job, instance, pool) group_left (owner) leasehold_pool_info
          ) > 0
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: 'No replica can see the workers of pool {{ $labels.pool }} at {{ $labels.location }}'
          description: >-
            They cannot be retired, so their slots stay closed.
            Owner: {{ or $labels.owner "nobody is named" }}.
          runbook_url: https://github.com/leasehold-dev/leasehold/blob/main/docs/operations/runbook.md#leaseholdworkersunseen

      - alert: LeaseholdLongQueue
        expr: |
          max by (job, pool, owner) (
            leasehold_queue_oldest_wait_seconds
            * on (job, instance, pool) group_left (owner) leasehold_pool_info
          ) > 30 * 60
          unless on (job, pool) leasehold_pool_frozen == 1
        labels:
          severity: warning
        annotations:
          summary: 'A request has queued for {{ $value | humanizeDuration }} in pool {{ $labels.pool }}'
          description: >-
            The pool, a quota or the workers are full.
            Owner: {{ or $labels.owner "nobody is named" }}.
          runbook_url: https://github.com/leasehold-dev/leasehold/blob/main/docs/operations/runbook.md#leaseholdlongqueue

      - alert: LeaseholdBudgetNearlySpent
        expr: max by (job, quota) (leasehold_budgets{state="nearly_spent"}) > 0
        labels:
          severity: warning
        annotations:
          summary: 'A budget for {{ $labels.quota }} is 80% spent'
          description: >-
            Nothing more is granted under it once it is spent.
            leasehold quotas says whose it is.
          runbook_url: https://github.com/leasehold-dev/leasehold/blob/main/docs/operations/runbook.md#leaseholdbudgetnearlyspent

      - alert: LeaseholdBudgetSpent
        expr: max by (job, quota) (leasehold_budgets{state="spent"}) > 0
        labels:
          severity: warning
        annotations:
          summary: 'A budget for {{ $labels.quota }} is spent'
          description: >-
            Nothing more is granted under it until its period turns or it is raised.
            leasehold quotas says whose it is.
          runbook_url: https://github.com/leasehold-dev/leasehold/blob/main/docs/operations/runbook.md#leaseholdbudgetspent

      - alert: LeaseholdStoreFilling
        expr: |
          max by (job, owner) (
            max by (job, instance) (leasehold_store_size_bytes / leasehold_store_quota_bytes)
            * on (job, instance) group_right () leasehold_pool_info
          ) > 0.8
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: 'etcd is {{ $value | humanizePercentage }} full'
          description: >-
            A full store admits nothing, in any pool.
            Owner: {{ or $labels.owner "nobody is named" }}.
          runbook_url: https://github.com/leasehold-dev/leasehold/blob/main/docs/operations/runbook.md#leaseholdstorefilling

      - alert: LeaseholdReplicaNotReady
        expr: |
          max by (job, instance, owner) (
            (leasehold_ready == bool 0)
            * on (job, instance) group_right () leasehold_pool_info
          ) > 0
        for: 2m
        labels:
          severity: critical
        annotations:
          summary: '{{ $labels.instance }} cannot decide'
          description: >-
            It admits nothing, and what it reports of its pools may be stale.
            Owner: {{ or $labels.owner "nobody is named" }}.
          runbook_url: https://github.com/leasehold-dev/leasehold/blob/main/docs/operations/runbook.md#leaseholdreplicanotready

      # The gauges of a runner set have the owner themselves, because no replica may be serving its pool.
      - alert: LeaseholdRunnerSetBackingOff
        expr: max by (job, pool, set, owner) (leasehold_runner_set_failures) >= 3
        labels:
          severity: warning
        annotations:
          summary: 'The runners of set {{ $labels.set }} fail before they take a job'
          description: >-
            It launches one at a time, with pauses, so its jobs wait.
            Owner: {{ or $labels.owner "nobody is named" }}.
          runbook_url: https://github.com/leasehold-dev/leasehold/blob/main/docs/operations/runbook.md#leaseholdrunnersetbackingoff

      - alert: LeaseholdRunnerSetFailing
        expr: max by (job, pool, set, owner) (leasehold_runner_set_state{state="failing"}) > 0
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: 'Runner set {{ $labels.set }} has been failing for 5 minutes'
          description: >-
            Its CI system cannot be reached or refuses it, so its jobs wait.
            Owner: {{ or $labels.owner "nobody is named" }}.
          runbook_url: https://github.com/leasehold-dev/leasehold/blob/main/docs/operations/runbook.md#leaseholdrunnersetfailing

      - alert: LeaseholdRunnerSetHasNoListener
        expr: max by (job, pool, set, owner) (leasehold_runner_set_has_listener) == 0
        for: 2m
        labels:
          severity: warning
        annotations:
          summary: 'No replica listens for runner set {{ $labels.set }}'
          description: >-
            Its jobs get no runners, and its registrations are not removed.
            Owner: {{ or $labels.owner "nobody is named" }}.
          runbook_url: https://github.com/leasehold-dev/leasehold/blob/main/docs/operations/runbook.md#leaseholdrunnersethasnolistener

      - alert: LeaseholdRunnerSetStillWindingDown
        expr: max by (job, pool, set, owner) (leasehold_runner_set_state{state="winding_down"}) > 0
        for: 2h
        labels:
          severity: warning
        annotations:
          summary: 'Runner set {{ $labels.set }} has been winding down for 2 hours'
          description: >-
            It was removed from the config, and still has a job, a runner or a registration.
            Owner: {{ or $labels.owner "nobody is named" }}.
          runbook_url: https://github.com/leasehold-dev/leasehold/blob/main/docs/operations/runbook.md#leaseholdrunnersetstillwindingdown

      - alert: LeaseholdUsageRollUpBehind
        expr: >-
          max by (job, pool, owner) (
            leasehold_usage_lag_seconds
            * on (job, instance, pool) group_left (owner) leasehold_pool_info
          ) > 900
        labels:
          severity: warning
        annotations:
          summary: 'The usage of pool {{ $labels.pool }} has not been rolled up for 15 minutes'
          description: >-
            Reading it gets slower, and its history is not swept.
            Owner: {{ or $labels.owner "nobody is named" }}.
          runbook_url: https://github.com/leasehold-dev/leasehold/blob/main/docs/operations/runbook.md#leaseholdusagerollupbehind
