package loss_test

import (
	"fmt"
	"math"

	"example.com/gibbs/particles/loss"
)

// A sampler calls a loss on a tile of points at once. Here they are three
// guesses at a 0.9-quantile.
func ExampleQuantile() {
	guesses := []float64{100, 200, 300}
	theta := loss.Gather(make([]float64, loss.Lanes), [][]float64{guesses}, 0, len(guesses))
	rows := loss.Rows{Values: []float64{80, 95, 110, 120, 130, 140, 150, 170, 200, 450}, Stride: 1}

	sums := make([]float64, theta.N)
	loss.Quantile(0, 0.9).Sum(sums, theta, rows)
	fmt.Printf("%.1f\n", sums[:len(guesses)])
	// Output: [605.5 285.5 285.5]
}

func ExampleExpr() {
	l, fields, err := loss.Expr("abs(y - a - b*sensor.t)^1.5", []string{"a", "b"})
	fmt.Println(fields, l.Facts().Convex, err)

	_, _, err = loss.Expr("abs(y - a) % 2", []string{"a"})
	fmt.Println(err)
	// Output:
	// [y sensor.t] true <nil>
	// at character 12, "% 2": a loss cannot use the operator %
}

// This loss for a direction is bounded, which the monitor's risk bounds need.
func ExampleFuncWithFacts() {
	l := loss.FuncWithFacts(loss.Facts{Parameters: 1, Fields: 1, Bounded: true}, func(theta, row []float64) float64 {
		return (1 - math.Cos(row[0]-theta[0])) / 2
	})
	theta := loss.Gather(make([]float64, loss.Lanes), [][]float64{{0}}, 0, 1)
	each := make([]float64, theta.N)
	l.Each(each, theta, loss.Rows{Values: []float64{math.Pi / 2}, Stride: 1})
	fmt.Printf("%.2f %v\n", each[0], l.Facts().Bounded)
	// Output: 0.50 true
}
