package stream

import (
	"context"
	"fmt"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"example.com/gibbs/model"
	"example.com/gibbs/stream/internal/input"
)

// LostRows counts the rows that a model has learnt, and that its input no longer holds.
type LostRows struct {
	Rows, Of  int64
	Estimated bool // The input was too long to read to its end.
}

func (l LostRows) String() string {
	if l.Estimated {
		return fmt.Sprintf("about %d of its %d rows", l.Rows, l.Of)
	}
	return fmt.Sprintf("%d of its %d rows", l.Rows, l.Of)
}

// countingTime is how long the input is read to count its rows. The rest is then estimated.
const countingTime = 5 * time.Second

// countLostRows counts the rows in a generation's checkpoints that its input no longer holds.
func countLostRows(ctx context.Context, m *runningModel, all stored) (total LostRows, err error) {
	for i, source := range m.sources {
		lost, err := countLostRowsIn(ctx, m, source, all.ofInput(m, i))
		if err != nil {
			return total, err
		}
		total = LostRows{total.Rows + lost.Rows, total.Of + lost.Of, total.Estimated || lost.Estimated}
	}
	return total, nil
}

func countLostRowsIn(ctx context.Context, m *runningModel, source input.Source, all stored) (LostRows, error) {
	lost := LostRows{Rows: all.rows, Of: all.rows}
	origin := all.origin()
	if origin == nil || all.rows == 0 {
		return lost, nil
	}
	info, err := lookAtInput(ctx, source, origin.Stream)
	if err != nil || info == nil {
		return lost, err
	} else if all.replayable(info) {
		return LostRows{Of: all.rows}, nil
	}
	count, err := m.spec.RowCounter()
	if err != nil {
		return lost, err
	}
	var held float64
	var last uint64
	for _, from := range all.checkpoints {
		last = max(last, from.Sequence)
	}
	first := input.Start(info).Sequence
	if info.State.LastSeq = min(info.State.LastSeq, last); info.State.LastSeq <= first {
		return lost, nil
	}
	read := input.Visit(ctx, source, info, m.without, countingTime/time.Duration(len(m.sources)), func(message model.Message) {
		count(message, func(partition int, observations int64) {
			if m.source(partition).Pattern.Is(source.Pattern) && !message.Time.After(all.checkpoints[partition%len(all.checkpoints)].Time) {
				held += float64(observations)
			}
		})
	})
	if lost.Estimated = read < info.State.LastSeq; lost.Estimated {
		held *= float64(info.State.LastSeq-first) / float64(max(input.Distance(first, read), 1))
	}
	lost.Rows = max(all.rows-int64(held), 0)
	return lost, ctx.Err()
}

// CountLostRows says how many of a model's rows [Reset] would lose, as of its last checkpoints.
func CountLostRows(ctx context.Context, js jetstream.JetStream, name string) (LostRows, error) {
	s, err := look(ctx, js, name)
	if err != nil {
		return LostRows{}, err
	}
	m, _, err := s.storedModel(ctx, name)
	if err != nil {
		return LostRows{}, err
	}
	all, err := s.readStored(ctx, m.slots())
	if err != nil {
		return LostRows{}, err
	}
	return countLostRows(ctx, m, all)
}
