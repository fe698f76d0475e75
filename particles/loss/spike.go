package loss

// A Spiker is a loss that falls without bound as its last parameter, a scale,
// goes to 0 about rows that are fitted exactly.
type Spiker interface {
	// Spike sets the other parameters to fit most of these rows exactly, or returns false.
	Spike(theta []float64, rows Rows) bool
}

// Spike looks for a target that has most of the weight, by Boyer and Moore's vote.
func (l *regression) Spike(theta []float64, rows Rows) bool {
	if l.scale == nil || l.formula != nil {
		return false
	}
	clear(theta)
	vote := func(r int) float64 {
		if rows.Row(r)[0] == theta[0] {
			return rows.Weight(r)
		}
		return -rows.Weight(r)
	}
	var lead, majority float64
	for r := range rows.Len() {
		if lead += vote(r); lead < 0 {
			theta[0], lead = rows.Row(r)[0], -lead
		}
	}
	for r := range rows.Len() {
		majority += vote(r)
	}
	return majority > 0
}
