package measure

import (
	"cmp"
	"fmt"
	"os"
	"runtime"
	"slices"
	"strings"
	"text/tabwriter"

	"github.com/prometheus/procfs"
)

// Quantile returns the sample below which the share q of the samples lies.
func Quantile[T cmp.Ordered](samples []T, q float64) T {
	return slices.Sorted(slices.Values(samples))[int(q*float64(len(samples)))]
}

// Median returns the middle sample, or the greater of the two.
func Median[T cmp.Ordered](samples []T) T { return Quantile(samples, 0.5) }

// Table prints a title and rows whose cells are separated by tabs.
func Table(title string, rows []string) {
	fmt.Printf("\n%s\n\n", title)
	w := tabwriter.NewWriter(os.Stdout, 0, 0, 3, ' ', 0)
	_, _ = fmt.Fprintln(w, strings.Join(rows, "\n"))
	_ = w.Flush()
}

// Machine describes the hardware, and how busy it is.
func Machine() (string, error) {
	proc, err := procfs.NewDefaultFS()
	if err != nil {
		return "", err
	}
	cpus, err := proc.CPUInfo()
	if err != nil {
		return "", err
	}
	load, err := proc.LoadAvg()
	if err != nil {
		return "", err
	}
	return fmt.Sprintf("%d CPUs (%s), %s, load average %.1f", runtime.NumCPU(), cpus[0].ModelName, runtime.Version(), load.Load1), nil
}
