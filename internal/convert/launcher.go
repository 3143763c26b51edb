package convert

import (
	"path"
	"regexp"
	"slices"
	"strings"
)

var (
	exactNPM  = regexp.MustCompile(`^((?:@[\w.-]+/)?[\w.-]+)@v?(\d+\.\d+\.\d+(?:[-+][\w.+-]+)?)$`)
	exactPyPI = regexp.MustCompile(`^([\w.-]+(?:\[[\w.,-]+\])?)(?:==|@)(\d[\w.!+]*)$`)
)

// programName is a command without its directory and its Windows extension.
func programName(command string) string {
	name := strings.ToLower(path.Base(strings.ReplaceAll(command, `\`, "/")))
	return strings.TrimSuffix(strings.TrimSuffix(name, ".exe"), ".cmd")
}

// launchPackage sets the source from a command line of npx or uvx, and reports whether it is one.
func (s *server) launchPackage(at field, command string, arguments []string) bool {
	program := programName(command)
	source, exact, image, example := "npm", exactNPM, at.Defaults.NPM.Image, "NAME@1.2.3"
	packageOptions := []string{"--package", "-p"}
	switch program {
	case "npx":
	case "uvx":
		packageOptions = []string{"--from"}
		source, exact, image, example = "pypi", exactPyPI, at.Defaults.PyPI.Image, "NAME==1.2.3"
	default:
		return false
	}
	requirement, bin, rest := splitLauncher(arguments, packageOptions)
	if match := exact.FindStringSubmatch(requirement); match != nil {
		s.spec.set("source."+source, object{"package": match[1], "version": match[2]})
		s.spec.set("source."+source+".bin", bin)
		s.spec.set("config.arguments", literals(rest))
		return true
	}
	// The launcher goes on choosing the version, as it did before.
	s.spec.set("source.containerImage.ref", image)
	s.spec.set("config.command", []string{program})
	s.spec.set("config.arguments", literals(arguments))
	s.setEnv("HOME", "/tmp")
	at.notef("%s downloads the package whenever a pod starts; to install one fixed version with source.%s, write it as %s, with no options for %[1]s, and convert again", program, source, example)
	return true
}

// splitLauncher finds the package among a launcher's arguments. It finds none behind an option that
// a source cannot express.
func splitLauncher(arguments, packageOptions []string) (requirement, bin string, rest []string) {
	for i := 0; i < len(arguments); i++ {
		option, value, hasValue := strings.Cut(arguments[i], "=")
		switch {
		case !strings.HasPrefix(option, "-") && requirement == "":
			return arguments[i], "", arguments[i+1:]
		case !strings.HasPrefix(option, "-"):
			return requirement, arguments[i], arguments[i+1:]
		case slices.Contains([]string{"-y", "--yes", "-q", "--quiet", "--"}, option):
		case requirement != "" || !slices.Contains(packageOptions, option):
			return "", "", nil
		case hasValue:
			requirement = value
		case i+1 < len(arguments):
			i++
			requirement = arguments[i]
		}
	}
	return "", "", nil
}

// Options of docker run, by what becomes of them.
var (
	dockerNeedless = []string{"-i", "--interactive", "--rm", "-t", "--tty", "-it", "-ti", "--init", "--read-only", "-q", "--quiet"}
	dockerSwitches = []string{"-d", "--detach", "--privileged", "-P", "--publish-all", "--no-healthcheck", "--oom-kill-disable", "--sig-proxy"}
)

// launchContainer sets the source from a command line of docker run, and reports whether it is one.
// It returns the variables that the container is given: by name alone, or as NAME=value.
func (s *server) launchContainer(at field, command string, arguments []string) (variables []string, ok bool) {
	if len(arguments) > 0 && arguments[0] == "container" {
		arguments = arguments[1:]
	}
	if !slices.Contains([]string{"docker", "podman", "nerdctl"}, programName(command)) || len(arguments) == 0 || arguments[0] != "run" {
		return nil, false
	}
	for i := 1; i < len(arguments); i++ {
		option, value, hasValue := strings.Cut(arguments[i], "=")
		if !strings.HasPrefix(option, "-") {
			s.spec.set("source.containerImage.ref", arguments[i])
			s.spec.set("config.arguments", literals(arguments[i+1:]))
			return variables, true
		}
		if !hasValue && !slices.Contains(dockerNeedless, option) && !slices.Contains(dockerSwitches, option) && i+1 < len(arguments) {
			i++
			value = arguments[i]
		}
		switch {
		case option == "-e" || option == "--env":
			variables = append(variables, value)
		case option == "--entrypoint":
			s.spec.set("config.command", []string{literal(value)})
		case option != "--name" && !slices.Contains(dockerNeedless, option):
			at.notef("the option %s is not carried over; config.storage and runtime have most of its kind", option)
		}
	}
	return nil, false
}
