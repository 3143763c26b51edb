package policy

import (
	"net/http"

	"github.com/outrigger-mcp/outrigger/internal/mcp"
	"github.com/outrigger-mcp/outrigger/internal/proxy/identity"
)

const keyCacheScope = "cacheScope"

var private = mcp.Quote("private")

// listing is a member of a result that lists things of one kind, each named by its member key.
type listing struct {
	kind kind
	key  string
}

// listings go by the shape of a result, since one that is replayed comes without its request.
var listings = map[string]listing{
	"tools":             {tool, "name"},
	"prompts":           {prompt, "name"},
	"resources":         {resource, "uri"},
	"resourceTemplates": {resource, "uriTemplate"},
	// Reading a directory may return what is in it.
	"contents": {resource, "uri"},
}

// mayChangeReply is true for every request where anything is restricted: a client that reuses an
// ID can make some servers send a list on the stream of another request.
func (v *version) mayChangeReply(payload *mcp.Payload) bool {
	restricted := v.access != [kinds]*access{}
	// Otherwise there is only cacheScope to correct, which the result of a tool does not have.
	return payload.HasRequest() && (restricted || v.authenticator != nil && !payload.Is(mcp.MethodCallTool))
}

func keepPrivate(_ int, h http.Header) {
	h["Cache-Control"] = []string{"private, no-cache, no-transform"}
}

// filter returns what caller may see of a message from the server, or nil.
func (v *version) filter(m mcp.Message, caller *identity.Caller) mcp.Value {
	if m.Method == mcp.MethodResourceUpdated && !v.shows(resource, m.Params.Get("uri"), caller) {
		return nil
	}
	var edits []mcp.Edit
	var listed, scoped bool
	for key, value := range m.Result.Members() {
		if string(key) == keyCacheScope {
			edits, scoped = append(edits, mcp.Edit{Old: value, New: private}), true
		} else if list, found := listings[string(key)]; found && value[0] == '[' {
			edits, listed = append(edits, mcp.Edit{Old: value, New: v.filterList(list, value, caller)}), true
		}
	}
	if edits == nil {
		return m.Raw
	}
	result := m.Result.Replace(edits...)
	if listed && !scoped {
		result = result.With(keyCacheScope, private)
	}
	return m.Raw.Replace(mcp.Edit{Old: m.Result, New: result})
}

func (v *version) filterList(list listing, entries mcp.Value, caller *identity.Caller) mcp.Value {
	var kept []mcp.Value
	for entry := range entries.Elements() {
		name, _ := entry.Lookup(list.key) // an ambiguous name is nil, and not shown
		if v.shows(list.kind, name, caller) {
			kept = append(kept, entry)
		}
	}
	return mcp.Array(kept)
}

func (v *version) shows(k kind, name mcp.Value, caller *identity.Caller) bool {
	return v.Closed == "" && (v.access[k] == nil || name.IsString() && v.access[k].check(name.Text(), caller) == nil)
}
