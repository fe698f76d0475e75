package stream

import "testing"

func TestAnyKeyFillsOnlyTheWildcards(t *testing.T) {
	for configured, want := range map[string]string{
		"":            "gibbs.obs.m",
		"http.*.>":    "http.updater.updater",
		"a->b.2*2.*":  "a->b.2*2.updater",
		"orders.paid": "orders.paid",
	} {
		if got, err := Subject("m", configured, AnyKey(configured)); got != want {
			t.Errorf("%q gives %q (%v), want %q", configured, got, err, want)
		}
	}
}
