package main

import (
	"bufio"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"
	"text/tabwriter"
	"time"

	"example.com/gibbs/model"
	"example.com/gibbs/monitor"
)

// newTable aligns tab-separated cells when it is flushed.
func newTable(w io.Writer) *tabwriter.Writer {
	return tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
}

// printSnapshots writes each snapshot as a table, or as one line of JSON.
func printSnapshots(w io.Writer, snapshots []*model.Posterior, asJSON bool) error {
	out := bufio.NewWriterSize(w, 64<<10)
	for _, s := range snapshots {
		if !asJSON {
			printSnapshot(out, s)
		} else if err := json.NewEncoder(out).Encode(s); err != nil {
			return err
		}
	}
	return out.Flush()
}

// printComparisons writes each group's comparison as a table, or as one line of JSON.
func printComparisons(w io.Writer, comparisons []*model.Comparison, asJSON bool) error {
	out := bufio.NewWriter(w)
	for _, c := range comparisons {
		var err error
		if asJSON {
			err = json.NewEncoder(out).Encode(c)
		} else {
			fmt.Fprintf(out, "%s\n\n", strings.TrimSpace(c.Model+" "+printable(c.Group)))
			err = printComparison(out, c)
			fmt.Fprintln(out)
		}
		if err != nil {
			return err
		}
	}
	return out.Flush()
}

func printSnapshot(w io.Writer, s *model.Posterior) {
	title := s.Model
	if s.Key != "" {
		title += "." + printable(s.Key)
	}
	fmt.Fprintf(w, "%s: n = %d, alpha = %.3g, log Z = %.2f", title, s.N, s.Alpha, s.LogZ)
	if s.Alpha != 1 {
		fmt.Fprint(w, " (compares models only at alpha = 1)")
	}
	fmt.Fprint(w, "\n\n")

	table := newTable(w)
	printSummaries(table, "parameter", s.Parameters)
	printCalibration(table, s)
	if len(s.Report) > 0 {
		fmt.Fprintln(table)
		printSummaries(table, "report", s.Report)
	}
	for _, term := range s.Terms {
		fmt.Fprintln(table)
		printLevels(table, term.Name, term.Busiest)
		if more := term.Levels - len(term.Busiest); more > 0 {
			fmt.Fprintf(table, "  and %s with fewer rows\n", plural(more, "level"))
		}
	}
	if len(s.Watch) > 0 {
		fmt.Fprint(table, "\n  watch\tprobability\n")
		for _, name := range slices.Sorted(maps.Keys(s.Watch)) {
			fmt.Fprintf(table, "  %s\t%.3f\n", name, s.Watch[name])
		}
	}
	printChange(table, s.Change)
	if s.Monitor != nil {
		printConcentration(table, s.Monitor)
	}
	if len(s.Flags) > 0 {
		fmt.Fprintln(table)
	}
	for _, flag := range s.Flags {
		fmt.Fprintf(table, "  ! %s: %s\n", flag, monitor.Explain(flag))
	}
	fmt.Fprintln(table)
	table.Flush()
}

func printChange(w io.Writer, c monitor.Change) {
	if c.Count == 0 {
		return
	}
	fmt.Fprintf(w, "\n  %s, the last at row %d", plural(int(c.Count), "change"), c.Row)
	if !c.Time.IsZero() {
		fmt.Fprintf(w, " (%s)", c.Time.Format(time.RFC3339))
	}
	fmt.Fprintln(w)
}

func printSummaries(table io.Writer, heading string, summaries monitor.Parameters) {
	fmt.Fprintf(table, "  %s\tmean\tsd\t5%%\t50%%\t95%%\n", heading)
	for _, p := range summaries {
		fmt.Fprintf(table, "  %s\t%s\n", printable(p.Name), summaryCells(p.Summary))
	}
}

func printLevels(table io.Writer, term string, levels []model.Level) {
	fmt.Fprintf(table, "  %s\tmean\tsd\t5%%\t50%%\t95%%\tn\n", printable(term))
	for _, l := range levels {
		fmt.Fprintf(table, "  %s\t%s\t%d\n", printable(l.Name), summaryCells(l.Parameter(term).Summary), l.N)
	}
}

func summaryCells(s model.Summary) string {
	var cells []string
	for _, x := range []float64{s.Mean, s.SD, s.Q05, s.Q50, s.Q95} {
		cells = append(cells, rounded(x, min(s.SD, s.Q95-s.Q05)))
	}
	return strings.Join(cells, "\t")
}

var whyWithheld = map[string]string{
	monitor.FewRows:       ": too few rows to certify",
	monitor.DependentRows: ": the rows are not independent",
	monitor.SamplerDoubt:  ": see the flags",
	monitor.NoFloor:       ": the least loss is not known",
}

// notableFactor is how far calibration must change an interval to be worth a line. Less is often chance.
const notableFactor = 1.5

// printCalibration names the parameters whose intervals are far from what α alone would give.
func printCalibration(w io.Writer, s *model.Posterior) {
	var notes []string
	for _, p := range s.Parameters {
		if factor := s.Calibration[p.Name]; factor > notableFactor || factor > 0 && factor < 1/notableFactor {
			notes = append(notes, fmt.Sprintf("%s ×%s", printable(p.Name), rounded(float64(factor), 10*float64(factor))))
		}
	}
	if len(notes) > 0 {
		fmt.Fprintf(w, "\n  intervals scaled to fit the rows' scatter: %s\n", strings.Join(notes, ", "))
	}
}

// printConcentration writes the two headline bounds. The JSON has them all.
func printConcentration(w io.Writer, report *monitor.Report) {
	status := func(b monitor.Bound) string {
		if b.Certified {
			return fmt.Sprintf("certified at %.4g%%", 100*report.Confidence)
		}
		return "an estimate" + whyWithheld[report.Withheld]
	}
	if bound, ok := report.Bounds[monitor.MeanDivergence]; ok {
		fmt.Fprintf(w, "\n  mean divergence %.3g, at most %.3g (%s)\n", report.Divergence.Mean, bound.Value, status(bound))
	}
	if bound, ok := report.Bounds[monitor.Radius]; ok {
		fmt.Fprintf(w, "  concentrated within radius %.3g (%s)\n", bound.Value, status(bound))
	}
}

// rounded writes x down to the third digit of its spread.
func rounded(x, spread float64) string {
	if !(spread > 0) || math.IsInf(spread, 0) {
		return strconv.FormatFloat(x, 'g', 6, 64)
	}
	place := int(math.Floor(math.Log10(spread))) - 2
	if place >= -9 && math.Abs(x) < 1e12 {
		return strconv.FormatFloat(x, 'f', max(0, -place), 64)
	}
	digits := int(math.Log10(max(math.Abs(x), spread))) - place
	return strconv.FormatFloat(x, 'e', min(digits, 16), 64)
}

// printable quotes a user's text if it could upset a table or a terminal.
func printable(text string) string {
	if strings.ContainsFunc(text, func(c rune) bool { return !strconv.IsGraphic(c) }) {
		return strconv.QuoteToGraphic(text)
	}
	return text
}

func plural(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}
