package policy

import (
	"bytes"
	"errors"
	"fmt"
	"net/url"
	"path"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/unicode/norm"

	"github.com/outrigger-mcp/outrigger/internal/mcp"
)

// Servers differ in what they take for the same key, name or URI. This file errs on the side of
// taking two spellings for one.

const (
	// maxNameBytes bounds the work of matching.
	maxNameBytes = 8 << 10
	// maxDecodings is how often a URI may have been percent-encoded.
	maxDecodings = 3
)

// lookup follows a path of keys, each of which must be spelled in one way only.
func lookup(value mcp.Value, keys ...string) (mcp.Value, error) {
	for _, key := range keys {
		if !value.IsNull() && !value.IsObject() {
			return nil, fmt.Errorf("what holds %q must be an object", key)
		}
		var found mcp.Value
		for name, member := range value.Members() {
			if found == nil && string(name) == key {
				found = member
			} else if resembles(name, key) {
				return nil, fmt.Errorf("the key %q is repeated, or spelled in another way", key)
			}
		}
		value = found
	}
	return value, nil
}

// checkKeys refuses a member of object that only resembles one of the keys.
func checkKeys(object mcp.Value, keys ...string) error {
	for name := range object.Members() {
		for _, key := range keys {
			if string(name) != key && resembles(name, key) {
				return fmt.Errorf("the key %q is spelled in another way", key)
			}
		}
	}
	return nil
}

// resembles reports whether text equals word, which is ASCII, but for case, for all that is no
// letter or digit, and for what follows a NUL, where a C string ends.
func resembles(text []byte, word string) bool {
	text, _, _ = bytes.Cut(text, []byte{0})
	if !isASCII(string(text)) {
		text = []byte(fold(string(text)))
	}
	for len(text) > 0 || word != "" {
		switch {
		case len(text) > 0 && !isAlphanumeric(text[0]):
			text = text[1:]
		case word != "" && !isAlphanumeric(word[0]):
			word = word[1:]
		case len(text) == 0 || word == "" || text[0]|0x20 != word[0]|0x20:
			return false
		default:
			text, word = text[1:], word[1:]
		}
	}
	return true
}

func isAlphanumeric(c byte) bool { return 'a' <= c|0x20 && c|0x20 <= 'z' || '0' <= c && c <= '9' }

func isASCII(text string) bool {
	for i := range len(text) {
		if text[i] >= utf8.RuneSelf {
			return false
		}
	}
	return true
}

// fold removes differences of case and of Unicode form.
func fold(text string) string {
	if !isASCII(text) {
		text = strings.ToUpper(norm.NFKC.String(text))
	}
	return strings.ToLower(text)
}

// checkName refuses what a server may trim, drop or replace.
func checkName(name string) error {
	invisible := func(r rune) bool { return !unicode.IsGraphic(r) || r == utf8.RuneError }
	switch {
	case len(name) > maxNameBytes:
		return fmt.Errorf("is longer than %d bytes", maxNameBytes)
	case name != strings.TrimSpace(name) || strings.ContainsFunc(name, invisible):
		return errors.New("has invisible characters, or spaces around it")
	}
	return nil
}

// readings returns a name as it is spelled, and all that a server may take it for.
func readings(k kind, name string) ([]string, error) {
	if err := checkName(name); err != nil {
		return nil, err
	}
	if k != resource {
		return slices.Compact([]string{name, fold(name)}), nil
	}
	all := []string{name}
	for range maxDecodings + 1 {
		whole := fold(name)
		for _, uri := range []string{whole, withoutQuery(whole)} {
			uri = strings.ReplaceAll(uri, `\`, "/")
			if hasDotSegment(uri) {
				return nil, errors.New(`has a "." or ".." in its path`)
			}
			for _, form := range []string{withSingleSlashes(uri), withSingleSlashes(withBareHost(uri))} {
				all = append(all, form, form+"/")
			}
		}
		decoded := percentDecode(name)
		if decoded == name {
			slices.Sort(all)
			return slices.Compact(all), nil
		}
		if name = decoded; checkName(name) != nil {
			break
		}
	}
	return nil, errors.New("hides invisible characters or further escapes behind percent signs")
}

// foldPatterns adds to the patterns their forms for comparison with readings.
func foldPatterns(k kind, patterns []string) []string {
	var all []string
	for _, pattern := range patterns {
		folded := fold(pattern)
		if k == resource {
			folded = withSingleSlashes(strings.ReplaceAll(fold(percentDecode(pattern)), `\`, "/"))
		}
		all = append(all, pattern, folded)
	}
	return slices.Compact(all)
}

func withoutQuery(uri string) string {
	if end := strings.IndexAny(uri, "?#"); end >= 0 {
		return uri[:end]
	}
	return uri
}

func hasDotSegment(uri string) bool {
	_, rest, _ := strings.Cut(uri, ":")
	for _, text := range []string{uri, rest} {
		for segment := range strings.SplitSeq(text, "/") {
			if segment == "." || segment == ".." {
				return true
			}
		}
	}
	return false
}

// withSingleSlashes also drops a last slash, and treats scheme:name as scheme:/name.
func withSingleSlashes(uri string) string {
	if scheme, rest, found := strings.Cut(uri, ":"); found && !strings.ContainsAny(scheme, "/*") {
		uri = scheme + ":/" + rest
	}
	return path.Clean(uri)
}

// withBareHost drops the user, a default port and a last dot, and for a file the whole host.
func withBareHost(uri string) string {
	scheme, rest, found := strings.Cut(uri, "://")
	if !found {
		return uri
	}
	host, rest, _ := strings.Cut(rest, "/")
	host = host[strings.LastIndex(host, "@")+1:]
	if name, port, _ := strings.Cut(host, ":"); port == "" || strings.TrimLeft(port, "0") == defaultPorts[scheme] {
		host = strings.TrimSuffix(name, ".")
	}
	if scheme == "file" {
		host = ""
	}
	return scheme + "://" + host + "/" + rest
}

var defaultPorts = map[string]string{"http": "80", "https": "443"}

// percentDecode keeps a percent sign that starts no escape, as lenient decoders do.
func percentDecode(text string) string {
	if !strings.Contains(text, "%") {
		return text
	}
	var out strings.Builder
	for i := 0; i < len(text); i++ {
		if text[i] == '%' && i+3 <= len(text) {
			if decoded, err := url.PathUnescape(text[i : i+3]); err == nil {
				out.WriteString(decoded)
				i += 2
				continue
			}
		}
		out.WriteByte(text[i])
	}
	return out.String()
}
