package particles

import (
	"cmp"
	"math"
	"slices"

	"example.com/gibbs/particles/loss"
)

// tuning is the state of an automatic α. The aim is information matching (Lyddon,
// Holmes and Walker), per parameter: no posterior variance may be below the
// sampling variance of its estimate.
type tuning struct {
	next        int64   // The row number of the next measurement.
	surprised   bool    // A surprise has brought it forward.
	falseAlarms int64   // Surprises since the last scheduled measurement that left α much as it was.
	changedAt   int64   // Near this row a surprise cut α. Measurements thin out from there.
	spreads     float64 // Σ over the warm-up's rows of the loss's spread under the prior.
	unresolved  bool
}

const (
	maxTuningRounds = 20
	settledSpan     = 1 << 15 // Past this, α is measured each time the rows double, not at every half as many again.
)

// warmUp returns the number of rows before α can be measured.
func (s *setup) warmUp() int64 { return int64(max(8, 4*s.d)) }

// firstTuning returns the row at which it is. A few bundles already show whether their rates differ.
func (s *setup) firstTuning() int64 {
	if s.bundler != nil {
		return 3
	}
	return s.warmUp()
}

// capped reports whether α stays at or below 1: a loss without units has a natural scale.
func (s *setup) capped() bool { return s.facts.Unitless || s.facts.LogLikelihood }

// hasScale reports whether the loss is a likelihood whose last parameter is taken for its scale.
func (s *setup) hasScale() bool { return s.facts.LogLikelihood && !s.facts.Convex }

func (p *Posterior) tuningDue() bool { return p.cfg.Alpha == 0 && p.rows >= p.tuning.next }

// warmingUp reports whether α still comes from the prior alone.
func (p *Posterior) warmingUp() bool { return p.cfg.Alpha == 0 && !p.capped() && p.rows <= p.warmUp() }

// alphaUnresolved reports whether the last measurement found no α, or a loss with units has too few rows for one.
func (p *Posterior) alphaUnresolved() bool {
	tooFew := p.tuning.next == p.firstTuning() || p.rows > p.warmUp() && p.span < float64(p.warmUp())
	return p.tuning.unresolved || p.cfg.Alpha == 0 && !p.capped() && p.rows > 0 && tooFew
}

// priorAlpha returns the α of the warm-up, at which one row is worth about one nat across the prior.
func (p *Posterior) priorAlpha() float64 {
	if alpha := float64(min(p.rows, p.warmUp())) / p.tuning.spreads; alpha > 0 && finite(alpha) {
		return alpha
	}
	return cmp.Or(p.cfg.Alpha, 1)
}

// warmUpAlpha adds rows just entered to the warm-up. A row's spread is scaled up from
// the best quarter of the prior, as the rest may explode. That quarter may be a plateau,
// so the spread is at least a tenth of its height.
func (w *worker) warmUpAlpha(rows loss.Rows) float64 {
	defer w.release(w.used)
	for losses := range slices.Chunk(w.each(w.constrain(w.priorDraws()), rows), loss.Tile) {
		losses = slices.DeleteFunc(losses, func(v float64) bool { return !finite(v) })
		if slices.Sort(losses); len(losses) > 0 {
			quartile := losses[len(losses)/4]
			w.tuning.spreads += max(5*(quartile-losses[len(losses)/50]), math.Abs(quartile)/10)
		}
	}
	return w.priorAlpha()
}

// noteSurprise brings the next measurement forward if a block told the cloud far
// more than its share. At the right α, its α·loss has an sd of √(d·share). Each
// false alarm doubles the limit, which bounds the passes that they cost.
func (w *worker) noteSurprise(b *block, spread float64) {
	t, limit := &w.tuning, 1+5*math.Sqrt(float64(w.d)*b.weight/w.weight)
	if w.cfg.Alpha == 0 && w.rows > w.warmUp() && w.rows < t.next && w.alpha*spread > math.Ldexp(limit, int(t.falseAlarms)) {
		t.next, t.surprised = w.rows, true
	}
}

// noteSilence brings the next measurement forward if a block has spanned two
// half-lives: the rows that set α are all but forgotten.
func (w *worker) noteSilence(carry float64) {
	if w.cfg.Alpha == 0 && carry < 0.25 && w.rows > w.warmUp() {
		w.tuning.next = min(w.tuning.next, w.rows)
	}
}

// alphaRange returns the limits of an automatic α. Below the floor the posterior would be
// little but the prior, and too far from normal for a measurement to bring α back.
func (w *worker) alphaRange() (low, high float64) {
	switch nats := w.meanLoss(&w.cloud) + w.offset; {
	case !w.capped():
		return w.alpha / max(w.scatter()/leastScatter, 1), math.Inf(1)
	case !w.facts.LogLikelihood:
	case w.hasScale(): // A scale needs a few rows' worth of weight.
		low = float64(w.d+6) / w.weight
	case nats >= 0: // Labels and counts need a few events' worth of loss, however many rows that takes.
		low = float64(8*(w.d+1)) / nats
	}
	return min(low, 1), 1
}

// tune measures and adjusts α until the tightest parameter's variance is right.
func (w *worker) tune() {
	defer w.release(w.used)
	if !w.audit() { // A cloud that its fence holds back would mislead the measurement.
		if w.restartOrFail(); w.failed() {
			return
		}
	}
	t, before := &w.tuning, w.alpha
	t.unresolved = !w.search()
	switch {
	case !t.surprised:
		t.falseAlarms = 0
	case w.alpha > before/2:
		t.falseAlarms++
	default:
		t.changedAt = w.rows - int64(min(w.span/8, segmentRows))
	}
	wait := min(float64(w.rows-t.changedAt)/2, 2*w.span*math.Ln2)
	if w.span > settledSpan {
		wait = min(float64(w.rows-t.changedAt), w.span)
	}
	t.next, t.surprised = w.rows+max(w.firstTuning()/2, int64(wait)), false
}

// tuneCopy is tune for a snapshot whose open rows, from this row number on, were a surprise.
func (w *worker) tuneCopy(from int64) {
	if w.chunked() {
		filed := w.chunks
		defer func() { w.chunks = filed }()
		w.chunks.values = slices.Clone(filed.values)
		w.addChunks(w.log.open(from))
	}
	w.tune()
}

// search reports whether it has found an α that the rows support.
func (w *worker) search() bool {
	w.zoomIn()
	low, high := w.alphaRange()
	m, gain := w.measure(), 2.0/3 // The gain is halved at each overshoot.
	for range maxTuningRounds {
		if m.variance == 0 {
			return false
		}
		factor := min(max(math.Pow(m.ratio, -gain), 1.0/16), max(16, 0.25/math.Sqrt(m.ratio)))
		// After many rows the ratio is proportional to α, and a short step needs no second pass.
		last := w.span > settledSpan && 0.75 <= m.ratio && m.ratio <= 1/0.75
		if last {
			factor = 1 / m.ratio
		}
		alpha := min(max(factor*w.alpha, low), high)
		if factor = alpha / w.alpha; 0.9 <= m.ratio && m.ratio <= 1.1 || math.Abs(factor-1) < 0.02 {
			return m.ratio < 2 && !m.lopsided
		}
		used, before := w.used, w.backup()
		if !w.setAlpha(alpha) {
			w.rollBack(&before)
			return false
		}
		if last {
			return !m.lopsided
		}
		next := w.measure()
		// On an atom of the data a higher α sharpens nothing, and would grow without end.
		if factor > 1.2 && next.variance < m.variance*math.Pow(factor, 0.25) {
			w.rollBack(&before)
			return m.ratio >= 0.5 && !m.lopsided
		}
		// A wider cloud may reach steeper losses, and α would then fall without end.
		if factor < 0.5 && next.ratio > m.ratio {
			w.rollBack(&before)
			return false
		}
		if (m.ratio > 1) != (next.ratio > 1) {
			gain /= 2
		}
		m = next
		w.release(used)
	}
	return false
}

func (w *worker) setAlpha(alpha float64) bool {
	p := w.stay()
	p.to.alpha, w.alpha = alpha, alpha
	return w.bridge(&w.cloud, &p) && w.sound() && w.audit() || (w.direct || w.folded()) && w.restart()
}
