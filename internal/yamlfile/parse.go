// Package yamlfile parses YAML and JSON as people save them, into nodes that know their lines. It
// needs no Kubernetes library, so that the proxy reads a file just as the command line does.
package yamlfile

import (
	"bytes"
	"errors"
	"io"
	"strings"

	"go.yaml.in/yaml/v3"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// Parse returns the root of each document in data, which is UTF-8, or UTF-16 with a byte order mark.
func Parse(data []byte) ([]*yaml.Node, error) {
	data, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), data)
	if err != nil {
		return nil, err
	}
	if !looksLikeJSON.Match(data) {
		return parseYAML(data)
	}
	nodes, err := parseJSON(data)
	if err != nil {
		// JSON documents may be joined with ---, which makes them YAML.
		if nodes, yamlErr := parseYAML(data); yamlErr == nil && len(nodes) > 1 {
			return nodes, nil
		}
	}
	return nodes, err
}

func parseYAML(data []byte) (nodes []*yaml.Node, err error) {
	// The parser takes the CR of a CRLF for a blank line in a comment.
	decoder := yaml.NewDecoder(bytes.NewReader(bytes.ReplaceAll(data, []byte("\r\n"), []byte("\n"))))
	for {
		var document yaml.Node
		if err := decoder.Decode(&document); errors.Is(err, io.EOF) {
			return nodes, nil
		} else if err != nil {
			return nil, err
		}
		root := document.Content[0]
		root.HeadComment = strings.TrimSpace(document.HeadComment + "\n" + root.HeadComment)
		root.FootComment = strings.TrimSpace(root.FootComment + "\n" + document.FootComment)
		nodes = append(nodes, root)
	}
}
