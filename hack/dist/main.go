// Command dist builds what a release consists of. It runs in the root of the checkout, for `make dist`
// and `make push`, and its flags are their variables.
//
//	dist [flags]          writes the CLI's archives, the images, the chart and install.yaml
//	dist -push [flags]    pushes the images to the registry
package main

import (
	"cmp"
	"errors"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/google/go-containerregistry/pkg/name"
	"go.yaml.in/yaml/v3"
)

const (
	chartDir = "charts/outrigger"
	// localRegistry is the chart's default, which finds images that were loaded onto a node.
	localRegistry        = "outrigger.local"
	defaultPlatforms     = "linux/amd64 linux/arm64 darwin/amd64 darwin/arm64 windows/amd64"
	defaultArchitectures = "amd64 arm64"
)

// versionPattern admits what is a chart's version and an image's tag at once.
var versionPattern = regexp.MustCompile(`^\d+\.\d+\.\d+(-[0-9A-Za-z.-]+)?$`)

type release struct {
	version, registry string
	// platforms are the CLI's, and architectures the images'.
	platforms     []platform
	architectures []string
	output        string
	// work holds the built programs.
	work string
}

func main() {
	if err := run(os.Args[1:]); err != nil {
		fmt.Fprintln(os.Stderr, "dist:", err)
		os.Exit(1)
	}
}

func run(args []string) error {
	r, push, err := parseFlags(args)
	if err != nil {
		return err
	}
	if r.work, err = os.MkdirTemp("", "outrigger-dist-"); err != nil {
		return err
	}
	defer os.RemoveAll(r.work)
	if push {
		return r.push()
	}
	return r.write()
}

// parseFlags takes an empty value for the default, so that make can pass variables that are not set.
func parseFlags(args []string) (r release, push bool, err error) {
	flags := flag.NewFlagSet("dist", flag.ExitOnError)
	flags.BoolVar(&push, "push", false, "push the images instead of writing files")
	flags.StringVar(&r.output, "o", "dist", "the folder to write")
	flags.StringVar(&r.version, "version", "", "the version (default: the chart's appVersion)")
	flags.StringVar(&r.registry, "registry", "", "where the images are (default: "+localRegistry+")")
	platforms := flags.String("platforms", "", "the CLI's platforms (default: "+defaultPlatforms+")")
	architectures := flags.String("architectures", "", "the images' architectures (default: "+defaultArchitectures+")")
	if err := flags.Parse(args); err != nil {
		return r, push, err
	}
	if push && r.registry == "" {
		return r, push, errors.New("say where to push: make push REGISTRY=registry.example.com/outrigger")
	}
	r.registry = strings.TrimSuffix(cmp.Or(r.registry, localRegistry), "/")
	if _, err := name.NewRepository(r.registry+"/outrigger-proxy", name.StrictValidation); err != nil || strings.Contains(r.registry, "//") {
		return r, push, fmt.Errorf("REGISTRY is %q; use a host and a path with no scheme, such as registry.example.com/outrigger", r.registry)
	}
	if r.version == "" {
		if r.version, err = appVersion(); err != nil {
			return r, push, err
		}
	}
	if r.version = strings.TrimPrefix(r.version, "v"); !versionPattern.MatchString(r.version) {
		return r, push, fmt.Errorf("VERSION is %q; use one such as 1.2.3 or 1.2.3-rc.1", r.version)
	}
	r.architectures = words(cmp.Or(*architectures, defaultArchitectures))
	for _, word := range words(cmp.Or(*platforms, defaultPlatforms)) {
		system, arch, ok := strings.Cut(word, "/")
		if !ok {
			return r, push, fmt.Errorf("PLATFORMS has %q; use OS/ARCH, such as linux/amd64", word)
		}
		r.platforms = append(r.platforms, platform{system, arch})
	}
	return r, push, nil
}

func words(list string) []string { return strings.Fields(strings.ReplaceAll(list, ",", " ")) }

func appVersion() (string, error) {
	text, err := os.ReadFile(filepath.Join(chartDir, "Chart.yaml"))
	if err != nil {
		return "", err
	}
	var chart struct {
		AppVersion string `yaml:"appVersion"`
	}
	err = yaml.Unmarshal(text, &chart)
	return chart.AppVersion, err
}

func (r release) write() error {
	if err := os.MkdirAll(r.output, 0o755); err != nil {
		return err
	}
	chart, err := r.writeChart()
	if err != nil {
		return err
	}
	manifest, err := r.writeManifest(chart)
	if err != nil {
		return err
	}
	files := []string{chart, manifest}
	for _, arch := range r.architectures {
		file, err := r.writeImages(arch)
		if err != nil {
			return err
		}
		files = append(files, file)
	}
	for _, p := range r.platforms {
		file, err := r.writeArchive(p)
		if err != nil {
			return err
		}
		files = append(files, file)
	}
	return r.writeChecksums(files)
}
