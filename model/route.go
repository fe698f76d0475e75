package model

import (
	"context"

	"golang.org/x/sync/errgroup"
)

// An Asker calls [Set.Answer] on the Set that holds a partition, wherever that is.
// It must be safe for concurrent use.
type Asker func(ctx context.Context, partition int, q Query) ([]byte, error)

// Answer returns the answer to q as JSON, for the whole model. It asks the
// partition that holds the query's key, or else all, and merges their answers.
func (d Description) Answer(ctx context.Context, q Query, ask Asker) ([]byte, error) {
	kind, err := kindNamed(q.Kind)
	switch {
	case err != nil:
		return nil, err
	case d.Partitions <= 1:
		return ask(ctx, 0, q)
	case !kind.Keyed:
		return kind.merged(d, ctx, q, ask)
	case q.Key == "": // Its partition may be empty, and would then pass off the prior as the model's answer.
		first, err := d.mergeKeyPages(ctx, Query{Kind: KindKeys, Limit: 1}, ask)
		if err != nil {
			return nil, err
		}
		if len(first.Keys) > 0 && first.Keys[0].Key != "" {
			return nil, d.unknownKey("")
		}
	}
	return ask(ctx, d.PartitionFor(q), q)
}

// PartitionFor returns the partition whose owner should take a query: its key's, or else 0.
func (d Description) PartitionFor(q Query) int {
	if kind, _ := kindNamed(q.Kind); !kind.Keyed {
		return 0
	}
	return d.PartitionOf(q.Key)
}

func askAll[T any](ctx context.Context, partitions int, q Query, ask Asker) ([]T, error) {
	return fromEach(ctx, partitions, func(ctx context.Context, partition int) (T, error) { return decode[T](ask(ctx, partition, q)) })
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
