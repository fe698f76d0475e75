package model_test

import (
	"strings"
	"testing"
)

func TestDurationsAndRoutes(t *testing.T) {
	for condition, want := range map[string]string{
		`millis(took) == 1500 && seconds(took) == 1.5 && seconds("1h30m") == 5400`: "true",
		`replaceRegex(path, "/[0-9]+", "/:id") == "/users/:id/orders/:id"`:         "true",
		`replaceRegex(path, "^/([a-z]+).*", "${1}") == "users"`:                    "true",
		`millis(path) > 0`:                        "is not a duration",
		`replaceRegex(path, "(", "") == ""`:       "missing closing )",
		`replaceRegex(path, took, "") == ""`:      "a pattern in quotes",
		`replaceRegex(long, "a*b|a", "c") == "c"`: "over 1000000 steps",
		`took > 1`: "derive a field with seconds() or millis()",
	} {
		row := map[string]any{"took": "1.5 s", "path": "/users/17/orders/9", "long": strings.Repeat("a", 100_000)}
		if got := outcome(t, condition, row); !strings.Contains(got, want) {
			t.Errorf("%s: got %s, want %s", condition, got, want)
		}
	}
}
