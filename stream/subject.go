package stream

import (
	"strings"

	"example.com/gibbs/model"
	"example.com/gibbs/stream/internal/input"
)

const (
	queryPrefix     = "gibbs.query."
	rejectedPrefix  = "gibbs.rejected."
	partitionPrefix = "gibbs.partition."
	peerSubject     = "gibbs.peers"
)

// KindModels is the query that lists every model, beside the kinds in package model.
const KindModels = "models"

// Subject returns the subject on which rows reach a key of a model. configured is
// the model's subject setting, and empty by default.
func Subject(name, configured, key string) (string, error) {
	p, err := input.NewPattern(name, configured)
	if err != nil {
		return "", err
	}
	return p.SubjectFor(name, key)
}

// Reads reports whether a model reads a subject. configured is as in [Subject].
func Reads(name, configured, subject string) bool {
	p, err := input.NewPattern(name, configured)
	_, ok := p.Match(subject)
	return ok && err == nil
}

// AnyKey returns a key that fills the wildcards of a model's subject setting. It is for a model that takes its keys from its rows.
func AnyKey(configured string) string {
	var parts []string
	for token := range strings.SplitSeq(configured, ".") {
		if token == "*" || token == ">" {
			parts = append(parts, "updater")
		}
	}
	return strings.Join(parts, ".")
}

// SubjectOf returns the subject on which rows reach a key of a model, whatever the model's settings.
func SubjectOf(d model.Description, key string) (string, error) {
	inSubject := key
	if len(d.Key) > 0 {
		inSubject = AnyKey(d.Subject)
	}
	if d.PartitionStreams {
		return input.PartitionPattern(d.Name, d.PartitionOf(key)).SubjectFor(d.Name, inSubject)
	}
	return Subject(d.Name, d.Subject, inSubject)
}
