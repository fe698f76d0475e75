package model

import (
	"io"

	"example.com/gibbs/internal/rows"
	"example.com/gibbs/particles/loss"
)

// RowCounter returns a function that counts the rows of a message that the model would take, by partition, as
// [Stats] counts observations. It heeds no limit on keys, and is not safe for concurrent use.
func (s Spec) RowCounter() (func(m Message, count func(partition int, observations int64)), error) {
	p, err := newPlan(s)
	if err != nil {
		return nil, err
	}
	reader, values := rows.NewMessageReader(p.Fields), make([]float64, p.stride())
	e := p.newExtractor(reader)
	bundler, _ := p.sampler.Loss.(loss.Bundler)
	return func(m Message, count func(int, int64)) {
		e.key, e.arrival = append(e.key[:0], m.Key...), rows.Seconds(m.Time)
		if !e.findsKeys() && checkKey(e.key) != nil {
			return
		}
		reader.Reset(m.Data)
		for err := reader.Next(); err != io.EOF; err = reader.Next() { //nolint:errorlint // EOF is never wrapped.
			if err != nil {
				continue
			}
			if wanted, _ := e.choose(); !wanted || e.read(values) != nil {
				continue
			}
			observations := 1.0
			if bundler != nil {
				observations = bundler.Count(values)
			}
			count(p.PartitionOf(string(e.key)), int64(observations))
		}
	}, nil
}
