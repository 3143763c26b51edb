package cluster

import (
	"context"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/outrigger-mcp/outrigger/internal/names"
)

// childKinds leave out Secrets, which few may list.
var childKinds = []schema.GroupVersionKind{
	{Group: "apps", Version: "v1", Kind: "Deployment"},
	{Version: "v1", Kind: "Service"},
	{Version: "v1", Kind: "ConfigMap"},
	{Group: "policy", Version: "v1", Kind: "PodDisruptionBudget"},
	{Group: "networking.k8s.io", Version: "v1", Kind: "NetworkPolicy"},
	{Group: "gateway.networking.k8s.io", Version: "v1", Kind: "HTTPRoute"},
}

// Meta is that of the MCPServer or the workload.
func (s *Server) Meta() *metav1.ObjectMeta {
	if s.Managed != nil {
		return &s.Managed.ObjectMeta
	}
	return s.Workload.ObjectMeta
}

// Children returns what the operator made for a server, as far as the user may see it.
func (c *Cluster) Children(ctx context.Context, s *Server) (children []unstructured.Unstructured, err error) {
	labels := client.MatchingLabels{names.LabelServer: names.Server(s.Name)}
	if s.Workload != nil {
		labels = client.MatchingLabels{names.LabelWorkload: names.Workload(s.Kind, s.Name)}
	}
	for _, kind := range childKinds {
		var list unstructured.UnstructuredList
		list.SetGroupVersionKind(kind)
		if err := c.List(ctx, &list, client.InNamespace(s.Namespace), labels); err != nil && !meta.IsNoMatchError(err) && !apierrors.IsForbidden(err) {
			return nil, err
		}
		for _, child := range list.Items {
			if metav1.IsControlledBy(&child, s.Meta()) {
				children = append(children, child)
			}
		}
	}
	return children, nil
}

// Warnings returns the Warning events about a server, oldest first, if the user may see them.
func (c *Cluster) Warnings(ctx context.Context, s *Server) ([]corev1.Event, error) {
	var list corev1.EventList
	err := c.List(ctx, &list, client.InNamespace(s.Namespace), client.MatchingFields{"involvedObject.uid": string(s.Meta().UID), "type": corev1.EventTypeWarning})
	if apierrors.IsForbidden(err) {
		return nil, nil
	}
	slices.SortStableFunc(list.Items, func(a, b corev1.Event) int { return LastSeen(&a).Compare(LastSeen(&b)) })
	return list.Items, err
}

// LastSeen is when an event last happened, in either of the ways to record that.
func LastSeen(event *corev1.Event) time.Time {
	switch {
	case event.Series != nil:
		return event.Series.LastObservedTime.Time
	case !event.LastTimestamp.IsZero():
		return event.LastTimestamp.Time
	}
	return event.EventTime.Time
}
