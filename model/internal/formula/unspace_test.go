package formula

import "testing"

func TestUnspaceRejoinsWhatRespaceCutApart(t *testing.T) {
	for _, source := range []string{
		`a == "b = = c" && d != 1e-7 || e >= 2.5E+3 ** - 2`,
		`a ?.b ?? ( c <= 1 ? .5 : ! d )`,
		`reduce ( a , #acc + #index ) - count ( a , # in $env [ "e" ] ) - size - 1`,
	} {
		if got := Unspace(Respace(source)); got != source {
			t.Errorf("%s came back as %s", source, got)
		}
	}
}
