package model

import (
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

func TestAKeySplitsIntoTheValuesThatMadeIt(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		values := rapid.SliceOfN(rapid.StringMatching(`[a.\\]{1,5}`), 1, 4).Draw(t, "values")
		key := joinKey(values)
		if got := splitKey(key, len(values)); !slices.Equal(got, values) {
			t.Fatalf("%q splits into %q", key, got)
		}
		plain := !slices.ContainsFunc(values[:len(values)-1], func(v string) bool { return strings.Contains(v, ".") || strings.HasSuffix(v, `\`) })
		if plain != (key == strings.Join(values, ".")) {
			t.Fatalf("the key is %q", key)
		}
	})
}

func TestClusterNumbersNeverChange(t *testing.T) {
	if got := clusterNumber([]byte("7")); got != 4325185459998796 {
		t.Errorf("got %.0f", got)
	}
}
