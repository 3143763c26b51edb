package diagnose

import (
	"cmp"
	"slices"
	"strings"

	"github.com/outrigger-mcp/outrigger/internal/proxyconfig"
)

// minSecretLength keeps values such as "1" and "true" from blanking out half of a message.
const minSecretLength = 5

var advice = map[proxyconfig.Cause]string{
	proxyconfig.CausePort: "; if the server has finished starting, check spec.config.port",
	proxyconfig.CausePath: "; check spec.config.path",
	proxyconfig.CauseTLS:  "; check spec.transport.tls",
}

// Check describes a failed MCP check, with the field to look at.
func Check(status proxyconfig.Status) string { return status.Message + advice[status.Cause] }

// Redact removes the secrets, and each line of them, from text that a server wrote.
func Redact(text string, secrets []string) string {
	var parts []string
	for _, secret := range secrets {
		for line := range strings.Lines(secret) {
			if line = strings.TrimSpace(line); len(line) >= minSecretLength {
				parts = append(parts, line)
			}
		}
	}
	// Longest first, or a secret that contains another would be left in part. Ties are broken, so
	// that the text does not depend on the order of the secrets.
	slices.SortFunc(parts, func(a, b string) int { return cmp.Or(cmp.Compare(len(b), len(a)), cmp.Compare(a, b)) })
	for _, part := range parts {
		text = strings.ReplaceAll(text, part, "[redacted]")
	}
	return text
}
