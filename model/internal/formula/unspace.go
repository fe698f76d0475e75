package formula

import (
	"strings"

	"example.com/gibbs/internal/lazy"
)

// Respace cuts some of the language's tokens apart: operators of two signs, exponents, and names that start with a sign.
var cutApart = lazy.Regexp(`^([=!<>] =|& &|\| \||\* \*|\? \?|\? \.(\D.*)?|[\d_.]+[eE] [-+]|[\d_.]+[eE][-+] \d.*|\$ \w.*|# (index|acc)\b.*)$`)

// Unspace returns a source with the meaning of the one that [Respace] was given.
func Unspace(respaced string) string {
	var joined []string
	for _, token := range tokens().FindAllString(respaced, -1) {
		if last := len(joined) - 1; last >= 0 && cutApart().MatchString(joined[last]+" "+token) {
			joined[last] += token
		} else {
			joined = append(joined, token)
		}
	}
	return strings.Join(joined, " ")
}
