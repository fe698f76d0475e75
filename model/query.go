package model

import (
	"bytes"
	"cmp"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	jsonv1 "github.com/go-json-experiment/json/v1"

	"example.com/gibbs/internal/rows"
)

// Limits of a [Query].
const (
	MaxDraws = 10_000
	MaxLimit = 1000 // Keys in one answer, or named in one comparison.

	defaultLimit  = 100
	maxReplyBytes = 1_000_000 // NATS carries 1 MiB by default, headers included.
)

// A Query is a question to a model. A field that its kind does not use must be zero.
type Query struct {
	Kind string `json:"-"`
	Key  string `json:"key,omitzero"`

	Trail   bool `json:"trail,omitzero"`   // Adds the key's recent past to a posterior.
	Density bool `json:"density,omitzero"` // Adds a histogram of each parameter.

	N    int     `json:"n,omitzero"`    // The number of draws. Zero means 1.
	Seed *uint64 `json:"seed,omitzero"` // Nil means fresh draws.

	Row  jsontext.Value `json:"row,omitzero"`  // The features to predict at, as a JSON object, or an array of them.
	Draw bool           `json:"draw,omitzero"` // Adds each row's fitted value at one draw of the posterior, which Seed fixes.

	// A comparison. What is unset comes from [Spec.Compare].
	Keys      []string `json:"keys,omitzero"` // Empty means all that have rows.
	Parameter string   `json:"parameter,omitzero"`
	Category  string   `json:"category,omitzero"` // Compares this term's levels, which Keys and Baseline then name.
	Best      string   `json:"best,omitzero"`
	Baseline  *string  `json:"baseline,omitzero"` // Empty means none.
	Margin    float64  `json:"margin,omitzero"`
	Group     string   `json:"group,omitzero"`    // With [CompareSpec.Within], the one group to compare,
	GroupOf   string   `json:"group_of,omitzero"` // or a key in it.

	// A page of keys, of levels or of a comparison.
	Term     string  `json:"term,omitzero"`  // Empty means the only one.
	After    *string `json:"after,omitzero"` // The previous page's Next. For a posterior, draws or a prediction: the sequence of a message that it must cover.
	Limit    int     `json:"limit,omitzero"` // Zero means 100.
	Contains string  `json:"contains,omitzero"`
	Flagged  bool    `json:"flagged,omitzero"`
	Holding  bool    `json:"holding,omitzero"`
}

// MarshalJSON writes a body for [ParseQuery]. That of a prediction always has "row", or it would itself be taken for the row.
func (q Query) MarshalJSON() ([]byte, error) {
	type arguments Query
	if q.Kind == KindPredict && len(q.Row) == 0 {
		q.Row = jsontext.Value("null")
	}
	return jsonv1.Marshal(arguments(q))
}

// ParseQuery reads a query's arguments from a JSON object in body and from args,
// which win. Either may be empty. For predict, a body without "row" is itself the row.
func ParseQuery(kindName string, args url.Values, body []byte) (Query, error) {
	q := Query{Kind: kindName}
	kind, err := kindNamed(kindName)
	if err != nil {
		return q, err
	}
	given, err := bodyArguments(body, kind.TakesRow)
	if err != nil {
		return q, err
	}
	for _, name := range slices.Concat(sortedKeys(given), sortedKeys(args)) {
		if !slices.Contains(kind.arguments, name) {
			return q, badRequest("%s has no argument %q; it takes: %s", kind.Name, clip(name, 64), cmp.Or(strings.Join(kind.arguments, ", "), "none"))
		}
		values, inURL := args[name]
		if !inURL {
			if values, err = texts(given[name], name); err != nil {
				return q, err
			}
		}
		if err := q.set(name, values); err != nil {
			return q, err
		}
	}
	return q, q.check()
}

func bodyArguments(body []byte, mayBeRow bool) (given map[string]jsontext.Value, err error) {
	if len(body) > rows.MaxRowBytes {
		return nil, badRequest("the body has %d bytes, the limit is %d", len(body), rows.MaxRowBytes)
	}
	if body = bytes.TrimSpace(body); len(body) == 0 {
		return nil, nil
	}
	err = json.Unmarshal(body, &given)
	if mayBeRow && given["row"] == nil {
		return map[string]jsontext.Value{"row": body, "key": given["key"]}, nil
	}
	if err != nil {
		return nil, badRequest("the body must be one JSON object, with no name repeated")
	}
	return given, nil
}

// texts spells a JSON argument as a URL would.
func texts(value jsontext.Value, name string) (out []string, err error) {
	items := []jsontext.Value{value}
	switch kind := value.Kind(); {
	case len(value) == 0 || kind == 'n':
		return nil, nil
	case name == "row":
		return []string{string(value)}, nil
	case kind == '[':
		err = json.Unmarshal(value, &items)
	}
	for _, item := range items {
		text := []byte(item)
		if kind := item.Kind(); kind == '"' && err == nil {
			text, err = jsontext.AppendUnquote(nil, item)
		} else if kind == '{' || kind == '[' || kind == 'n' || err != nil {
			return nil, badRequest("%s must be text, a number or a list of them", name)
		}
		out = append(out, string(text))
	}
	return out, err
}

func (q *Query) set(name string, values []string) (err error) {
	if name == "keys" || name == "key" && q.Kind == KindCompare {
		q.Keys = values
		return nil
	}
	if len(values) == 0 {
		return nil
	}
	if len(values) > 1 {
		return badRequest("%s takes one value", name)
	}
	value := values[0]
	switch field := map[string]any{
		"key": &q.Key, "trail": &q.Trail, "density": &q.Density, "n": &q.N, "seed": &q.Seed, "row": &q.Row, "draw": &q.Draw,
		"term": &q.Term, "category": &q.Category,
		"parameter": &q.Parameter, "best": &q.Best, "baseline": &q.Baseline, "margin": &q.Margin, "group": &q.Group, "group_of": &q.GroupOf,
		"after": &q.After, "limit": &q.Limit, "contains": &q.Contains, "flagged": &q.Flagged, "holding": &q.Holding,
	}[name].(type) {
	case *string:
		*field = value
	case **string:
		*field = &value
	case *jsontext.Value:
		if *field = jsontext.Value(value); !field.IsValid() {
			return badRequest("the row is not valid JSON")
		}
	case *bool:
		if *field, err = strconv.ParseBool(value); err != nil {
			return badRequest("%s is %q, want true or false", name, clip(value, 64))
		}
	case *int:
		if *field, err = strconv.Atoi(value); err != nil || *field < 1 {
			return badRequest("%s is %q, want a whole number, 1 or more", name, clip(value, 64))
		}
	case *float64:
		if *field, err = strconv.ParseFloat(value, 64); err != nil || !positive(*field) {
			return badRequest("%s is %q, want a positive number", name, clip(value, 64))
		}
	case **uint64:
		seed, err := strconv.ParseUint(value, 10, 64)
		if *field = &seed; err != nil {
			return badRequest("%s is %q, want a whole number, 0 or more", name, clip(value, 64))
		}
	}
	return nil
}

func (q Query) check() error {
	switch {
	case q.N < 0 || q.N > MaxDraws:
		return badRequest("n is %d, the limit is %d", q.N, MaxDraws)
	case q.Limit < 0 || q.Limit > MaxLimit:
		return badRequest("limit is %d, the most is %d", q.Limit, MaxLimit)
	case q.Group != "" && q.GroupOf != "":
		return badRequest("give group or group_of, not both")
	case len(q.Keys) > MaxLimit && q.Kind != kindMarginals: // That adds the baselines.
		return badRequest("%d keys are named, the limit is %d; name none to compare them all", len(q.Keys), MaxLimit)
	}
	names := append([]string{q.Key, q.Contains, q.Parameter, q.Best, q.Group, q.GroupOf}, q.Keys...)
	for _, optional := range []*string{q.Baseline, q.After} {
		if optional != nil {
			names = append(names, *optional)
		}
	}
	for _, name := range names {
		if err := checkKey([]byte(name)); err != nil {
			return badRequest("%v", err)
		}
	}
	return nil
}
