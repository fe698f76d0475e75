package model

import (
	"context"
	"errors"
	"sync"

	"example.com/gibbs/model/internal/schedule"
	"example.com/gibbs/particles"
)

// A pageStore keeps the overflow of slow keys' backlogs in the scratch file. It is a [schedule.PageStore].
type pageStore struct {
	width   int     // Values in a row.
	storage Storage // Has the pages of the checkpoint that the Set resumed from.

	mu      sync.Mutex
	scratch scratchStore
}

func (p *pageStore) State(rows schedule.Batch) []byte { return encodePage(rows) }

func (p *pageStore) Put(ctx context.Context, id uint64, rows schedule.Batch) error {
	data := encodePage(rows)
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.scratch.Put(ctx, int64(id), data)
}

func (p *pageStore) Get(ctx context.Context, id uint64) (schedule.Batch, error) {
	p.mu.Lock()
	data, err := p.scratch.Get(ctx, int64(id), nil)
	p.mu.Unlock()
	if errors.Is(err, particles.ErrLost) && p.storage != nil {
		data, err = p.storage.Load(ctx, id)
	}
	if err != nil {
		return schedule.Batch{}, err
	}
	rows, _, err := readBacklog(data, p.width)
	return rows, err
}

func (p *pageStore) Delete(ctx context.Context, id uint64) {
	p.mu.Lock()
	defer p.mu.Unlock()
	_ = p.scratch.Delete(ctx, int64(id)) // At worst the space stays in use.
}
