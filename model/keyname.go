package model

import (
	"bytes"
	"slices"
	"strings"
)

// A key of several fields is their values, joined with dots. So that no two rows share a
// key by accident, a dot inside any value but the last is written \. and backslashes that
// then stand before a dot are doubled. Any other value is spelt as it is.

// appendKeyField appends one value of a key, and the dot after it unless it is the last.
func appendKeyField(key, value []byte, last bool) []byte {
	if last {
		return append(key, value...)
	}
	for {
		part, rest, dotted := bytes.Cut(value, []byte("."))
		key = append(append(key, part...), part[len(bytes.TrimRight(part, `\`)):]...)
		if !dotted {
			return append(key, '.')
		}
		key, value = append(key, `\.`...), rest
	}
}

func joinKey(values []string) string {
	var key []byte
	for i, value := range values {
		key = appendKeyField(key, []byte(value), i == len(values)-1)
	}
	return string(key)
}

// splitKey returns the values in a key of so many fields, or nil if it has fewer.
func splitKey(key string, fields int) (values []string) {
	for value := ""; len(values) < fields-1; {
		part, rest, found := strings.Cut(key, ".")
		if !found {
			return nil
		}
		backslashes := len(part) - len(strings.TrimRight(part, `\`))
		key, value = rest, value+part[:len(part)-(backslashes+1)/2]
		if backslashes%2 == 1 {
			value += "."
		} else {
			values, value = append(values, value), ""
		}
	}
	return append(values, key)
}

// unescapeKey returns a key's values joined with plain dots, as the first release named every key.
func unescapeKey(key string, fields int) string {
	if fields > 1 && strings.Contains(key, `\`) {
		if values := splitKey(key, fields); values != nil {
			return strings.Join(values, ".")
		}
	}
	return key
}

// A grouping says, for each field of the key, whether [CompareSpec.Within] names it. It parts a key into
// its group and its member, each spelt as a key of those fields. Nil puts all keys in the group "".
type grouping []bool

func newGrouping(key, within []string) (g grouping) {
	if len(within) > 0 {
		for _, field := range key {
			g = append(g, slices.Contains(within, field))
		}
	}
	return g
}

func (g grouping) split(key string) (group, member string) {
	values := splitKey(key, len(g))
	if g == nil || values == nil {
		return "", key
	}
	var inGroup, inMember []string
	for i, value := range values {
		if g[i] {
			inGroup = append(inGroup, value)
		} else {
			inMember = append(inMember, value)
		}
	}
	return joinKey(inGroup), joinKey(inMember)
}

// sibling returns the key of a member in the same group as key. If either has too few fields, it returns member.
func (g grouping) sibling(key, member string) string {
	memberFields := 0
	for _, within := range g {
		if !within {
			memberFields++
		}
	}
	values, rest := splitKey(key, len(g)), splitKey(member, memberFields)
	if g == nil || values == nil || rest == nil {
		return member
	}
	for i, within := range g {
		if !within {
			values[i], rest = rest[0], rest[1:]
		}
	}
	return joinKey(values)
}
