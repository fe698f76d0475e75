package monitor

// The flags that the sampler does not raise. InputGap is for whoever reads the stream.
const (
	InputGap         = "input_gap"
	DependentRows    = "dependent_rows"
	CentralCondition = "central_condition"
	ReferenceBeaten  = "reference_beaten"
)

var meanings = map[string]string{
	"poor_mixing":      "The particles did not spread out fully, so the answer may be off.",
	"moving":           "The posterior is moving faster than the sampler can check it.",
	"unverified":       "Stored rows are missing, so the answer could not be checked against them.",
	"failed":           "The sampler could not follow the data. This is its last good answer.",
	"prior_conflict":   "The answer lies in the far tail of its prior, which may be holding it back.",
	"alpha_unresolved": "The rows are too few, too alike or ruled by outliers, so alpha and the intervals' width are in doubt.",
	InputGap:           "Messages were dropped before they were read.",
	DependentRows:      "The rows are correlated or drifting, so the bounds are only estimates.",
	CentralCondition:   "Rho is above the critical order, so a small divergence no longer means a good fit.",
	ReferenceBeaten:    "The data show that the reference is not the best value.",
}

// Explain says in one plain sentence what a flag means, the sampler's too.
func Explain(flag string) string { return meanings[flag] }
