package formula

import (
	"slices"
	"testing"
)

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

func TestAnExpressionKeepsItsUsesThroughTheStoredSpelling(t *testing.T) {
	for _, source := range []string{
		`status >= 500 /* the server's fault */ && ms > 0`,
		`a */* twice **/ 2 /*/ b */ > c`,
		`cost$ > 1 and us$net in [1, 2] or not $paid and _id.$oid in $env["ids"]`,
		`string(b"x") == name`,
	} {
		want, err := Parse(source, Truth)
		if err != nil {
			t.Fatal(err)
		}
		stored := Respace(source)
		if got, err := Parse(Unspace(stored), Truth); err != nil || !slices.Equal(got.Uses, want.Uses) || Respace(Unspace(stored)) != stored {
			t.Errorf("%s came back as %s (%v)", source, Unspace(stored), err)
		}
	}
}

func TestAnExpressionWhoseTextWasRespacedDoesNotComeBack(t *testing.T) {
	source := Unspace(Respace(`/* who's paying */ plan == 'pro'`))
	if _, err := Parse(source, Truth); err == nil {
		t.Errorf("it came back as %s", source)
	}
}
