package main

import (
	"fmt"
	"io"
	"math"
	"slices"

	"example.com/gibbs/monitor"
)

// share returns the share of streams in which something happened.
func (r result) share(happened func(outcome) bool) float64 {
	var n float64
	for _, o := range r.outcomes {
		n += indicator(happened(o))
	}
	return n / float64(len(r.outcomes))
}

func (r result) violated() float64 { return r.share(func(o outcome) bool { return o.violated }) }
func (r result) exceeded() float64 { return r.share(func(o outcome) bool { return o.exceeded }) }
func (r result) flagged() float64  { return r.share(func(o outcome) bool { return o.dependent }) }
func (r result) beaten() float64   { return r.share(func(o outcome) bool { return o.beaten }) }

// certified returns the share of looks with a certificate, among those with rows enough.
func (r result) certified() float64 {
	return r.total(func(o outcome) int { return o.certified }) / r.total(func(o outcome) int { return o.certifiable })
}

func (r result) folded() float64 {
	return r.total(func(o outcome) int { return o.folded }) / r.total(func(o outcome) int { return o.looks })
}

func (r result) total(count func(outcome) int) (sum float64) {
	for _, o := range r.outcomes {
		sum += float64(count(o))
	}
	return sum
}

func (r result) medianTightness() float64 {
	var ratios []float64
	for _, o := range r.outcomes {
		ratios = append(ratios, o.tightness)
	}
	slices.Sort(ratios)
	return ratios[len(ratios)/2]
}

// misses lists the targets that a result misses by more than so many standard errors.
func (r result) misses(errors float64) (misses []string) {
	scale := errors / math.Sqrt(float64(len(r.outcomes)))
	rare := func(what string, share, target float64) {
		if share > target+scale*math.Sqrt(target*(1-target))+1e-9 {
			misses = append(misses, fmt.Sprintf("%s in %s of cases, want at most %s", what, percent(share), percent(target)))
		}
	}
	switch {
	case r.doubts:
		right, wrong := r.answers()
		// Under auto, a memory as long as a tenth of the stream cannot be told from drift, and is flagged.
		if right.scored(len(r.outcomes)) && (!r.dependent || r.alpha > 0) {
			rare("a right answer flagged", right.share(right.either), 0.05)
		}
		if wrong.scored(len(r.outcomes)) {
			rare("a wrong answer not flagged", 1-wrong.share(wrong.either), 0.25)
		}
	case r.dependent:
		rare("still certified at the end", r.share(func(o outcome) bool { return o.endsCertified }), 0.05)
		rare("a certificate violated", r.violated(), 0.05)
		rare("reference_beaten raised", r.beaten(), 0.1)
	case r.reference != nil:
		rare("reference_beaten not raised", 1-r.beaten(), 0.1)
	default:
		rare("a certificate violated", r.violated(), 0.05)
		rare("the rows taken for dependent", r.flagged(), 0.05)
		rare("reference_beaten raised", r.beaten(), 0.05)
	}
	if tightness := r.medianTightness(); r.tightness && !(tightness <= 15*(1+scale/3)) { // Its log has an sd below 1/3.
		misses = append(misses, fmt.Sprintf("the certified bound is %.1f times the mean divergence, want at most 15", tightness))
	}
	return misses
}

func percent(share float64) string { return fmt.Sprintf("%.1f%%", 100*share) }

func printTables(w io.Writer, results []result) {
	only := func(applies bool, share float64) string {
		if !applies {
			return "–"
		}
		return percent(share)
	}
	fmt.Fprintln(w, "| Cell | α | Centre | Rows | Looks folded | Looks certified | Certificate violated | Bound exceeded | Bound over actual | Found dependent | `reference_beaten` |")
	fmt.Fprintln(w, "|---|---|---|--:|--:|--:|--:|--:|--:|--:|--:|")
	for _, r := range results {
		if r.doubts {
			continue
		}
		tightness := "–"
		if r.tightness {
			tightness = fmt.Sprintf("%.1f", r.medianTightness())
		}
		fmt.Fprintf(w, "| %s | %s | %s | %d | %.0f%% | %.0f%% | %s | %s | %s | %s | %s |\n", r.name, alphaName(r.alpha), r.centre, r.to,
			100*r.folded(), 100*r.certified(), only(r.checksBounds(), r.violated()), only(r.checksBounds(), r.exceeded()),
			tightness, percent(r.flagged()), only(r.centre != monitor.Minimiser, r.beaten()))
	}
	printDoubts(w, results)
}
