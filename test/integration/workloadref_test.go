package integration

import (
	"fmt"
	"testing"

	"github.com/google/go-cmp/cmp"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// ownWorkload takes a kind and a name.
const ownWorkload = `
apiVersion: apps/v1
kind: %s
metadata: {name: %s}
spec:
  selector: {matchLabels: {app: mine}}
  template:
    metadata: {labels: {app: mine, version: "1"}}
    spec: {containers: [{name: app, image: "mine:1"}]}
`

func TestAWorkloadRefGetsAServiceOnceItExists(t *testing.T) {
	t.Parallel()
	for _, kind := range []string{"Deployment", "StatefulSet", "DaemonSet"} {
		ns := newNamespace(t)
		ns.applyServer("wiki", fmt.Sprintf("workloadRef: {kind: %s, name: mine}\nconfig: {port: 9000}", kind))
		ns.waitCondition("wiki", "Accepted", metav1.ConditionFalse, kind+` "mine" does not exist`)
		ns.apply(ownWorkload, kind, "mine")
		status := ns.waitCondition("wiki", "Accepted", metav1.ConditionTrue).Status
		if status.WorkloadName != kind+"/mine" || status.WorkloadSummary != "BYO:"+kind+"/mine" || status.DeploymentName != "" {
			t.Errorf("status = %+v", status)
		}
		service := get[corev1.Service](ns, "wiki").Spec
		if !cmp.Equal(service.Selector, map[string]string{"app": "mine"}) || service.Ports[0].TargetPort.IntVal != 9000 {
			t.Errorf("service = %+v", service)
		}
	}
}

func TestASelectorThatNoServiceCanCopyIsExplained(t *testing.T) {
	t.Parallel()
	ns := newNamespace(t)
	ns.apply(`
apiVersion: apps/v1
kind: Deployment
metadata: {name: mine}
spec:
  replicas: 0
  selector: {matchExpressions: [{key: app, operator: In, values: [mine]}]}
  template: {metadata: {labels: {app: mine}}, spec: {containers: [{name: app, image: "mine:1"}]}}`)
	const ref = "workloadRef: {kind: Deployment, name: mine}\nconfig: {port: 81}\n"
	ns.applyServer("wiki", ref)
	ns.waitCondition("wiki", "Ready", metav1.ConditionFalse, "matchExpressions", "spec.serviceRef")

	ns.applyServer("wiki", ref+"serviceRef: {name: mine}")
	ns.waitCondition("wiki", "Ready", metav1.ConditionFalse, `Service "mine" does not exist`)
	ns.apply("{apiVersion: v1, kind: Service, metadata: {name: mine}, spec: {ports: [{name: mcp, port: 80}, {name: other, port: 81}]}}")
	ns.waitCondition("wiki", "Ready", metav1.ConditionTrue, "ScaledToZero")
	want := "http://mine." + ns.name + ".svc.cluster.local:81/mcp"
	if got := get[corev1.ConfigMap](ns, "wiki-connection").Data["url"]; got != want {
		t.Errorf("url = %q, want %q", got, want)
	}
}

func TestAReferenceToTheServersOwnChildDoesNotDeleteIt(t *testing.T) {
	t.Parallel()
	ns := newNamespace(t)
	ns.applyServer("wiki", httpServer)
	before := get[appsv1.Deployment](ns, "wiki")
	ns.applyServer("wiki", "workloadRef: {kind: Deployment, name: wiki}\nconfig: {port: 8080}")
	ns.waitCondition("wiki", "Accepted", metav1.ConditionFalse, "a workload of your own")
	if after := get[appsv1.Deployment](ns, "wiki"); after.UID != before.UID {
		t.Error("the Deployment was replaced")
	}
}
