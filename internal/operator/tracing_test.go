package operator

import "testing"

func TestATracingSecretCannotBlockAPod(t *testing.T) {
	env, err := parseTracingEnv(`[{"name": "OTEL_EXPORTER_OTLP_HEADERS", "valueFrom": {"secretKeyRef": {"name": "otlp", "key": "headers"}}}]`)
	if err != nil {
		t.Fatal(err)
	}
	if optional := env[0].ValueFrom.SecretKeyRef.Optional; optional == nil || !*optional {
		t.Error("the reference is not optional")
	}
}
