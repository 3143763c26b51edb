package yamlfile

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"regexp"

	"github.com/tailscale/hujson"
	"go.yaml.in/yaml/v3"
)

// looksLikeJSON tells JSON from YAML's flow style, whose keys are seldom quoted.
var looksLikeJSON = regexp.MustCompile(`^[\s\[]*(/[/*]|\{\s*("|/[/*]))`)

// parseJSON reads any number of values, or one with the comments and trailing commas that editors allow.
// The YAML parser refuses some escapes of JSON.
func parseJSON(data []byte) (nodes []*yaml.Node, err error) {
	standard, lenientErr := hujson.Standardize(append(bytes.Clone(data), '\n')) // A last comment needs its newline.
	if lenientErr == nil {
		data = standard
	}
	// The decoder limits the nesting, which its tokens alone would not.
	for check := json.NewDecoder(bytes.NewReader(data)); !errors.Is(err, io.EOF); {
		if err = check.Decode(new(json.RawMessage)); err != nil && !errors.Is(err, io.EOF) {
			if lenientErr != nil {
				return nil, lenientErr
			}
			return nil, err
		}
	}
	p := jsonParser{Decoder: json.NewDecoder(bytes.NewReader(data)), data: data, line: 1}
	p.UseNumber()
	for p.More() {
		node, err := p.value()
		if err != nil {
			return nil, err
		}
		nodes = append(nodes, node)
	}
	return nodes, nil
}

type jsonParser struct {
	*json.Decoder
	data   []byte
	offset int64
	line   int
}

func (p *jsonParser) value() (*yaml.Node, error) {
	token, err := p.Token()
	if err != nil {
		return nil, err
	}
	p.line += bytes.Count(p.data[p.offset:p.InputOffset()], []byte("\n"))
	p.offset = p.InputOffset()
	node := &yaml.Node{Kind: yaml.ScalarNode, Line: p.line, Value: fmt.Sprint(token)}
	switch token := token.(type) {
	case nil:
		node.Value = "null"
	case string:
		node.Style = yaml.DoubleQuotedStyle
	case json.Delim:
		node.Kind, node.Value = yaml.SequenceNode, ""
		if token == '{' {
			node.Kind = yaml.MappingNode
		}
		for p.More() {
			child, err := p.value()
			if err != nil {
				return nil, err
			}
			node.Content = append(node.Content, child)
		}
		_, err = p.Token()
	}
	return node, err
}
