package main

import (
	"errors"
	"io"
	"os"
	"path/filepath"
)

// copySelf installs the running program at path, for a container whose image has no means to copy.
// It renames a finished file into place, since an earlier copy may be running or cut short.
func copySelf(path string) error {
	self, err := os.Executable()
	if err != nil {
		return err
	}
	source, err := os.Open(self)
	if err != nil {
		return err
	}
	defer source.Close()
	target, err := os.CreateTemp(filepath.Dir(path), ".outrigger-proxy-*")
	if err != nil {
		return err
	}
	defer os.Remove(target.Name())
	_, err = io.Copy(target, source)
	// The server's container may run as any user.
	if err := errors.Join(err, target.Chmod(0o555), target.Close()); err != nil {
		return err
	}
	return os.Rename(target.Name(), path)
}
