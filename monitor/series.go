package monitor

import (
	"slices"
	"strconv"
	"strings"

	"github.com/prometheus/client_golang/prometheus"
	dto "github.com/prometheus/client_model/go"

	"example.com/gibbs/internal/wire"
)

// A family is one metric name.
type family struct {
	desc    *prometheus.Desc
	labels  []string
	order   []int // The place of each label once they are sorted by name.
	counter bool
}

var families []*family

func perModel(name, help string, labels ...string) *family {
	f := &family{labels: append([]string{"model"}, labels...), counter: strings.HasSuffix(name, "_total")}
	f.desc = prometheus.NewDesc("gibbs_"+name, help, f.labels, nil)
	sorted := slices.Sorted(slices.Values(f.labels))
	for _, l := range f.labels {
		f.order = append(f.order, slices.Index(sorted, l))
	}
	families = append(families, f)
	return f
}

func perKey(name, help string, labels ...string) *family {
	return perModel(name, help, append([]string{"key"}, labels...)...)
}

var (
	observationsTotal = perModel("observations_total", "Rows taken in.", "partition")
	filteredTotal     = perModel("filtered_total", "Rows that the model's filter passed over.", "partition")
	rejectedTotal     = perModel("rejected_total", "Bad rows, which changed nothing.", "partition", "reason")
	lagMessages       = perModel("lag_messages", "Messages stored but not yet learnt.")
	staleness         = perModel("staleness_seconds", "How long the oldest row that is read, but in no answer yet, has waited.")
	keysExported      = perModel("keys_exported", "Keys whose series are exported.")
	keysLeftOut       = perModel("keys_left_out", "Keys whose series are not exported.")
	keysHolding       = perModel("keys_holding", "Keys, exported or not, for which the watch has a probability over 0.95.", "watch")
	keysFlagged       = perModel("keys_flagged", "Keys, exported or not, that have the flag raised.", "flag")

	posteriorMean     = perKey("posterior_mean", "Posterior mean.", "parameter")
	posteriorSD       = perKey("posterior_sd", "Posterior standard deviation.", "parameter")
	posteriorQuantile = perKey("posterior_quantile", "Posterior quantile.", "parameter", "q")
	calibrationGauge  = perKey("calibration", "Factor by which the parameter's interval was widened.", "parameter")
	probability       = perKey("probability", "Posterior probability of a watched condition.", "watch")
	probabilityBest   = perKey("probability_best", "Probability that this key is the best.")
	expectedRegret    = perKey("expected_regret", "Expected shortfall of this key against the best.")
	liftQuantile      = perKey("lift_quantile", "Quantile of this key's lift over the baseline.", "q")
	differenceBound   = perKey("difference_bound", "End of an interval for this key less the baseline, which holds however often it is read.", "side")
	verdictGauge      = perKey("verdict", "1 for this key's verdict against the baseline, else 0.", "group", "verdict")
	cumulativeLoss    = perKey("cumulative_loss", "Running loss on rows before they were learnt.", "of")
	changesTotal      = perKey("changes_total", "Changes found in the rows.")
	lastChange        = perKey("last_change_timestamp_seconds", "Time of the first row after the last change.")
	scoreLoss         = perKey("score_loss", "Mean loss of the posterior's centre on recent rows, before they were learnt.")
	scoreCoverage     = perKey("score_coverage", "Share of recent targets inside the 90% interval for the next row.")

	observations       = perKey("posterior_observations", "Observations that the posterior covers.")
	levelsGauge        = perKey("levels", "Levels that a category has.", "term")
	alphaGauge         = perKey("alpha", "Learning rate that multiplies the loss.")
	logEvidence        = perKey("log_evidence", "Log of the posterior's normalising constant. It compares models only at an alpha of 1.")
	effectiveParticles = perKey("effective_particles", "Effective size of the weighted cloud.")
	lastObservation    = perKey("last_observation_timestamp_seconds", "Time of the latest row.")
	samplerMode        = perKey("sampler_mode", "1 for the way that the sampler holds past rows.", "mode")
	misfit             = perKey("misfit", "Error of the folded loss at its last audit, in nats.")
	flagGauge          = perKey("flag", "1 while the flag is raised, else 0.", "flag")

	monitorObservations = perKey("monitor_observations", "Observations that the bounds cover.")
	rhoGauge            = perKey("rho", "Order of the divergence.")
	criticalRho         = perKey("critical_rho", "Order above which divergences near the centre turn negative.")
	klGauge             = perKey("kl_divergence", "KL divergence of the posterior from the prior, in nats.")
	logEValue           = perKey("reference_log_e_value", "Evidence against the reference, in nats.")
	divergenceMean      = perKey("divergence_mean", "Posterior mean of the divergence from the centre.")
	divergenceQuantile  = perKey("divergence_quantile", "Posterior quantile of the divergence from the centre.", "q")
	divergenceNoise     = perKey("divergence_noise", "Sampling error of one particle's divergence from the centre.")
	massOutside         = perKey("posterior_mass_outside", "Posterior mass outside the ball of radius epsilon.", "epsilon")
	massOutsideBound    = perKey("posterior_mass_outside_log_bound", "Log of a bound on the mass outside the ball.", "epsilon", "bound")
	massOutsideFraction = perKey("posterior_mass_outside_shrinking", "Posterior mass outside a fraction of the radius bound.", "fraction")
	boundGauge          = perKey("bound", "A bound on the divergence or the risk.", "bound")
	boundCertified      = perKey("bound_certified", "1 for a certificate, 0 for an estimate.", "bound")
)

type (
	label     struct{ name, value string }
	labelPair = dto.LabelPair
)

// A sample is a constant metric that shares its label pairs with its neighbours.
type sample struct {
	family *family
	labels [4]*labelPair
	value  float64
	gauge  dto.Gauge
}

func (s *sample) Desc() *prometheus.Desc { return s.family.desc }

func (s *sample) Write(m *dto.Metric) error {
	n := len(s.family.labels)
	m.Label = s.labels[:n:n]
	if s.family.counter {
		m.Counter = &dto.Counter{Value: &s.value}
	} else {
		s.gauge.Value = &s.value
		m.Gauge = &s.gauge
	}
	return nil
}

// An exporter turns states into samples during one scrape.
type exporter struct {
	ch    chan<- prometheus.Metric
	pairs map[label]*labelPair
	scope []*labelPair // The model, and then the key if there is one.
}

func (e *exporter) pair(name, value string) *labelPair {
	p, ok := e.pairs[label{name, value}]
	if !ok {
		p = &labelPair{Name: new(name), Value: new(value)}
		e.pairs[label{name, value}] = p
	}
	return p
}

func (e *exporter) emit(f *family, value Number, labels ...string) {
	if !value.Defined() {
		return
	}
	s := &sample{family: f, value: float64(value)}
	for i, p := range e.scope {
		s.labels[f.order[i]] = p
	}
	for i, l := range labels {
		at := len(e.scope) + i
		s.labels[f.order[at]] = e.pair(f.labels[at], l)
	}
	e.ch <- s
}

func (e *exporter) rows(m *ModelState) {
	if m.Replaying {
		return
	}
	e.scope = []*labelPair{e.pair("model", m.Name)}
	e.emit(observationsTotal, Number(m.Observations), m.Partition)
	e.emit(filteredTotal, Number(m.Filtered), m.Partition)
	for reason, n := range m.Rejected {
		e.emit(rejectedTotal, Number(n), m.Partition, reason)
	}
}

func (e *exporter) model(m *ModelState) {
	e.scope = []*labelPair{e.pair("model", m.Name)}
	e.emit(lagMessages, Number(m.Lag))
	e.emit(staleness, Number(m.Staleness.Seconds()))
	e.emit(keysExported, Number(len(m.Keys)))
	e.emit(keysLeftOut, Number(m.KeysLeftOut))
	for watch, n := range m.KeysHolding {
		e.emit(keysHolding, Number(n), watch)
	}
	for flag := range wire.Flags() {
		e.emit(keysFlagged, Number(m.KeysFlagged[flag]), flag)
	}
	for _, k := range m.Keys {
		e.scope = append(e.scope[:1], e.pair("key", k.Key))
		e.posterior(k)
		if k.Monitor != nil {
			e.report(k.Monitor)
		}
	}
	for _, s := range m.Standings {
		e.scope = append(e.scope[:1], e.pair("key", s.Key))
		e.standing(s)
	}
}

func (e *exporter) posterior(k *KeyState) {
	var effects Parameters
	for _, term := range k.Terms {
		e.emit(levelsGauge, Number(term.Levels), term.Name)
		for _, level := range term.Busiest {
			effects = append(effects, level.Parameter(term.Name))
		}
	}
	for _, summaries := range [...]Parameters{k.Parameters, k.Report, effects} {
		for _, p := range summaries {
			e.emit(posteriorMean, Number(p.Mean), p.Name)
			e.emit(posteriorSD, Number(p.SD), p.Name)
			e.emit(posteriorQuantile, Number(p.Q05), p.Name, "0.05")
			e.emit(posteriorQuantile, Number(p.Q50), p.Name, "0.5")
			e.emit(posteriorQuantile, Number(p.Q95), p.Name, "0.95")
		}
	}
	for name, factor := range k.Calibration {
		e.emit(calibrationGauge, factor, name)
	}
	for name, p := range k.Watch {
		e.emit(probability, p, name)
	}
	e.emit(cumulativeLoss, k.CumulativeLoss.Posterior, "posterior")
	e.emit(cumulativeLoss, k.CumulativeLoss.Reference, "reference")
	e.emit(changesTotal, Number(k.Change.Count))
	if !k.Change.Time.IsZero() {
		e.emit(lastChange, Number(k.Change.Time.UnixMilli())/1000)
	}
	e.emit(scoreLoss, k.Score.Loss)
	e.emit(scoreCoverage, k.Score.Coverage)
	e.emit(observations, Number(k.N))
	e.emit(alphaGauge, k.Alpha)
	e.emit(logEvidence, k.LogZ)
	e.emit(effectiveParticles, k.ESS)
	if !k.LastObservation.IsZero() {
		e.emit(lastObservation, Number(k.LastObservation.UnixMilli())/1000)
	}
	e.emit(samplerMode, 1, k.Mode)
	e.emit(misfit, k.Misfit)
	for flag := range wire.Flags() {
		e.emit(flagGauge, indicator(slices.Contains(k.Flags, flag)), flag)
	}
}

func (e *exporter) standing(s Standing) {
	e.emit(probabilityBest, s.ProbabilityBest)
	e.emit(expectedRegret, s.ExpectedRegret)
	if s.Lift != nil {
		e.emit(liftQuantile, Number(s.Lift.Q05), "0.05")
		e.emit(liftQuantile, Number(s.Lift.Q50), "0.5")
		e.emit(liftQuantile, Number(s.Lift.Q95), "0.95")
	}
	if s.Always != nil {
		e.emit(differenceBound, Number(s.Always.Low), "low")
		e.emit(differenceBound, Number(s.Always.High), "high")
	}
	if s.Verdict != "" {
		for _, verdict := range wire.Verdicts {
			e.emit(verdictGauge, indicator(verdict == s.Verdict), s.Group, string(verdict))
		}
	}
}

func (e *exporter) report(r *Report) {
	e.emit(monitorObservations, Number(r.N))
	e.emit(rhoGauge, Number(r.Rho))
	e.emit(criticalRho, r.CriticalRho)
	e.emit(klGauge, r.KL)
	e.emit(logEValue, r.LogEValue)
	e.emit(divergenceMean, r.Divergence.Mean)
	e.emit(divergenceQuantile, r.Divergence.Q50, "0.5")
	e.emit(divergenceQuantile, r.Divergence.Q90, "0.9")
	e.emit(divergenceQuantile, r.Divergence.Q99, "0.99")
	e.emit(divergenceNoise, r.Divergence.Noise)
	certified := map[string]bool{}
	for name, b := range r.Bounds {
		e.emit(boundGauge, Number(b.Value), name)
		certified[name] = b.Certified
	}
	for _, ball := range r.Balls {
		eps := format(ball.Epsilon)
		e.emit(massOutside, ball.MassOutside, eps)
		for name, b := range ball.LogBounds {
			e.emit(massOutsideBound, Number(b.Value), eps, name)
			all, seen := certified[name]
			certified[name] = b.Certified && (all || !seen)
		}
	}
	for _, ball := range r.ShrinkingBalls {
		e.emit(massOutsideFraction, ball.MassOutside, format(ball.Fraction))
	}
	for name, ok := range certified {
		e.emit(boundCertified, indicator(ok), name)
	}
}

func format(x float64) string { return strconv.FormatFloat(x, 'g', -1, 64) }

func indicator(b bool) Number {
	if b {
		return 1
	}
	return 0
}
