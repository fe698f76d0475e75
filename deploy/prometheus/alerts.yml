# A key moves between updaters, so rules about keys take a maximum over instances.
# GibbsAssumptionInDoubt and GibbsFault take every flag and fault that has no rule of its own.
groups:
  - name: gibbs-answers
    rules:
      # As with its event, a watch holds from above 0.95 until below 0.5, so that one which wavers does not page again.
      - alert: GibbsWatchLikely
        expr: >
          max by (model, key, watch) (gibbs_probability) > 0.95
          or max by (model, key, watch) (gibbs_probability) >= 0.5
          and on (model, key, watch) ALERTS{alertname="GibbsWatchLikely", alertstate="firing"}
        for: 1m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.watch }} holds for {{ $labels.model }} {{ $labels.key }} with probability {{ $value | humanizePercentage }}"

      - alert: GibbsWatchLikelyOnKeysLeftOut
        expr: >
          sum by (model, watch) (gibbs_keys_holding)
          - (count by (model, watch) (gibbs_probability > 0.95) or 0 * sum by (model, watch) (gibbs_keys_holding)) > 0
        for: 1m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.watch }} holds for {{ $value }} more key(s) of {{ $labels.model }} than have series"

      - alert: GibbsReferenceBeaten
        expr: max by (model, key) (gibbs_flag{flag="reference_beaten"}) == 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "Better values than the reference exist for {{ $labels.model }} {{ $labels.key }}"

      - alert: GibbsAnswerUntrusted
        expr: sum by (model, flag) (gibbs_keys_flagged{flag=~"poor_mixing|moving|unverified|failed"}) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.flag }} is raised on {{ $value }} key(s) of {{ $labels.model }}"

      - alert: GibbsInputGap
        expr: sum by (model) (gibbs_keys_flagged{flag="input_gap"}) > 0
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.model }} missed some of its input, and says so until updater reset"

      - alert: GibbsKeysStale
        expr: sum by (model) (gibbs_keys_flagged{flag="stale"}) > 0
        for: 5m
        labels: {severity: info}
        annotations:
          summary: "{{ $value }} key(s) of {{ $labels.model }} have fallen silent, so their watches raise nothing"

      - alert: GibbsAssumptionInDoubt
        expr: sum by (model, flag) (gibbs_keys_flagged{flag!~"poor_mixing|moving|unverified|failed|input_gap|reference_beaten|stale"}) > 0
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

      # These two read a time, since increase() misses a fault that comes before a process's first scrape.
      - alert: GibbsStateOrInputLost
        expr: >
          time() - max by (model, fault) (max_over_time(
            gibbs_fault_timestamp_seconds{fault=~"input_gap|input_dropped|checkpoint_damaged|history_lost"}[15m]
          ) > 0) < 15 * 60
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.model }} met the fault {{ $labels.fault }}; its log has the details"

      - alert: GibbsFault
        expr: >
          time() - max by (model, fault) (max_over_time(
            gibbs_fault_timestamp_seconds{fault!~"input_gap|input_dropped|checkpoint_damaged|history_lost|lease_lost|nats_unavailable"}[15m]
          ) > 0) < 15 * 60
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.model }} met the fault {{ $labels.fault }}; its log has the details"

      # One election or outage is routine, and shows in a few scrapes at most.
      - alert: GibbsNATSUnsteady
        expr: max by (model, fault) (changes(gibbs_fault_timestamp_seconds{fault=~"lease_lost|nats_unavailable"}[1h])) > 5
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.model }} met the fault {{ $labels.fault }} {{ $value }} times in an hour"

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

      - alert: GibbsAnswersStale
        expr: max by (model) (gibbs_staleness_seconds) > 60
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "Some answers of {{ $labels.model }} trail their rows by {{ $value | humanizeDuration }}"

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
          summary: "{{ $value }} key(s) of {{ $labels.model }} have no series of their own"
