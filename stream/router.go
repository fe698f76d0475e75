package stream

import (
	"context"

	"example.com/gibbs/model"
)

// A Router sends each row to the subject of its key, through a [Writer] for each subject. It suits any
// model, and is the way to one with a stream for each partition. It is not safe for concurrent use.
type Router struct {
	// OnFull is given to each Writer. Set it first.
	OnFull func()

	client  *Client
	model   model.Description
	writers map[route]*Writer
}

// A route is what decides a row's subject.
type route struct {
	partition int
	key       string
}

// NewRouter returns a Router to a model, as [Client.Route] or [model.Spec.Describe] describes it.
func (c *Client) NewRouter(d model.Description) *Router {
	return &Router{client: c, model: d, writers: map[route]*Writer{}}
}

// Writer returns the Writer for a key's rows. For a model that takes its keys from its rows, give the key that they hold.
func (r *Router) Writer(key string) (*Writer, error) {
	var to route
	if len(r.model.Key) == 0 {
		to.key = key
	} else if r.model.PartitionStreams {
		to.partition = r.model.PartitionOf(key)
	}
	if r.writers[to] == nil {
		subject, err := SubjectOf(r.model, key)
		if err != nil {
			return nil, err
		}
		r.writers[to] = r.client.NewWriter(subject)
		r.writers[to].OnFull = r.OnFull
	}
	return r.writers[to], nil
}

// Write is [Writer.Write] for a row of a key.
func (r *Router) Write(ctx context.Context, key string, row []byte) error {
	w, err := r.Writer(key)
	if err != nil {
		return err
	}
	return w.Write(ctx, row)
}

// Flush is [Writer.Flush] for every key.
func (r *Router) Flush(ctx context.Context) error {
	for _, w := range r.writers {
		if err := w.Flush(ctx); err != nil {
			return err
		}
	}
	return nil
}

// Sent returns the number of rows that JetStream has acknowledged.
func (r *Router) Sent() (rows int64) {
	for _, w := range r.writers {
		rows += w.Sent()
	}
	return rows
}
