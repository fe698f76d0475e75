package stream

import (
	"cmp"
	"crypto/rand"
	"errors"
	"log/slog"
	"time"
)

// Config holds a Service's settings. A zero field means its default.
type Config struct {
	// Name tells this process from others. A partition held under this name is claimed at
	// once, so reuse a name only if its last bearer has surely ended. Empty means a random one.
	Name string

	// These apply to the streams that the service creates. Zero leaves an
	// existing stream as it is.
	Replicas   int   // Copies of each stream. A new one has 1.
	InputBytes int64 // Size of each input stream, beyond which publishers are refused. A new one has 1 GiB.
	StateBytes int64 // Size of the stream of checkpoints and history. A new one has no limit.

	// CreateStreams creates a stream for a model's own subject if none holds it.
	// By default such a model is refused.
	CreateStreams bool

	Lease              time.Duration // How long a silent owner keeps its partitions. Zero means 6 s.
	CheckpointInterval time.Duration // Least time between a partition's checkpoints. Zero means 5 s.

	MemoryBytes int64  // For posteriors, shared evenly among the models and their partitions. Zero means 160 MiB a model.
	Dir         string // For scratch files and cached history. Empty means the system's temporary directory.

	Logger *slog.Logger // Nil means slog.Default.
}

// Check refuses a setting that is out of range.
func (c Config) Check() error {
	switch {
	case c.Replicas < 0 || c.Replicas > 5:
		return errors.New("a stream has from 1 to 5 replicas")
	case c.InputBytes != 0 && c.InputBytes < 4<<20:
		return errors.New("the size of an input stream must be at least 4 MiB")
	case c.StateBytes < 0 || c.MemoryBytes < 0 || c.CheckpointInterval < 0:
		return errors.New("sizes and intervals cannot be negative")
	case c.Lease != 0 && c.Lease < 300*time.Millisecond:
		return errors.New("the lease must be at least 300ms")
	}
	return nil
}

func (c Config) withDefaults() Config {
	c.Name = cmp.Or(c.Name, rand.Text())
	c.Lease = cmp.Or(c.Lease, 6*time.Second)
	c.CheckpointInterval = cmp.Or(c.CheckpointInterval, 5*time.Second)
	c.Logger = cmp.Or(c.Logger, slog.Default())
	return c
}

// linger is how long a replaced generation goes on answering. By then every live process has looked at the lineage.
func (c Config) linger() time.Duration { return 3 * c.tick() }

// tick is how often a process looks at the heads, its peers and its input.
func (c Config) tick() time.Duration { return min(c.Lease/6, time.Second) }
