// Package glob matches the patterns of a policy. In them * stands for any text, slashes included,
// and ? for one character.
package glob

import (
	"slices"
	"unicode/utf8"
)

// Any reports whether one of the patterns matches text.
func Any(patterns []string, text string) bool {
	return slices.ContainsFunc(patterns, func(pattern string) bool { return Match(pattern, text) })
}

// Match reports whether pattern matches the whole of text. It goes back only to the last star, so
// its time is bounded by the product of the two lengths.
func Match(pattern, text string) bool {
	p, t, star, resume := 0, 0, -1, 0
	for t < len(text) {
		switch {
		case p < len(pattern) && pattern[p] == '*':
			p++
			star, resume = p, t
		case p < len(pattern) && pattern[p] == '?':
			p, t = p+1, t+runeLength(text[t:])
		case p < len(pattern) && pattern[p] == text[t]:
			p, t = p+1, t+1
		case star >= 0:
			resume += runeLength(text[resume:])
			p, t = star, resume
		default:
			return false
		}
	}
	for p < len(pattern) && pattern[p] == '*' {
		p++
	}
	return p == len(pattern)
}

func runeLength(text string) int {
	_, size := utf8.DecodeRuneInString(text)
	return size
}
