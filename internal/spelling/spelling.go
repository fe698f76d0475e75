// Package spelling helps an error to say what a mistyped name should have been.
package spelling

import "strings"

// Nearest returns the known name that a misspelling most resembles, or "".
func Nearest(name string, known []string) (guess string) {
	best := 3
	for _, candidate := range known {
		if d := editDistance(strings.ToLower(name), strings.ToLower(candidate)); d < best && 2*d <= len(candidate) {
			guess, best = candidate, d
		}
	}
	return guess
}

// editDistance is the Levenshtein distance between the bytes of a and b.
func editDistance(a, b string) int {
	row := make([]int, len(b)+1)
	for j := range row {
		row[j] = j
	}
	for i := range len(a) {
		diagonal := row[0]
		row[0]++
		for j := range len(b) {
			if a[i] != b[j] {
				diagonal++
			}
			row[j+1], diagonal = min(diagonal, row[j]+1, row[j+1]+1), row[j+1]
		}
	}
	return row[len(b)]
}
