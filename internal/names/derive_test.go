package names_test

import (
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/util/validation"
	"pgregory.net/rapid"

	"github.com/outrigger-mcp/outrigger/internal/names"
)

// Objects in users' clusters carry these names, so they may never change.
func TestDerivedNamesAreStable(t *testing.T) {
	for _, tc := range []struct{ name, suffix, want string }{
		{"wiki", "", "wiki"},
		{"wiki", "-mcp", "wiki-mcp"},
		{strings.Repeat("a", 63), "", strings.Repeat("a", 63)},
		{"docs.v2", "", "docs-v2-04e94fab"},
		{"9lives", "-mcp", "mcp-9lives-bc867356-mcp"},
	} {
		if got := names.Label(tc.name, tc.suffix); got != tc.want {
			t.Errorf("Label(%q, %q) = %q, want %q", tc.name, tc.suffix, got, tc.want)
		}
	}
}

func TestDerivedNamesAreValidAndDistinct(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		stem := rapid.StringMatching(`[a-z0-9]{1,62}([-.][a-z0-9]{1,62}){0,3}`).Draw(t, "stem")
		suffix := rapid.SampledFrom([]string{"", "-mcp", "-connection"}).Draw(t, "suffix")
		a, b := stem+"a", stem+"b"
		if problems := validation.IsDNS1035Label(names.Label(a, suffix)); problems != nil {
			t.Errorf("Label = %q: %v", names.Label(a, suffix), problems)
		}
		if problems := validation.IsDNS1123Subdomain(names.Subdomain(a, suffix)); problems != nil {
			t.Errorf("Subdomain = %q: %v", names.Subdomain(a, suffix), problems)
		}
		if names.Label(a, suffix) == names.Label(b, suffix) || names.Subdomain(a, suffix) == names.Subdomain(b, suffix) {
			t.Errorf("%q and %q get the same name", a, b)
		}
	})
}
