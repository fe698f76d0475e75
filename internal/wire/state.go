package wire

import (
	"math"
	"strconv"
	"time"

	"example.com/gibbs/particles"
)

// A KeyState is all that is published about one posterior: the answer to a
// query as JSON, and its series as metrics. It must not change once shared.
type KeyState struct {
	Model       string            `json:"model"`
	Key         string            `json:"key"` // Valid UTF-8.
	N           int64             `json:"n"`
	Alpha       Number            `json:"alpha"`
	LogZ        Number            `json:"log_z"`
	ESS         Number            `json:"ess"`
	Flags       []string          `json:"flags"` // The sampler's, the monitor's, InputGap and Stale; empty, not nil.
	Parameters  Parameters        `json:"parameters"`
	Calibration map[string]Number `json:"calibration"`      // By parameter, the factor by which its interval was widened.
	Report      Parameters        `json:"report,omitempty"` // Functions of the parameters, in order of name.
	Watch       map[string]Number `json:"watch,omitempty"`
	Terms       []Term            `json:"terms,omitempty"`
	Monitor     *Report           `json:"monitor,omitempty"` // Nil until the first assessment.

	Change Change `json:"change"`
	Score  Score  `json:"score"`

	Mode            string         `json:"mode"`
	Misfit          Number         `json:"misfit"`
	CumulativeLoss  CumulativeLoss `json:"cumulative_loss"`
	LastObservation time.Time      `json:"last_observation,omitzero"`
}

// Describe returns the part of a state that a snapshot holds, given the
// parameters' names. The caller adds the model, the key and the rest.
func Describe(s *particles.Snapshot, names []string) KeyState {
	k := KeyState{
		N: s.N, Alpha: Number(s.Alpha), LogZ: Number(s.LogZ), ESS: Number(s.ESS), Flags: []string{},
		Calibration: map[string]Number{}, Mode: string(s.Mode), Misfit: Number(s.Misfit),
		Change: Change{s.Change.Count, s.Change.Row, TimeOf(s.Change.Time)}, Score: Score{Number(s.Record.Loss), Number(s.Record.Coverage)},
		CumulativeLoss: CumulativeLoss{Number(s.Regret.Posterior), Undefined},
	}
	if len(s.Config.Reference) > 0 {
		k.CumulativeLoss.Reference = Number(s.Regret.Reference)
	}
	for _, flag := range s.Flags {
		k.Flags = append(k.Flags, string(flag))
	}
	for j, name := range names {
		k.Parameters = append(k.Parameters, Parameter{name, s.Summary(j)})
		k.Calibration[name] = Number(s.Calibration[j])
	}
	return k
}

// A Change says how many changes have been found in a key's rows, and where the last one was.
type Change struct {
	Count int64     `json:"count"`
	Row   int64     `json:"row,omitzero"`  // The key's first row after it, counted from 1.
	Time  time.Time `json:"time,omitzero"` // That row's, if the model keeps its rows' times.
}

// A Score says how well a posterior has done on recent rows, each scored before it was learnt.
type Score struct {
	Loss     Number `json:"loss"`     // The mean loss of the posterior's centre.
	Coverage Number `json:"coverage"` // The share of targets inside the 90% interval for the next row.
}

// TimeOf converts seconds since 1970. It gives the zero time for 0, and beyond the years that RFC 3339 can spell.
func TimeOf(seconds float64) time.Time {
	const maxEpoch = 6e10
	if seconds == 0 || !(math.Abs(seconds) < maxEpoch) {
		return time.Time{}
	}
	return time.UnixMicro(int64(math.Round(seconds * 1e6))).UTC()
}

// CumulativeLoss is the running loss on rows before they were learnt.
type CumulativeLoss struct {
	Posterior Number `json:"posterior"`
	Reference Number `json:"reference"` // NaN without a reference.
}

// A Parameter summarises one marginal of a posterior.
type Parameter struct {
	Name string `json:"-"`
	particles.Summary
}

// A Term is one of a model's categories.
type Term struct {
	Name    string  `json:"name"`
	Levels  int     `json:"levels"`  // How many it has.
	Busiest []Level `json:"busiest"` // The few with the most observations, in that order.
}

// A Level summarises the effect of one level of a term.
type Level struct {
	Name string `json:"level,omitzero"` // Empty where a map's key gives it.
	Mean Number `json:"mean"`
	SD   Number `json:"sd"`
	Q05  Number `json:"q05"`
	Q50  Number `json:"q50"`
	Q95  Number `json:"q95"`
	N    int64  `json:"n"`
}

// Parameter returns the level's effect under the name that a watch has for it, such as carrier["AA"].
func (l Level) Parameter(term string) Parameter {
	return Parameter{
		Name:    term + "[" + strconv.Quote(l.Name) + "]",
		Summary: particles.Summary{Mean: float64(l.Mean), SD: float64(l.SD), Q05: float64(l.Q05), Q50: float64(l.Q50), Q95: float64(l.Q95)},
	}
}

// A Standing is one key's place in a comparison across keys.
type Standing struct {
	Key             string `json:"key"`
	Group           string `json:"group,omitempty"`
	ProbabilityBest Number `json:"probability_best"`
	ExpectedRegret  Number `json:"expected_regret"`

	// These are zero without a baseline.
	Lift    *particles.Summary `json:"lift,omitempty"`
	Always  *Interval          `json:"always,omitempty"`
	Verdict Verdict            `json:"verdict,omitempty"`
}

// An Interval is a finite range of values.
type Interval struct {
	Low  float64 `json:"low"`
	High float64 `json:"high"`
}

// A Verdict says how a key stands against the baseline.
type Verdict string

// The verdicts.
const (
	Better    Verdict = "better"
	Worse     Verdict = "worse"
	Same      Verdict = "same"
	Undecided Verdict = "undecided"
)

// Verdicts lists them all.
var Verdicts = []Verdict{Better, Worse, Same, Undecided}

// A ModelState is what one model, or one partition of it, exports as metrics.
type ModelState struct {
	Name      string
	Partition string // Empty if the state covers the whole model.

	Observations int64            // Rows taken in.
	Filtered     int64            // Rows that the model's filter passed over.
	Rejected     map[string]int64 // Bad rows, by reason.
	Replaying    bool             // These three may be lower than when last exported, and are withheld.

	Lag         int64          // Messages not yet read.
	Staleness   time.Duration  // How long the oldest row that is read, but in no answer yet, has waited.
	KeysHolding map[string]int // By watch, the keys for which it holds, whether in Keys or not.
	KeysFlagged map[string]int // By flag, the keys that have it raised, whether in Keys or not.
	KeysLeftOut int            // Keys that are not in Keys.
	Keys        []*KeyState
	Standings   []Standing
}

// A Source hands its latest state to a scrape. It must be safe for concurrent
// use, return at once, and not change what it has returned.
type Source interface {
	States() []ModelState
}
