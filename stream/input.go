package stream

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/nats-io/nats.go/jetstream"
)

const inputStreamPrefix = "GIBBS_OBS_"

// isOurs reports whether an input stream is one that we create, size and purge.
func isOurs(stream string) bool { return strings.HasPrefix(stream, inputStreamPrefix) }

// findInput returns the stream that holds a model's subject, with fresh information
// in its cache. It creates the stream if it is ours to create.
func (s *Service) findInput(ctx context.Context, m *runningModel) (jetstream.Stream, error) {
	subject := m.pattern.subject
	var names []string
	lister := s.js.StreamNames(ctx, jetstream.WithStreamListSubject(subject))
	for name := range lister.Name() {
		names = append(names, name)
	}
	switch {
	case lister.Err() != nil:
		return nil, lister.Err()
	case len(names) > 1:
		return nil, fmt.Errorf("the subject %s spans the streams %s; narrow it to one", subject, strings.Join(names, ", "))
	case len(names) == 0:
		return s.createInput(ctx, m)
	}
	stream, err := s.js.Stream(ctx, names[0])
	if err != nil {
		return nil, fmt.Errorf("stream %s: %w", names[0], err)
	}
	if retention := stream.CachedInfo().Config.Retention; retention != jetstream.LimitsPolicy {
		return nil, fmt.Errorf("the stream %s has %s retention, so it cannot be replayed after a crash; "+
			"have the rows published or republished to a stream with limits retention", names[0], retention)
	}
	return stream, nil
}

func (s *Service) createInput(ctx context.Context, m *runningModel) (jetstream.Stream, error) {
	name := m.pattern.inputName()
	subjects := []string{inputPrefix + name, inputPrefix + name + ".>"}
	if name == "" {
		name, subjects = m.spec.Name, []string{m.pattern.subject}
		if !s.cfg.CreateStreams {
			return nil, fmt.Errorf("no JetStream stream holds the subject %[1]s; create one with "+
				`"nats stream add NAME --subjects '%[1]s' --defaults", or pass --create-streams`, m.pattern.subject)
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
