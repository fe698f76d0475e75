package main

import (
	"net"
	"os"
	"os/exec"
	"regexp"
	"strconv"
	"testing"
)

// playDemo runs a demo to its end, and checks that it leaves no files behind.
func playDemo(t *testing.T, args ...string) string {
	scratch := t.TempDir()
	cmd := exec.CommandContext(t.Context(), "updater", append([]string{"demo", "--pace=0", "--listen=127.0.0.1:0", "--http=127.0.0.1:0"}, args...)...)
	cmd.Env = append(os.Environ(), "TMPDIR="+scratch, "TMP="+scratch, "NATS_URL=not a URL, and none of the demo's business")
	out, err := cmd.CombinedOutput()
	if err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
	if left, _ := os.ReadDir(scratch); len(left) > 0 {
		t.Errorf("the demo left %v behind", left)
	}
	return string(out)
}

// numbersAt returns the numbers that pattern's groups match in text.
func numbersAt(t *testing.T, text, pattern string) (numbers []float64) {
	t.Helper()
	match := regexp.MustCompile(pattern).FindStringSubmatch(text)
	if match == nil {
		t.Fatalf("no match of %s in:\n%s", pattern, text)
	}
	for _, group := range match[1:] {
		x, err := strconv.ParseFloat(group, 64)
		if err != nil {
			t.Fatal(err)
		}
		numbers = append(numbers, x)
	}
	return numbers
}

func TestDemoClosesInOnTheTruth(t *testing.T) {
	out := playDemo(t)
	numbersAt(t, out, `(?s)^Live page: http://127\.0\.0\.1:\d+\n.*under both bounds at 8 of 8 steps.*\nDone\.`)
	const line = ` +(\S+) ± (\S+) +(\S+) ± (\S+) +(\S+) `
	first, last := numbersAt(t, out, `\n +10`+line), numbersAt(t, out, `\n +30000`+line)
	if first[4] < 0.5 || last[4] != 0 {
		t.Errorf("the mass outside went from %v to %v", first[4], last[4])
	}
	for i, truth := range []float64{20, 2} {
		if mean, sd := last[2*i], last[2*i+1]; sd > 0.02 || max(mean-truth, truth-mean) > 3*sd {
			t.Errorf("the posterior ended at %v ± %v, want %v", mean, sd, truth)
		}
	}
}

func TestDemoShowsBayesMisledAndASmallAlphaNot(t *testing.T) {
	out := playDemo(t, "--scenario=robustness")
	if mass := numbersAt(t, out, `\n +1500 +\S+ (\S+) +\S+ (\S+)\n`); mass[0] < 0.9 || mass[1] > 0.1 {
		t.Errorf("the masses outside are %v:\n%s", mass, out)
	}
}

func TestDemoMovesOffAPortThatIsTaken(t *testing.T) {
	taken, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer taken.Close()
	_, port, _ := net.SplitHostPort(taken.Addr().String())
	if got := orFree("", port); got != "127.0.0.1:0" {
		t.Errorf("got %s, want any free port", got)
	}
}
