package mcpserver

import (
	"context"
	"fmt"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/cache"
	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	"sigs.k8s.io/controller-runtime/pkg/source"

	"github.com/outrigger-mcp/outrigger/api/v1alpha1"
	"github.com/outrigger-mcp/outrigger/internal/apply"
	"github.com/outrigger-mcp/outrigger/internal/disruption"
	"github.com/outrigger-mcp/outrigger/internal/entrypoint"
	"github.com/outrigger-mcp/outrigger/internal/monitor"
	"github.com/outrigger-mcp/outrigger/internal/names"
	"github.com/outrigger-mcp/outrigger/internal/render"
)

const (
	workers   = 8
	cacheSize = 4096
	// usesIndex finds servers by the "Kind/name" of an object that they depend on.
	usesIndex = "spec.uses"
	// kindPods stands in usesIndex for the pods with one value of the server label.
	kindPods = "Pods"
)

// Options are what the controller needs from the operator.
type Options struct {
	Defaults render.Defaults
	Applier  *apply.Applier
	// HashKey makes the config hash useless for guessing a Secret.
	HashKey []byte
	// ProxyUpgrades is how many servers at a time roll out a new proxy image.
	ProxyUpgrades int
}

// Setup adds the controller to mgr.
func Setup(ctx context.Context, mgr manager.Manager, options Options) error {
	gateways, err := newGatewayAPI(ctx, mgr)
	if err != nil {
		return err
	}
	r := &reconciler{
		gateways:   gateways,
		Options:    options,
		cache:      mgr.GetClient(),
		live:       mgr.GetAPIReader(),
		events:     mgr.GetEventRecorder(names.Operator),
		digests:    cache.NewLRUExpireCache(cacheSize),
		namespaces: cache.NewLRUExpireCache(cacheSize),
	}
	if err := mgr.GetFieldIndexer().IndexField(ctx, &v1alpha1.MCPServer{}, usesIndex, r.uses); err != nil {
		return fmt.Errorf("index MCPServers: %w", err)
	}

	b := builder.ControllerManagedBy(mgr).
		For(&v1alpha1.MCPServer{}).
		WithOptions(controller.Options{MaxConcurrentReconciles: workers}).
		WatchesRawSource(source.Func(r.startBackground)).
		WatchesRawSource(source.Func(gateways.start)).
		Watches(&v1alpha1.MCPServer{}, handler.EnqueueRequestsFromMapFunc(r.sharingURL)).
		Watches(&policyv1.PodDisruptionBudget{}, disruption.Neighbours(r.cache, &v1alpha1.MCPServerList{}), builder.WithPredicates(predicate.GenerationChangedPredicate{})).
		Watches(&corev1.Pod{}, handler.EnqueueRequestsFromMapFunc(func(ctx context.Context, pod client.Object) []reconcile.Request {
			return r.usersOf(ctx, pod.GetNamespace(), kindPods, pod.GetLabels()[names.LabelServer])
		}))
	for _, child := range options.Applier.Kinds() {
		b = b.Owns(child)
	}
	for kind, object := range map[string]client.Object{
		render.KindSecret:    apply.Metadata(corev1.SchemeGroupVersion, render.KindSecret),
		render.KindConfigMap: apply.Metadata(corev1.SchemeGroupVersion, render.KindConfigMap),
		"Service":            apply.Metadata(corev1.SchemeGroupVersion, "Service"),
		"ServiceAccount":     &corev1.ServiceAccount{},
		"MCPPolicy":          &v1alpha1.MCPPolicy{},
		"Deployment":         &appsv1.Deployment{},
		"StatefulSet":        &appsv1.StatefulSet{},
		"DaemonSet":          &appsv1.DaemonSet{},
	} {
		b = b.Watches(object, handler.EnqueueRequestsFromMapFunc(func(ctx context.Context, used client.Object) []reconcile.Request {
			return r.usersOf(ctx, used.GetNamespace(), kind, used.GetName())
		}))
	}
	return b.Complete(r)
}

// startBackground runs once this replica leads, before any worker does.
func (r *reconciler) startBackground(ctx context.Context, queue workqueue.TypedRateLimitingInterface[reconcile.Request]) error {
	enqueue := func(server types.NamespacedName) { queue.Add(reconcile.Request{NamespacedName: server}) }
	r.monitor = monitor.New(ctx, enqueue)
	r.upgrades = newTurns(r.ProxyUpgrades, enqueue)
	r.entrypoints = entrypoint.New(ctx, r.live, enqueue)
	return nil
}

func (r *reconciler) uses(object client.Object) []string {
	server, _ := object.(*v1alpha1.MCPServer)
	spec := &server.Spec
	var used []string
	for _, ref := range render.References(spec) {
		used = append(used, ref.Kind+"/"+ref.Name)
	}
	if spec.Source != nil {
		used = append(used, kindPods+"/"+names.Server(server.Name), "ServiceAccount/"+accountName(spec))
		for _, secret := range render.PullSecrets(spec, r.Defaults, nil) {
			used = append(used, render.KindSecret+"/"+secret.Name)
		}
	}
	if ref := spec.WorkloadRef; ref != nil {
		used = append(used, ref.Kind+"/"+string(ref.Name))
	}
	if ref := spec.PolicyRef; ref != nil {
		used = append(used, "MCPPolicy/"+string(ref.Name))
	}
	if ref := spec.ServiceRef; ref != nil {
		used = append(used, "Service/"+string(ref.Name))
	}
	if spec.Gateway != nil {
		used = append(used, render.KindConfigMap+"/"+string(spec.Gateway.ConfigRef))
	}
	return used
}

func (r *reconciler) usersOf(ctx context.Context, namespace, kind, name string) []reconcile.Request {
	return serversWith(ctx, r.cache, usesIndex, kind+"/"+name, client.InNamespace(namespace))
}
