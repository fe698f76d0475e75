package config

import (
	"errors"
	"fmt"
	"maps"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"example.com/gibbs/internal/spelling"
)

// A setting is a value with its place: its dotted name and the line of that name.
type setting struct {
	*node
	name  string
	at    int
	lines map[string]int // Where each setting of the model was found.
}

func (s setting) errorf(format string, args ...any) error {
	if s.name == "" {
		return errorAt(s.at, format, args...)
	}
	return errorAt(s.at, "%s: %s", s.name, fmt.Sprintf(format, args...))
}

// A reader stores a setting's value, or says what is wrong with it.
type reader func(setting) error

// each calls read for every entry of a mapping.
func (s setting) each(read func(name string, entry setting) error) error {
	if s.shape != mapping {
		return s.errorf("want name: value pairs")
	}
	for _, p := range s.pairs {
		if p.value.shape == empty && strings.HasSuffix(p.name, ")") {
			return errorAt(p.line, `inside { }, YAML ends a value at a comma; put it in quotes, as in {p: "beta(1, 1)"}`)
		}
	}
	for _, p := range s.pairs {
		entry := setting{p.value, strings.TrimPrefix(s.name+"."+p.name, "."), p.line, s.lines}
		s.lines[entry.name] = p.line
		if err := read(p.name, entry); err != nil {
			return err
		}
	}
	return nil
}

// group reads a mapping with fixed names.
func group(readers map[string]reader) reader {
	return func(s setting) error {
		return s.each(func(name string, entry setting) error {
			if read, ok := readers[name]; ok {
				return read(entry)
			}
			known := slices.Sorted(maps.Keys(readers))
			if guess := spelling.Nearest(name, known); guess != "" {
				return errorAt(entry.at, "unknown setting %q; did you mean %q?", entry.name, guess)
			}
			return errorAt(entry.at, "unknown setting %q; want one of %s", entry.name, strings.Join(known, ", "))
		})
	}
}

func one[T any](dst *T, parse func(string) (T, error)) reader {
	return func(s setting) (err error) {
		switch {
		case s.shape == list || s.shape == mapping:
			return s.errorf("want a single value")
		case s.text == "":
			return s.errorf("it has no value")
		}
		if *dst, err = parse(s.text); err != nil {
			return s.errorf("%q is %v", s.text, err)
		}
		return nil
	}
}

func listOf[T any](dst *[]T, parse func(string) (T, error)) reader {
	return func(s setting) error {
		items := s.asList()
		*dst = make([]T, len(items))
		for i, item := range items {
			if err := one(&(*dst)[i], parse)(setting{item, s.name, item.line, s.lines}); err != nil {
				return err
			}
		}
		return nil
	}
}

func mapOf[T any](dst *map[string]T, parse func(string) (T, error)) reader {
	return func(s setting) error {
		*dst = map[string]T{}
		return s.each(func(name string, entry setting) error {
			var value T
			err := one(&value, parse)(entry)
			(*dst)[name] = value
			return err
		})
	}
}

func text(s string) (string, error) { return s, nil }

func truth(s string) (bool, error) {
	if s = strings.ToLower(s); s != "true" && s != "false" {
		return false, errors.New("neither true nor false")
	}
	return s == "true", nil
}

func number(s string) (float64, error) {
	x, err := strconv.ParseFloat(strings.ReplaceAll(s, "_", ""), 64)
	if err != nil || math.IsNaN(x) || math.IsInf(x, 0) {
		return 0, errors.New("not a number")
	}
	return x, nil
}

func positive(s string) (float64, error) {
	if x, err := number(s); err == nil && x > 0 {
		return x, nil
	}
	return 0, errors.New("not a positive number")
}

func count(s string) (int, error) {
	if x, err := positive(s); err == nil && x == math.Trunc(x) && x <= math.MaxInt32 {
		return int(x), nil
	}
	return 0, fmt.Errorf("not a whole number from 1 to %d", math.MaxInt32)
}

func seed(s string) (uint64, error) {
	if x, err := strconv.ParseUint(s, 10, 64); err == nil {
		return x, nil
	}
	return 0, errors.New("not a whole number, 0 or more")
}

func alpha(s string) (float64, error) {
	if x, err := positive(s); err == nil || s == "auto" {
		return x, nil
	}
	return 0, errors.New("neither auto nor a positive number")
}

var (
	longUnits = regexp.MustCompile(`^([0-9.]+)([wd])(.*)$`)
	hoursIn   = map[string]float64{"w": 7 * 24, "d": 24}
)

// duration is time.ParseDuration with weeks and days too.
func duration(s string) (time.Duration, error) {
	hours := ""
	for m := longUnits.FindStringSubmatch(s); m != nil; m = longUnits.FindStringSubmatch(s) {
		x, err := number(m[1])
		if err != nil {
			break
		}
		hours, s = hours+strconv.FormatFloat(x*hoursIn[m[2]], 'f', -1, 64)+"h", m[3]
	}
	if d, err := time.ParseDuration(hours + s); err == nil && d > 0 {
		return d, nil
	}
	return 0, errors.New("not a length of time, such as 90s, 15m, 6h, 30d or 2w")
}

func windowLength(s string) (time.Duration, error) {
	d, err := duration(s)
	if err != nil {
		return 0, errors.New("not auto, a number of rows, or a length of time such as 90s, 15m or 6h")
	}
	return d, nil
}
