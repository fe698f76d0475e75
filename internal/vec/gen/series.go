package main

// horner evaluates the polynomial with these coefficients, lowest degree first.
func horner(x *node, coefficients []float64) *node {
	if len(coefficients) == 1 {
		return num(coefficients[0])
	}
	return mulAdd(horner(x, coefficients[1:]), x, num(coefficients[0]))
}

// economize returns a near-minimax polynomial on [low, high] for the power
// series with these terms. From the top down, it cancels each term above the
// degree with a multiple of the interval's Chebyshev polynomial.
//
// The conversions keep products from being fused, so that every architecture
// generates the same coefficients.
func economize(term func(n int) float64, low, high float64, degree int) []float64 {
	const terms = 24
	slope, shift := 2/(high-low), -(high+low)/(high-low)
	var chebyshev [terms][terms]float64
	chebyshev[0][0], chebyshev[1][0], chebyshev[1][1] = 1, shift, slope
	for n := 2; n < terms; n++ {
		for j := range n {
			chebyshev[n][j] += float64(2*shift*chebyshev[n-1][j]) - chebyshev[n-2][j]
			chebyshev[n][j+1] += float64(2 * slope * chebyshev[n-1][j])
		}
	}
	var c [terms]float64
	for n := range c {
		c[n] = term(n)
	}
	for n := terms - 1; n > degree; n-- {
		for j := range n {
			c[j] -= float64(c[n] / chebyshev[n][n] * chebyshev[n][j])
		}
	}
	return c[:degree+1]
}

// alternate returns (−1)ⁿ.
func alternate(n int) float64 { return float64(1 - n%2*2) }

// taylor returns xⁿ/n!.
func taylor(x float64, n int) float64 {
	t := 1.0
	for i := 1; i <= n; i++ {
		t = t * x / float64(i)
	}
	return t
}
