models:
  - name: checkout
    loss: quantile
    tau: 0.9
    target: ms
    features: [items]
    priors:
      "*": cauchy(0, 100)
