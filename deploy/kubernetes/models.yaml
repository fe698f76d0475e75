models:
  - name: latency
    loss: quantile
    tau: 0.99
    target: ms
    priors:
      intercept: cauchy(0, 1000)
    window: auto
    partitions: 2 # One for each replica.
    watch:
      slo_breach: intercept > 250
