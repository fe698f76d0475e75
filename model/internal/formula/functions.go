package formula

import (
	"math"
	"reflect"
	"time"

	"github.com/expr-lang/expr"
	"github.com/expr-lang/expr/builtin"

	"example.com/gibbs/internal/rows"
)

// These stand in for parts of expr-lang that do not suit rows.
const (
	modulo  = "$mod"     // Its % takes only integers,
	between = "$between" // its ranges hold only integers,
	date    = "$date"    // and its date knows few of the spellings that a time may have.
)

var functions = map[string]func(float64) float64{
	"log": math.Log, "log10": math.Log10, "log1p": math.Log1p, "exp": math.Exp,
	"sqrt": math.Sqrt, "sin": math.Sin, "cos": math.Cos,
}

// library returns the functions of one program.
func library() []expr.Option {
	var calendar rows.Calendar
	options := []expr.Option{
		expr.Function(modulo, func(x ...any) (any, error) { return math.Mod(Float(x[0]), Float(x[1])), nil }, new(func(any, any) float64)),
		expr.Function(between, func(x ...any) (any, error) {
			return Float(x[1]) <= Float(x[0]) && Float(x[0]) <= Float(x[2]), nil
		}, new(func(any, any, any) bool)),
		expr.Function(date, func(x ...any) (any, error) {
			text, _ := x[0].(string)
			if at, ok := calendar.Parse([]byte(text)); ok {
				return at, nil
			}
			return builtin.Builtins[builtin.Index["date"]].Func(text)
		}, new(func(string) time.Time)),
	}
	for name, fn := range functions {
		options = append(options, expr.Function(name, func(x ...any) (any, error) { return fn(Float(x[0])), nil }, new(func(any) float64)))
	}
	return options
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
