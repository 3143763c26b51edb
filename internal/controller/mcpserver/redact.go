package mcpserver

import (
	"context"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/outrigger-mcp/outrigger/api/v1alpha1"
	"github.com/outrigger-mcp/outrigger/internal/diagnose"
	"github.com/outrigger-mcp/outrigger/internal/proxyconfig"
	"github.com/outrigger-mcp/outrigger/internal/render"
)

// quotes returns the free text that the server put in a check, having made it the check's own to change.
func quotes(check *proxyconfig.Status) []*string {
	if check.Server == nil {
		return []*string{&check.Message}
	}
	check.Server = new(*check.Server)
	return []*string{&check.Message, &check.Server.Instructions}
}

// redact removes the content of the server's Secrets from text that the server wrote.
func (r *reconciler) redact(ctx context.Context, server *v1alpha1.MCPServer, texts ...*string) error {
	if !slices.ContainsFunc(texts, func(text *string) bool { return *text != "" }) {
		return nil
	}
	var values []string
	read := map[string]bool{}
	for _, ref := range render.References(&server.Spec) {
		if ref.Kind != render.KindSecret || read[ref.Name] {
			continue
		}
		read[ref.Name] = true
		var secret corev1.Secret
		if err := r.live.Get(ctx, inNamespace(server, ref.Name), &secret); client.IgnoreNotFound(err) != nil {
			return fmt.Errorf("read Secret %q: %w", ref.Name, err)
		}
		for _, value := range secret.Data {
			values = append(values, string(value))
		}
	}
	for _, text := range texts {
		*text = diagnose.Redact(*text, values)
	}
	return nil
}
