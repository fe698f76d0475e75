package num

// Ascending reports whether x is in order, with no NaN after its first value.
func Ascending(x []float64) bool {
	for i := 1; i < len(x); i++ {
		if !(x[i-1] <= x[i]) {
			return false
		}
	}
	return true
}
