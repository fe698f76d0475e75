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

func checkTrials(y, trials float64) error {
	if err := checkCount("trials", trials); err != nil {
		return err
	}
	if y > trials {
		return fmt.Errorf("target is %v, want no more than the %v trials", y, trials)
	}
	return checkCount("target", y)
}

// checkExposure allows none at all, if nothing was counted.
func checkExposure(y, exposure float64) error {
	if exposure < 0 || exposure == 0 && y > 0 {
		return fmt.Errorf("exposure is %v with a target of %v, want a positive number", exposure, y)
	}
	return checkCount("target", y)
}

// A restricted regression takes only some targets.
type restricted struct{ regression }

func (l *restricted) Check(row []float64) error { return l.check(l.outcome(row)) }

// A classifier is a regression on labels.
type classifier struct{ regression }

func newClassifier(l regression) *classifier {
	l.check, l.link = func(y, _ float64) error { return checkLabel(y) }, empiricalLogit
	l.success, l.classifies = true, true
	return &classifier{l}
}

func (*classifier) Check(row []float64) error { return checkLabel(row[0]) }

// empiricalLogit is the log odds of y successes, with a half added to each side.
func empiricalLogit(y, trials float64) float64 { return math.Log((y + 0.5) / (trials - y + 0.5)) }
