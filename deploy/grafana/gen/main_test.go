package main

import (
	"bytes"
	"os"
	"testing"

	"github.com/grafana/grafana-foundation-sdk/go/dashboard"
)

const gridWidth = 24 // Of a Grafana dashboard.

func TestCommittedDashboardsAreCurrentAndValid(t *testing.T) {
	for _, b := range boards {
		want, err := b.json()
		if err != nil {
			t.Fatal(err)
		}
		got, err := os.ReadFile(b.path())
		if err != nil {
			t.Fatal(err)
		}
		if !bytes.Equal(got, want) {
			t.Errorf("%s is out of date: run \"go run .\" in this folder", b.path())
		}
		var parsed dashboard.Dashboard //nolint:staticcheck // See board.build.
		// On success the SDK returns an empty list of errors, which is not nil.
		if err := parsed.UnmarshalJSONStrict(got); err != nil && err.Error() != "" {
			t.Errorf("%s: %v", b.path(), err)
		}
		if err := parsed.Validate(); err != nil {
			t.Errorf("%s: %v", b.path(), err)
		}
	}
}

func TestEveryLineOfPanelsFillsTheGrid(t *testing.T) {
	for _, b := range boards {
		for _, r := range b.rows {
			var used uint32
			for _, p := range r.panels {
				if used += p.width; used > gridWidth {
					t.Errorf("%s: %q sticks out of the grid", b.name, p.title)
				}
				used %= gridWidth
			}
			if used != 0 {
				t.Errorf("%s: row %q leaves a hole", b.name, r.title)
			}
		}
	}
}
