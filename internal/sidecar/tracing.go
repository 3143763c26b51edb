package sidecar

import (
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
)

// Tracing holds the OpenTelemetry variables of a proxy.
type Tracing struct {
	// Env is the same for every proxy. Without it, a pod gets no variable at all.
	Env []corev1.EnvVar
	// Service and Namespace say whose spans they are, unless Env does.
	Service, Namespace string
}

// env returns the variables of a container that has own, which win. One that sets up an exporter gets
// no part of another.
func (t Tracing) env(own []corev1.EnvVar) []corev1.EnvVar {
	if len(t.Env) == 0 {
		return own
	}
	isExporter := func(v corev1.EnvVar) bool { return strings.HasPrefix(v.Name, "OTEL_EXPORTER_") }
	ownExporter := slices.ContainsFunc(own, isExporter)
	var added []corev1.EnvVar
	for _, v := range slices.Concat(t.Env, []corev1.EnvVar{
		{Name: "OTEL_SERVICE_NAME", Value: t.Service},
		{Name: "OTEL_RESOURCE_ATTRIBUTES", Value: "k8s.namespace.name=" + t.Namespace},
	}) {
		taken := slices.ContainsFunc(slices.Concat(own, added), func(other corev1.EnvVar) bool { return other.Name == v.Name })
		if !taken && (!ownExporter || !isExporter(v)) {
			added = append(added, *v.DeepCopy())
		}
	}
	return append(added, own...)
}
