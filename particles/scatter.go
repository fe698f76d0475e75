package particles

import "math"

const (
	// Below this scatter the cloud is far wider than the rows. They then look like one
	// atom at every α, so no measurement leads back. An automatic α keeps above it.
	leastScatter = 0.25
	maxZooms     = 16
	finestZoom   = 1e-9 // Of a parameter's size: finer scatter is taken for rounding.
)

// scatter returns about how many nats the rows cost at the best θ, for each parameter;
// the cloud's own width costs up to one more. It is +Inf if the loss has no known zero.
func (w *worker) scatter() float64 {
	if !w.facts.NonNegative || w.capped() {
		return math.Inf(1)
	}
	return w.alpha*(w.meanLoss(&w.cloud)+w.offset)/float64(w.d) - 1
}

// zoomIn raises α from the scale of a wide prior until a short past shows its scatter.
// If it never does, the rows do lie on an atom, and nothing changes.
func (w *worker) zoomIn() {
	shows := func() bool { return w.scatter() > leastScatter/2 }
	if shows() || w.rows-w.first > recentRows || !w.rowsVary() {
		return
	}
	defer w.release(w.used)
	before := w.backup()
	for range maxZooms {
		if !w.setAlpha(16*w.alpha) || w.frameOf(&w.cloud).thinnerThan(finestZoom) {
			break
		}
		if shows() {
			return
		}
	}
	w.rollBack(&before)
}
