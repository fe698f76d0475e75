package stream

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/micro"

	"example.com/gibbs/model"
	"example.com/gibbs/stream/internal/checkpoint"
	"example.com/gibbs/stream/internal/jet"
)

const apiVersion = "1.0.0"

// endpoints says what each kind of query answers.
func endpoints() map[string]string {
	all := map[string]string{
		KindModels: "every model",
		kindRoute:  "MODEL: the description by which to publish to it",
		kindTarget: "the limits of the stream that holds the subject in the body",
	}
	for _, kind := range model.QueryKinds() {
		all[kind.Name] = "MODEL: " + kind.About
		if kind.Keyed {
			all[kind.Name] = "MODEL[.KEY]: " + kind.About
		}
	}
	return all
}

// answerQueries starts the micro service.
//
// It has no queue group: every process hears every query, and the owner of the key
// alone replies. A queue group would go on handing queries to a process that hangs.
func (s *Service) answerQueries() (stop func(), err error) {
	service, err := micro.AddService(s.js.Conn(), micro.Config{
		Name:               "gibbs",
		Version:            apiVersion,
		Description:        "Posteriors, kept up to date",
		Metadata:           map[string]string{"updater": s.cfg.Name, "models": strings.Join(s.deployed().names(), ",")},
		QueueGroupDisabled: true,
	})
	if err != nil {
		return nil, err
	}
	replies := newResponder(s.js.Conn())
	stop = func() {
		_ = service.Stop() // It fails only on a closed connection, which has no subscriptions left.
		replies.close()
	}
	for kind, about := range endpoints() {
		subject := queryPrefix + kind
		if kind != KindModels && kind != kindTarget {
			subject += ".>"
		}
		handler := micro.HandlerFunc(func(r micro.Request) {
			if answer := s.route(kind, strings.TrimPrefix(r.Subject(), queryPrefix+kind+"."), r.Data()); answer != nil {
				replies.reply(r.Reply(), answer, func(status int) { s.metrics.queries.WithLabelValues(kind, strconv.Itoa(status)).Inc() })
			}
		})
		err := service.AddEndpoint(kind, handler, micro.WithEndpointSubject(subject), micro.WithEndpointMetadata(map[string]string{"answers": about}))
		if err != nil {
			stop()
			return nil, err
		}
	}
	return stop, nil
}

type answer func(context.Context) ([]byte, error)

func refusal(err error) answer { return func(context.Context) ([]byte, error) { return nil, err } }

// route returns how to answer a query about MODEL[.KEY], or nil if that falls to another process.
// What concerns no one key falls to the owner of partition 0, and what has no owner to the first process by name.
func (s *Service) route(kind, target string, body []byte) answer {
	name, key, keyed := strings.Cut(target, ".")
	runsIt := func(p peer) bool { return slices.Contains(p.Models, name) }
	d := s.deployed()[name]
	if kind == KindModels || kind == kindTarget || d == nil {
		switch {
		case !s.roster.first(func(peer) bool { return true }):
			return nil
		case kind == KindModels:
			return s.listModels
		case kind == kindTarget:
			return answerTarget(s.js, string(body))
		case slices.ContainsFunc(s.roster.live(), runsIt):
			return nil
		}
		return refusal(&model.Error{Code: model.CodeUnknownModel, Message: fmt.Sprintf("no model %.64q; there are: %s", name, strings.Join(s.allModels(), ", "))})
	}

	if kind == kindRoute {
		if !s.roster.first(runsIt) {
			return nil
		}
		return d.answerRoute
	}

	var args url.Values
	if keyed {
		args = url.Values{"key": {key}}
	}
	query, malformed := model.ParseQuery(kind, args, body)
	slotIn := func(m *runningModel) checkpoint.Slot {
		if malformed != nil {
			return m.slot(0)
		}
		return m.slot(m.description.PartitionFor(query))
	}
	m := d.current
	// The key's new owner may not know yet that its generation has taken over.
	if old := d.retired; old != nil && slices.ContainsFunc(s.roster.live(), func(p peer) bool { return slices.Contains(p.Serves, old.family()) }) {
		_, inOld := s.local(slotIn(old))
		if _, inNew := s.local(slotIn(m)); inOld == nil && inNew != nil {
			m = old
		}
	}
	at := slotIn(m)
	if _, err := s.local(at); err != nil {
		t, _ := s.tenure(at)
		if ok, why := s.roster.serves(at); ok || t == nil && (why != "" || !s.roster.first(runsIt)) {
			return nil
		}
		return refusal(unavailable(at, err))
	}
	if malformed != nil {
		return refusal(malformed)
	}
	return func(ctx context.Context) ([]byte, error) { return m.description.Answer(ctx, query, s.asker(m)) }
}

// asker puts a query to the owner of a partition, here or elsewhere.
func (s *Service) asker(m *runningModel) model.Asker {
	return func(ctx context.Context, partition int, query model.Query) ([]byte, error) {
		at := m.slot(partition)
		if set, err := s.local(at); err == nil {
			return set.Answer(ctx, query)
		}
		if err := s.served(at); err != nil {
			return nil, unavailable(at, err)
		}
		body, err := json.Marshal(query)
		if err != nil {
			return nil, err
		}
		reply, failure := request(ctx, s.js.Conn(), partitionPrefix+at.String()+"."+query.Kind, body, queryTimeout/2)
		switch {
		case failure == nil:
			return reply, nil
		case failure.Status() < http.StatusInternalServerError:
			return nil, failure
		}
		return nil, unavailable(at, errors.New("its owner did not answer"))
	}
}

// answerPartition answers other processes' queries about one slot.
func (s *Service) answerPartition(t *tenure) (stop func(), err error) {
	prefix := partitionPrefix + t.slot.String() + "."
	replies := newResponder(s.js.Conn())
	subscription, err := s.js.Conn().Subscribe(prefix+"*", func(m *nats.Msg) {
		if set, err := t.answering(); err == nil {
			replies.reply(m.Reply, func(ctx context.Context) ([]byte, error) {
				query, err := model.ParseQuery(m.Subject[len(prefix):], nil, m.Data)
				if err != nil {
					return nil, err
				}
				return set.Answer(ctx, query)
			}, func(int) {})
		}
	})
	return func() {
		_ = subscription.Unsubscribe() // It fails only on a closed connection.
		replies.close()
	}, err
}

// allModels returns the names of the models that any process runs.
func (s *Service) allModels() []string {
	names := s.deployed().names()
	for _, p := range s.roster.live() {
		names = append(names, p.Models...)
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// listModels gives the overview of each model or, for one that does not answer, its description and the error.
func (s *Service) listModels(ctx context.Context) ([]byte, error) {
	names := s.allModels()
	overviews := make([]any, len(names))
	var asking sync.WaitGroup
	for i, name := range names {
		asking.Go(func() {
			reply, failure := request(ctx, s.js.Conn(), queryPrefix+model.KindModel+"."+name, nil, jet.RequestTimeout/2)
			if overviews[i] = json.RawMessage(reply); failure != nil {
				description := model.Description{Name: name}
				if d := s.deployed()[name]; d != nil {
					description = d.current.description
				}
				overviews[i] = struct {
					model.Description
					Error string `json:"error"`
				}{description, failure.Message}
			}
		})
	}
	asking.Wait()
	return json.Marshal(map[string]any{"models": overviews})
}
