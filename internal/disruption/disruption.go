// Package disruption decides whether a server gets a PodDisruptionBudget from the operator.
package disruption

import (
	"context"
	"fmt"

	policyv1 "k8s.io/api/policy/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/outrigger-mcp/outrigger/internal/names"
)

// NeedsBudget reports whether there are several pods, and no budget of the user's covers them.
// Kubernetes refuses to evict a pod that has two.
func NeedsBudget(ctx context.Context, cache client.Reader, namespace string, replicas int32, pod labels.Set) (bool, error) {
	if replicas < 2 {
		return false, nil
	}
	var budgets policyv1.PodDisruptionBudgetList
	if err := cache.List(ctx, &budgets, client.InNamespace(namespace), client.UnsafeDisableDeepCopy); err != nil {
		return false, fmt.Errorf("list the PodDisruptionBudgets: %w", err)
	}
	for i := range budgets.Items {
		budget := &budgets.Items[i]
		if selector, err := metav1.LabelSelectorAsSelector(budget.Spec.Selector); err == nil && !isOurs(budget) && selector.Matches(pod) {
			return false, nil
		}
	}
	return true, nil
}

// Neighbours maps a user's budget to the objects in its namespace of the kind that list holds.
func Neighbours(cache client.Reader, list client.ObjectList) handler.EventHandler {
	return handler.EnqueueRequestsFromMapFunc(func(ctx context.Context, budget client.Object) (requests []reconcile.Request) {
		if isOurs(budget) {
			return nil
		}
		found, _ := list.DeepCopyObject().(client.ObjectList)
		if err := cache.List(ctx, found, client.InNamespace(budget.GetNamespace())); err != nil {
			log.FromContext(ctx).Error(err, "Cannot list what a PodDisruptionBudget may cover")
		}
		_ = meta.EachListItem(found, func(item runtime.Object) error { // it is a list, and this returns no error
			object, _ := item.(client.Object)
			requests = append(requests, reconcile.Request{NamespacedName: client.ObjectKeyFromObject(object)})
			return nil
		})
		return requests
	})
}

func isOurs(budget client.Object) bool {
	return budget.GetAnnotations()[names.AnnotationAppliedHash] != ""
}
