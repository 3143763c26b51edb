// Package mcpserver reconciles MCPServers: it looks things up, renders, applies, observes the
// result, and writes the status once.
package mcpserver

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/cache"
	"k8s.io/client-go/tools/events"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/outrigger-mcp/outrigger/api/v1alpha1"
	"github.com/outrigger-mcp/outrigger/internal/apply"
	"github.com/outrigger-mcp/outrigger/internal/entrypoint"
	"github.com/outrigger-mcp/outrigger/internal/monitor"
	"github.com/outrigger-mcp/outrigger/internal/names"
	"github.com/outrigger-mcp/outrigger/internal/render"
)

const (
	// pollInterval is for the troubles that no watch reports, such as those told only in events.
	pollInterval = 5 * time.Second
	// conflictDelay lets the cache catch up with the write that came between.
	conflictDelay = 200 * time.Millisecond
)

type reconciler struct {
	Options
	// cache is read first. It holds no content, which therefore comes from live.
	cache       client.Client
	live        client.Reader
	events      events.EventRecorder
	monitor     *monitor.Monitor
	entrypoints *entrypoint.Resolver
	gateways    *gatewayAPI
	upgrades    *turns
	digests     *cache.LRUExpireCache
	namespaces  *cache.LRUExpireCache
}

func (r *reconciler) Reconcile(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
	server := &v1alpha1.MCPServer{}
	if err := r.cache.Get(ctx, request.NamespacedName, server); err != nil || server.DeletionTimestamp != nil {
		r.monitor.Forget(request.NamespacedName)
		r.upgrades.leave(request.NamespacedName)
		return reconcile.Result{}, client.IgnoreNotFound(err)
	}

	seen := observation{resolved: server.Status.Resolved}
	err := r.converge(ctx, server, &seen)
	if err != nil || seen.deferred {
		err = cmp.Or(r.keepToPolicy(ctx, server), err)
	}
	if err == nil || errors.As(err, &seen.problem) {
		err = r.observe(ctx, server, &seen)
	}
	if err == nil && !seen.pending {
		err = r.writeStatus(ctx, server, status(server, &seen, metav1.Now()))
	}
	switch {
	case apierrors.IsConflict(err):
		return reconcile.Result{RequeueAfter: conflictDelay}, nil
	case isNamespaceTerminating(err):
		return reconcile.Result{}, nil
	case err != nil:
		return reconcile.Result{}, err
	case seen.problem != nil && seen.problem.retry != nil:
		return reconcile.Result{}, seen.problem.retry
	case seen.poll:
		return reconcile.Result{RequeueAfter: pollInterval}, nil
	}
	return reconcile.Result{}, nil
}

// converge gives the server its children. After a *problem they stay as they were, so that what is
// running keeps running.
func (r *reconciler) converge(ctx context.Context, server *v1alpha1.MCPServer, seen *observation) error {
	if err := r.unpublish(ctx, server); err != nil {
		return err
	}
	if err := render.Check(server); err != nil {
		return invalid("%v", err)
	}
	facts, err := r.lookUp(ctx, server, seen)
	if err != nil {
		return err
	}
	if err := r.lookUpNetwork(ctx, server, &facts, seen); err != nil {
		return err
	}
	seen.target.URL = render.URL(server, r.Defaults, facts)
	if err := r.resolve(server, &facts, seen); err != nil || seen.deferred {
		return err
	}

	children, err := r.children(ctx, server, facts)
	if err != nil {
		return err
	}
	if err := r.Applier.Sync(ctx, server, children); err != nil {
		return applyProblem(err, seen)
	}
	return cmp.Or(r.publish(ctx, server, facts, seen), policyProblem(server, facts.Policy))
}

// keptFields outlast their removal from the Deployment's manifest: the replica count passes to an
// autoscaler as it stands, and opting out of restarts does not itself cause one.
var keptFields = [][]string{
	{"spec", "replicas"},
	{"spec", "template", "metadata", "annotations", names.AnnotationConfigHash},
}

var failedWebhook = regexp.MustCompile(`failed calling webhook "[^"]*"`)

// applyProblem turns the failures of an apply that the user can mend into a *problem.
func applyProblem(err error, seen *observation) error {
	var (
		clash   *apply.ClashError
		refused *apply.RefusedError
	)
	switch {
	case errors.As(err, &clash):
		seen.poll = true
		return unavailable(clash.Kind, fmt.Sprintf("%v; remove it, or give this MCPServer another name", clash), nil)
	case !errors.As(err, &refused) || apierrors.IsConflict(err) || isNamespaceTerminating(err):
		return err
	case apierrors.IsInvalid(err) && namesAField(err):
		return invalid("the API server refuses the %s made from this spec: %v", refused.Kind, refused.Err)
	case apierrors.IsInvalid(err) || apierrors.IsForbidden(err) || apierrors.IsBadRequest(err):
		return unavailable(refused.Kind, fmt.Sprintf("the %s is not admitted: %v", refused.Kind, refused.Err), err)
	case failedWebhook.MatchString(err.Error()):
		// The rest of the text varies, and each new message would be a status write and another pass.
		return unavailable(refused.Kind, fmt.Sprintf("the %s is not admitted: %s", refused.Kind, failedWebhook.FindString(err.Error())), err)
	}
	return err
}

// namesAField tells the API server's own validation from an admission policy. That answers Invalid
// too, but may change its mind while the spec stays the same.
func namesAField(err error) bool {
	refusal, ok := errors.AsType[*apierrors.StatusError](err)
	return ok && refusal.ErrStatus.Details != nil &&
		slices.ContainsFunc(refusal.ErrStatus.Details.Causes, func(cause metav1.StatusCause) bool { return cause.Field != "" })
}

// isNamespaceTerminating is true while a namespace's deletion has taken the children but not yet the server.
func isNamespaceTerminating(err error) bool {
	return apierrors.HasStatusCause(err, corev1.NamespaceTerminatingCause)
}

func (r *reconciler) writeStatus(ctx context.Context, server *v1alpha1.MCPServer, next v1alpha1.MCPServerStatus) error {
	if equality.Semantic.DeepEqual(server.Status, next) {
		return nil
	}
	// The cache may not have our own last write yet. Its arrival brings another pass.
	latest := apply.Metadata(v1alpha1.GroupVersion, "MCPServer")
	if err := r.live.Get(ctx, client.ObjectKeyFromObject(server), latest); err != nil || latest.ResourceVersion != server.ResourceVersion {
		return client.IgnoreNotFound(err)
	}
	before := server.Status.Conditions
	server.Status = next
	if err := r.cache.Status().Update(ctx, server, client.FieldOwner(names.Operator)); err != nil {
		return client.IgnoreNotFound(err)
	}
	r.announce(server, before)
	return nil
}
