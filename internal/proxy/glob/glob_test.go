package glob

import (
	"regexp"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

func TestMatchAgreesWithARegularExpression(t *testing.T) {
	text := rapid.StringOfN(rapid.SampledFrom([]rune("ab/é*?")), 0, 6, -1)
	rapid.Check(t, func(t *rapid.T) {
		pattern := text.Draw(t, "pattern")
		expression := regexp.MustCompile("^" + strings.NewReplacer("*", ".*", "?", ".").Replace(pattern) + "$")
		for _, name := range rapid.SliceOfN(text, 50, 50).Draw(t, "names") {
			if got, want := Match(pattern, name), expression.MatchString(name); got != want {
				t.Fatalf("Match(%q, %q) = %v", pattern, name, got)
			}
		}
	})
}
