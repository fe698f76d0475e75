# promtool test rules alerts_test.yml
# Each case has a series that must fire and one that must not.
rule_files: [alerts.yml]
evaluation_interval: 1m

tests:
  - name: a likely watch fires once, through a hand-over between updaters
    interval: 1m
    input_series:
      - {series: 'gibbs_probability{instance="a", model="latency", key="eu", watch="slow"}', values: 0.99x3 stale}
      - {series: 'gibbs_probability{instance="b", model="latency", key="eu", watch="slow"}', values: _x3 0.99x9}
      - {series: 'gibbs_probability{instance="a", model="latency", key="us", watch="slow"}', values: 0.9x12}
    alert_rule_test:
      - {eval_time: 0m, alertname: GibbsWatchLikely}
      - eval_time: 6m
        alertname: GibbsWatchLikely
        exp_alerts:
          - exp_labels: {severity: warning, model: latency, key: eu, watch: slow}
            exp_annotations: {summary: slow holds for latency eu with probability 99%}

  - name: a watch that has fired goes on until it is unlikely, and then needs to be likely again
    interval: 1m
    input_series:
      - {series: 'gibbs_probability{instance="a", model="latency", key="eu", watch="slow"}', values: 0.99x2 0.7x3 0.4 0.7x3}
    alert_rule_test:
      - eval_time: 6m
        alertname: GibbsWatchLikely
        exp_alerts:
          - exp_labels: {severity: warning, model: latency, key: eu, watch: slow}
            exp_annotations: {summary: slow holds for latency eu with probability 70%}
      - {eval_time: 7m, alertname: GibbsWatchLikely}
      - {eval_time: 10m, alertname: GibbsWatchLikely}

  - name: a watch that holds for more keys than have series fires for the rest
    interval: 1m
    input_series:
      - {series: 'gibbs_probability{instance="a", model="m", key="x", watch="slow"}', values: 0.99x9}
      - {series: 'gibbs_probability{instance="a", model="m", key="x", watch="shown"}', values: 0.99x9}
      - {series: 'gibbs_keys_holding{instance="a", model="m", watch="slow"}', values: 3x9}
      - {series: 'gibbs_keys_holding{instance="a", model="m", watch="shown"}', values: 1x9}
      - {series: 'gibbs_keys_holding{instance="a", model="m", watch="hidden"}', values: 1x9}
    alert_rule_test:
      - eval_time: 6m
        alertname: GibbsWatchLikelyOnKeysLeftOut
        exp_alerts:
          - exp_labels: {severity: warning, model: m, watch: slow}
            exp_annotations: {summary: slow holds for 2 more key(s) of m than have series}
          - exp_labels: {severity: warning, model: m, watch: hidden}
            exp_annotations: {summary: hidden holds for 1 more key(s) of m than have series}

  - name: a stale key has its own alert
    interval: 1m
    input_series:
      - {series: 'gibbs_keys_flagged{instance="a", model="m", flag="stale"}', values: 2x70}
      - {series: 'gibbs_keys_flagged{instance="a", model="n", flag="stale"}', values: 0x70}
    alert_rule_test:
      - {eval_time: 65m, alertname: GibbsAssumptionInDoubt}
      - eval_time: 6m
        alertname: GibbsKeysStale
        exp_alerts:
          - exp_labels: {severity: info, model: m}
            exp_annotations: {summary: "2 key(s) of m have fallen silent, so their watches raise nothing"}

  - name: each flag reaches its own alert
    interval: 1m
    input_series:
      - {series: 'gibbs_flag{instance="a", model="m", key="x", flag="reference_beaten"}', values: 1x70}
      - {series: 'gibbs_flag{instance="a", model="m", key="y", flag="reference_beaten"}', values: 0x70}
      - {series: 'gibbs_keys_flagged{instance="a", model="m", flag="reference_beaten"}', values: 1x70}
      - {series: 'gibbs_keys_flagged{instance="a", model="m", flag="failed"}', values: 1x70}
      - {series: 'gibbs_keys_flagged{instance="b", model="m", flag="failed"}', values: 1x70}
      - {series: 'gibbs_keys_flagged{instance="a", model="m", flag="moving"}', values: 0x60 1x9}
      - {series: 'gibbs_keys_flagged{instance="a", model="m", flag="dependent_rows"}', values: 1x70}
      - {series: 'gibbs_keys_flagged{instance="a", model="m", flag="input_gap"}', values: 4x70}
      - {series: 'gibbs_keys_flagged{instance="a", model="n", flag="input_gap"}', values: 0x70}
    alert_rule_test:
      - eval_time: 65m
        alertname: GibbsReferenceBeaten
        exp_alerts:
          - exp_labels: {severity: warning, model: m, key: x}
            exp_annotations: {summary: Better values than the reference exist for m x}
      - eval_time: 65m
        alertname: GibbsAnswerUntrusted
        exp_alerts:
          - exp_labels: {severity: warning, model: m, flag: failed}
            exp_annotations: {summary: failed is raised on 2 key(s) of m}
      - eval_time: 65m
        alertname: GibbsInputGap
        exp_alerts:
          - exp_labels: {severity: warning, model: m}
            exp_annotations: {summary: "m missed some of its input, and says so until updater reset"}
      - eval_time: 65m
        alertname: GibbsAssumptionInDoubt
        exp_alerts:
          - exp_labels: {severity: info, model: m, flag: dependent_rows}
            exp_annotations: {summary: dependent_rows is raised on 1 key(s) of m}

  - name: an outage fires, and a quick restart does not
    interval: 1m
    input_series:
      - {series: 'up{job="updater", instance="a"}', values: 0x5}
      - {series: 'up{job="updater", instance="b"}', values: 1 1 1 0 1}
      - {series: 'gibbs_nats_connected{instance="b"}', values: 1x5}
      - {series: 'gibbs_nats_connected{instance="c"}', values: 0x5}
      - {series: 'gibbs_partitions_unserved{instance="b", model="m"}', values: 2x5}
      - {series: 'gibbs_partitions_unserved{instance="b", model="n"}', values: 0 0 0 1 0}
      - {series: 'gibbs_partitions_troubled{instance="b", model="m"}', values: 0 0 0 1 0}
      - {series: 'gibbs_partitions_troubled{instance="b", model="n"}', values: 1x5}
    alert_rule_test:
      - eval_time: 3m
        alertname: GibbsPartitionTroubled
        exp_alerts:
          - exp_labels: {severity: critical, model: "n"}
            exp_annotations: {summary: 1 partition(s) of n have a fault that still stands; the log names it}
      - eval_time: 3m
        alertname: GibbsUpdaterDown
        exp_alerts:
          - exp_labels: {severity: critical, job: updater, instance: a}
            exp_annotations: {summary: Prometheus cannot scrape the updater a}
      - eval_time: 3m
        alertname: GibbsNATSUnreachable
        exp_alerts:
          - exp_labels: {severity: critical, instance: c}
            exp_annotations: {summary: c has no connection to NATS}
      - eval_time: 3m
        alertname: GibbsPartitionUnserved
        exp_alerts:
          - exp_labels: {severity: critical, model: m}
            exp_annotations: {summary: 2 partition(s) of m have no owner}

  - name: no updater at all fires
    interval: 1m
    input_series:
      - {series: 'up{job="other"}', values: 1x5}
    alert_rule_test:
      - eval_time: 3m
        alertname: GibbsUpdaterDown
        exp_alerts:
          - exp_labels: {severity: critical, job: updater}
            exp_annotations: {summary: "Prometheus cannot scrape the updater "}

  - name: a fault fires at once, even from before the first scrape or a restart, and then clears
    interval: 1m
    input_series:
      - {series: 'gibbs_fault_timestamp_seconds{model="m", fault="input_gap"}', values: _ _ 100x30}
      - {series: 'gibbs_fault_timestamp_seconds{model="m", fault="input_dropped"}', values: 0 50 0x30}
      - {series: 'gibbs_fault_timestamp_seconds{model="m", fault="history_lost"}', values: 0x32}
      - {series: 'gibbs_fault_timestamp_seconds{model="m", fault="model_failed"}', values: 0 0 100x30}
      - {series: 'gibbs_fault_timestamp_seconds{model="m", fault="store_full"}', values: 0x32}
      - {series: 'gibbs_fault_timestamp_seconds{model="m", fault="lease_lost"}', values: 0 0 100x30}
      - {series: 'gibbs_fault_timestamp_seconds{model="m", fault="nats_unavailable"}', values: 0+60x7 420x25}
    alert_rule_test:
      - eval_time: 3m
        alertname: GibbsStateOrInputLost
        exp_alerts:
          - exp_labels: {severity: critical, model: m, fault: input_gap}
            exp_annotations: {summary: m met the fault input_gap; its log has the details}
          - exp_labels: {severity: critical, model: m, fault: input_dropped}
            exp_annotations: {summary: m met the fault input_dropped; its log has the details}
      - eval_time: 3m
        alertname: GibbsFault
        exp_alerts:
          - exp_labels: {severity: warning, model: m, fault: model_failed}
            exp_annotations: {summary: m met the fault model_failed; its log has the details}
      - {eval_time: 25m, alertname: GibbsStateOrInputLost}
      - {eval_time: 25m, alertname: GibbsFault}
      - eval_time: 25m
        alertname: GibbsNATSUnsteady
        exp_alerts:
          - exp_labels: {severity: warning, model: m, fault: nats_unavailable}
            exp_annotations: {summary: m met the fault nats_unavailable 7 times in an hour}

  - name: a growing backlog fires, and one that drains does not
    interval: 1m
    input_series:
      - {series: 'gibbs_lag_messages{model="m"}', values: 2000+100x30}
      - {series: 'gibbs_lag_messages{model="n"}', values: 90000-1000x30}
      - {series: 'gibbs_input_fill_ratio{model="m"}', values: 0.98x30}
      - {series: 'gibbs_input_fill_ratio{model="n"}', values: 0.8x30}
    alert_rule_test:
      - eval_time: 20m
        alertname: GibbsFallingBehind
        exp_alerts:
          - exp_labels: {severity: warning, model: m}
            exp_annotations: {summary: m is 4k messages behind and not catching up}
      - eval_time: 20m
        alertname: GibbsInputNearlyFull
        exp_alerts:
          - exp_labels: {severity: critical, model: m}
            exp_annotations: {summary: The input of m is 98% full; at 100% publishers are refused}

  - name: answers that stay stale fire, and one slow refresh does not
    interval: 1m
    input_series:
      - {series: 'gibbs_staleness_seconds{model="m"}', values: 0+60x10}
      - {series: 'gibbs_staleness_seconds{model="n"}', values: 0x7 60 120 180}
    alert_rule_test:
      - eval_time: 10m
        alertname: GibbsAnswersStale
        exp_alerts:
          - exp_labels: {severity: warning, model: m}
            exp_annotations: {summary: Some answers of m trail their rows by 10m 0s}

  - name: rejecting every row fires, and rejecting one in a thousand does not
    interval: 1m
    input_series:
      - {series: 'gibbs_observations_total{model="m"}', values: 5x70}
      - {series: 'gibbs_rejected_total{model="m", reason="missing"}', values: 0+60x70}
      - {series: 'gibbs_observations_total{model="n"}', values: 0+1000x70}
      - {series: 'gibbs_rejected_total{model="n", reason="syntax"}', values: 0+1x70}
    alert_rule_test:
      - eval_time: 65m
        alertname: GibbsRowsRejected
        exp_alerts:
          - exp_labels: {severity: warning, model: m}
            exp_annotations: {summary: m rejects 100% of its rows; see gibbs.rejected.m}
      - eval_time: 65m
        alertname: GibbsInputSilent
        exp_alerts:
          - exp_labels: {severity: info, model: m}
            exp_annotations: {summary: m is getting no rows}

  - name: keys without series are counted over all updaters
    interval: 1m
    input_series:
      - {series: 'gibbs_keys_left_out{instance="a", model="m"}', values: 3x20}
      - {series: 'gibbs_keys_left_out{instance="b", model="m"}', values: 4x20}
      - {series: 'gibbs_keys_left_out{instance="a", model="n"}', values: 0x20}
    alert_rule_test:
      - eval_time: 16m
        alertname: GibbsKeysLeftOut
        exp_alerts:
          - exp_labels: {severity: info, model: m}
            exp_annotations: {summary: "7 key(s) of m have no series of their own"}
