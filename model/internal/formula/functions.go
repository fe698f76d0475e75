package formula

import (
	"cmp"
	"fmt"
	"math"
	"reflect"
	"slices"
	"time"

	"github.com/expr-lang/expr"

	"example.com/gibbs/internal/rows"
)

// Functions that the rewritten tree calls.
const (
	modulo  = "$mod"     // The % of expr-lang takes only integers.
	between = "$between" // Its ranges hold only integers.
	ordinal = "$ordinal" // Its weekdays and months are not numbers.
)

// replaced lists the built-in functions whose result would depend on the host, or on the
// order of a Go map. The library has its own of each, under the same name after a $.
var replaced = []string{"date", "timezone", "keys", "values", "toPairs"}

var functions = map[string]func(float64) float64{
	"log": math.Log, "log10": math.Log10, "log1p": math.Log1p, "exp": math.Exp,
	"sqrt": math.Sqrt, "sin": math.Sin, "cos": math.Cos,
}

// library returns the functions of one program.
func library(m *meter) []expr.Option {
	var dates dates
	options := []expr.Option{
		expr.Function(modulo, func(x ...any) (any, error) { return math.Mod(Float(x[0]), Float(x[1])), nil }, new(func(any, any) float64)),
		expr.Function(between, func(x ...any) (any, error) {
			return Float(x[1]) <= Float(x[0]) && Float(x[0]) <= Float(x[2]), nil
		}, new(func(any, any, any) bool)),
		expr.Function(ordinal, func(x ...any) (any, error) { return int(Float(x[0])), nil }, new(func(any) int)),
		expr.Function("$date", func(x ...any) (any, error) {
			m.spend(stepsPerDate)
			return dates.parse(x...)
		}, new(func(string) time.Time), new(func(string, string) time.Time), new(func(string, string, string) time.Time)),
		expr.Function("$timezone", func(x ...any) (any, error) { return dates.zone(asText(x[0])) }, time.LoadLocation),
		listEntries("$keys", func(key, _ any) any { return key }),
		listEntries("$values", func(_, value any) any { return value }),
		listEntries("$toPairs", func(key, value any) any { return [2]any{key, value} }),
	}
	for name, fn := range functions {
		options = append(options, expr.Function(name, func(x ...any) (any, error) { return fn(Float(x[0])), nil }, new(func(any) float64)))
	}
	return append(options, textFunctions(m)...)
}

// listEntries defines a function that lists the entries of a map in order of key.
func listEntries(name string, item func(key, value any) any) expr.Option {
	return expr.Function(name, func(x ...any) (any, error) {
		entries := reflect.ValueOf(x[0])
		if entries.Kind() != reflect.Map {
			return nil, fmt.Errorf("%s takes a map, not %T", name[1:], x[0])
		}
		type entry struct {
			order string
			item  any
		}
		var sorted []entry
		for key, value := range entries.Seq2() {
			sorted = append(sorted, entry{fmt.Sprintf("%v %[1]T", key.Interface()), item(key.Interface(), value.Interface())})
		}
		slices.SortFunc(sorted, func(a, b entry) int { return cmp.Compare(a.order, b.order) })
		items := make([]any, len(sorted))
		for i, e := range sorted {
			items[i] = e.item
		}
		return items, nil
	}, new(func(any) []any))
}

// Float returns a value as a number, or NaN: true is 1, false is 0, and times are in seconds.
func Float(value any) float64 {
	switch v := value.(type) {
	case float64:
		return v
	case time.Duration:
		return v.Seconds()
	case time.Time:
		return rows.Seconds(v)
	case bool:
		if v {
			return 1
		}
		return 0
	}
	if v := reflect.ValueOf(value); v.CanInt() { // Weekdays and months too.
		return float64(v.Int())
	}
	return math.NaN()
}
