package loss

// A Spiker is a loss that falls without bound as its last parameter, a scale,
// goes to 0 about rows that are fitted exactly.
type Spiker interface {
	// Spike sets the other parameters to fit most of these rows exactly, or returns false.
	Spike(theta []float64, rows Rows) bool
}

// Spike looks for a target that most rows share, by Boyer and Moore's vote.
func (l *regression) Spike(theta []float64, rows Rows) bool {
	if l.scale == nil {
		return false
	}
	clear(theta)
	lead, shared := 0, 0
	for r := range rows.Len() {
		switch y := rows.Row(r)[0]; {
		case lead == 0:
			theta[0], lead = y, 1
		case y == theta[0]:
			lead++
		default:
			lead--
		}
	}
	for r := range rows.Len() {
		if rows.Row(r)[0] == theta[0] {
			shared++
		}
	}
	return 2*shared > rows.Len()
}
