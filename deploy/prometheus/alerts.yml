# A key moves between updaters, so rules about keys take a maximum over instances.
groups:
  - name: gibbs-answers
    rules:
      - alert: GibbsWatchLikely
        expr: max by (model, key, watch) (gibbs_probability) > 0.95
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.watch }} holds for {{ $labels.model }} {{ $labels.key }} with probability {{ $value | humanizePercentage }}"

      - alert: GibbsReferenceBeaten
        expr: max by (model, key) (gibbs_flag{flag="reference_beaten"}) == 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "Better values than the reference exist for {{ $labels.model }} {{ $labels.key }}"

      - alert: GibbsAnswerUntrusted
        expr: sum by (model, flag) (max by (model, key, flag) (gibbs_flag{flag=~"poor_mixing|moving|unverified|failed"})) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.flag }} is raised on {{ $value }} key(s) of {{ $labels.model }}"

      - alert: GibbsAssumptionInDoubt
        expr: sum by (model, flag) (max by (model, key, flag) (gibbs_flag{flag=~"dependent_rows|prior_conflict|alpha_unresolved|central_condition"})) > 0
        for: 1h
        labels: {severity: info}
        annotations:
          summary: "{{ $labels.flag }} is raised on {{ $value }} key(s) of {{ $labels.model }}"

  - name: gibbs-service
    rules:
      - alert: GibbsUpdaterDown
        expr: up{job="updater"} == 0 or absent(up{job="updater"})
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "Prometheus cannot scrape the updater {{ $labels.instance }}"

      - alert: GibbsNATSUnreachable
        expr: gibbs_nats_connected == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} has no connection to NATS"

      - alert: GibbsPartitionUnserved
        expr: max by (model) (gibbs_partitions_unserved) > 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "{{ $value }} partition(s) of {{ $labels.model }} have no owner"

      - alert: GibbsPartitionTroubled
        expr: sum by (model) (gibbs_partitions_troubled) > 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "{{ $value }} partition(s) of {{ $labels.model }} have a fault that still stands; the log names it"

      - alert: GibbsStateOrInputLost
        expr: sum by (model, fault) (increase(gibbs_faults_total{fault=~"input_gap|checkpoint_damaged|history_lost"}[15m])) > 0
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.model }} met the fault {{ $labels.fault }}; its log has the details"

      - alert: GibbsInputNearlyFull
        expr: max by (model) (gibbs_input_fill_ratio) > 0.95
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "The input of {{ $labels.model }} is {{ $value | humanizePercentage }} full; at 100% publishers are refused"

      - alert: GibbsFallingBehind
        expr: max by (model) (gibbs_lag_messages) > 1000 and max by (model) (deriv(gibbs_lag_messages[10m])) >= 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.model }} is {{ $value | humanize }} messages behind and not catching up"

      - alert: GibbsRowsRejected
        expr: >
          sum by (model) (rate(gibbs_rejected_total[10m]))
          / (sum by (model) (rate(gibbs_rejected_total[10m])) + sum by (model) (rate(gibbs_observations_total[10m]))) > 0.01
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.model }} rejects {{ $value | humanizePercentage }} of its rows; see gibbs.rejected.{{ $labels.model }}"

      - alert: GibbsInputSilent
        expr: sum by (model) (rate(gibbs_observations_total[30m])) == 0
        for: 30m
        labels: {severity: info}
        annotations:
          summary: "{{ $labels.model }} is getting no rows"

      - alert: GibbsKeysLeftOut
        expr: sum by (model) (gibbs_keys_left_out) > 0
        for: 15m
        labels: {severity: info}
        annotations:
          summary: "{{ $value }} key(s) of {{ $labels.model }} have no series, so no alert covers them"
