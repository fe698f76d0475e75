package model

import (
	"fmt"
	"time"

	"example.com/gibbs/particles"
	"example.com/gibbs/particles/loss"
	"example.com/gibbs/particles/prior"
)

// Limits and defaults of a [Spec].
const (
	MaxKeyBytes   = 256
	MaxPartitions = 256

	defaultMaxKeys         = 100_000
	defaultMaxExportedKeys = 1000
)

// A Spec describes a model. It needs a Name, a loss with its fields, and priors.
// Any other zero field means the default that its comment states.
type Spec struct {
	Name string `json:"name"` // Letters, digits, _ and -.

	Loss     string   `json:"loss"`              // One of [Losses].
	Target   string   `json:"target,omitzero"`   // The field to explain; a.b reaches into objects.
	Features []string `json:"features,omitzero"` // The fields that explain it, in a regression.
	Formula  string   `json:"formula,omitzero"`  // In place of Features: η. Names with a prior are parameters, and the rest fields.
	Trials   string   `json:"trials,omitzero"`   // For bernoulli and logistic: a field, out of which Target counts successes.
	Exposure string   `json:"exposure,omitzero"` // For poisson and poisson-regression: a field that multiplies the rate.
	Tau      float64  `json:"tau,omitzero"`      // For quantile. Zero means 0.5.
	Delta    float64  `json:"delta,omitzero"`    // For huber. Zero means 1.
	DF       float64  `json:"df,omitzero"`       // For student. Zero means 4.
	Expr     string   `json:"expr,omitzero"`     // For expr: names with a prior are parameters, and the rest fields.

	// Categories are terms with one pooled effect for each level, in a regression. "a:b" crosses two
	// fields or, if b is a feature, gives each level of a its own slope on it. Priors has each one's sd
	// as, say, "a_b_sd": a prior, or a fixed number.
	Categories []string `json:"categories,omitzero"`

	Likelihood bool `json:"likelihood,omitzero"` // For expr: it is a negative log-likelihood.

	Weight  string `json:"weight,omitzero"`  // A positive field: the row stands for this many. Empty means 1.
	Cluster string `json:"cluster,omitzero"` // A field. Rows that agree in it are one independent unit.

	// Priors maps each parameter to a prior such as "normal(0, 10)". "*" covers the rest.
	Priors    map[string]string `json:"priors"`
	Alpha     float64           `json:"alpha,omitzero"`     // Zero means that it is set from the data.
	Particles int               `json:"particles,omitzero"` // Zero means 2048, or with Categories 256 to 1024.
	Seed      uint64            `json:"seed"`               // Each key is mixed in. A config file's default is 1.

	Subject string            `json:"subject,omitzero"` // Where rows arrive, for package stream.
	Where   string            `json:"where,omitzero"`   // A condition; other rows are filtered.
	Derive  map[string]string `json:"derive,omitzero"`  // New fields, by expression.
	Key     []string          `json:"key,omitzero"`     // Fields that split the rows. Empty means [Message.Key].
	Time    string            `json:"time,omitzero"`    // A field. Empty means [Message.Time].

	MaxKeys         int           `json:"max_keys,omitzero"`          // Zero means 100,000.
	MaxExportedKeys int           `json:"max_exported_keys,omitzero"` // Keys that have metrics. Zero means 1,000.
	KeyTTL          time.Duration `json:"key_ttl,omitzero"`           // Drop a key that is silent this long. Zero means never.
	Partitions      int           `json:"partitions,omitzero"`        // Zero means 1.

	// PartitionStreams gives each partition an input stream of its own, in package stream. See [Description.PartitionOf].
	PartitionStreams bool `json:"partition_streams,omitzero"`

	// FromNow lets package stream apply a changed setting from now on, where the rows that it needs are gone. By default that is refused.
	FromNow bool `json:"from_now,omitzero"`

	// At most one of these five may be set. With none, no row is forgotten.
	HalfLife     time.Duration `json:"half_life,omitzero"`
	HalfLifeRows float64       `json:"half_life_rows,omitzero"`
	Window       time.Duration `json:"window,omitzero"`      // Only rows younger than this count,
	WindowRows   int           `json:"window_rows,omitzero"` // or only so many of the latest,
	AutoWindow   bool          `json:"auto_window,omitzero"` // or only those since the last change.

	Surprise float64 `json:"surprise,omitzero"` // Each row whose surprise is below this is announced. Zero means none.

	Monitor MonitorSpec       `json:"monitor,omitzero"`
	Watch   map[string]string `json:"watch,omitzero"`   // Conditions on the parameters, whose probabilities are published.
	Report  map[string]string `json:"report,omitzero"`  // Functions of the parameters, which are published as parameters are.
	Compare *CompareSpec      `json:"compare,omitzero"` // Exports a comparison of the keys.

	Custom       *Custom                `json:"-"` // In place of Loss and its settings.
	CustomPriors map[string]prior.Prior `json:"-"` // Beside Priors, or in place of them.
	Hypotheses   []particles.Hypothesis `json:"-"` // In place of any priors; needs a fixed Alpha.
}

// Custom is a loss written in Go.
type Custom struct {
	Loss loss.Loss
	// Fields names the values of a row, in order. A [loss.Predictor] is given all but the first.
	Fields     []string
	Parameters []string
}

// MonitorSpec holds the settings of the monitor.
type MonitorSpec struct {
	Epsilon    []float64          `json:"epsilon,omitzero"`
	Rho        float64            `json:"rho,omitzero"`
	Confidence float64            `json:"confidence,omitzero"`
	Reference  map[string]float64 `json:"reference,omitzero"` // A value for every parameter: the balls' centre.
	Law        *Law               `json:"-"`                  // In a simulation, whose truth is Reference.
}

// CompareSpec says how to rank keys.
type CompareSpec struct {
	Parameter string `json:"parameter"` // Or a report. Empty means the only parameter.
	Best      string `json:"best"`      // "max" or "min". Empty means "max".
	// Category names a term. Its levels are then compared, by their effects, in place of keys.
	Category string `json:"category,omitzero"`
	// Baseline is the key against which the others get a lift and a verdict. With
	// Within, it names only the rest of the key. Empty means none.
	Baseline string `json:"baseline,omitempty"`
	// Within names some of the key's fields. Keys are then compared only with those that agree in them.
	Within []string `json:"within,omitempty"`
	// Margin is the least difference that matters, in the parameter's units. Zero means that any does.
	Margin float64 `json:"margin,omitzero"`
}

// A SpecError is a mistake in a [Spec].
type SpecError struct {
	Setting string // As a config file spells it, such as "priors.intercept".
	Err     error
}

func (e *SpecError) Error() string { return e.Setting + ": " + e.Err.Error() }
func (e *SpecError) Unwrap() error { return e.Err }

func badSetting(setting, format string, args ...any) error {
	return &SpecError{setting, fmt.Errorf(format, args...)}
}

// Check returns the first mistake in s as a [*SpecError], or nil.
func (s Spec) Check() error {
	_, err := newPlan(s)
	return err
}

// A Description is what a client needs to know of a model.
type Description struct {
	Name       string            `json:"name"`
	Loss       string            `json:"loss"` // "custom" for one written in Go.
	Subject    string            `json:"subject,omitempty"`
	Parameters []string          `json:"parameters"`
	Terms      []string          `json:"terms,omitempty"` // The names of its categories.
	Fields     []string          `json:"fields"`          // Every field of the input that the model reads.
	Required   []string          `json:"required"`        // Those that a table must have.
	Key        []string          `json:"key,omitempty"`
	Watch      map[string]string `json:"watch,omitempty"`
	Report     map[string]string `json:"report,omitempty"`
	Compare    *CompareSpec      `json:"compare,omitempty"`
	Forgets    bool              `json:"forgets,omitzero"` // Old rows count for less, or not at all.
	Scores     bool              `json:"-"`                // Its rows can be scored: see [OnScore].
	Partitions int               `json:"partitions"`

	PartitionStreams bool `json:"partition_streams,omitzero"`
}

// Describe checks s and describes its model.
func (s Spec) Describe() (Description, error) {
	p, err := newPlan(s)
	if err != nil {
		return Description{}, err
	}
	return p.Description, nil
}
