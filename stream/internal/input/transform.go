package input

import (
	"cmp"
	"regexp"
	"slices"
	"strings"

	"github.com/nats-io/nats.go/jetstream"
)

// storedSubjects returns subjects, with wildcards, that take in all under which a stream may store messages.
func storedSubjects(cfg jetstream.StreamConfig) []string {
	subjects := slices.Clone(cfg.Subjects)
	for _, source := range cfg.Sources {
		subjects = append(subjects, copiedSubjects(source)...)
	}
	if cfg.Mirror != nil {
		subjects = append(subjects, copiedSubjects(cfg.Mirror)...)
	}
	if transform := cfg.SubjectTransform; transform != nil {
		subjects = slices.DeleteFunc(subjects, func(subject string) bool { return Pattern{subject: subject}.within(cmp.Or(transform.Source, ">")) })
		subjects = append(subjects, transformed(transform.Destination))
	}
	return subjects
}

func copiedSubjects(source *jetstream.StreamSource) (subjects []string) {
	for _, transform := range source.SubjectTransforms {
		subjects = append(subjects, transformed(cmp.Or(transform.Destination, transform.Source, ">")))
	}
	if subjects == nil {
		return []string{cmp.Or(source.FilterSubject, ">")}
	}
	return subjects
}

// isFiltered reports whether a mirror or source is set to copy only some subjects.
func isFiltered(source *jetstream.StreamSource) bool {
	return cmp.Or(source.FilterSubject, ">") != ">" ||
		slices.ContainsFunc(source.SubjectTransforms, func(t jetstream.SubjectTransformConfig) bool { return cmp.Or(t.Source, ">") != ">" })
}

var (
	givesOneToken  = regexp.MustCompile(`^\$\d+$|\{\{`).MatchString
	givesAnyTokens = regexp.MustCompile(`(?i)\{\{\s*(split|slice)`).MatchString
)

// transformed returns a subject, with wildcards, that takes in all that a transform's destination can give.
func transformed(destination string) string {
	tokens := strings.Split(destination, ".")
	for i, token := range tokens {
		if givesAnyTokens(token) {
			return strings.Join(append(tokens[:i], ">"), ".")
		} else if givesOneToken(token) {
			tokens[i] = "*"
		}
	}
	return strings.Join(tokens, ".")
}
