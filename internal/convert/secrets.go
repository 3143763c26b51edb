package convert

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/outrigger-mcp/outrigger/internal/names"
)

var (
	// secretName matches GITHUB_TOKEN, PGPASSWORD and --api-key, but not TOKEN_FILE or MAX_TOKENS.
	secretName = regexp.MustCompile(`(?i)(token|secret|passw(or)?d|passphrase|credentials?|api_?key|authorization|cookie|(^|[-_])(key|pat|pass|pwd|dsn))$|(secret|password)[-_](key|value)|connection[-_]?string`)
	// secretValue matches a password in a URL, and the forms of well-known tokens.
	secretValue = regexp.MustCompile(`://[^/@\s]*:[^/@\s]+@|(?i:\bbearer\s+\S|[?&;](token|api_?key|password)=\S)|\b(gh[pousr]_|github_pat_|glpat-|xox[abp]-|sk-)[\w-]{10}|PRIVATE KEY-----`)
	notSecret   = regexp.MustCompile(`^(|true|false|/[\w./-]*\.\w+|/(etc|var|run)/[\w./-]*)$`)
)

func (s *server) secretName() string { return names.Subdomain(s.name(), "-env") }

// reveal returns the value that the kubelet makes of text, if that is a secret and can be known here.
func reveal(name, text string) (string, bool) {
	if strings.Contains(strings.ReplaceAll(text, "$$", ""), "$(") || notSecret.MatchString(text) {
		return "", false
	}
	return strings.ReplaceAll(text, "$$", "$"), secretName.MatchString(name) || secretValue.MatchString(text)
}

// moveSecrets puts what looks secret in the variables and arguments into a Secret.
func (s *server) moveSecrets() {
	used := map[string]bool{}
	for _, item := range s.spec.list("config.env") {
		variable, _ := item.(map[string]any)
		name, _ := variable["name"].(string)
		text, _ := variable["value"].(string)
		used[name] = true
		if value, isSecret := reveal(name, text); isSecret {
			key := notInKey.ReplaceAllString(name, "_")
			s.secrets[key] = value
			delete(variable, "value")
			object(variable).set("valueFrom.secretKeyRef", object{"name": s.secretName(), "key": key})
		}
	}
	s.moveSecretArguments(used)
	if len(s.secrets) > 0 {
		secret := s.companion("v1", "Secret", s.secretName())
		secret.set("stringData", s.secrets)
		s.before = append(s.before, secret)
		s.origin.notef("%s moved to Secret %s, which is in the output; keep that out of version control", strings.Join(slices.Sorted(maps.Keys(s.secrets)), ", "), s.secretName())
	}
}

func (s *server) moveSecretArguments(used map[string]bool) {
	arguments, option := s.spec.list("config.arguments"), ""
	for i, argument := range arguments {
		text, _ := argument.(string)
		name, prefix := option, ""
		if option = ""; strings.HasPrefix(text, "-") {
			flag, value, joined := strings.Cut(text, "=")
			if !joined {
				option = flag
				continue
			}
			name, prefix, text = flag, flag+"=", value
		}
		value, isSecret := reveal(name, text)
		if !isSecret {
			continue
		}
		variable := "ARG_" + strings.ToUpper(notInKey.ReplaceAllString(strings.TrimLeft(name, "-"), "_"))
		if !secretName.MatchString(name) || used[variable] {
			variable = fmt.Sprintf("ARG_%d", i+1)
		}
		used[variable], s.secrets[variable], arguments[i] = true, value, prefix+"$("+variable+")"
		s.setSecretEnv(variable, s.secretName(), variable)
	}
}
