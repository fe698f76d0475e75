package main

import "github.com/grafana/grafana-foundation-sdk/go/dashboard"

const (
	needsWatch     = "Needs watch in the model's config"
	needsScores    = "Needs a loss with a fitted value, and more rows"
	needsCompare   = "Needs compare in the model's config"
	needsReference = "Needs monitor.reference in the model's config"
)

var posterior = board{
	name: "posterior", title: "posterior", about: "What one key's posterior says, and how the keys compare.",
	marksChanges: true,
	variables: []*dashboard.QueryVariableBuilder{
		modelVariable(), keyVariable(),
		someOf("parameter", "Parameter", `gibbs_posterior_mean{model="$model", parameter`+hasNoBacktick+"}"),
	},
	rows: []row{
		{"Now", []panel{
			{title: "Rows", about: "Observations that the posterior covers.", style: number, width: 6, unit: "short",
				queries: []query{{"rows", ofKey("gibbs_posterior_observations")}}},
			{title: "Last row", about: "Time since this key's latest row.", style: number, width: 6, unit: "s",
				queries: []query{{"age", "time() - " + ofKey("gibbs_last_observation_timestamp_seconds")}}},
			{title: "Learning rate α", about: "The weight of the loss against the prior.", style: number, width: 6,
				queries: []query{{"α", ofKey("gibbs_alpha")}}},
			{title: "Flags raised", about: "A flag names a reason to doubt the answer.", style: alarm, width: 6,
				queries: []query{{"flags", "sum(" + ofKey("gibbs_flag") + ")"}}},
		}},
		{"Parameters", []panel{
			{title: "$parameter", about: "The posterior median and its 90% interval.", style: band, width: 24,
				queries: []query{{"q {{q}}", ofKey("gibbs_posterior_quantile", chosenParameters)}}},
		}},
		{"Questions", []panel{
			{title: "Watches", about: "The posterior probability of each watched condition.", style: shares, width: 12,
				needs:   needsWatch,
				queries: []query{{"{{watch}}", ofKey("gibbs_probability")}}},
			{title: "Flags", about: "Red while raised. docs/flags.md says what to do about each.", style: timeline, width: 12,
				queries: []query{{"{{flag}}", ofKey("gibbs_flag")}}},
		}},
		{"The next row", []panel{
			{title: "Changes", about: "Found in this key's rows so far. Each is also marked on every graph.", width: 8,
				queries: []query{{"changes", ofKey("gibbs_changes_total")}}},
			{title: "Recent loss", about: "The mean loss on recent rows, each scored before it was learnt. Lower is better.", width: 8, needs: needsScores,
				queries: []query{{"loss", ofKey("gibbs_score_loss")}}},
			{title: "Coverage of the next row", about: "The share of recent rows inside their 90% interval.", style: shares, width: 8, needs: needsScores,
				queries: []query{{"coverage", ofKey("gibbs_score_coverage")}}},
		}},
		{"Across keys", []panel{
			{title: "Where a watch holds", about: "Red while its probability is over 0.95. Only keys that have series show here.", style: timeline, width: 16,
				needs:   "No watch holds",
				queries: []query{{"{{key}} {{watch}}", "ceil(" + ofModel("gibbs_probability") + " > 0.95)"}}},
			{title: "Keys for which a watch holds", about: "All keys count, whether they have series or not. updater keys --holding lists them.", width: 8,
				needs:   needsWatch,
				queries: []query{{"{{watch}}", `sum by (watch) (gibbs_keys_holding{model="$model"})`}}},
			{title: "Probability of being best", about: "The ten likeliest keys.", style: shares, width: 8, needs: needsCompare,
				queries: []query{{"{{key}}", "topk(10, " + ofModel("gibbs_probability_best") + ")"}}},
			{title: "Expected regret", about: "What choosing each key is expected to cost, in the parameter's units. Stop a test on this.",
				width: 8, needs: needsCompare,
				queries: []query{{"{{key}}", "bottomk(10, " + ofModel("gibbs_expected_regret") + ")"}}},
			{title: "Lift of $key over the baseline", about: "The median and its 90% interval.", width: 8, unit: "percentunit",
				needs:   "Needs compare.baseline in the model's config",
				queries: []query{{"q {{q}}", ofKey("gibbs_lift_quantile")}}},
		}},
		{"Sampler", []panel{
			{title: "Posterior standard deviation", about: "It falls as 1/√n, unless the model forgets.", style: logLines, width: 8,
				queries: []query{{"{{parameter}}", ofKey("gibbs_posterior_sd", chosenParameters)}}},
			{title: "Effective particles", about: "A saw-tooth is normal: the cloud is renewed when it wears thin.", width: 8,
				queries: []query{{"effective particles", ofKey("gibbs_effective_particles")}}},
			{title: "Learning rate α", about: "Under alpha: auto it follows the spread of the data.", style: logLines, width: 8,
				queries: []query{{"α", ofKey("gibbs_alpha")}}},
		}},
	},
}
