package main

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
)

const namespace = "outrigger-system"

// helmMarks are the lines that would tell a reader, or Helm, that a release owns the objects.
var helmMarks = regexp.MustCompile(`(?m)^(# Source: .*| +app\.kubernetes\.io/managed-by: Helm| +helm\.sh/chart: .*)\n`)

func (r release) writeChart() (string, error) {
	_, err := output(exec.Command("helm", "package", chartDir, "--version", r.version, "--app-version", r.version, "--destination", r.output))
	return filepath.Join(r.output, "outrigger-"+r.version+".tgz"), err
}

// writeManifest renders the chart for kubectl, which upgrades the CRDs itself and so needs no Job.
func (r release) writeManifest(chart string) (string, error) {
	objects, err := output(exec.Command("helm", "template", "outrigger", chart, "--namespace", namespace, "--kube-version", "1.30.0",
		"--include-crds", "--set", "crds.upgrade=false", "--set-string", "image.registry="+r.registry))
	if err != nil {
		return "", err
	}
	manifest := fmt.Appendf(nil, `# Outrigger %s. Apply with: kubectl apply --server-side -f install.yaml
apiVersion: v1
kind: Namespace
metadata:
  name: %s
%s`, r.version, namespace, helmMarks.ReplaceAll(objects, nil))
	path := filepath.Join(r.output, "install.yaml")
	return path, os.WriteFile(path, manifest, 0o644)
}
