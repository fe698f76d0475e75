package stream

import (
	"sync"

	"github.com/prometheus/client_golang/prometheus"
	"golang.org/x/time/rate"

	"example.com/gibbs/internal/wire"
	"example.com/gibbs/monitor"
	"example.com/gibbs/particles"
	"example.com/gibbs/stream/internal/fault"
	"example.com/gibbs/stream/internal/input"
)

var (
	byModel = []string{"model"}

	connectedDesc   = prometheus.NewDesc("gibbs_nats_connected", "1 while this process is connected to NATS.", nil, nil)
	updatersDesc    = prometheus.NewDesc("gibbs_updaters", "Processes that take partitions, this one included.", nil, nil)
	changingDesc    = prometheus.NewDesc("gibbs_change_pending", "1 while the model answers under other settings than this process's config gives, or a change is under way.", byModel, nil)
	ownedDesc       = prometheus.NewDesc("gibbs_partitions_owned", "Partitions that this process owns.", byModel, nil)
	unservedDesc    = prometheus.NewDesc("gibbs_partitions_unserved", "Partitions for which no process answers.", byModel, nil)
	faultyDesc      = prometheus.NewDesc("gibbs_partitions_troubled", "Partitions of this process with a fault that still stands.", byModel, nil)
	uncommittedDesc = prometheus.NewDesc("gibbs_uncommitted_messages", "Messages that a new owner would replay, in the worst partition of this process.", byModel, nil)
	waitingDesc     = prometheus.NewDesc("gibbs_events_waiting", "Events that this process has yet to store.", byModel, nil)
	skippedDesc     = prometheus.NewDesc("gibbs_events_skipped_total", "Changes and surprises that a storm kept from being announced, in the partitions of this process.", byModel, nil)
	fillDesc        = prometheus.NewDesc("gibbs_input_fill_ratio", "Share of the input stream's size that is in use. Publishers are refused at 1.", byModel, nil)
)

type metrics struct {
	posteriors prometheus.Collector
	byModel    map[string]*instruments

	faults, events, announced, queries, claims, checkpoints, checkpointBytes *prometheus.CounterVec
	lastCheckpoint, lastFault                                                *prometheus.GaugeVec
}

func newMetrics(s *Service) *metrics {
	counter := func(name, help string, labels ...string) *prometheus.CounterVec {
		return prometheus.NewCounterVec(prometheus.CounterOpts{Name: name, Help: help}, labels)
	}
	return &metrics{
		byModel:         map[string]*instruments{},
		posteriors:      monitor.NewCollector(&source{service: s}),
		faults:          counter("gibbs_faults_total", "Faults that this process met.", "model", "fault"),
		events:          counter("gibbs_sampler_events_total", "Restarts, rebuilds and failures of posteriors in this process.", "model", "event", "cause"),
		announced:       counter("gibbs_events_total", "Events that this process stored on gibbs.event.>.", "model", "kind"),
		queries:         counter("gibbs_queries_total", "Queries that this process answered.", "kind", "code"),
		claims:          counter("gibbs_claims_total", "Times that this process took a partition.", "model"),
		checkpoints:     counter("gibbs_checkpoints_total", "Checkpoints committed.", "model"),
		checkpointBytes: counter("gibbs_checkpoint_bytes_total", "Bytes of states and manifests written.", "model"),
		lastCheckpoint: prometheus.NewGaugeVec(prometheus.GaugeOpts{
			Name: "gibbs_checkpoint_timestamp_seconds",
			Help: "When this process last committed a checkpoint, or else started. An idle model commits none.",
		}, byModel),
		lastFault: prometheus.NewGaugeVec(prometheus.GaugeOpts{
			Name: "gibbs_fault_timestamp_seconds",
			Help: "When this process last met the fault, or 0. Unlike a counter's rise, it shows a fault from before the first scrape.",
		}, []string{"model", "fault"}),
	}
}

// instruments are the counters and limits of one model. They outlast its changes.
type instruments struct {
	notices, warnings *rate.Limiter // Of rejected rows: on NATS, and in the log.
	failureWarnings   *rate.Limiter // Of the sampler's failures, in the log.

	faults                               func(name string) // Counts one.
	claims, checkpoints, checkpointBytes prometheus.Counter
	lastCheckpoint                       prometheus.Gauge
}

// instrumentsOf gives a model its series, from zero, unless it has them. Calls come one at a time.
func (x *metrics) instrumentsOf(name string) *instruments {
	if m := x.byModel[name]; m != nil {
		return m
	}
	m := &instruments{
		notices: rate.NewLimiter(noticeRate, noticeBurst), warnings: rate.NewLimiter(warningRate, warningBurst),
		failureWarnings: rate.NewLimiter(warningRate, warningBurst),
	}
	x.byModel[name] = m
	m.faults = func(kind string) {
		x.faults.WithLabelValues(name, kind).Inc()
		x.lastFault.WithLabelValues(name, kind).SetToCurrentTime()
	}
	for _, kind := range fault.Names {
		x.faults.WithLabelValues(name, kind)
		x.lastFault.WithLabelValues(name, kind)
	}
	for _, e := range particles.PossibleEvents() {
		x.countEvent(name, e)
	}
	for _, kind := range wire.EventKinds {
		x.announced.WithLabelValues(name, string(kind))
	}
	m.claims = x.claims.WithLabelValues(name)
	m.checkpoints = x.checkpoints.WithLabelValues(name)
	m.checkpointBytes = x.checkpointBytes.WithLabelValues(name)
	m.lastCheckpoint = x.lastCheckpoint.WithLabelValues(name)
	m.lastCheckpoint.SetToCurrentTime()
	return m
}

func (x *metrics) countEvent(model string, e particles.Event) {
	x.events.WithLabelValues(model, string(e.Kind), string(e.Cause)).Add(float64(e.Count))
}

func (x *metrics) collectors() []prometheus.Collector {
	return []prometheus.Collector{x.posteriors, x.faults, x.events, x.announced, x.queries, x.claims, x.checkpoints, x.checkpointBytes, x.lastCheckpoint, x.lastFault}
}

// source offers the posteriors of the partitions that this process answers for.
type source struct {
	service *Service

	mu      sync.Mutex
	replays map[*session]replay // Of the partitions in the last scrape.
}

func (s *source) States() (states []monitor.ModelState) {
	s.mu.Lock()
	defer s.mu.Unlock()
	replays := map[*session]replay{}
	for _, t := range s.service.held() {
		r := t.live.Load()
		if _, err := t.answering(); err != nil || r == nil || !s.service.isServing(t.slot) {
			continue
		}
		progress := s.replays[r]
		read, last := r.reader.Progress()
		replaying := !progress.over(read, last, r.set.Stats())
		replays[r] = progress
		for _, state := range r.set.States() {
			state.Replaying = replaying
			states = append(states, state)
		}
	}
	s.replays = replays
	return states
}

// Describe implements prometheus.Collector.
func (s *Service) Describe(ch chan<- *prometheus.Desc) {
	for _, c := range s.metrics.collectors() {
		c.Describe(ch)
	}
	for _, desc := range []*prometheus.Desc{connectedDesc, updatersDesc, changingDesc, ownedDesc, unservedDesc, faultyDesc, uncommittedDesc, waitingDesc, skippedDesc, fillDesc} {
		ch <- desc
	}
}

// Collect implements prometheus.Collector. It exports the posteriors of the partitions that this process owns.
func (s *Service) Collect(ch chan<- prometheus.Metric) {
	for _, c := range s.metrics.collectors() {
		c.Collect(ch)
	}
	gauge := func(desc *prometheus.Desc, value float64, labels ...string) {
		ch <- prometheus.MustNewConstMetric(desc, prometheus.GaugeValue, value, labels...)
	}
	updaters := 1.0
	for _, p := range s.roster.live() {
		updaters += count(p.Claims)
	}
	gauge(updatersDesc, updaters)
	gauge(connectedDesc, count(s.js.Conn().IsConnected()))

	for name, d := range s.deployed() {
		var owned, unserved, faulty, uncommitted, full, waiting, skipped float64
		for _, at := range d.current.slots() {
			unserved += count(s.served(at) != nil)
			if t, _ := s.tenure(at); t != nil {
				owned++
				faulty += count(t.faults.Err() != nil)
				uncommitted, full = max(uncommitted, float64(t.uncommitted())), max(full, t.inputFill())
				if live := t.live.Load(); live != nil {
					stats := live.set.Stats()
					waiting, skipped = waiting+float64(stats.EventsWaiting), skipped+float64(stats.EventsSkipped)
				}
			}
		}
		gauge(changingDesc, count(d.lineage.Serving != nil && (d.next != nil || !d.fulfilledBy(d.lineage.Serving))), name)
		gauge(ownedDesc, owned, name)
		gauge(unservedDesc, unserved, name)
		gauge(faultyDesc, faulty, name)
		gauge(uncommittedDesc, uncommitted, name)
		gauge(fillDesc, full, name)
		gauge(waitingDesc, waiting, name)
		ch <- prometheus.MustNewConstMetric(skippedDesc, prometheus.CounterValue, skipped, name)
	}
}

func count(b bool) float64 {
	if b {
		return 1
	}
	return 0
}

func (t *tenure) uncommitted() int64 {
	live, h := t.live.Load(), t.lease.Head()
	if live == nil {
		return 0
	}
	read, _ := live.reader.Progress()
	if h.Current == nil {
		return input.Distance(h.Origin.Sequence, read)
	}
	return input.Distance(h.Current.Position.Sequence, read)
}

func (t *tenure) inputFill() float64 {
	if live := t.live.Load(); live != nil {
		return live.reader.Fill()
	}
	return 0
}
