# Run with: promtool test rules rules_test.yaml
rule_files: [rules.yaml]
evaluation_interval: 1m

tests:
  - name: two replicas report one ambiguous claim, until it is unfrozen
    interval: 1m
    input_series:
      - series: 'leasehold_pool_info{job="lh", instance="a", pool="ci", owner="ci-oncall"}'
        values: 1x60
      - series: 'leasehold_pool_info{job="lh", instance="b", pool="ci", owner="ci-oncall"}'
        values: 1x60
      - series: 'leasehold_pool_freeze_cause{job="lh", instance="a", pool="ci", reason="acquire_ambiguous"}'
        values: _x2 1x3 stale
      - series: 'leasehold_pool_freeze_cause{job="lh", instance="b", pool="ci", reason="acquire_ambiguous"}'
        values: _x2 1x3 stale
    alert_rule_test:
      - {eval_time: 1m, alertname: LeaseholdAmbiguousAcquire, exp_alerts: []}
      - eval_time: 3m
        alertname: LeaseholdAmbiguousAcquire
        exp_alerts:
          - exp_labels: {severity: critical, job: lh, pool: ci, owner: ci-oncall}
            exp_annotations:
              summary: 'A claim in pool ci could not be settled'
              description: 'A worker may exist that the ledger does not count, so the pool is frozen. Owner: ci-oncall.'
              runbook_url: https://github.com/leasehold-dev/leasehold/blob/main/docs/operations/runbook.md#leaseholdambiguousacquire
      - {eval_time: 3m, alertname: LeaseholdReplacementDrift, exp_alerts: []}
      - {eval_time: 7m, alertname: LeaseholdAmbiguousAcquire, exp_alerts: []}
      - {eval_time: 7m, alertname: LeaseholdPoolFrozen, exp_alerts: []}

  - name: an ambiguous replacement and a changed key are both drift
    interval: 1m
    input_series:
      - series: 'leasehold_pool_info{job="lh", instance="a", pool="ci", owner="ci-oncall"}'
        values: 1x60
      - series: 'leasehold_pool_freeze_cause{job="lh", instance="a", pool="ci", reason="replacement_ambiguous"}'
        values: 1x5
      - series: 'leasehold_pool_freeze_cause{job="lh", instance="a", pool="ci", reason="ledger_drift"}'
        values: 1x5
    alert_rule_test:
      - eval_time: 1m
        alertname: LeaseholdReplacementDrift
        exp_alerts:
          - exp_labels: {severity: critical, job: lh, pool: ci, owner: ci-oncall, reason: replacement_ambiguous}
            exp_annotations:
              summary: 'The slots of pool ci have drifted (replacement_ambiguous)'
              description: 'A slot does not show what was written to it, so the pool is frozen. Owner: ci-oncall.'
              runbook_url: https://github.com/leasehold-dev/leasehold/blob/main/docs/operations/runbook.md#leaseholdreplacementdrift
          - exp_labels: {severity: critical, job: lh, pool: ci, owner: ci-oncall, reason: ledger_drift}
            exp_annotations:
              summary: 'The slots of pool ci have drifted (ledger_drift)'
              description: 'A slot does not show what was written to it, so the pool is frozen. Owner: ci-oncall.'
              runbook_url: https://github.com/leasehold-dev/leasehold/blob/main/docs/operations/runbook.md#leaseholdreplacementdrift
      - {eval_time: 1m, alertname: LeaseholdAmbiguousAcquire, exp_alerts: []}

  - name: a frozen pool with no owner says so
    interval: 1m
    input_series:
      - series: 'leasehold_pool_info{job="lh", instance="a", pool="ci"}'
        values: 1x60
      - series: 'leasehold_pool_freeze_cause{job="lh", instance="a", pool="ci", reason="operator"}'
        values: 1x5
    alert_rule_test:
      - eval_time: 1m
        alertname: LeaseholdPoolFrozen
        exp_alerts:
          - exp_labels: {severity: critical, job: lh, pool: ci, reason: operator}
            exp_annotations:
              summary: 'Pool ci is frozen (operator)'
              description: 'Nothing starts until an operator reconciles and unfreezes it. Owner: nobody is named.'
              runbook_url: https://github.com/leasehold-dev/leasehold/blob/main/docs/operations/runbook.md#leaseholdpoolfrozen
      - {eval_time: 1m, alertname: LeaseholdReplacementDrift, exp_alerts: []}

  - name: replicas that disagree on the owner page both
    interval: 1m
    input_series:
      - series: 'leasehold_pool_info{job="lh", instance="a", pool="ci", owner="ci-oncall"}'
        values: 1x60
      - series: 'leasehold_pool_info{job="lh", instance="b", pool="ci", owner="platform"}'
        values: 1x60
      - series: 'leasehold_pool_freeze_cause{job="lh", instance="a", pool="ci", reason="restored"}'
        values: 1x5
      - series: 'leasehold_pool_freeze_cause{job="lh", instance="b", pool="ci", reason="restored"}'
        values: 1x5
    alert_rule_test:
      - eval_time: 1m
        alertname: LeaseholdPoolFrozen
        exp_alerts:
          - exp_labels: {severity: critical, job: lh, pool: ci, owner: ci-oncall, reason: restored}
            exp_annotations:
              summary: 'Pool ci is frozen (restored)'
              description: 'Nothing starts until an operator reconciles and unfreezes it. Owner: ci-oncall.'
              runbook_url: https://github.com/leasehold-dev/leasehold/blob/main/docs/operations/runbook.md#leaseholdpoolfrozen
          - exp_labels: {severity: critical, job: lh, pool: ci, owner: platform, reason: restored}
            exp_annotations:
              summary: 'Pool ci is frozen (restored)'
              description: 'Nothing starts until an operator reconciles and unfreezes it. Owner: platform.'
              runbook_url: https://github.com/leasehold-dev/leasehold/blob/main/docs/operations/runbook.md#leaseholdpoolfrozen

  - name: a freeze that is stored a moment later is no failure
    interval: 1m
    input_series:
      - series: 'leasehold_pool_info{job="lh", instance="a", pool="ci", owner="ci-oncall"}'
        values: 1x60
      - series: 'leasehold_pool_info{job="lh", instance="b", pool="ci", owner="ci-oncall"}'
        values: 1x60
      - series: 'leasehold_pool_freeze_pending{job="lh", instance="a", pool="ci"}'
        values: 0 1 0 1x5
      - series: 'leasehold_pool_freeze_pending{job="lh", instance="b", pool="ci"}'
        values: 0x9
    alert_rule_test:
      - {eval_time: 1m, alertname: LeaseholdFreezeFailed, exp_alerts: []}
      - {eval_time: 2m, alertname: LeaseholdFreezeFailed, exp_alerts: []}
      - eval_time: 5m
        alertname: LeaseholdFreezeFailed
        exp_alerts:
          - exp_labels: {severity: critical, job: lh, pool: ci, owner: ci-oncall, instance: a}
            exp_annotations:
              summary: 'a cannot store a freeze of pool ci'
              description: 'Other replicas may still admit work, so stop scheduling by other means. Owner: ci-oncall.'
              runbook_url: https://github.com/leasehold-dev/leasehold/blob/main/docs/operations/runbook.md#leaseholdfreezefailed

  - name: a holder that comes back within two minutes raises nothing
    interval: 1m
    input_series:
      - series: 'leasehold_pool_info{job="lh", instance="a", pool="ci", owner="ci-oncall"}'
        values: 1x60
      - series: 'leasehold_leases{job="lh", instance="a", pool="ci", state="lapsed"}'
        values: 0 1 1 0 2x5
      - series: 'leasehold_leases{job="lh", instance="a", pool="ci", state="held"}'
        values: 5x9
    alert_rule_test:
      - {eval_time: 2m, alertname: LeaseholdLeaseLapsed, exp_alerts: []}
      - {eval_time: 3m, alertname: LeaseholdLeaseLapsed, exp_alerts: []}
      - eval_time: 7m
        alertname: LeaseholdLeaseLapsed
        exp_alerts:
          - exp_labels: {severity: warning, job: lh, pool: ci, owner: ci-oncall}
            exp_annotations:
              summary: 'Pool ci has 2 lapsed lease(s)'
              description: 'A holder went silent, and its slot stays closed until there is proof that its worker is gone. Owner: ci-oncall.'
              runbook_url: https://github.com/leasehold-dev/leasehold/blob/main/docs/operations/runbook.md#leaseholdleaselapsed

  - name: a quarantine is reported after two minutes, and until its slot reopens
    interval: 1m
    input_series:
      - series: 'leasehold_pool_info{job="lh", instance="a", pool="ci", owner="ci-oncall"}'
        values: 1x60
      - series: 'leasehold_leases_quarantined{job="lh", instance="a", pool="ci"}'
        values: 0 1 1 0 2x5 0
    alert_rule_test:
      - {eval_time: 2m, alertname: LeaseholdSlotQuarantined, exp_alerts: []}
      - eval_time: 7m
        alertname: LeaseholdSlotQuarantined
        exp_alerts:
          - exp_labels: {severity: warning, job: lh, pool: ci, owner: ci-oncall}
            exp_annotations:
              summary: 'Pool ci has 2 quarantined slot(s)'
              description: 'A worker cannot be accounted for. Its slot stays closed, and the rest of the pool works on. Owner: ci-oncall.'
              runbook_url: https://github.com/leasehold-dev/leasehold/blob/main/docs/operations/runbook.md#leaseholdslotquarantined
      - {eval_time: 10m, alertname: LeaseholdSlotQuarantined, exp_alerts: []}

  - name: a resource that is quarantined needs somebody, and one that is disabled has had somebody
    interval: 1m
    input_series:
      - series: 'leasehold_pool_info{job="lh", instance="a", pool="lab", owner="lab-oncall"}'
        values: 1x20
      - series: 'leasehold_resources{job="lh", instance="a", pool="lab", state="quarantined"}'
        values: 0 0 0 1x3 0x5
      - series: 'leasehold_resources{job="lh", instance="a", pool="lab", state="disabled"}'
        values: 2x20
    alert_rule_test:
      - {eval_time: 2m, alertname: LeaseholdResourceQuarantined, exp_alerts: []}
      - eval_time: 5m
        alertname: LeaseholdResourceQuarantined
        exp_alerts:
          - exp_labels: {severity: warning, job: lh, pool: lab, owner: lab-oncall}
            exp_annotations:
              summary: 'Pool lab has 1 quarantined resource(s)'
              description: 'Cleaning failed every try. Each stays out of use until it is enabled, and the rest of the pool works on. Owner: lab-oncall.'
              runbook_url: https://github.com/leasehold-dev/leasehold/blob/main/docs/operations/runbook.md#leaseholdresourcequarantined
      - {eval_time: 9m, alertname: LeaseholdResourceQuarantined, exp_alerts: []}

  - name: waiting for capacity is ordinary for a quarter of an hour
    interval: 1m
    input_series:
      - series: 'leasehold_pool_info{job="lh", instance="a", pool="ci", owner="ci-oncall"}'
        values: 1x60
      - series: 'leasehold_leases_waiting_for_capacity{job="lh", instance="a", pool="ci"}'
        values: 1x20 0
    alert_rule_test:
      - {eval_time: 14m, alertname: LeaseholdLongWaitForCapacity, exp_alerts: []}
      - eval_time: 16m
        alertname: LeaseholdLongWaitForCapacity
        exp_alerts:
          - exp_labels: {severity: warning, job: lh, pool: ci, owner: ci-oncall}
            exp_annotations:
              summary: 'Pool ci has waited 15 minutes for capacity'
              description: 'Its provisioners refuse to launch. The leases keep their slots and spend no tries. Owner: ci-oncall.'
              runbook_url: https://github.com/leasehold-dev/leasehold/blob/main/docs/operations/runbook.md#leaseholdlongwaitforcapacity
      - {eval_time: 21m, alertname: LeaseholdLongWaitForCapacity, exp_alerts: []}

  - name: workers are reported once the last replica that saw them has gone
    interval: 1m
    input_series:
      - series: 'leasehold_pool_info{job="lh", instance="a", pool="ci", owner="ci-oncall"}'
        values: 1x20 stale
      - series: 'leasehold_pool_info{job="lh", instance="b", pool="ci", owner="ci-oncall"}'
        values: 1x60
      - series: 'leasehold_workers_unseen{job="lh", instance="a", pool="ci", location="host-a"}'
        values: 0x20 stale
      - series: 'leasehold_workers_unseen{job="lh", instance="b", pool="ci", location="host-a"}'
        values: 2x60
    alert_rule_test:
      - {eval_time: 30m, alertname: LeaseholdWorkersUnseen, exp_alerts: []}
      - eval_time: 32m
        alertname: LeaseholdWorkersUnseen
        exp_alerts:
          - exp_labels: {severity: warning, job: lh, pool: ci, owner: ci-oncall, location: host-a}
            exp_annotations:
              summary: 'No replica can see the workers of pool ci at host-a'
              description: 'They cannot be retired, so their slots stay closed. Owner: ci-oncall.'
              runbook_url: https://github.com/leasehold-dev/leasehold/blob/main/docs/operations/runbook.md#leaseholdworkersunseen

  - name: a long queue is reported unless a freeze explains it
    interval: 1m
    input_series:
      - series: 'leasehold_pool_info{job="lh", instance="a", pool="ci", owner="ci-oncall"}'
        values: 1x60
      - series: 'leasehold_queue_oldest_wait_seconds{job="lh", instance="a", pool="ci"}'
        values: 0+60x50
      - series: 'leasehold_pool_frozen{job="lh", instance="a", pool="ci"}'
        values: 0x39 1x10
    alert_rule_test:
      - {eval_time: 29m, alertname: LeaseholdLongQueue, exp_alerts: []}
      - eval_time: 35m
        alertname: LeaseholdLongQueue
        exp_alerts:
          - exp_labels: {severity: warning, job: lh, pool: ci, owner: ci-oncall}
            exp_annotations:
              summary: 'A request has queued for 35m 0s in pool ci'
              description: 'The pool, a quota or the workers are full. Owner: ci-oncall.'
              runbook_url: https://github.com/leasehold-dev/leasehold/blob/main/docs/operations/runbook.md#leaseholdlongqueue
      - {eval_time: 45m, alertname: LeaseholdLongQueue, exp_alerts: []}

  - name: a budget is reported once for all replicas, as nearly spent and then as spent
    interval: 1m
    input_series:
      - series: 'leasehold_budgets{job="lh", instance="a", quota="tenant *", state="nearly_spent"}'
        values: 0x4 1x4 0x10
      - series: 'leasehold_budgets{job="lh", instance="b", quota="tenant *", state="nearly_spent"}'
        values: 0x4 1x4 0x10
      - series: 'leasehold_budgets{job="lh", instance="a", quota="tenant *", state="spent"}'
        values: 0x9 1x4 0x5
    alert_rule_test:
      - {eval_time: 3m, alertname: LeaseholdBudgetNearlySpent, exp_alerts: []}
      - eval_time: 7m
        alertname: LeaseholdBudgetNearlySpent
        exp_alerts:
          - exp_labels: {severity: warning, job: lh, quota: 'tenant *'}
            exp_annotations:
              summary: 'A budget for tenant * is 80% spent'
              description: 'Nothing more is granted under it once it is spent. leasehold quotas says whose it is.'
              runbook_url: https://github.com/leasehold-dev/leasehold/blob/main/docs/operations/runbook.md#leaseholdbudgetnearlyspent
      - {eval_time: 7m, alertname: LeaseholdBudgetSpent, exp_alerts: []}
      - {eval_time: 12m, alertname: LeaseholdBudgetNearlySpent, exp_alerts: []}
      - eval_time: 12m
        alertname: LeaseholdBudgetSpent
        exp_alerts:
          - exp_labels: {severity: warning, job: lh, quota: 'tenant *'}
            exp_annotations:
              summary: 'A budget for tenant * is spent'
              description: 'Nothing more is granted under it until its period turns or it is raised. leasehold quotas says whose it is.'
              runbook_url: https://github.com/leasehold-dev/leasehold/blob/main/docs/operations/runbook.md#leaseholdbudgetspent
      - {eval_time: 17m, alertname: LeaseholdBudgetSpent, exp_alerts: []}

  - name: the fullest member counts, and each owner hears once
    interval: 1m
    input_series:
      - series: 'leasehold_pool_info{job="lh", instance="a", pool="ci", owner="ci-oncall"}'
        values: 1x60
      - series: 'leasehold_pool_info{job="lh", instance="a", pool="nightly", owner="ci-oncall"}'
        values: 1x60
      - series: 'leasehold_pool_info{job="lh", instance="a", pool="gpu", owner="ml-oncall"}'
        values: 1x60
      - series: 'leasehold_store_size_bytes{job="lh", instance="a", member="1"}'
        values: 70x5 90x10
      - series: 'leasehold_store_quota_bytes{job="lh", instance="a", member="1"}'
        values: 100x20
      - series: 'leasehold_store_size_bytes{job="lh", instance="a", member="2"}'
        values: 10x20
      - series: 'leasehold_store_quota_bytes{job="lh", instance="a", member="2"}'
        values: 100x20
    alert_rule_test:
      - {eval_time: 5m, alertname: LeaseholdStoreFilling, exp_alerts: []}
      - {eval_time: 8m, alertname: LeaseholdStoreFilling, exp_alerts: []}
      - eval_time: 12m
        alertname: LeaseholdStoreFilling
        exp_alerts:
          - exp_labels: {severity: warning, job: lh, owner: ci-oncall}
            exp_annotations:
              summary: 'etcd is 90% full'
              description: 'A full store admits nothing, in any pool. Owner: ci-oncall.'
              runbook_url: https://github.com/leasehold-dev/leasehold/blob/main/docs/operations/runbook.md#leaseholdstorefilling
          - exp_labels: {severity: warning, job: lh, owner: ml-oncall}
            exp_annotations:
              summary: 'etcd is 90% full'
              description: 'A full store admits nothing, in any pool. Owner: ml-oncall.'
              runbook_url: https://github.com/leasehold-dev/leasehold/blob/main/docs/operations/runbook.md#leaseholdstorefilling

  - name: a short outage, such as an election, raises nothing
    interval: 1m
    input_series:
      - series: 'leasehold_pool_info{job="lh", instance="a", pool="ci", owner="ci-oncall"}'
        values: 1x60
      - series: 'leasehold_ready{job="lh", instance="a"}'
        values: 1 0 1 0x5
    alert_rule_test:
      - {eval_time: 1m, alertname: LeaseholdReplicaNotReady, exp_alerts: []}
      - {eval_time: 2m, alertname: LeaseholdReplicaNotReady, exp_alerts: []}
      - eval_time: 6m
        alertname: LeaseholdReplicaNotReady
        exp_alerts:
          - exp_labels: {severity: critical, job: lh, instance: a, owner: ci-oncall}
            exp_annotations:
              summary: 'a cannot decide'
              description: 'It admits nothing, and what it reports of its pools may be stale. Owner: ci-oncall.'
              runbook_url: https://github.com/leasehold-dev/leasehold/blob/main/docs/operations/runbook.md#leaseholdreplicanotready

  - name: 3 runners of a set in a row have failed without taking a job, as two replicas report it
    interval: 1m
    input_series:
      - series: 'leasehold_runner_set_failures{job="lh", instance="a", pool="ci", set="web", owner="ci-oncall"}'
        values: 0 1 2 3x5 0x9
      - series: 'leasehold_runner_set_failures{job="lh", instance="b", pool="ci", set="web", owner="ci-oncall"}'
        values: 0 1 2 3x5 0x9
    alert_rule_test:
      - {eval_time: 2m, alertname: LeaseholdRunnerSetBackingOff, exp_alerts: []}
      - eval_time: 4m
        alertname: LeaseholdRunnerSetBackingOff
        exp_alerts:
          - exp_labels: {severity: warning, job: lh, pool: ci, set: web, owner: ci-oncall}
            exp_annotations:
              summary: 'The runners of set web fail before they take a job'
              description: 'It launches one at a time, with pauses, so its jobs wait. Owner: ci-oncall.'
              runbook_url: https://github.com/leasehold-dev/leasehold/blob/main/docs/operations/runbook.md#leaseholdrunnersetbackingoff
      - {eval_time: 10m, alertname: LeaseholdRunnerSetBackingOff, exp_alerts: []}

  - name: a call of a set has been failing for 5 minutes, as two replicas report it
    interval: 1m
    input_series:
      - series: 'leasehold_runner_set_state{job="lh", instance="a", pool="ci", set="web", owner="ci-oncall", state="failing"}'
        values: 1x3 0 1x7 0x9
      - series: 'leasehold_runner_set_state{job="lh", instance="b", pool="ci", set="web", owner="ci-oncall", state="failing"}'
        values: 1x3 0 1x7 0x9
    alert_rule_test:
      - {eval_time: 8m, alertname: LeaseholdRunnerSetFailing, exp_alerts: []}
      - eval_time: 11m
        alertname: LeaseholdRunnerSetFailing
        exp_alerts:
          - exp_labels: {severity: warning, job: lh, pool: ci, set: web, owner: ci-oncall}
            exp_annotations:
              summary: 'Runner set web has been failing for 5 minutes'
              description: 'Its CI system cannot be reached or refuses it, so its jobs wait. Owner: ci-oncall.'
              runbook_url: https://github.com/leasehold-dev/leasehold/blob/main/docs/operations/runbook.md#leaseholdrunnersetfailing
      - {eval_time: 14m, alertname: LeaseholdRunnerSetFailing, exp_alerts: []}

  - name: no replica has listened for a set for 2 minutes, as two replicas report it
    interval: 1m
    input_series:
      - series: 'leasehold_runner_set_has_listener{job="lh", instance="a", pool="ci", set="web", owner="ci-oncall"}'
        values: 1 0 1 0x4 1x9
      - series: 'leasehold_runner_set_has_listener{job="lh", instance="b", pool="ci", set="web", owner="ci-oncall"}'
        values: 1 0 1 0x4 1x9
    alert_rule_test:
      - {eval_time: 2m, alertname: LeaseholdRunnerSetHasNoListener, exp_alerts: []}
      - eval_time: 6m
        alertname: LeaseholdRunnerSetHasNoListener
        exp_alerts:
          - exp_labels: {severity: warning, job: lh, pool: ci, set: web, owner: ci-oncall}
            exp_annotations:
              summary: 'No replica listens for runner set web'
              description: 'Its jobs get no runners, and its registrations are not removed. Owner: ci-oncall.'
              runbook_url: https://github.com/leasehold-dev/leasehold/blob/main/docs/operations/runbook.md#leaseholdrunnersethasnolistener
      - {eval_time: 9m, alertname: LeaseholdRunnerSetHasNoListener, exp_alerts: []}

  - name: a set has been winding down for 2 hours, as two replicas report it
    interval: 1m
    input_series:
      - series: 'leasehold_runner_set_state{job="lh", instance="a", pool="ci", set="web", owner="ci-oncall", state="winding_down"}'
        values: 1x125 stale
      - series: 'leasehold_runner_set_state{job="lh", instance="b", pool="ci", set="web", owner="ci-oncall", state="winding_down"}'
        values: 1x125 stale
    alert_rule_test:
      - {eval_time: 110m, alertname: LeaseholdRunnerSetStillWindingDown, exp_alerts: []}
      - eval_time: 122m
        alertname: LeaseholdRunnerSetStillWindingDown
        exp_alerts:
          - exp_labels: {severity: warning, job: lh, pool: ci, set: web, owner: ci-oncall}
            exp_annotations:
              summary: 'Runner set web has been winding down for 2 hours'
              description: 'It was removed from the config, and still has a job, a runner or a registration. Owner: ci-oncall.'
              runbook_url: https://github.com/leasehold-dev/leasehold/blob/main/docs/operations/runbook.md#leaseholdrunnersetstillwindingdown
      - {eval_time: 130m, alertname: LeaseholdRunnerSetStillWindingDown, exp_alerts: []}

  - name: a roll-up falls behind on the replica that has run for longest, and catches up
    interval: 1m
    input_series:
      - series: 'leasehold_usage_lag_seconds{job="lh", instance="a", pool="ci"}'
        values: 0+60x20 5x5
      - series: 'leasehold_usage_lag_seconds{job="lh", instance="b", pool="ci"}'
        values: 0x26
      - series: 'leasehold_pool_info{job="lh", instance="a", pool="ci", owner="ci-oncall", reopen="release"}'
        values: 1x26
    alert_rule_test:
      - {eval_time: 14m, alertname: LeaseholdUsageRollUpBehind, exp_alerts: []}
      - eval_time: 18m
        alertname: LeaseholdUsageRollUpBehind
        exp_alerts:
          - exp_labels: {severity: warning, job: lh, pool: ci, owner: ci-oncall}
            exp_annotations:
              summary: 'The usage of pool ci has not been rolled up for 15 minutes'
              description: 'Reading it gets slower, and its history is not swept. Owner: ci-oncall.'
              runbook_url: https://github.com/leasehold-dev/leasehold/blob/main/docs/operations/runbook.md#leaseholdusagerollupbehind
      - {eval_time: 23m, alertname: LeaseholdUsageRollUpBehind, exp_alerts: []}
