package formula

import (
	"slices"
	"strings"

	"example.com/gibbs/internal/lazy"
)

// Respace cuts some of the language's tokens apart: operators of two signs, exponents, names that start with a sign, and literals of bytes.
var cutApart = lazy.Regexp(`(?s)^([=!<>] =|& &|\| \||\* \*|\? \?|\? \.(\D.*)?|[\d_.]+[eE] [-+]|[\d_.]+[eE][-+] \d.*|\$ \w.*|# (index|acc)\b.*|[bB] ["'].*)$`)

// It also cuts a name at each $. Only a keyword can stand beside a name and not be part of it.
var (
	nameAtDollar = lazy.Regexp(`^[\pL\pN_.$]*( \$|\$ [\pL\pN_.]+)$`)
	keywords     = []string{"not", "in", "or", "and", "matches", "contains", "startsWith", "endsWith", "let", "if", "else"}
)

func wasCutApart(left, right string) bool {
	pair := left + " " + right
	return cutApart().MatchString(pair) || nameAtDollar().MatchString(pair) && !slices.Contains(keywords, left) && !slices.Contains(keywords, right)
}

// Unspace returns a source with the meaning of the one that [Respace] was given. If a quote in a comment
// has made Respace take what is quoted for what is not, that meaning is lost, and the result does not parse.
func Unspace(respaced string) string {
	var joined []string
	var inComment bool
	for _, token := range tokens().FindAllString(respaced, -1) {
		last := len(joined) - 1
		switch {
		case inComment && strings.Contains(token, "*/"):
			return respaced
		case inComment && token == "/" && joined[last] == "*", !inComment && token == "*" && last >= 0 && joined[last] == "/":
			joined[last], inComment = joined[last]+token, !inComment
		case !inComment && last >= 0 && wasCutApart(joined[last], token):
			joined[last] += token
		default:
			joined = append(joined, token)
		}
	}
	return strings.Join(joined, " ")
}
