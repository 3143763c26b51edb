package mcpserver

import (
	"context"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/outrigger-mcp/outrigger/api/v1alpha1"
	"github.com/outrigger-mcp/outrigger/internal/render"
)

// lookUpPolicy returns nil if the server names no policy, or one that does not exist.
func (r *reconciler) lookUpPolicy(ctx context.Context, server *v1alpha1.MCPServer) (*v1alpha1.MCPPolicy, error) {
	if server.Spec.PolicyRef == nil {
		return nil, nil
	}
	policy := &v1alpha1.MCPPolicy{}
	if err := r.cache.Get(ctx, inNamespace(server, server.Spec.PolicyRef.Name), policy); err != nil {
		return nil, client.IgnoreNotFound(err)
	}
	return policy, nil
}

// policyProblem is reported only after the children have been applied: pods that refuse every
// request must still replace those that have no policy.
func policyProblem(server *v1alpha1.MCPServer, policy *v1alpha1.MCPPolicy) error {
	if server.Spec.PolicyRef == nil {
		return nil
	}
	if problem := render.PolicyProblem(string(server.Spec.PolicyRef.Name), policy); problem != "" {
		return invalid("spec.policyRef: %s", problem)
	}
	return nil
}
