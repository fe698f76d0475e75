package stream

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/nats-io/nats.go/jetstream"
)

const inputStreamPrefix = "GIBBS_OBS_"

// isOurs reports whether an input stream is one that we create, size and purge.
func isOurs(stream string) bool { return strings.HasPrefix(stream, inputStreamPrefix) }

// findInput returns the stream that holds a model's subject, with fresh information in its cache.
// It creates the stream if it is ours to create. last is the stream that the model has been reading, if any.
func (s *Service) findInput(ctx context.Context, m *runningModel, last string) (jetstream.Stream, error) {
	subject := m.pattern.subject
	var names []string
	lister := s.js.StreamNames(ctx, jetstream.WithStreamListSubject(subject))
	for name := range lister.Name() {
		names = append(names, name)
	}
	err := lister.Err()
	if err == nil && len(names) == 0 && m.pattern.inputName() == "" {
		names, err = findIndirect(ctx, s.js, m.pattern, last)
	}
	switch {
	case err != nil:
		return nil, err
	case len(names) > 1:
		return nil, fmt.Errorf("the subject %s spans the streams %s; narrow it to one", subject, strings.Join(names, ", "))
	case len(names) == 0:
		return s.createInput(ctx, m)
	}
	stream, err := s.js.Stream(ctx, names[0])
	if err != nil {
		return nil, fmt.Errorf("stream %s: %w", names[0], err)
	}
	return stream, checkInput(stream.CachedInfo().Config, m.pattern)
}

// findIndirect returns the streams that store a subject without listening on it: mirrors, and those with
// sources or a transform. One that copies all of another counts only if it was read last, or holds such a message.
func findIndirect(ctx context.Context, js jetstream.JetStream, reads pattern, last string) (names []string, err error) {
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
		err = scan(ctx, stream, jetstream.ConsumerConfig{FilterSubject: reads.subject}, 1, func(string, mark) { names = append(names, name) })
		if isTransient(err) { // Any other error is of a stream that we may not or cannot read.
			return nil, err
		}
	}
	return names, lister.Err()
}

// checkInput refuses a stream from which a model could not learn each row exactly once.
func checkInput(cfg jetstream.StreamConfig, reads pattern) error {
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

func (s *Service) createInput(ctx context.Context, m *runningModel) (jetstream.Stream, error) {
	name := m.pattern.inputName()
	subjects := []string{inputPrefix + name, inputPrefix + name + ".>"}
	if name == "" {
		name, subjects = m.spec.Name, []string{m.pattern.subject}
		if !s.cfg.CreateStreams {
			return nil, fmt.Errorf("no JetStream stream holds the subject %[1]s; create one with "+
				`"nats stream add NAME --subjects '%[1]s' --defaults", or pass --create-streams; `+
				`a mirror or source with no subject filter is found once it holds such a message`, m.pattern.subject)
		}
	}
	stream, err := s.ensureStream(ctx, jetstream.StreamConfig{
		Name:        inputStreamPrefix + name,
		Description: "Rows for the updater",
		Subjects:    subjects,
		MaxBytes:    cmp.Or(s.cfg.InputBytes, defaultInputBytes),
	})
	if err == nil && stream.CachedInfo().Config.Subjects[0] != subjects[0] {
		err = errors.New("the stream " + inputStreamPrefix + name + " holds other subjects; add " + subjects[0] + " to it, or delete it")
	}
	return stream, err
}
