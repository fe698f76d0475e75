package input

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/nats-io/nats.go/jetstream"

	"example.com/gibbs/stream/internal/jet"
)

const (
	streamPrefix          = "GIBBS_OBS_"
	partitionStreamPrefix = "GIBBS_PART_"
	defaultBytes          = 1 << 30
	description           = "Rows for the updater"
)

// ErrNotYet means that a model's stream has yet to be created.
var ErrNotYet = errors.New("its input stream does not exist yet")

// A Source says where a model's rows are, and how to make a stream for them.
type Source struct {
	JS      jetstream.JetStream
	Model   string
	Pattern Pattern

	ReadOnly bool  // Create nothing: Find returns [ErrNotYet] where it would have.
	Create   bool  // Create a stream for a subject of the user's own, if none holds it.
	Replicas int   // Of a stream of ours. Zero leaves it as it is.
	Bytes    int64 // Likewise.
}

func (s Source) sizing() jet.Sizing {
	return jet.Sizing{Replicas: s.Replicas, Bytes: s.Bytes, Flag: "--stream-size"}
}

// HoldsAll reports whether a stream takes in every subject that the model reads.
func (s Source) HoldsAll(cfg jetstream.StreamConfig) bool {
	return slices.ContainsFunc(storedSubjects(cfg), s.Pattern.within)
}

// Reads reports whether a stream takes in any subject that the model reads.
func (s Source) Reads(cfg jetstream.StreamConfig) bool {
	return slices.ContainsFunc(storedSubjects(cfg), s.Pattern.overlaps)
}

// Resize gives the named stream its replicas and size, if it is ours.
func (s Source) Resize(ctx context.Context, stream string) error {
	if !isOurs(stream) {
		return nil
	}
	return jet.Resize(ctx, s.JS, stream, s.sizing())
}

// isOurs reports whether an input stream is one that we create, size and purge.
func isOurs(stream string) bool {
	return strings.HasPrefix(stream, streamPrefix) || strings.HasPrefix(stream, partitionStreamPrefix)
}

// Find returns the stream that holds a model's subject, with fresh information in its cache.
// It creates the stream if it is ours to create. last is the stream that the model has been reading, if any.
func (s Source) Find(ctx context.Context, last string) (jetstream.Stream, error) {
	subject := s.Pattern.subject
	var names []string
	lister := s.JS.StreamNames(ctx, jetstream.WithStreamListSubject(subject))
	for name := range lister.Name() {
		names = append(names, name)
	}
	err := lister.Err()
	if own, _ := s.Pattern.ownStream(); err == nil && len(names) == 0 && own == "" {
		names, err = findIndirect(ctx, s.JS, s.Pattern, last)
	}
	switch {
	case err != nil:
		return nil, err
	case len(names) > 1:
		return nil, fmt.Errorf("the subject %s spans the streams %s; narrow it to one", subject, strings.Join(names, ", "))
	case len(names) == 0:
		return s.create(ctx)
	}
	stream, err := s.JS.Stream(ctx, names[0])
	if err != nil {
		return nil, fmt.Errorf("stream %s: %w", names[0], err)
	}
	return stream, checkInput(stream.CachedInfo().Config, s.Pattern)
}

// findIndirect returns the streams that store a subject without listening on it: mirrors, and those with
// sources or a transform. One that copies all of another counts only if it was read last, or holds such a message.
func findIndirect(ctx context.Context, js jetstream.JetStream, reads Pattern, last string) (names []string, err error) {
	var unfiltered []string
	lister := js.ListStreams(ctx)
	for info := range lister.Info() {
		stored, name := storedSubjects(info.Config), info.Config.Name
		switch {
		case name != last && slices.Contains(stored, ">"):
			if info.Config.Retention == jetstream.LimitsPolicy { // In any other, looking could consume a message.
				unfiltered = append(unfiltered, name)
			}
		case slices.ContainsFunc(stored, reads.overlaps):
			names = append(names, name)
		}
	}
	if slices.Contains(names, last) {
		return []string{last}, nil
	}
	for _, name := range unfiltered {
		stream, err := js.Stream(ctx, name)
		if err != nil {
			return nil, err
		}
		err = jet.Scan(ctx, stream, jetstream.ConsumerConfig{FilterSubject: reads.subject}, 1, func(string, jet.Mark) { names = append(names, name) })
		if jet.IsTransient(err) { // Any other error is of a stream that we may not or cannot read.
			return nil, err
		}
	}
	return names, lister.Err()
}

// checkInput refuses a stream from which a model could not learn each row exactly once.
func checkInput(cfg jetstream.StreamConfig, reads Pattern) error {
	switch {
	case cfg.Retention != jetstream.LimitsPolicy:
		return fmt.Errorf("the stream %s has %s retention, so it cannot be replayed after a crash; "+
			"have the rows published or republished to a stream with limits retention", cfg.Name, cfg.Retention)
	case cfg.Mirror != nil && isFiltered(cfg.Mirror):
		return fmt.Errorf("the stream %s is a mirror with a subject filter, so a message that it left out looks like one that was lost; "+
			"make a stream that has the same filter under sources, and delete this one", cfg.Name)
	case cfg.SubjectTransform != nil && !slices.ContainsFunc(storedSubjects(cfg), reads.overlaps):
		return fmt.Errorf("the stream %s has a subject_transform, and stores %s as %s; set the model's subject to the stored form",
			cfg.Name, cmp.Or(cfg.SubjectTransform.Source, ">"), transformed(cfg.SubjectTransform.Destination))
	}
	return nil
}

func (s Source) create(ctx context.Context) (jetstream.Stream, error) {
	name, root := s.Pattern.ownStream()
	subjects := []string{root, root + ".>"}
	if name == "" {
		name, subjects = streamPrefix+s.Model, []string{s.Pattern.subject}
		if !s.Create {
			return nil, fmt.Errorf("no JetStream stream holds the subject %[1]s; create one with "+
				`"nats stream add NAME --subjects '%[1]s' --defaults", or pass --create-streams; `+
				`a mirror or source with no subject filter is found once it holds such a message`, s.Pattern.subject)
		}
	}
	if s.ReadOnly {
		return nil, ErrNotYet
	}
	stream, err := jet.EnsureStream(ctx, s.JS, jetstream.StreamConfig{
		Name:        name,
		Description: description,
		Subjects:    subjects,
		MaxBytes:    defaultBytes,
	}, s.sizing())
	if err == nil && stream.CachedInfo().Config.Subjects[0] != subjects[0] {
		err = errors.New("the stream " + name + " holds other subjects; add " + subjects[0] + " to it, or delete it")
	}
	return stream, err
}
