package mcpserver

import (
	"fmt"

	"github.com/outrigger-mcp/outrigger/api/v1alpha1"
	"github.com/outrigger-mcp/outrigger/internal/monitor"
	"github.com/outrigger-mcp/outrigger/internal/proxyconfig"
)

// observation is all that one pass finds out. The status is a pure function of it.
type observation struct {
	// problem is why the children could not be applied.
	problem *problem
	// warnings do not stop the server.
	warnings []string
	// deferred means that the children are applied only in a later pass.
	deferred bool
	resolved *v1alpha1.ResolvedSource
	// route is nil without a gateway, and if the pass ended before it was looked up.
	route *publication

	workload workload
	// trouble is why a pod is missing or not ready, if that is known.
	trouble string
	target  monitor.Target
	check   proxyconfig.Status

	// pending holds the status back for an answer that is under way and will bring another pass.
	pending bool
	// poll asks for another pass, because no watch would bring one.
	poll bool
}

func (o *observation) expectsPods() bool {
	return o.problem == nil && o.workload.object != nil && o.workload.wanted > 0
}

// problem is a fault that the user can mend, and so belongs in the status.
type problem struct {
	// reason is that of the Available condition.
	reason  string
	message string
	// retry is set if the same input may succeed later, and is retried with back-off.
	retry error
}

func (p *problem) Error() string { return p.message }

func invalid(format string, args ...any) error {
	return &problem{reason: v1alpha1.ReasonConfigurationInvalid, message: fmt.Sprintf(format, args...)}
}

// unavailable is a problem with the child of that kind.
func unavailable(kind, message string, retry error) error {
	reason := v1alpha1.ReasonServiceUnavailable
	switch kind {
	case "Deployment":
		reason = v1alpha1.ReasonWorkloadUnavailable
	case "NetworkPolicy":
		reason = v1alpha1.ReasonNetworkPolicyUnavailable
	}
	return &problem{reason: reason, message: message, retry: retry}
}
