//go:build e2e

package e2e

import (
	"testing"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

const serverFromRegistry = "{source: {containerImage: {ref: %q}}, config: {port: 8080}}"

func TestPrivateImagePullsOnlyThanksToTheDefaultPullSecret(t *testing.T) {
	t.Parallel()
	ns := newNamespace(t)
	ns.kubectl("delete", "secret", defaultPullSecret)
	ns.applyServer("private", serverFromRegistry, ns.push(defaultRegistryUser, "private", programImage(t, "testserver")))
	ns.waitCondition("private", "Ready", metav1.ConditionFalse, "pull", defaultPullSecret)

	ns.createPullSecret(defaultPullSecret, defaultRegistryUser)
	wantEcho(t, ns.waitReady("private").Status.Address.URL)
}

func TestServiceAccountsPullSecretsAreKeptBesideTheDefault(t *testing.T) {
	t.Parallel()
	ns := newNamespace(t)
	ns.createPullSecret("team-registry", "team")
	ns.apply("{apiVersion: v1, kind: ServiceAccount, metadata: {name: default}, imagePullSecrets: [{name: team-registry}]}")
	ns.applyServer("team", serverFromRegistry, ns.push("team", "server", programImage(t, "testserver")))
	wantEcho(t, ns.waitReady("team").Status.Address.URL)
	ns.waitRollout("team")

	want := []corev1.LocalObjectReference{{Name: defaultPullSecret}, {Name: "team-registry"}}
	if diff := cmp.Diff(want, ns.pods("")[0].Spec.ImagePullSecrets); diff != "" {
		t.Error(diff)
	}
}
