package workload

import (
	"context"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
)

const (
	// concernsIndex finds workloads by the other objects that matter to them. Without it, each event
	// of a Service would visit every workload in its namespace.
	concernsIndex = "workload.concerns"
	anyService    = "Service"
	policyPrefix  = "MCPPolicy/"
)

func concerns(object client.Object) (keys []string) {
	w := From(object)
	if name, _ := w.policy(); name != "" {
		keys = append(keys, policyPrefix+name)
	}
	if w.needsClosedPort() {
		keys = append(keys, anyService)
	}
	return keys
}

// usersOf finds the workloads of this reconciler's kind that name a policy.
func (r *reconciler) usersOf(ctx context.Context, policy client.Object) []reconcile.Request {
	return r.concernedWith(ctx, policy.GetNamespace(), policyPrefix+policy.GetName())
}

// mayBeExposedBy finds the workloads for which a Service's change may matter. Its selector is not cached.
func (r *reconciler) mayBeExposedBy(ctx context.Context, service client.Object) []reconcile.Request {
	return r.concernedWith(ctx, service.GetNamespace(), anyService)
}

func (r *reconciler) concernedWith(ctx context.Context, namespace, key string) (requests []reconcile.Request) {
	list := listOf(r.kind)
	err := r.cache.List(ctx, list, client.InNamespace(namespace), client.MatchingFields{concernsIndex: key}, client.UnsafeDisableDeepCopy)
	if err == nil {
		err = meta.EachListItem(list, func(item runtime.Object) error {
			object, _ := item.(client.Object)
			requests = append(requests, reconcile.Request{NamespacedName: client.ObjectKeyFromObject(object)})
			return nil
		})
	}
	if err != nil {
		log.FromContext(ctx).Error(err, "Cannot find the workloads that an event concerns", "namespace", namespace)
	}
	return requests
}
