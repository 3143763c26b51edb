package telemetry

import (
	"net/http"
	"strconv"

	"github.com/outrigger-mcp/outrigger/internal/mcp"
)

type outcome string

const (
	outcomeOK outcome = "ok"
	// outcomeToolError is a result with isError.
	outcomeToolError outcome = "tool_error"
	// outcomeError is a JSON-RPC error that faults the request, such as an unknown tool.
	outcomeError outcome = "error"
	// outcomeRefused is a caller who was turned away: by a policy, for want of credentials, or of a session.
	outcomeRefused outcome = "refused"
	// outcomeFailed is the fault of the server or the proxy.
	outcomeFailed outcome = "failed"
	// outcomeUnanswered is a call that the client gave up, or whose stream ended in good order without a response.
	outcomeUnanswered outcome = "unanswered"
)

// ending is how a call ended.
type ending struct {
	outcome outcome
	status  int
	// failure is the JSON-RPC error, if there was one.
	failure mcp.Value
}

// classify judges a call by its response, which is the zero Message if there was none.
func classify(c *call, status int, response mcp.Message, clientGone bool) outcome {
	failure, code := !response.Error.IsNull(), 0
	if failure {
		code, _ = strconv.Atoi(string(response.Error.Get("code")))
	}
	switch {
	case response.Result != nil && !failure && c.method == mcp.MethodCallTool && string(response.Result.Get("isError")) == "true":
		return outcomeToolError
	case response.Result != nil && !failure, c.id == nil && !failure && status/100 == 2:
		return outcomeOK
	case clientGone:
		return outcomeUnanswered
	case status == http.StatusUnauthorized, status == http.StatusForbidden, status == http.StatusTooManyRequests:
		return outcomeRefused
	case status >= http.StatusInternalServerError, code == mcp.CodeInternal, code == mcp.CodeUnavailable:
		return outcomeFailed
	case failure:
		return outcomeError
	case status >= http.StatusMultipleChoices:
		return outcomeRefused
	}
	return outcomeUnanswered
}
