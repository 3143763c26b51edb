//go:build unix && !linux

package process

// adoptOrphans leaves orphans to the system's init, which collects them.
func adoptOrphans() {}
