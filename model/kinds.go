package model

import (
	"context"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
)

// The names of the kinds of query.
const (
	KindPosterior = "posterior"
	KindDraws     = "draws"
	KindPredict   = "predict"
	KindCompare   = "compare"
	KindLevels    = "levels"
	KindKeys      = "keys"
	KindModel     = "model"
	kindMarginals = "marginals" // One partition's part of a comparison.
)

// A QueryKind describes one kind of query, for those who carry it.
type QueryKind struct {
	Name     string
	About    string // What it answers, in a few words. Empty if it is only asked between partitions.
	Keyed    bool   // It is about one key, so that key's partition answers it alone.
	TakesRow bool   // Its body may be a row, in place of the arguments.

	arguments []string
	answer    reflect.Type
	local     func(*Set, context.Context, Query) ([]byte, error)
	merged    func(Description, context.Context, Query, Asker) ([]byte, error) // Over all partitions; nil if Keyed.
}

// kinds is the one list of queries. NATS, HTTP and [Ask] all follow it, so a new query is a new entry here.
var kinds = []QueryKind{{
	Name: KindPosterior, About: "the snapshot", Keyed: true,
	arguments: []string{"key", "trail", "density", "after"},
	answer:    reflect.TypeFor[Posterior](), local: encodeLocal((*Set).posterior),
}, {
	Name: KindDraws, About: "equally weighted draws", Keyed: true,
	arguments: []string{"key", "n", "seed", "after"},
	answer:    reflect.TypeFor[Draws](), local: (*Set).draws,
}, {
	Name: KindPredict, About: "the fitted value for a row of features, or for each of several", Keyed: true, TakesRow: true,
	arguments: []string{"key", "row", "draw", "seed", "after"},
	answer:    reflect.TypeFor[Prediction](), local: encodeLocal((*Set).predict),
}, {
	Name: KindCompare, About: "each key's probability of being best, its regret, its lift and its verdict",
	arguments: []string{"key", "keys", "parameter", "category", "best", "baseline", "margin", "group", "group_of", "after", "limit"},
	answer:    reflect.TypeFor[Comparison](), local: encodeLocal((*Set).comparison), merged: encodeMerged(Description.mergeComparison),
}, {
	Name: KindLevels, About: "a page of the levels of a category, with their effects", Keyed: true,
	arguments: []string{"key", "term", "after", "limit", "contains"},
	answer:    reflect.TypeFor[LevelPage](), local: encodeLocal((*Set).levelPage),
}, {
	Name: KindKeys, About: "a page of keys",
	arguments: []string{"after", "limit", "contains", "flagged", "holding"},
	answer:    reflect.TypeFor[KeyPage](), local: encodeLocal((*Set).keyPage), merged: encodeMerged(Description.mergeKeyPages),
}, {
	Name: KindModel, About: "its settings and counts",
	answer: reflect.TypeFor[Overview](), local: encodeLocal((*Set).overview), merged: encodeMerged(Description.mergeOverviews),
}, {
	Name:      kindMarginals,
	arguments: []string{"keys", "parameter", "group", "after"},
	answer:    reflect.TypeFor[[]*marginal](), local: encodeLocal((*Set).marginalPage), merged: encodeMerged(Description.mergeMarginals),
}}

func encodeLocal[T any](answer func(*Set, context.Context, Query) (T, error)) func(*Set, context.Context, Query) ([]byte, error) {
	return func(s *Set, ctx context.Context, q Query) ([]byte, error) { return encode(answer(s, ctx, q)) }
}

func encodeMerged[T any](answer func(Description, context.Context, Query, Asker) (T, error)) func(Description, context.Context, Query, Asker) ([]byte, error) {
	return func(d Description, ctx context.Context, q Query, ask Asker) ([]byte, error) {
		return encode(answer(d, ctx, q, ask))
	}
}

// QueryKinds returns the kinds of query that users may ask.
func QueryKinds() []QueryKind {
	return slices.DeleteFunc(slices.Clone(kinds), func(kind QueryKind) bool { return kind.About == "" })
}

func kindNamed(name string) (QueryKind, error) {
	if i := slices.IndexFunc(kinds, func(kind QueryKind) bool { return kind.Name == name }); i >= 0 {
		return kinds[i], nil
	}
	var names []string
	for _, kind := range QueryKinds() {
		names = append(names, kind.Name)
	}
	return QueryKind{}, badRequest("%q is not a query; want one of %s", clip(name, 64), strings.Join(names, ", "))
}

// Answer returns the answer to q as JSON, from this Set's keys alone, as they were
// last published. It waits only for a key that is still in [Storage].
func (s *Set) Answer(ctx context.Context, q Query) ([]byte, error) {
	kind, err := kindNamed(q.Kind)
	if err == nil {
		err = q.check()
	}
	if paged := slices.Contains(kind.arguments, "limit"); err == nil && q.After != nil && kind.Keyed && !paged {
		err = s.awaitSequence(ctx, q.Key, *q.After)
	}
	if err != nil {
		return nil, err
	}
	return kind.local(s, ctx, q)
}

// An Answerer answers one model's queries with JSON. It is a [*Set], or a model of a running service.
type Answerer interface {
	Answer(ctx context.Context, q Query) ([]byte, error)
}

// Predict asks for the fitted value at a row of features, which is a map or a struct with JSON tags. A slice of those gives [Prediction.Rows].
func Predict(ctx context.Context, from Answerer, key string, row any) (Prediction, error) {
	data, err := json.Marshal(row)
	if err != nil {
		return Prediction{}, badRequest("the row: %v", err)
	}
	return Ask[Prediction](ctx, from, Query{Key: key, Row: data})
}

// Ask is [Set.Answer] for Go programs. The type of the answer chooses the kind of query:
// T is [Posterior], [Draws], [Prediction], [Comparison], [LevelPage], [KeyPage] or [Overview].
func Ask[T any](ctx context.Context, from Answerer, q Query) (answer T, err error) {
	i := slices.IndexFunc(kinds, func(kind QueryKind) bool { return kind.answer == reflect.TypeFor[T]() })
	if i < 0 {
		return answer, fmt.Errorf("no query is answered with a %T", answer)
	}
	q.Kind = kinds[i].Name
	return decode[T](from.Answer(ctx, q))
}

func decode[T any](data []byte, err error) (answer T, _ error) {
	if err == nil {
		err = json.Unmarshal(data, &answer, jsonOptions)
	}
	return answer, err
}
