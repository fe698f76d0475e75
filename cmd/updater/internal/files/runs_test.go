package files

import (
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"strings"
	"testing"

	"example.com/gibbs/internal/rows"
	"example.com/gibbs/model"
)

// learn returns each error of a fit and then its answer, and how many calls of Next it took.
func learn(t *testing.T, spec model.Spec, table string, runs bool) (transcript string, calls int) {
	set, err := model.New(spec, model.OnDemand())
	if err != nil {
		t.Fatal(err)
	}
	defer set.Close()
	r, err := Open(strings.NewReader(table), set.Fields, Options{})
	if err != nil {
		t.Fatal(err)
	}
	if runs {
		r.AllowRuns()
	}
	feed := set.Feed(r, "")
	for err := r.Next(); !errors.Is(err, io.EOF); err = r.Next() {
		if calls++; err == nil {
			err = feed.Add(t.Context())
		}
		if err != nil {
			transcript += err.Error() + "\n"
			if _, bad := errors.AsType[*rows.Error](err); !bad {
				break
			}
		}
	}
	if err := set.Flush(t.Context()); err != nil {
		t.Fatal(err)
	}
	answer := set.Answers()[0]
	return transcript + fmt.Sprint(r.Row(), answer.N, answer.Parameters), calls
}

func TestRunsReadWhatSingleRowsDo(t *testing.T) {
	const count = 3000
	oddities := []string{"", "# note", "7,a", "0.5,a,1,2", "x,a,1", "1e-3,a,1", "01,a,1", ",a,1", "0.5,a,", "0.5,Subtotal,1", "0.5,a,2", "0.5,a,1.5", "0.5,a,-1", "0.5,\"a\nb\",1"}
	for _, c := range []struct {
		loss, lineEnd string
		y             func(row int, coin int) int
	}{
		{"linear", "\n", func(_, coin int) int { return 3 + coin }},
		{"poisson-regression", "\r\n", func(_, coin int) int { return coin }},
		{"logistic", "\r", func(_, coin int) int { return coin }},
		{"hinge", "\n", func(_, coin int) int { return coin }},
		{"zero-one", "\n", func(_, coin int) int { return coin }},
		{"logistic", "\n", func(row, coin int) int { return max(coin, 1-row/50) }}, // The first 0 comes late.
	} {
		rng, lines, sum := rand.New(rand.NewPCG(1, 2)), []string{"x,note,y"}, 0
		for row := range count {
			y := c.y(row, rng.IntN(2))
			if lines, sum = append(lines, fmt.Sprintf("%.4f,a,%d", rng.NormFloat64(), y)), sum+y; row == 150 && c.loss == "linear" {
				lines = append(lines, fmt.Sprintf("1,a,%d", sum)) // It looks like a total, and is none.
			} else if row%200 == 199 && row/200 < len(oddities) {
				lines = append(lines, oddities[(row/200+12)%len(oddities)])
			}
		}
		table := strings.Join(lines, c.lineEnd) + c.lineEnd
		spec := model.Spec{Name: "m", Loss: c.loss, Target: "y", Features: []string{"x"}, Alpha: 1, Particles: 64, Priors: map[string]string{"*": "normal(0, 1)"}}
		if c.loss == "linear" {
			spec.Priors["sd"] = "halfnormal(10)"
		}
		want, _ := learn(t, spec, table, false)
		got, calls := learn(t, spec, table, true)
		if got != want || calls > count/2 {
			t.Errorf("%s, in %d calls:\n%s\nwant\n%s", c.loss, calls, got, want)
		}
	}
}

func TestARunStopsAtATotal(t *testing.T) {
	spec := model.Spec{Name: "m", Loss: "poisson", Target: "y", Alpha: 1, Priors: map[string]string{"rate": "gamma(1, 1)"}}
	table := "day,y\n" + strings.Repeat("Monday,7\n", 500) + "Everything,3500\n" + strings.Repeat(",\n", 40)
	got, calls := learn(t, spec, table, true)
	if !strings.HasPrefix(got, "line 502: this row looks like the total") || !strings.Contains(got, "\n501 500 ") || calls > 100 {
		t.Errorf("in %d calls: %s", calls, got)
	}
}
