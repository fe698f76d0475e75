package main

import (
	"fmt"
	"io"
	"math"
	"slices"

	"example.com/gibbs/monitor"
	"example.com/gibbs/particles"
)

// An answer is judged by its narrowest sd, as a share of the estimate's true sd.
// Between these two it is neither right nor wrong.
const (
	rightWidth = 0.85 // A 90% interval then covers 84%.
	wrongWidth = 0.6  // It covers 68%.
)

// answers counts looks, and how many of them carried each flag that doubts an answer.
type answers struct{ looks, dependent, central, either float64 }

func (a *answers) add(b answers) {
	*a = answers{a.looks + b.looks, a.dependent + b.dependent, a.central + b.central, a.either + b.either}
}

func (a answers) share(count float64) float64 { return count / a.looks }

// scored reports whether there are enough looks for a share to mean something: one a stream.
func (a answers) scored(streams int) bool { return a.looks >= float64(streams) }

func (o *outcome) recordDoubts(c cell, snap *particles.Snapshot, r monitor.Report) {
	dependent, central := slices.Contains(r.Flags, monitor.DependentRows), slices.Contains(r.Flags, monitor.CentralCondition)
	look := answers{1, indicator(dependent), indicator(central), indicator(dependent || central)}
	width := math.Inf(1)
	for j, sd := range c.sandwich {
		width = min(width, snap.Summary(j).SD*math.Sqrt(snap.Weight)/sd)
	}
	if c.outdated || width < wrongWidth {
		o.wrong.add(look)
	} else if width >= rightWidth {
		o.right.add(look)
	}
}

func (r result) answers() (right, wrong answers) {
	for _, o := range r.outcomes {
		right.add(o.right)
		wrong.add(o.wrong)
	}
	return right, wrong
}

func printDoubts(w io.Writer, results []result) {
	fmt.Fprintln(w, "\n| Cell | Right answers | with `dependent_rows` | with `central_condition` | Wrong answers | with neither |")
	fmt.Fprintln(w, "|---|--:|--:|--:|--:|--:|")
	of := func(a answers, count float64) string {
		if a.looks == 0 {
			return "–"
		}
		return percent(a.share(count))
	}
	line := func(name string, right, wrong answers) {
		fmt.Fprintf(w, "| %s | %.0f | %s | %s | %.0f | %s |\n", name,
			right.looks, of(right, right.dependent), of(right, right.central), wrong.looks, of(wrong, wrong.looks-wrong.either))
	}
	var allRight, allWrong answers
	for _, r := range results {
		if r.doubts {
			right, wrong := r.answers()
			line(r.name, right, wrong)
			allRight.add(right)
			allWrong.add(wrong)
		}
	}
	line("all", allRight, allWrong)
}
