package mcpserver

import (
	"context"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/outrigger-mcp/outrigger/api/v1alpha1"
	"github.com/outrigger-mcp/outrigger/internal/diagnose"
	"github.com/outrigger-mcp/outrigger/internal/monitor"
	"github.com/outrigger-mcp/outrigger/internal/proxyconfig"
	"github.com/outrigger-mcp/outrigger/internal/render"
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
	if seen.problem != nil {
		return r.observeBlocked(ctx, server, seen)
	}
	if seen.workload.object == nil || seen.workload.wanted == 0 {
		r.monitor.Forget(key)
		return nil
	}
	ready, unready, err := r.listPods(ctx, server, seen.workload)
	if err != nil {
		return err
	}
	if server.Spec.Source != nil {
		seen.workload.images = images(ready)
		if unready, err = r.withoutSuperseded(ctx, unready, seen); err != nil {
			return err
		}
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

// observeBlocked goes on checking a server whose spec cannot be applied, at the address that last
// passed. Nothing that it says is quoted, since the spec no longer tells which Secrets its pods have.
func (r *reconciler) observeBlocked(ctx context.Context, server *v1alpha1.MCPServer, seen *observation) error {
	key := client.ObjectKeyFromObject(server)
	policy, err := r.lookUpPolicy(ctx, server)
	if err != nil {
		return err
	}
	// Without its policy a proxy passes the check, and refuses every client.
	closed := policyProblem(server, policy) != nil
	if seen.target.URL = server.Status.VerifiedEndpointURL; seen.target.URL == "" || seen.workload.ready == 0 || closed {
		r.monitor.Forget(key)
		return nil //nolint:nilerr // The policy's problem is the server's state, and no failure of this pass.
	}
	ready, _, err := r.listPods(ctx, server, seen.workload)
	if err != nil {
		return err
	}
	if server.Spec.Source != nil {
		seen.workload.images = images(ready)
	}
	result, done := r.monitor.Watch(key, aim(server, seen, ready, nil))
	seen.check, seen.pending = result.Serving, !done
	for _, text := range quotes(&seen.check) {
		*text = ""
	}
	return nil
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
