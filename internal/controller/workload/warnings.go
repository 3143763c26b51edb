package workload

import (
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/outrigger-mcp/outrigger/internal/inject"
	"github.com/outrigger-mcp/outrigger/internal/names"
)

// repeatAfter is shorter than the hour for which the API server keeps an event.
const repeatAfter = 30 * time.Minute

// warning is the reason and the note of an event.
type warning struct{ reason, note string }

func warningf(reason, format string, args ...any) warning {
	return warning{reason, fmt.Sprintf(format, args...)}
}

func (w *Workload) misplaced(requested []*inject.Injector) []warning {
	var warnings []warning
	for _, injector := range requested {
		// A misplaced policy has a warning of its own.
		if _, carried := w.policy(); !injector.Requested(&w.Template.ObjectMeta) && (carried || injector != inject.Proxy) {
			warnings = append(warnings, warningf("AnnotationMisplaced",
				"%s is on the %s alone, so its pods are not injected; put it in spec.template.metadata.annotations", injector.Annotation, w.Kind))
		}
	}
	return warnings
}

// podWarnings compares the running pods with what they would get if they were created now.
func (w *Workload) podWarnings(pods []corev1.Pod, requested []*inject.Injector, proxyImage string) []warning {
	matching := func(match func(*corev1.Pod) bool) (found []string) {
		for i := range pods {
			if w.Runs(&pods[i]) && match(&pods[i]) {
				found = append(found, pods[i].Name)
			}
		}
		slices.Sort(found)
		return found
	}
	restart := fmt.Sprintf("kubectl rollout restart %s/%s", strings.ToLower(w.Kind), w.Name)

	var warnings []warning
	for _, injector := range requested {
		bare := matching(func(pod *corev1.Pod) bool { return injector.Requested(&pod.ObjectMeta) && !injector.Done(pod) })
		if len(bare) > 0 {
			warnings = append(warnings, warningf("PodsNotInjected",
				"%d pod(s), such as %s, asked for %s injection but run without it; fix any %s on them, then run: %s",
				len(bare), bare[0], injector.Name, names.AnnotationSkipReason, restart))
		}
	}
	outdated := matching(func(pod *corev1.Pod) bool {
		injected, ok := pod.Annotations[names.AnnotationInjectedImage]
		return ok && injected != proxyImage
	})
	if len(outdated) > 0 {
		warnings = append(warnings, warningf("SidecarOutdated",
			"%d pod(s), such as %s, run another proxy than the operator's; to update them, run: %s", len(outdated), outdated[0], restart))
	}
	return warnings
}

// reported remembers the current warnings of each workload, so that a busy one is not told the same
// thing at every change. A workload with no warning has no entry.
type reported struct {
	mu   sync.Mutex
	when map[types.NamespacedName]map[warning]time.Time
}

// due replaces a workload's warnings, and returns those that are new or whose event will soon expire.
func (r *reported) due(workload types.NamespacedName, warnings []warning, now time.Time) []warning {
	r.mu.Lock()
	defer r.mu.Unlock()
	var due []warning
	current := map[warning]time.Time{}
	for _, w := range warnings {
		if current[w] = r.when[workload][w]; now.Sub(current[w]) >= repeatAfter {
			current[w] = now
			due = append(due, w)
		}
	}
	if len(current) == 0 {
		delete(r.when, workload)
	} else {
		r.when[workload] = current
	}
	return due
}
