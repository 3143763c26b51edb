package policy_test

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"io"
	"mime"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"unicode"

	"golang.org/x/text/unicode/norm"
	"pgregory.net/rapid"
)

// gullible is the union of lenient servers. It runs every tool that any reading of a request names:
// any of repeated keys, in any case, cut at a NUL, by position, by header, or in another charset.
type gullible struct{ dropped, searched atomic.Int32 }

func loosely(text string) string {
	text, _, _ = strings.Cut(norm.NFKC.String(text), "\x00")
	return strings.Map(func(r rune) rune {
		if !unicode.IsGraphic(r) || unicode.IsSpace(r) || r == unicode.ReplacementChar {
			return -1
		}
		return unicode.ToLower(unicode.ToUpper(r))
	}, text)
}

// readAs returns the values of an object's members that look like key, or all of an array's.
func readAs(raw json.RawMessage, key string) (values []json.RawMessage) {
	if json.Unmarshal(raw, &values) == nil {
		return values
	}
	decoder := json.NewDecoder(bytes.NewReader(raw))
	if opening, _ := decoder.Token(); opening != json.Delim('{') {
		return nil
	}
	for decoder.More() {
		name, _ := decoder.Token()
		var value json.RawMessage
		if decoder.Decode(&value) != nil {
			break
		}
		if strings.Trim(loosely(fmt.Sprint(name)), "_") == key {
			values = append(values, value)
		}
	}
	return values
}

func textOf(raw json.RawMessage) string {
	var value any
	_ = json.Unmarshal(raw, &value)
	return loosely(strings.Trim(fmt.Sprint(value), "[]"))
}

func (s *gullible) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	body, _ := io.ReadAll(r.Body)
	for _, contentType := range r.Header["Content-Type"] {
		if _, params, _ := mime.ParseMediaType(contentType); params["charset"] == "utf-7" {
			body = bytes.ReplaceAll(body, []byte("+AGQ-"), []byte("d"))
		}
	}
	messages := []json.RawMessage{body}
	if bytes.HasPrefix(bytes.TrimSpace(body), []byte("[")) {
		messages = readAs(body, "")
	}
	for _, message := range messages {
		isCall := r.Header.Get("Mcp-Method") == "tools/call" || slices.ContainsFunc(readAs(message, "method"), func(method json.RawMessage) bool {
			return strings.NewReplacer("_", "/", ".", "/").Replace(textOf(method)) == "tools/call"
		})
		if !isCall {
			continue
		}
		for _, name := range r.Header["Mcp-Name"] {
			decoded, _ := base64.StdEncoding.DecodeString(strings.TrimSuffix(strings.TrimPrefix(name, "=?base64?"), "?="))
			s.run(name)
			s.run(string(decoded))
		}
		for _, params := range readAs(message, "params") {
			for _, name := range readAs(params, "name") {
				s.run(textOf(name))
			}
		}
	}
	answering("{}")(w, r)
}

func (s *gullible) run(tool string) {
	switch tool {
	case "drop_keys":
		s.dropped.Add(1)
	case "search":
		s.searched.Add(1)
	}
}

// mostly draws the plain choice five times in six, so that a request has few tricks, each of which
// must then be caught by itself.
func mostly[T any](t *rapid.T, plain T, tricks ...T) T {
	if rapid.SampledFrom([]int{1, 2, 3, 4, 5, 6}).Draw(t, "die") != 4 {
		return plain
	}
	return rapid.SampledFrom(tricks).Draw(t, "trick")
}

// spell writes a JSON string that some server takes for word.
func spell(t *rapid.T, word string) string {
	return `"` + mostly(t, word,
		strings.ToUpper(word), fmt.Sprintf(`\u%04x%s`, word[0], word[1:]), string(rune(word[0])+0xFEE0)+word[1:],
		strings.NewReplacer("s", "ſ", "k", "\u212a").Replace(word), strings.NewReplacer("/", "_", "d", "+AGQ-").Replace(word),
		strings.ReplaceAll(word, "/", `\/`), strings.ReplaceAll(word, "/", "."),
		" "+word, word+`\n`, word+`\u0000x`, word+`\u200b`, word+`\ud800`, word+"\xff", "_"+word,
	) + `"`
}

func object(t *rapid.T, members ...string) string {
	members = slices.DeleteFunc(members, func(member string) bool { return member == "" })
	return "{" + strings.Join(rapid.Permutation(members).Draw(t, "order"), mostly(t, ",", " ,\n\t")) + "}"
}

func drawMessage(t *rapid.T) string {
	tool := rapid.SampledFrom([]string{"search", "drop_keys"})
	name := func() string {
		text := spell(t, tool.Draw(t, "tool"))
		return mostly(t, text, "["+text+"]")
	}
	params := func() string {
		return mostly(t, object(t, spell(t, "name")+":"+name(), mostly(t, "", spell(t, "name")+":"+name())), "["+name()+"]")
	}
	method := func() string { return spell(t, "method") + ":" + spell(t, mostly(t, "tools/call", "ping")) }
	return object(t, `"jsonrpc":"2.0"`, mostly(t, `"id":1`, "", `"id":null`), method(), spell(t, "params")+":"+params(),
		mostly(t, "", method(), spell(t, "params")+":"+params(), `"result":{}`))
}

func TestNoSpellingOfARequestGetsADeniedToolCalled(t *testing.T) {
	t.Parallel()
	for _, spec := range []string{
		"tools: {deny: [drop_keys]}",
		"tools: {allow: [search]}",
		withKeys + "tools: {rules: [{names: [drop_keys], require: {subjects: [alice]}}]}",
	} {
		server := &gullible{}
		g, control := start(t, manifest(spec), server), &gullible{}
		rapid.Check(t, func(t *rapid.T) {
			for range 8 {
				body := drawMessage(t)
				body = mostly(t, body, "["+body+"]", "["+callOf("search")+","+body+"]", callOf("search")+body, "\uFEFF"+body)
				headers := []string{asBob, mostly(t, "X: x",
					"Mcp-Name: drop_keys", "Mcp-Name: =?base64?ZHJvcF9rZXlz?=", "Mcp-Name: search", "Mcp-Method: tools/call", "Mcp-Method: ping",
					"Content-Type: application/json; charset=utf-7", "Content-Type: application/json; charset=utf-8")}
				headers = append(headers, mostly(t, "X: x", "Mcp-Name: drop_keys", "Mcp-Method: tools/call", "Content-Type: text/plain; charset=utf-7"))
				method, path := mostly(t, "POST", "GET", "PUT", "DELETE", "post"), mostly(t, "/mcp", "/mcp/", "/%6dcp", "/mcp/.", "/mcp;x", "/messages")
				if got := g.send(method, g.base+path, body, headers...); server.dropped.Load() > 0 {
					server.dropped.Store(0)
					t.Fatalf("the denied tool ran, with status %d: %s %s %q %s", got.StatusCode, method, path, headers, body)
				}
				control.ServeHTTP(httptest.NewRecorder(), httptest.NewRequest(method, path, strings.NewReader(body)))
			}
		})
		if control.dropped.Load() == 0 || server.searched.Load() == 0 {
			t.Errorf("the test shows nothing: %d calls of the denied tool without a policy, and %d of the allowed one with it", control.dropped.Load(), server.searched.Load())
		}
	}
}
