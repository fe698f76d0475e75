package main

import "github.com/grafana/grafana-foundation-sdk/go/dashboard"

var operations = board{
	name: "operations", title: "operations", about: "Whether the updaters keep up, keep their state and stay healthy.",
	variables: []*dashboard.QueryVariableBuilder{someOf("model", "Model", "gibbs_lag_messages")},
	rows: []row{
		{"Now", []panel{
			{title: "Updaters", about: "Live processes.", style: number, width: 4,
				queries: []query{{"updaters", "max(gibbs_updaters)"}}},
			{title: "Cut off from NATS", about: "Processes without a connection.", style: alarm, width: 4,
				queries: []query{{"cut off", "sum(1 - gibbs_nats_connected)"}}},
			{title: "Unserved partitions", about: "Their keys neither learn nor answer.", style: alarm, width: 4,
				queries: []query{{"unserved", "sum(" + maxByModel("gibbs_partitions_unserved") + ")"}}},
			{title: "Troubled partitions", about: "A fault still stands. The log and /readyz name it.", style: alarm, width: 4,
				queries: []query{{"troubled", "sum(" + chosen("gibbs_partitions_troubled") + ")"}}},
			{title: "Keys exported", about: "Keys that have series here.", style: number, width: 4, unit: "short",
				queries: []query{{"keys", "sum(" + chosen("gibbs_keys_exported") + ")"}}},
			{title: "Keys left out", about: "Keys past the cap on series. Queries reach them, and alerts count them.", style: alarm, width: 4, unit: "short",
				queries: []query{{"keys", "sum(" + chosen("gibbs_keys_left_out") + ")"}}},
		}},
		{"Input", []panel{
			{title: "Rows", about: "Taken in, and passed over by where.", width: 8, unit: "rowsps",
				queries: []query{
					{"{{model}}", rate("model", "gibbs_observations_total")},
					{"{{model}}, filtered", rate("model", "gibbs_filtered_total")},
				}},
			{title: "Rejected rows", about: "Subscribe to gibbs.rejected.> to see each one.", width: 8, unit: "rowsps",
				queries: []query{{"{{reason}}", rate("reason", "gibbs_rejected_total")}}},
			{title: "Lag", about: "Messages stored but not yet learnt. Answers are late by this much, never wrong.", width: 8, unit: "short",
				queries: []query{{"{{model}}", maxByModel("gibbs_lag_messages")}}},
			{title: "Staleness", about: "How long the oldest row that is read, but in no answer yet, has waited.", width: 6, unit: "s",
				queries: []query{{"{{model}}", maxByModel("gibbs_staleness_seconds")}}},
			{title: "Queries", about: "Answered over NATS and HTTP, for all models.", width: 6, unit: "reqps",
				queries: []query{{"{{kind}}, {{code}}", "sum by (kind, code) (rate(gibbs_queries_total[$__rate_interval]))"}}},
			{title: "Input stream", about: "How full it is. At 100%, publishers are refused.", style: shares, width: 6,
				queries: []query{{"{{model}}", maxByModel("gibbs_input_fill_ratio")}}},
			{title: "Keys with a flag", about: "docs/flags.md says what to do about each.", width: 6,
				queries: []query{{"{{flag}}", "sum by (flag) (" + chosen("gibbs_keys_flagged") + ")"}}},
		}},
		{"Sampler", []panel{
			samplerEvents("Restarts", "restart", "A posterior was sampled afresh from its prior. That costs time, and leaves the answer right."),
			samplerEvents("Rebuilds", "rebuild", "A posterior's whole history was read and folded afresh. Every long stream has some."),
			samplerEvents("Failures", "failure", "A restart did not reach the posterior. The log names the key."),
		}},
		{"Events", []panel{
			{title: "Events", about: "Stored on gibbs.event.>. updater events prints them.", width: 8, unit: "cpm",
				queries: []query{{"{{kind}}", "60 * " + rate("kind", "gibbs_events_total")}}},
			{title: "Events waiting", about: "Not yet stored. If they stay, look for the fault events_delayed.", width: 8,
				queries: []query{{"{{model}}", "sum by (model) (" + chosen("gibbs_events_waiting") + ")"}}},
			{title: "Events skipped", about: "Changes and surprises beyond the limits on a storm.", width: 8, unit: "cpm",
				queries: []query{{"{{model}}", "60 * " + rate("model", "gibbs_events_skipped_total")}}},
		}},
		{"Checkpoints", []panel{
			{title: "Messages since the last checkpoint", about: "What a crash would have to replay.", width: 8, unit: "short",
				queries: []query{{"{{model}}", maxByModel("gibbs_uncommitted_messages")}}},
			{title: "Checkpoint writes", about: "State written to JetStream.", width: 8, unit: "Bps",
				queries: []query{{"{{model}}", rate("model", "gibbs_checkpoint_bytes_total")}}},
			{title: "Faults", about: "Since each process started. Each is also named in the log.", width: 8,
				queries: []query{{"{{fault}}", "sum by (fault) (" + chosen("gibbs_faults_total") + ")"}}},
		}},
		{"Processes", []panel{
			{title: "Partitions owned", about: "They spread over the running updaters.", width: 6,
				queries: []query{{"{{instance}}", "sum by (instance) (" + chosen("gibbs_partitions_owned") + ")"}}},
			{title: "CPU", about: "In cores.", width: 6,
				queries: []query{{"{{instance}}", "rate(process_cpu_seconds_total[$__rate_interval])" + ofUpdaters}}},
			{title: "Memory", about: "Resident memory should level off.", width: 6, unit: "bytes",
				queries: []query{{"{{instance}}", "process_resident_memory_bytes" + ofUpdaters}}},
			{title: "Goroutines", about: "Their number should level off.", width: 6,
				queries: []query{{"{{instance}}", "go_goroutines" + ofUpdaters}}},
		}},
	},
}

// samplerEvents shows how often one kind of event happens, with a line for each cause.
func samplerEvents(title, event, about string) panel {
	counter := `gibbs_sampler_events_total{model=~"$model", event="` + event + `"}`
	return panel{title: title, about: about + " docs/sampler.md explains each cause.", width: 8, unit: "cpm",
		queries: []query{{"{{cause}}", "60 * sum by (cause) (rate(" + counter + "[$__rate_interval]))"}}}
}

// ofUpdaters keeps the series of processes that are updaters, whatever their job is called.
const ofUpdaters = " and on (job, instance) gibbs_nats_connected"

func chosen(metric string) string { return metric + `{model=~"$model"}` }

func maxByModel(metric string) string {
	return "max by (model) (" + chosen(metric) + ")"
}

func rate(label, counter string) string {
	return "sum by (" + label + ") (rate(" + chosen(counter) + "[$__rate_interval]))"
}
