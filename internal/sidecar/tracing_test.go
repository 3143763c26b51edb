package sidecar

import (
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
)

func TestTracingVariablesYieldToThoseOfTheServer(t *testing.T) {
	parse := func(words string) (env []corev1.EnvVar) {
		for word := range strings.FieldsSeq(words) {
			name, value, _ := strings.Cut(word, "=")
			env = append(env, corev1.EnvVar{Name: "OTEL_" + name, Value: value})
		}
		return env
	}
	const identity = "SERVICE_NAME=wiki RESOURCE_ATTRIBUTES=k8s.namespace.name=a"
	for _, c := range []struct{ chart, own, want string }{
		{"", "", ""},
		{"", "X=1", "X=1"},
		{"EXPORTER_A=1", "", "EXPORTER_A=1 " + identity},
		{"EXPORTER_A=1 RESOURCE_ATTRIBUTES=r", "SERVICE_NAME=s", "EXPORTER_A=1 RESOURCE_ATTRIBUTES=r SERVICE_NAME=s"},
		{"EXPORTER_A=1 X=2", "EXPORTER_B=3", "X=2 " + identity + " EXPORTER_B=3"},
	} {
		server := corev1.Container{Env: parse(c.own)}
		Bridge(Options{Tracing: Tracing{Env: parse(c.chart), Service: "wiki", Namespace: "a"}}, &server)
		var got []string
		for _, v := range server.Env {
			got = append(got, strings.TrimPrefix(v.Name, "OTEL_")+"="+v.Value)
		}
		if strings.Join(got, " ") != c.want {
			t.Errorf("%+v: got %v", c, got)
		}
	}
}
