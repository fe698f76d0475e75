package wire

import (
	"iter"
	"maps"

	"example.com/gibbs/particles"
)

// The flags that the sampler does not raise. InputGap and Stale are raised by whoever reads
// the stream, and the others by the monitor.
const (
	InputGap         = "input_gap"
	Stale            = "stale"
	DependentRows    = "dependent_rows"
	CentralCondition = "central_condition"
	ReferenceBeaten  = "reference_beaten"
)

var meanings = map[string]string{
	string(particles.PoorMixing):      "The particles did not spread out fully, so the answer may be off.",
	string(particles.Approximate):     "Too many levels have only a few rows each for all to be treated exactly, so the answer may be off.",
	string(particles.Moving):          "The posterior is moving faster than the sampler can check it.",
	string(particles.Unverified):      "Stored rows are missing, so the answer could not be checked against them.",
	string(particles.Failed):          "The sampler could not follow the data. This is its last good answer.",
	string(particles.PriorConflict):   "The answer lies in the far tail of its prior, which may be holding it back.",
	string(particles.AlphaUnresolved): "The rows are too few, too alike or ruled by outliers, so alpha and the intervals' width are in doubt.",
	string(particles.Changed):         "The stream has changed, and the answer mixes rows from before and after.",

	Stale:            "No row has come for so long that all of them have faded. This is the last answer, and its watches raise nothing.",
	InputGap:         "Messages were dropped before they were read.",
	DependentRows:    "The rows drift, or are more alike than the intervals allow for.",
	CentralCondition: "A fixed alpha is too high for these rows, so an interval is too narrow; or rho is too high for this loss.",
	ReferenceBeaten:  "The data show that the reference is not the best value.",
}

// Flags yields the name of every flag, in no fixed order.
func Flags() iter.Seq[string] { return maps.Keys(meanings) }

// Explain says in one plain sentence what a flag means.
func Explain(flag string) string { return meanings[flag] }
