package yamlfile

import (
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
)

// DecodeStrict fills a struct, and refuses a field that it lacks or that has another type. Unlike the
// library's own errors, its errors name the field and quote no value, which may be a secret.
func DecodeStrict(node *yaml.Node, into any) error {
	// This finds repeated keys, and aliases that expand without end.
	var failure *yaml.TypeError
	if err := node.Decode(new(any)); errors.As(err, &failure) {
		return errors.New(failure.Errors[0])
	} else if err != nil {
		return err
	}
	if err := check(node, reflect.TypeOf(into), ""); err != nil {
		return err
	}
	return node.Decode(into)
}

func check(node *yaml.Node, want reflect.Type, path string) error {
	wrong := func(should string) error { return fmt.Errorf("line %d: %s: must be %s", node.Line, path, should) }
	switch kind := want.Kind(); {
	case node.Kind == yaml.AliasNode:
		return check(node.Alias, want, path)
	case kind == reflect.Pointer:
		return check(node, want.Elem(), path)
	case node.ShortTag() == "!!null" || want == reflect.TypeFor[yaml.Node]():
		return nil
	case kind == reflect.Struct || kind == reflect.Map:
		if node.Kind != yaml.MappingNode {
			return wrong("an object")
		}
		return checkMembers(node, want, path)
	case kind == reflect.Slice:
		if node.Kind != yaml.SequenceNode {
			return wrong("a list")
		}
		for i, item := range node.Content {
			// The library would drop it, and an empty list does not mean what an absent one does.
			if item.ShortTag() == "!!null" {
				return fmt.Errorf("line %d: %s[%d]: must not be empty", item.Line, path, i)
			}
			if err := check(item, want.Elem(), fmt.Sprintf("%s[%d]", path, i)); err != nil {
				return err
			}
		}
		return nil
	case node.Decode(reflect.New(want).Interface()) == nil:
		return nil
	case kind == reflect.String:
		return wrong("text")
	case kind == reflect.Bool:
		return wrong("true or false, with no quotes")
	}
	return wrong("a whole number, with no quotes")
}

func checkMembers(node *yaml.Node, want reflect.Type, path string) error {
	for pair := range slices.Chunk(node.Content, 2) {
		key, value := pair[0], pair[1]
		inner := strings.TrimPrefix(path+"."+key.Value, ".")
		var err error
		switch member := memberType(want, key.Value); {
		case key.ShortTag() == "!!merge" && value.Kind == yaml.SequenceNode:
			err = check(value, reflect.SliceOf(want), path)
		case key.ShortTag() == "!!merge":
			err = check(value, want, path)
		case member == nil:
			err = fmt.Errorf("line %d: %s: unknown field", key.Line, inner)
		default:
			err = check(value, member, inner)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// memberType returns nil if t has no member of that name.
func memberType(t reflect.Type, name string) reflect.Type {
	if t.Kind() == reflect.Map {
		return t.Elem()
	}
	for field := range t.Fields() {
		switch tag, option, _ := strings.Cut(field.Tag.Get("yaml"), ","); {
		case option == "inline":
			if inner := memberType(field.Type, name); inner != nil {
				return inner
			}
		case tag != "" && tag == name:
			return field.Type
		}
	}
	return nil
}
