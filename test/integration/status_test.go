package integration

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/outrigger-mcp/outrigger/api/v1alpha1"
)

func TestABlockedServerKeepsItsAddressWhileItsPodsAnswer(t *testing.T) {
	t.Parallel()
	running := mcp.NewServer(&mcp.Implementation{Name: "wiki"}, &mcp.ServerOptions{Instructions: "the token is hunter2"})
	web := httptest.NewServer(mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return running }, nil))
	defer web.Close()
	ns := newNamespace(t)
	blocked := withConfig("envFrom: [{secretRef: {name: absent}}]")
	ns.applyServer("wiki", httpServer)
	// No Service routes here, so the address that last passed is set by hand.
	ns.editStatus(ns.applyServer("wiki", blocked), `{"verifiedEndpointURL": %q}`, web.URL)
	ns.editStatus(get[appsv1.Deployment](ns, "wiki"), `{"replicas": 1, "readyReplicas": 1}`)

	ns.waitCondition("wiki", "Verified", metav1.ConditionTrue)
	status := ns.waitCondition("wiki", "Ready", metav1.ConditionFalse, `Secret "absent" does not exist`, "still answer").Status
	if status.Address == nil || status.Address.URL != web.URL || status.ServerInfo.Name != "wiki" || status.ServerInfo.Instructions != "" {
		t.Errorf("address = %v, serverInfo = %+v", status.Address, status.ServerInfo)
	}

	if closed := ns.applyServer("wiki", blocked+"\npolicyRef: {name: absent}"); closed.Status.Address != nil {
		t.Errorf("a server that refuses every request has the address %s", closed.Status.Address.URL)
	}
}

func TestTheFaultOfAnEarlierSpecsPodIsNotReportedAgain(t *testing.T) {
	t.Parallel()
	ns := newNamespace(t)
	crash := func(name string, code int) {
		deployment := get[appsv1.Deployment](ns, "wiki")
		template := deployment.Spec.Template
		set := &appsv1.ReplicaSet{ObjectMeta: ns.meta(name), Spec: appsv1.ReplicaSetSpec{Selector: deployment.Spec.Selector, Template: template}}
		set.Annotations = deployment.Annotations // The Deployment controller copies them.
		must(t, kube.Create(t.Context(), set))
		pod := &corev1.Pod{ObjectMeta: ns.meta(name), Spec: template.Spec}
		pod.Labels, pod.OwnerReferences = template.Labels, []metav1.OwnerReference{*metav1.NewControllerRef(set, appsv1.SchemeGroupVersion.WithKind("ReplicaSet"))}
		must(t, kube.Create(t.Context(), pod))
		ns.editStatus(pod, `{"containerStatuses": [{"name": "mcp-server", "state": {"terminated": {"exitCode": %d}}}]}`, code)
	}
	ns.applyServer("wiki", httpServer)
	crash("first", 3)
	ns.waitCondition("wiki", "Ready", metav1.ConditionFalse, "exits with code 3")

	mended := ns.applyServer("wiki", strings.Replace(httpServer, "wiki:1", "wiki:2", 1))
	if ready := meta.FindStatusCondition(mended.Status.Conditions, v1alpha1.ConditionReady); ready.Reason != v1alpha1.ReasonInitializing {
		t.Errorf("the new spec begins with %+v", ready)
	}
	crash("second", 4)
	ns.waitCondition("wiki", "Ready", metav1.ConditionFalse, "exits with code 4")
}
