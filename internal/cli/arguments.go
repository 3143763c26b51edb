package cli

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"
)

// parameters are what a tool's input schema says about its arguments.
type parameters struct {
	// types holds the JSON types that each argument may have. None means any.
	types    map[string][]string
	required []string
	// closed is set if no other argument is allowed.
	closed bool
}

func parametersOf(tool *sdk.Tool) parameters {
	schema, _ := tool.InputSchema.(map[string]any)
	p := parameters{types: map[string][]string{}, required: texts(schema["required"])}
	p.closed = schema["additionalProperties"] == false && schema["patternProperties"] == nil
	properties, _ := schema["properties"].(map[string]any)
	for name, property := range properties {
		p.types[name] = typesOf(property)
	}
	return p
}

func typesOf(schema any) []string {
	fields, _ := schema.(map[string]any)
	types := texts(fields["type"])
	for _, keyword := range []string{"anyOf", "oneOf"} {
		choices, _ := fields[keyword].([]any)
		for _, choice := range choices {
			some := typesOf(choice)
			if len(some) == 0 {
				return nil
			}
			types = append(types, some...)
		}
	}
	return types
}

// texts reads a string, or a list of them.
func texts(value any) (found []string) {
	items, isList := value.([]any)
	if !isList {
		items = []any{value}
	}
	for _, item := range items {
		if text, ok := item.(string); ok {
			found = append(found, text)
		}
	}
	return found
}

// summary lists the required arguments, and then the others in brackets.
func (p parameters) summary(withTypes bool) string {
	var required, optional []string
	for _, name := range slices.Sorted(maps.Keys(p.types)) {
		word := name
		if withTypes {
			word += "=" + cmp.Or(strings.Join(p.types[name], "|"), "any")
		}
		if slices.Contains(p.required, name) {
			required = append(required, word)
		} else {
			optional = append(optional, "["+word+"]")
		}
	}
	return cmp.Or(oneLine(strings.Join(append(required, optional...), " ")), none)
}

// parse reads key=value, whose type the schema gives, and key:=JSON.
func (p parameters) parse(words []string) (map[string]json.RawMessage, error) {
	arguments := map[string]json.RawMessage{}
	for _, word := range words {
		key, text, ok := strings.Cut(word, "=")
		key, isJSON := strings.CutSuffix(key, ":")
		types, known := p.types[key]
		switch {
		case !ok || key == "":
			return nil, fmt.Errorf("%q is no argument; write key=value, or key:=JSON", word)
		case arguments[key] != nil:
			return nil, fmt.Errorf("%s is given twice; write a list as '%[1]s=[\"a\", \"b\"]'", key)
		case !known && p.closed:
			return nil, fmt.Errorf("there is no argument %s; the arguments are: %s", key, p.summary(true))
		case isJSON && !json.Valid([]byte(text)):
			return nil, fmt.Errorf("%s:= takes JSON, and %q is none; for text, write %[1]s=", key, text)
		case isJSON:
			arguments[key] = json.RawMessage(text)
		case slices.Contains(types, "string"), len(types) == 0 && !json.Valid([]byte(text)):
			arguments[key], _ = json.Marshal(text) // Text always encodes.
		case len(types) > 0 && !slices.ContainsFunc(types, func(kind string) bool { return isOfType(text, kind) }):
			return nil, fmt.Errorf("%s must be JSON of type %s, and %q is not", key, strings.Join(types, " or "), text)
		default:
			arguments[key] = json.RawMessage(text)
		}
	}
	for _, name := range p.required {
		if arguments[name] == nil {
			return nil, fmt.Errorf("the argument %s is missing; the arguments are: %s", name, p.summary(true))
		}
	}
	return arguments, nil
}

func isOfType(text, kind string) bool {
	var value any
	if json.Unmarshal([]byte(text), &value) != nil {
		return false
	}
	switch value.(type) {
	case nil:
		return kind == "null"
	case bool:
		return kind == "boolean"
	case float64:
		return kind == "number" || kind == "integer"
	case []any:
		return kind == "array"
	case map[string]any:
		return kind == "object"
	}
	return false
}
