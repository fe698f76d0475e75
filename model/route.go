package model

import (
	"cmp"
	"context"
	"slices"

	"github.com/go-json-experiment/json"
	"golang.org/x/sync/errgroup"
)

// An Asker calls [Set.Answer] on the Set that holds a partition, wherever that is.
// It must be safe for concurrent use.
type Asker func(ctx context.Context, partition int, q Query) ([]byte, error)

// Answer returns the answer to q as JSON, for the whole model. It asks the
// partition that holds the query's key, or else all, and merges their answers.
func (d Description) Answer(ctx context.Context, q Query, ask Asker) ([]byte, error) {
	switch {
	case d.Partitions <= 1:
		return ask(ctx, 0, q)
	case q.Kind == KindCompare:
		return encode(d.compare(q, func(q Query) ([]*marginal, error) { return d.gatherMarginals(ctx, q, ask) }))
	case q.Kind == KindKeys:
		pages, err := askAll[KeyPage](ctx, d.Partitions, q, ask)
		if err != nil {
			return nil, err
		}
		return encode(mergeKeyPages(pages, cmp.Or(q.Limit, defaultLimit)), nil)
	case q.Kind == KindModel:
		parts, err := askAll[Overview](ctx, d.Partitions, q, ask)
		if err != nil {
			return nil, err
		}
		return encode(mergeOverviews(parts), nil)
	case q.Key == "": // Its partition may be empty, and would then pass off the prior as the model's answer.
		pages, err := askAll[KeyPage](ctx, d.Partitions, Query{Kind: KindKeys, Limit: 1}, ask)
		if err != nil {
			return nil, err
		}
		if first := mergeKeyPages(pages, 1).Keys; len(first) > 0 && first[0].Key != "" {
			return nil, d.unknownKey("")
		}
	}
	return ask(ctx, Partition(q.Key, d.Partitions), q)
}

func askOne[T any](ctx context.Context, partition int, q Query, ask Asker) (answer T, err error) {
	data, err := ask(ctx, partition, q)
	if err == nil {
		err = json.Unmarshal(data, &answer, jsonOptions)
	}
	return answer, err
}

func askAll[T any](ctx context.Context, partitions int, q Query, ask Asker) ([]T, error) {
	return fromEach(ctx, partitions, func(ctx context.Context, partition int) (T, error) { return askOne[T](ctx, partition, q, ask) })
}

func fromEach[T any](ctx context.Context, partitions int, get func(context.Context, int) (T, error)) ([]T, error) {
	parts := make([]T, partitions)
	group, ctx := errgroup.WithContext(ctx)
	for partition := range parts {
		group.Go(func() (err error) {
			parts[partition], err = get(ctx, partition)
			return err
		})
	}
	return parts, group.Wait()
}

func (d Description) gatherMarginals(ctx context.Context, q Query, ask Asker) ([]*marginal, error) {
	parts, err := fromEach(ctx, d.Partitions, func(ctx context.Context, partition int) (all []*marginal, _ error) {
		for q := q; ; q.After = &all[len(all)-1].Key {
			page, err := askOne[[]*marginal](ctx, partition, q, ask)
			if all = append(all, page...); err != nil || len(page) < marginalsPerPage {
				return all, err
			}
		}
	})
	return slices.Concat(parts...), err
}
