package proxyconfig

import (
	"bytes"
	"encoding/base64"
	"errors"
	"fmt"
	"io"

	"go.yaml.in/yaml/v3"
)

const policyAPIVersion = "outrigger.dev/v1alpha1"

// manifestHead is what every Kubernetes manifest starts with.
type manifestHead struct {
	APIVersion string `yaml:"apiVersion"`
	Kind       string `yaml:"kind"`
	Metadata   struct {
		Name  string               `yaml:"name"`
		Other map[string]yaml.Node `yaml:",inline"`
	} `yaml:"metadata"`
}

type policyManifest struct {
	Head   manifestHead `yaml:",inline"`
	Spec   *PolicySpec  `yaml:"spec"`
	Status yaml.Node    `yaml:"status"`
}

type secretManifest struct {
	Data       map[string]string `yaml:"data"`
	StringData map[string]string `yaml:"stringData"`
}

// ParseManifests reads YAML or JSON documents: one MCPPolicy, and the Secrets that it names. It
// passes over other kinds.
func ParseManifests(data []byte) (*Policy, error) {
	// Only a Decoder refuses unknown fields, and the kind must be known first. So two go in step.
	scout, strict := yaml.NewDecoder(bytes.NewReader(data)), yaml.NewDecoder(bytes.NewReader(data))
	strict.KnownFields(true)
	var specs []PolicySpec
	secrets := Secrets{}
	for {
		var head manifestHead
		err := scout.Decode(&head)
		if errors.Is(err, io.EOF) {
			break
		}
		switch {
		case err != nil:
		case head.Kind == "MCPPolicy":
			var spec PolicySpec
			spec, err = decodeSpec(strict)
			specs = append(specs, spec)
		case head.Kind == "Secret":
			if secrets[head.Metadata.Name], err = decodeSecret(strict); err != nil {
				err = fmt.Errorf("the Secret %q: %w", head.Metadata.Name, err)
			}
		default:
			err = strict.Decode(&yaml.Node{})
		}
		if err != nil {
			return nil, err
		}
	}
	if len(specs) != 1 {
		return nil, fmt.Errorf("it must hold one MCPPolicy, and holds %d", len(specs))
	}
	policy, err := specs[0].Resolve(secrets, nil)
	if errors.Is(err, ErrNoSecret) {
		return nil, fmt.Errorf("%w: add it to the file as a further document", err)
	}
	return policy, err
}

func decodeSpec(decoder *yaml.Decoder) (PolicySpec, error) {
	var manifest policyManifest
	switch err := decoder.Decode(&manifest); {
	case err != nil:
		return PolicySpec{}, err
	case manifest.Head.APIVersion != policyAPIVersion:
		return PolicySpec{}, fmt.Errorf("the MCPPolicy's apiVersion is %q, and this proxy knows only %s", manifest.Head.APIVersion, policyAPIVersion)
	case manifest.Spec == nil:
		return PolicySpec{}, errors.New("the MCPPolicy has no spec")
	}
	return *manifest.Spec, nil
}

// decodeSecret does not pass on the decoder's errors, which quote the values.
func decodeSecret(decoder *yaml.Decoder) (map[string][]byte, error) {
	var node yaml.Node
	var manifest secretManifest
	if decoder.Decode(&node) != nil || node.Decode(&manifest) != nil {
		return nil, errors.New("data and stringData must map each name to one text")
	}
	data := map[string][]byte{}
	for key, encoded := range manifest.Data {
		value, err := base64.StdEncoding.DecodeString(encoded)
		if err != nil {
			return nil, fmt.Errorf("data.%s is not base64: put plain text under stringData", key)
		}
		data[key] = value
	}
	for key, value := range manifest.StringData {
		data[key] = []byte(value)
	}
	return data, nil
}
