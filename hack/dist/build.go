package main

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
)

const versionVariable = "github.com/outrigger-mcp/outrigger/internal/version.release"

type platform struct{ os, arch string }

// executable returns the name of a program's file.
func (p platform) executable(program string) string {
	if p.os == "windows" {
		return program + ".exe"
	}
	return program
}

// build compiles one program under cmd/, and returns its path.
func (r release) build(program string, p platform) (string, error) {
	fmt.Fprintf(os.Stderr, "==> Building %s %s for %s/%s\n", program, r.version, p.os, p.arch)
	path := filepath.Join(r.work, p.os+"_"+p.arch, p.executable(program))
	// Without the commit in it, an unchanged proxy keeps its digest.
	cmd := exec.Command("go", "build", "-trimpath", "-buildvcs=false", "-ldflags", "-s -w -X "+versionVariable+"=v"+r.version, "-o", path, "./cmd/"+program)
	cmd.Env = append(os.Environ(), "CGO_ENABLED=0", "GOOS="+p.os, "GOARCH="+p.arch)
	_, err := output(cmd)
	return path, err
}

// output runs cmd, whose complaints go to the user.
func output(cmd *exec.Cmd) ([]byte, error) {
	cmd.Stderr = os.Stderr
	out, err := cmd.Output()
	if err != nil {
		return nil, fmt.Errorf("%s %s: %w", cmd.Args[0], cmd.Args[1], err)
	}
	return out, nil
}
