package workload

import (
	"context"
	"maps"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/outrigger-mcp/outrigger/internal/disruption"
	"github.com/outrigger-mcp/outrigger/internal/inject"
	"github.com/outrigger-mcp/outrigger/internal/names"
	"github.com/outrigger-mcp/outrigger/internal/render"
)

// Replicas returns what the workload's proxies share, whether or not it gets a Service for clients.
func (w *Workload) Replicas() []render.Object {
	return w.rendered().Replicas(inject.ProxyEndpoint(w.Template).PeerPort)
}

func (w *Workload) rendered() render.Workload {
	return render.Workload{Kind: w.Kind, Namespace: w.Namespace, Name: w.Name}
}

// replicaGroups returns the groups of children that keep sessions alive. A DaemonSet gets no
// disruption budget, since draining a node does not evict its pod.
func replicaGroups(ctx context.Context, budgets client.Reader, owner client.Object, requested []*inject.Injector) ([][]render.Object, error) {
	if !slices.Contains(requested, inject.Proxy) {
		return nil, nil
	}
	w := From(owner)
	var replicas int32
	switch o := owner.(type) {
	case *appsv1.Deployment:
		replicas = ptr.Deref(o.Spec.Replicas, 1)
	case *appsv1.StatefulSet:
		replicas = ptr.Deref(o.Spec.Replicas, 1)
	}
	pod := map[string]string{names.LabelProxyInjected: "true", names.LabelWorkload: names.Workload(w.Kind, w.Name)}
	maps.Copy(pod, w.Template.Labels)
	groups := [][]render.Object{w.Replicas()}
	needed, err := disruption.NeedsBudget(ctx, budgets, w.Namespace, replicas, pod)
	if needed {
		groups = append(groups, []render.Object{w.rendered().DisruptionBudget()})
	}
	return groups, err
}

func listOf(kind client.Object) client.ObjectList {
	switch kind.(type) {
	case *appsv1.StatefulSet:
		return &appsv1.StatefulSetList{}
	case *appsv1.DaemonSet:
		return &appsv1.DaemonSetList{}
	default:
		return &appsv1.DeploymentList{}
	}
}
