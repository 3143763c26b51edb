package mcpserver

import (
	"cmp"
	"context"
	"fmt"
	"net"
	"slices"
	"strconv"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/outrigger-mcp/outrigger/api/v1alpha1"
	"github.com/outrigger-mcp/outrigger/internal/diagnose"
	"github.com/outrigger-mcp/outrigger/internal/monitor"
	"github.com/outrigger-mcp/outrigger/internal/names"
	"github.com/outrigger-mcp/outrigger/internal/proxyconfig"
	"github.com/outrigger-mcp/outrigger/internal/render"
	"github.com/outrigger-mcp/outrigger/internal/sidecar"
)

const (
	// startupGrace is how long a closed port, a failed probe or a missing pod counts as starting.
	startupGrace    = 15 * time.Second
	maxProxiesAsked = 3
	maxListed       = 100
)

// observe finds out how the server is doing. It waits for no check: the monitor runs those.
func (r *reconciler) observe(ctx context.Context, server *v1alpha1.MCPServer, seen *observation) (err error) {
	key := client.ObjectKeyFromObject(server)
	if seen.workload, err = r.readWorkload(ctx, server); err != nil {
		return err
	}
	if !seen.expectsPods() {
		r.monitor.Forget(key)
		return nil
	}
	ready, unready, err := r.listPods(ctx, server, seen.workload)
	if err != nil {
		return err
	}
	if server.Spec.Source != nil {
		seen.workload.images = images(ready)
	}

	var result monitor.Result
	if target := aim(server, seen, ready, unready); target.URL == "" && target.Suspect == "" {
		r.monitor.Forget(key)
	} else if latest, done := r.monitor.Watch(key, target); done {
		result = latest
	} else {
		seen.pending = true
		return nil
	}
	seen.check = result.Serving
	if err := r.redact(ctx, server, quotes(&seen.check)...); err != nil {
		return err
	}

	if len(unready) == 0 && seen.workload.ready >= seen.workload.wanted && seen.workload.refusal == "" {
		return nil
	}
	seen.poll = true
	if seen.trouble, err = r.findTrouble(ctx, server, seen.workload, unready, result.Suspect); err != nil {
		return err
	}
	return r.redact(ctx, server, &seen.trouble)
}

// quotes returns the free text that the server put in a check, having made it the check's own to change.
func quotes(check *proxyconfig.Status) []*string {
	if check.Server == nil {
		return []*string{&check.Message}
	}
	check.Server = new(*check.Server)
	return []*string{&check.Message, &check.Server.Instructions}
}

// listPods reads the pods of a workloadRef, which are not cached, only while some are missing.
func (r *reconciler) listPods(ctx context.Context, server *v1alpha1.MCPServer, w workload) (ready, unready []*corev1.Pod, err error) {
	var pods corev1.PodList
	if server.Spec.WorkloadRef == nil {
		err = r.cache.List(ctx, &pods, client.InNamespace(server.Namespace), client.MatchingFields{serverIndex: names.Server(server.Name)})
	} else if w.ready < w.wanted {
		selector, invalid := metav1.LabelSelectorAsSelector(w.selector)
		if invalid != nil {
			return nil, nil, fmt.Errorf("the workload's selector: %w", invalid)
		}
		err = r.live.List(ctx, &pods, &client.ListOptions{Namespace: server.Namespace, LabelSelector: selector, Limit: maxListed})
	}
	if err != nil {
		return nil, nil, fmt.Errorf("list pods: %w", err)
	}
	ready, unready = splitPods(pods.Items, w)
	return ready, unready, nil
}

// splitPods returns the newest pods first, and leaves out those that say nothing of the server's state.
func splitPods(pods []corev1.Pod, w workload) (ready, unready []*corev1.Pod) {
	slices.SortFunc(pods, func(a, b corev1.Pod) int {
		return cmp.Or(b.CreationTimestamp.Compare(a.CreationTimestamp.Time), cmp.Compare(a.Name, b.Name))
	})
	for i := range pods {
		pod := &pods[i]
		ended := pod.Status.Phase == corev1.PodFailed || pod.Status.Phase == corev1.PodSucceeded
		switch {
		case diagnose.IsReady(pod):
			// The workload counts it a moment later. Waiting for that saves a write of the status.
			if w.ready > 0 {
				ready = append(ready, pod)
			}
		case pod.DeletionTimestamp != nil:
		// A pod that was evicted, or shut down with its node, lingers long after it was replaced.
		case ended && (i > 0 || w.ready >= w.wanted):
		default:
			unready = append(unready, pod)
		}
	}
	return ready, unready
}

// aim says what to check. A Service of the user's may lead past the proxy, so it is checked directly.
func aim(server *v1alpha1.MCPServer, seen *observation, ready, unready []*corev1.Pod) monitor.Target {
	var target monitor.Target
	if seen.workload.ready > 0 {
		target = seen.target
	}
	if !render.HasProxy(&server.Spec) {
		return target
	}
	for _, pod := range ready {
		if address := adminAddress(pod); address != "" && target.URL != "" && server.Spec.ServiceRef == nil && len(target.Proxies) < maxProxiesAsked {
			target.Proxies = append(target.Proxies, address)
		}
	}
	if len(unready) > 0 {
		target.Suspect = adminAddress(unready[0])
	}
	return target
}

// findTrouble looks at the layers in the order in which a pod passes them.
func (r *reconciler) findTrouble(ctx context.Context, server *v1alpha1.MCPServer, w workload, unready []*corev1.Pod, check proxyconfig.Status) (string, error) {
	if w.refusal != "" {
		return "the pod is not admitted: " + w.refusal, nil
	}
	for _, pod := range unready {
		finding, found := diagnose.Pod(pod)
		// Which Secrets a workloadRef's pods have is unknown, so what they print cannot be redacted.
		if found && finding.Output != "" && server.Spec.Source != nil {
			return finding.Cause + "; its last output was: " + finding.Output, nil
		} else if found {
			return finding.Cause, nil
		}
	}

	subject := w.object
	if len(unready) > 0 {
		subject = unready[0]
	}
	young := time.Since(subject.GetCreationTimestamp().Time) < startupGrace
	switch check.Cause {
	case "", proxyconfig.CauseStarting:
	case proxyconfig.CausePort, proxyconfig.CauseTimeout:
		if !young {
			return diagnose.Check(check), nil
		}
	default:
		return diagnose.Check(check), nil
	}
	if young {
		return "", nil
	}
	return r.latestWarning(ctx, subject)
}

// latestWarning covers what only events tell: a volume that does not mount, or a probe that fails.
func (r *reconciler) latestWarning(ctx context.Context, object client.Object) (string, error) {
	var events corev1.EventList
	about := client.MatchingFields{"involvedObject.uid": string(object.GetUID()), "type": corev1.EventTypeWarning}
	if err := r.live.List(ctx, &events, client.InNamespace(object.GetNamespace()), about, client.Limit(maxListed)); err != nil {
		return "", fmt.Errorf("list events: %w", err)
	}
	return diagnose.LatestWarning(events.Items), nil
}

func adminAddress(pod *corev1.Pod) string {
	port, found := sidecar.AdminPort(&pod.Spec)
	if !found || pod.Status.PodIP == "" {
		return ""
	}
	return net.JoinHostPort(pod.Status.PodIP, strconv.Itoa(int(port)))
}

func images(pods []*corev1.Pod) []string {
	var images []string
	for _, pod := range pods {
		for _, container := range pod.Spec.Containers {
			if container.Name == names.ServerContainer {
				images = append(images, container.Image)
			}
		}
	}
	slices.Sort(images)
	return slices.Compact(images)
}
