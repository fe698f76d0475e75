package particles

import (
	"encoding/binary"
	"errors"
	"fmt"
	"hash/fnv"
	"math"
	"slices"
	"unicode/utf8"

	"example.com/gibbs/internal/num"
	"example.com/gibbs/particles/internal/pool"
	"example.com/gibbs/particles/loss"
	"example.com/gibbs/particles/prior"
)

// Limits on a Config with terms.
const (
	MaxTerms           = 16
	MaxLevels          = 100_000 // In the largest term.
	MaxOtherParameters = 2000    // The levels of all other terms, the intercept and the features' coefficients.
)

// A Term adds one effect to a regression's η for each level of a category. The effects are normal with
// mean 0 and an sd that is learnt, so a rare level borrows from the rest, and a new one starts at that law.
type Term struct {
	Name string // For messages.

	// Slope is the number of a feature, from 1, that the effect multiplies: each level then has its own
	// slope on it. Zero adds the effect as it is.
	Slope int

	Prior prior.Prior // Of the effects' sd.
	SD    float64     // In place of a Prior: a fixed sd.
}

// A level takes LevelValues values of a row, which spell up to MaxLevelBytes of its name.
const (
	LevelValues   = 8
	MaxLevelBytes = LevelValues * bytesPerValue

	bytesPerValue = 7 // The eighth byte counts them, which keeps the value finite.
)

// AppendLevel appends a level to a row. A longer name than MaxLevelBytes is known by [LevelName].
func AppendLevel[Text string | []byte](row []float64, name Text) []float64 {
	if len(name) > MaxLevelBytes {
		return AppendLevel(row, LevelName(string(name)))
	}
	var text [MaxLevelBytes + 1]byte
	left := copy(text[:], name)
	for k := range LevelValues {
		word, n := binary.LittleEndian.Uint64(text[k*bytesPerValue:]), min(left, bytesPerValue)
		row, left = append(row, math.Float64frombits(word&(1<<56-1)|uint64(n)<<56)), left-n
	}
	return row
}

// LevelName returns the name by which a level is known: its own, or if that is too long, its start and a hash of it all.
func LevelName(name string) string {
	if len(name) <= MaxLevelBytes {
		return name
	}
	hash := fnv.New64a()
	hash.Write([]byte(name))
	tail := fmt.Sprintf("…%016x", hash.Sum64())
	end := MaxLevelBytes - len(tail)
	for end > 0 && !utf8.RuneStart(name[end]) {
		end--
	}
	return name[:end] + tail
}

// readLevel returns the name in a level's values, in text's memory. It fails unless AppendLevel wrote them.
func readLevel(text *[MaxLevelBytes + 1]byte, values []float64) (name []byte, ok bool) {
	length := 0
	for _, v := range values[:LevelValues] {
		word := math.Float64bits(v)
		n := int(word >> 56)
		if n > bytesPerValue {
			return nil, false
		}
		binary.LittleEndian.PutUint64(text[length:], word)
		if length += n; n < bytesPerValue {
			break
		}
	}
	return text[:length], length > 0
}

// pooledModel checks what terms ask of a config whose loss and priors are checked.
func (c Config) pooledModel() (pool.Model, error) {
	link, ok := loss.LinkOf(c.Loss)
	switch {
	case !ok || link.Facts().Stepwise:
		return pool.Model{}, errors.New("terms need a regression loss of package loss, other than ZeroOne and with no formula")
	case len(c.Terms) > MaxTerms:
		return pool.Model{}, fmt.Errorf("%d terms, the limit is %d", len(c.Terms), MaxTerms)
	case c.Hypotheses != nil || c.Reference != nil:
		return pool.Model{}, errors.New("terms cannot be set together with hypotheses or a reference")
	}
	m := pool.Model{Link: link, Outcome: c.Loss.(loss.Forecaster).Outcome(), TailOdds: pool.TailOdds(link), Coefficients: c.Priors[:1+link.Features()], Alpha: c.Alpha}
	for j, law := range m.Coefficients {
		if low, high := law.Support(); !math.IsInf(low, -1) || !math.IsInf(high, 1) {
			return m, fmt.Errorf("parameter %d: with terms, its prior must cover the whole line, and %v does not", j, law)
		}
	}
	for t, term := range c.Terms {
		if err := term.check(link.Features()); err != nil {
			return m, fmt.Errorf("term %s: %w", c.termName(t), err)
		}
		m.Slopes, m.Spreads = append(m.Slopes, term.Slope), append(m.Spreads, pool.Spread{Prior: term.Prior, Fixed: term.SD})
	}
	noise := pool.Spread{Fixed: 1}
	if link.Scaled() {
		if noise = (pool.Spread{Prior: c.Priors[len(c.Priors)-1]}); !isPositiveLaw(noise.Prior) {
			return m, fmt.Errorf("the prior of sd, %v, reaches below 0", noise.Prior)
		}
	}
	m.Spreads = append(m.Spreads, noise)
	return m, nil
}

func (t Term) check(features int) error {
	switch {
	case t.Slope < 0 || t.Slope > features:
		return fmt.Errorf("its slope is on feature %d, and the loss has %d", t.Slope, features)
	case t.SD != 0 && t.Prior.Distribution != nil:
		return errors.New("set either a prior or a fixed sd, not both")
	case t.SD != 0 && !(t.SD > 1e-100 && t.SD < 1e100):
		return fmt.Errorf("its sd is %v, want a positive number", t.SD)
	case t.SD != 0:
		return nil
	case t.Prior.Err() != nil:
		return t.Prior.Err()
	case !isPositiveLaw(t.Prior):
		return fmt.Errorf("the prior of its sd, %v, reaches below 0", t.Prior)
	}
	return nil
}

func isPositiveLaw(p prior.Prior) bool {
	low, _ := p.Support()
	return low >= 0
}

// laws returns the prior of each parameter: the loss's own, then each term's sd unless that is fixed.
func (c Config) laws() []prior.Prior {
	laws := slices.Clone(c.Priors)
	for _, term := range c.Terms {
		if term.SD == 0 {
			laws = append(laws, term.Prior)
		}
	}
	return laws
}

func (c Config) termName(t int) string {
	if c.Terms[t].Name == "" {
		return fmt.Sprint(t)
	}
	return c.Terms[t].Name
}

// A dictionary numbers the levels of a term as they first appear. The number of a forgotten level is used again.
type dictionary struct {
	names  []string // Empty for a number that is free.
	counts []int64  // Observations.
	last   []int64  // The number of the level's latest row.

	numbers map[string]int
	free    []int // Falling.
}

// size returns how many numbers there would be with a level, and its own if it is known, or else -1.
func (d *dictionary) size(name []byte) (size, number int) {
	if number, known := d.numbers[string(name)]; known {
		return len(d.names), number
	}
	if len(d.free) > 0 {
		return len(d.names), -1
	}
	return len(d.names) + 1, -1
}

// add returns the number of a new level.
func (d *dictionary) add(name string) (number int) {
	if n := len(d.free); n > 0 {
		number, d.free = d.free[n-1], d.free[:n-1]
	} else {
		number = len(d.names)
		d.names, d.counts, d.last = append(d.names, ""), append(d.counts, 0), append(d.last, 0)
	}
	d.names[number], d.counts[number], d.numbers[name] = name, 0, number
	return number
}

// forget drops the levels that have no row from this one on, and indexes the rest.
func (d *dictionary) forget(first int64) {
	d.numbers, d.free = make(map[string]int, len(d.names)), d.free[:0]
	for number, name := range slices.Backward(d.names) {
		if name == "" || d.last[number] < first {
			d.names[number], d.free = "", append(d.free, number)
		} else {
			d.numbers[name] = number
		}
	}
}

// A levelled loss is a regression loss whose rows have a level's number for each term, after its own fields.
// It gives the log and the gate the shape of such rows.
type levelled struct {
	loss.Loss
	fields, terms int
}

func (l levelled) Facts() loss.Facts {
	facts := l.Loss.Facts()
	facts.Fields += l.terms
	return facts
}

// largestValue keeps sums of squares of a row's fields finite.
const largestValue = 1e100

func (l levelled) Check(row []float64) error {
	for j, v := range row[:l.fields] {
		if math.Abs(v) > largestValue || !num.Finite(v) {
			return fmt.Errorf("value %d is %v, want one of at most %v in size", j+1, v, largestValue)
		}
	}
	if checker, ok := l.Loss.(loss.Checker); ok {
		return checker.Check(row[:l.fields])
	}
	return nil
}
