// Package version says which version of Outrigger a program is.
package version

import "runtime/debug"

// release is set by the linker in `make dist` and `make push`.
var release string

// String returns the release's version, or else the one that the Go command recorded.
func String() string {
	if info, ok := debug.ReadBuildInfo(); release == "" && ok {
		return info.Main.Version
	}
	return release
}
