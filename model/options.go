package model

import (
	"context"

	"example.com/gibbs/particles"
)

// An Option changes how a [Set] runs. None changes a key's result.
type Option func(*options)

type options struct {
	onReject       func(Rejection)
	onSamplerEvent func(key string, e particles.Event)
	eventLog       EventLog
	onScore        func(RowScore)
	onDemand       bool
	memory         int64
	dir            string
	partition      int // Negative for all.
	storage        Storage
	index          []byte
	peers          Asker
}

// OnReject has report called for each rejected row. Calls come one at a time,
// but not in the order of the input, and must not call the Set.
func OnReject(report func(Rejection)) Option { return func(o *options) { o.onReject = report } }

// OnSamplerEvent has report called when a key's posterior has restarted, been rebuilt or failed.
// Calls for different keys may come at the same time, and must not call the Set.
func OnSamplerEvent(report func(key string, e particles.Event)) Option {
	return func(o *options) { o.onSamplerEvent = report }
}

// OnDemand turns off snapshots and assessments in the background, so that only [Set.Flush] publishes.
func OnDemand() Option { return func(o *options) { o.onDemand = true } }

// WithMemory sets the memory for posteriors and for the work on them. Beyond it, the least recently
// used wait in a scratch file, and fewer keys are worked on at once. The default is [DefaultMemory],
// divided among partitions. A Set takes [Spec.LeastMemory] even if that is more.
func WithMemory(bytes int64) Option { return func(o *options) { o.memory = bytes } }

// WithDir sets the folder for the scratch file. The default is [os.TempDir].
func WithDir(dir string) Option { return func(o *options) { o.dir = dir } }

// WithPartition keeps only the keys of one partition. Such a Set is still given every message, unless the spec has PartitionStreams.
func WithPartition(partition int) Option { return func(o *options) { o.partition = partition } }

// WithPeers lets a Set of one partition reach the others, to export [Spec.Compare].
func WithPeers(ask Asker) Option { return func(o *options) { o.peers = ask } }

// WithStorage makes the Set resume from the [Cut] that had this index, or start
// afresh if index is nil. Without it, history goes to the scratch file.
func WithStorage(storage Storage, index []byte) Option {
	return func(o *options) { o.storage, o.index = storage, index }
}

// Storage holds what a Set needs to resume. An id names one incarnation of a key: these
// count from 1, and are the same in a replay. From 2^61, an id names a bundle of small states,
// and from 2^62 rows of a slow key's backlog. Neither has a history. 2^63 names a [DatedSet]'s
// record of arrivals, which has one. No id is used twice.
// Calls come from many goroutines, but one at a time for any id.
type Storage interface {
	// History returns the store of a key's past rows. It must be cheap.
	History(id uint64) particles.Store
	// Load returns an id's state as of the index. A Set calls it at most once for an id.
	// For a key that was saved in a bundle, and so never under its own id, it must return an error or no bytes.
	Load(ctx context.Context, id uint64) ([]byte, error)
}
