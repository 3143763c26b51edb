package workload

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/intstr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/outrigger-mcp/outrigger/internal/inject"
	"github.com/outrigger-mcp/outrigger/internal/names"
	"github.com/outrigger-mcp/outrigger/internal/render"
)

// isolate is the annotation's value. It changes no pod, so it may be on the workload as well.
func (w *Workload) isolate() string {
	return strings.ToLower(strings.TrimSpace(cmp.Or(w.Template.Annotations[names.AnnotationIsolate], w.Annotations[names.AnnotationIsolate])))
}

// isolation is the NetworkPolicy, if the workload asks for one.
func (w *Workload) isolation(requested []*inject.Injector, defaults render.Defaults) []render.Object {
	if w.isolate() != "true" || !slices.Contains(requested, inject.Proxy) {
		return nil
	}
	return []render.Object{w.rendered().NetworkPolicy(inject.EndpointOf(w.Template).Proxy, defaults)}
}

// needsClosedPort reports whether a way past the proxy would defeat what the workload asks for.
func (w *Workload) needsClosedPort() bool {
	policy, _ := w.policy()
	return policy != "" || w.isolate() == "true"
}

// exposure warns of the ways in which a client can reach the server without its proxy.
func (r *reconciler) exposure(ctx context.Context, w *Workload, requested []*inject.Injector) ([]warning, error) {
	isolate, injected := w.isolate(), slices.Contains(requested, inject.Proxy)
	var warnings []warning
	switch {
	case !slices.Contains([]string{"", "true", "false"}, isolate):
		warnings = append(warnings, warningf("NotIsolated", `%s is %.80q; use "true" or "false"`, names.AnnotationIsolate, isolate))
	case isolate == "true" && !injected:
		warnings = append(warnings, warningf("NotIsolated", "%s applies only to pods that get the proxy; set %s too", names.AnnotationIsolate, names.AnnotationInject))
	}
	port := inject.EndpointOf(w.Template).ServerPort
	if !injected || !w.needsClosedPort() || port == 0 {
		return warnings, nil
	}
	if isolate != "true" && isolate != "false" {
		warnings = append(warnings, warningf("ServerPortOpen",
			`any pod can reach the server's port %d without passing the policy; set %s to "true" for a NetworkPolicy that admits only the proxy's ports, `+
				`or to "false" if the server listens on loopback or you close the port yourself`, port, names.AnnotationIsolate))
	}

	for _, label := range labelKeys(w.Template.Labels) {
		var services corev1.ServiceList
		if err := r.cache.List(ctx, &services, client.InNamespace(w.Namespace), client.MatchingFields{selectorIndex: label}, client.UnsafeDisableDeepCopy); err != nil {
			return warnings, fmt.Errorf("list the Services: %w", err)
		}
		for i := range services.Items {
			if service := &services.Items[i]; leadsTo(service, w.Template, port) {
				warnings = append(warnings, warningf("ServiceBypassesProxy",
					"Service %s leads to the server's port %d and not to the proxy; move its clients to Service %s, and remove that port from it",
					service.Name, port, names.ProxyService(w.Name)))
			}
		}
	}
	return warnings, nil
}

func selects(service *corev1.Service, template *corev1.PodTemplateSpec) bool {
	return len(service.Spec.Selector) > 0 && labels.SelectorFromValidatedSet(service.Spec.Selector).Matches(labels.Set(template.Labels))
}

// leadsTo reports whether a Service sends TCP traffic to that port of the template's pods.
func leadsTo(service *corev1.Service, template *corev1.PodTemplateSpec, port int32) bool {
	if !selects(service, template) {
		return false
	}
	targets := []intstr.IntOrString{intstr.FromInt32(port)}
	for _, container := range template.Spec.Containers {
		for _, declared := range container.Ports {
			if declared.ContainerPort == port && declared.Name != "" {
				targets = append(targets, intstr.FromString(declared.Name))
			}
		}
	}
	return slices.ContainsFunc(service.Spec.Ports, func(p corev1.ServicePort) bool {
		return p.Protocol == corev1.ProtocolTCP && slices.Contains(targets, p.TargetPort)
	})
}
