package loss

import (
	"fmt"
	"math"
)

// checkLabel makes one comparison, since the CPU cannot predict which label comes next.
func checkLabel(y float64) error {
	if y*(1-y) != 0 {
		return fmt.Errorf("target is %v, want 0 or 1", y)
	}
	return nil
}

// checkCount stops where a float64 can no longer count.
func checkCount(name string, x float64) error {
	if x < 0 || x > 1<<53 || x != math.Trunc(x) {
		return fmt.Errorf("%s is %v, want a whole number from 0 to 2^53", name, x)
	}
	return nil
}

// A classifier is a regression on labels.
type classifier struct{ regression }

func (*classifier) Check(row []float64) error { return checkLabel(row[0]) }
