package input

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"example.com/gibbs/model"
)

// Prefix begins the subjects of the input streams that the service creates.
const Prefix = "gibbs.obs."

// partitionPrefix begins those of the streams that each hold one partition's rows.
const partitionPrefix = "gibbs.part."

// reservedPrefix begins all of the service's subjects.
const reservedPrefix = "gibbs."

// IsName reports whether a model or an input stream may have this name.
var IsName = regexp.MustCompile(`^[A-Za-z0-9_-]+$`).MatchString

// A Pattern is the set of subjects that a model reads.
type Pattern struct {
	subject string   // As configured, or the default without a key.
	tokens  []string // Nil for the default, which takes any key or none.
}

// NewPattern returns the pattern of a model with this subject setting, which is empty by default.
func NewPattern(name, subject string) (Pattern, error) {
	if subject == "" {
		return Pattern{subject: Prefix + name}, nil
	}
	p := Pattern{subject, strings.Split(subject, ".")}
	for i, token := range p.tokens {
		if !isLiteral(token) && token != "*" && (token != ">" || i < len(p.tokens)-1) {
			return p, fmt.Errorf("subject %q is not a valid NATS subject", subject)
		}
	}
	if strings.HasPrefix(subject, reservedPrefix) && (!strings.HasPrefix(subject, Prefix) || !IsName(strings.Split(subject, ".")[2])) {
		return p, fmt.Errorf("subject %q: under %q a model can only read %sNAME and what lies below it", subject, reservedPrefix, Prefix)
	}
	return p, nil
}

// PartitionPattern returns the pattern of a partition that has a stream of its own.
func PartitionPattern(name string, partition int) Pattern {
	return Pattern{subject: fmt.Sprintf("%s%s.%d", partitionPrefix, name, partition)}
}

func isLiteral(token string) bool {
	blank := func(r rune) bool { return unicode.IsSpace(r) || unicode.IsControl(r) }
	return token != "" && token != "*" && token != ">" && !strings.ContainsFunc(token, blank)
}

// ownStream returns the stream that the service creates for a pattern under one of its own prefixes,
// and the subject at and below which that listens. For any other pattern they are empty.
func (p Pattern) ownStream() (name, root string) {
	switch tokens := strings.Split(p.subject, "."); {
	case strings.HasPrefix(p.subject, Prefix):
		return streamPrefix + tokens[2], Prefix + tokens[2]
	case strings.HasPrefix(p.subject, partitionPrefix):
		return partitionStreamPrefix + tokens[2] + "_" + tokens[3], p.subject
	}
	return "", ""
}

// Match reports whether the model reads subject, and returns what the wildcards matched.
func (p Pattern) Match(subject string) (key string, ok bool) {
	if p.tokens == nil {
		if key, ok = strings.CutPrefix(subject, p.subject); !ok || key == "" {
			return "", ok
		}
		return strings.CutPrefix(key, ".")
	}
	for _, want := range p.tokens {
		token, rest, _ := strings.Cut(subject, ".")
		if want == ">" {
			token, rest = subject, ""
		}
		switch wild := want == "*" || want == ">"; {
		case token == "" || !wild && token != want:
			return "", false
		case wild && key == "":
			key = token
		case wild:
			key += "." + token
		}
		subject = rest
	}
	return key, subject == ""
}

// within reports whether a stream's subject takes in the whole pattern.
func (p Pattern) within(subject string) bool {
	_, ok := Pattern{tokens: strings.Split(subject, ".")}.Match(p.subject)
	return ok && (strings.HasSuffix(subject, ">") || !strings.HasSuffix(p.subject, ">"))
}

// overlaps reports whether a stream's subject takes in any of the pattern.
func (p Pattern) overlaps(subject string) bool {
	if p.tokens == nil {
		return overlap(p.subject, subject) || overlap(p.subject+".>", subject)
	}
	return overlap(p.subject, subject)
}

// overlap reports whether some subject matches both a and b, which may hold wildcards.
func overlap(a, b string) bool {
	for a != "" && b != "" {
		var x, y string
		x, a, _ = strings.Cut(a, ".")
		y, b, _ = strings.Cut(b, ".")
		if x == ">" || y == ">" {
			return true
		} else if x != y && x != "*" && y != "*" {
			return false
		}
	}
	return a == b
}

// SubjectFor returns the subject on which rows reach a key of the named model.
func (p Pattern) SubjectFor(name, key string) (string, error) {
	if len(key) > model.MaxKeyBytes || !utf8.ValidString(key) {
		return "", fmt.Errorf("a key is at most %d bytes of UTF-8", model.MaxKeyBytes)
	}
	var parts []string
	if key != "" {
		parts = strings.Split(key, ".")
	}
	for _, part := range parts {
		if !isLiteral(part) {
			return "", fmt.Errorf("the key %q cannot be part of a NATS subject", key)
		}
	}
	if p.tokens == nil {
		return strings.Join(append([]string{p.subject}, parts...), "."), nil
	}
	tokens := slices.Clone(p.tokens)
	for i, token := range tokens {
		switch {
		case token == "*" && len(parts) > 0:
			tokens[i], parts = parts[0], parts[1:]
		case token == ">" && len(parts) > 0:
			tokens[i], parts = strings.Join(parts, "."), nil
		case !isLiteral(token):
			return "", fmt.Errorf("model %s reads %s, so the key must fill its wildcards", name, p.subject)
		}
	}
	if len(parts) > 0 {
		return "", fmt.Errorf("model %s reads %s, which has no room for the key %q", name, p.subject, key)
	}
	return strings.Join(tokens, "."), nil
}

// Is reports whether two patterns are the same.
func (p Pattern) Is(other Pattern) bool { return p.subject == other.subject }
