package main

import "github.com/grafana/grafana-foundation-sdk/go/dashboard"

var concentration = board{
	name: "concentration", title: "concentration and bounds", about: "How concentrated one key's posterior is, and provably must be.",
	marksChanges: true,
	variables: []*dashboard.QueryVariableBuilder{
		modelVariable(), keyVariable(),
		someOf("epsilon", "Radius ε", `gibbs_posterior_mass_outside{model="$model"}`),
	},
	rows: []row{
		{"Now", []panel{
			{title: "Radius bound", about: "By default, 95% of the posterior or more lies within this divergence of the centre.", style: number, width: 6,
				queries: []query{{"radius", ofKey("gibbs_bound", `bound="radius"`)}}},
			{title: "Mean divergence", about: "The posterior's average distance from the centre.", style: number, width: 6,
				queries: []query{{"mean", ofKey("gibbs_divergence_mean")}}},
			{title: "Order ρ", about: "The order of the divergence.", style: number, width: 6,
				queries: []query{{"ρ", ofKey("gibbs_rho")}}},
			{title: "Rows assessed", about: "The bounds follow the posterior a little later.", style: number, width: 6, unit: "short",
				queries: []query{{"rows", ofKey("gibbs_monitor_observations")}}},
		}},
		{"Mass outside the balls", []panel{
			{title: "Mass outside, and its bound", about: "Each mass should stay under the bound with the same ε.", style: shares, width: 12,
				queries: []query{
					{"mass, ε = {{epsilon}}", ofKey("gibbs_posterior_mass_outside", `epsilon=~"$epsilon"`)},
					{"bound, ε = {{epsilon}}", "exp(clamp_max(" + massBounds(`bound="exponential"`) + ", 0))"},
				}},
			{title: "log₁₀ of each bound on the mass", about: "It goes on falling long after the mass reads 0. Above 0 it says nothing.", width: 12,
				queries: []query{{"{{bound}}, ε = {{epsilon}}", massBounds(`bound!=""`) + " / scalar(ln(vector(10)))"}}},
			{title: "Mass outside shrinking balls", about: "These radii are fractions of the radius bound, so the masses do not sink to 0.",
				style: shares, width: 12,
				queries: []query{{"{{fraction}} of the radius", ofKey("gibbs_posterior_mass_outside_shrinking")}}},
			{title: "Estimates, not certificates", about: "Red while a bound is only an estimate.", style: timeline, width: 12,
				queries: []query{{"{{bound}}", "1 - " + ofKey("gibbs_bound_certified")}}},
		}},
		{"Divergence", []panel{
			{title: "Divergence, and its bounds", about: "The mean should stay under mean_divergence, and q 0.9 under radius.",
				style: logLines, width: 12,
				queries: []query{
					{"mean", ofKey("gibbs_divergence_mean")},
					{"q {{q}}", ofKey("gibbs_divergence_quantile")},
					{"bound: {{bound}}", ofKey("gibbs_bound", `bound=~"mean_divergence|radius"`)},
				}},
			{title: "Further bounds", about: "Bounds on the risk, and Zhang's bound and rate.", style: logLines, width: 12,
				needs:   "Needs a bounded loss or a log-likelihood",
				queries: []query{{"{{bound}}", ofKey("gibbs_bound", `bound!~"mean_divergence|radius"`)}}},
			{title: "Order ρ, and the critical order", about: "Above the critical order, a small divergence no longer means a good fit.",
				style: logLines, width: 12,
				queries: []query{{"ρ", ofKey("gibbs_rho")}, {"critical", ofKey("gibbs_critical_rho")}}},
			{title: "KL divergence from the prior", about: "How much the data have taught, in nats.", width: 12,
				queries: []query{{"KL", ofKey("gibbs_kl_divergence")}}},
		}},
		{"Against the reference", []panel{
			{title: "Loss per row", about: "On rows not yet learnt, over five minutes. Lower is better.", width: 12,
				queries: []query{{"{{of}}", lossPerRow}}},
			{title: "Evidence against the reference", about: "In nats. It climbs for as long as better values exist.", width: 12, needs: needsReference,
				queries: []query{{"log e-value", ofKey("gibbs_reference_log_e_value")}}},
		}},
	},
}

func massBounds(matcher string) string {
	return ofKey("gibbs_posterior_mass_outside_log_bound", `epsilon=~"$epsilon"`, matcher)
}

var lossPerRow = `max by (of) (delta(gibbs_cumulative_loss{model="$model", ` + chosenKey + `}[5m]))` +
	` / on () group_left max(delta(gibbs_posterior_observations{model="$model", ` + chosenKey + `}[5m]) > 0)`
