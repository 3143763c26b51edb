package diagnose_test

import (
	"testing"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/yaml"

	"github.com/outrigger-mcp/outrigger/internal/diagnose"
)

func TestAFaultKeepsItsWordingWhileTheKubeletRetries(t *testing.T) {
	const exit = `{terminated: {exitCode: 2, message: "no token\n"}}`
	const unreadySinceNoon = `conditions: [{type: Ready, status: "False", lastTransitionTime: "2026-01-01T12:00:00Z"}]`
	for _, tc := range []struct {
		want     diagnose.Finding
		statuses []string
	}{
		{diagnose.Finding{}, []string{
			`{}`,
			`{containerStatuses: [{state: {waiting: {reason: ContainerCreating}}}]}`,
			`{containerStatuses: [{ready: true, lastState: ` + exit + `}]}`,
			`{initContainerStatuses: [{name: outrigger-copy, ready: true, state: {terminated: {exitCode: 0}}}]}`,
			`{initContainerStatuses: [{name: outrigger-copy, state: {terminated: {exitCode: 0}}}]}`,
			`{` + unreadySinceNoon + `, containerStatuses: [{state: {running: {startedAt: "2026-01-01T09:00:00Z"}}, lastState: ` + exit + `}]}`,
		}},
		{diagnose.Finding{Cause: `the container "a" exits with code 2`, Output: "no token"}, []string{
			`{containerStatuses: [{name: a, state: ` + exit + `}]}`,
			`{containerStatuses: [{name: a, state: {waiting: {reason: CrashLoopBackOff}}, lastState: ` + exit + `}]}`,
			`{` + unreadySinceNoon + `, containerStatuses: [{name: a, state: {running: {startedAt: "2026-01-01T12:00:00Z"}}, lastState: ` + exit + `}]}`,
			`{initContainerStatuses: [{name: outrigger-proxy, state: {running: {}}, lastState: ` + exit + `}], containerStatuses: [{name: a, state: ` + exit + `}]}`,
		}},
		{diagnose.Finding{Cause: `cannot pull the image "a:1"; check its name and the pull secrets: denied`}, []string{
			`{containerStatuses: [{image: "a:1", state: {waiting: {reason: ErrImagePull, message: denied}}}]}`,
			`{initContainerStatuses: [{image: "a:1", state: {waiting: {reason: ImagePullBackOff, message: 'Back-off pulling image "a:1": ErrImagePull: denied'}}}]}`,
		}},
		{diagnose.Finding{Cause: `the container "a" ran out of memory; raise its memory limit`}, []string{
			`{containerStatuses: [{name: a, lastState: {terminated: {exitCode: 137, reason: OOMKilled}}}]}`,
		}},
		{diagnose.Finding{Cause: `the container "a" exits with code 0 instead of serving; if it speaks stdio, remove spec.config.port`}, []string{
			`{containerStatuses: [{name: a, lastState: {terminated: {exitCode: 0}}}]}`,
		}},
		{diagnose.Finding{Cause: "no node can take the pod: 0/1 nodes are available."}, []string{
			`{conditions: [{type: PodScheduled, status: "False", message: "0/1 nodes are available. preemption: not helpful"}]}`,
		}},
	} {
		for _, status := range tc.statuses {
			var pod corev1.Pod
			if err := yaml.UnmarshalStrict([]byte(status), &pod.Status); err != nil {
				t.Fatal(err)
			}
			if got, found := diagnose.Pod(&pod); got != tc.want || found != (tc.want.Cause != "") {
				t.Errorf("%s\ngot %+v, want %+v", status, got, tc.want)
			}
		}
	}
}

func TestRedact(t *testing.T) {
	got := diagnose.Redact("code 1: token-abc-long and key line two", []string{"1", "token-abc", "token-abc-long\n", "line one\r\nline two"})
	if want := "code 1: [redacted] and key [redacted]"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

// A message that changed with the order of a Secret's keys would be written to the status again and again.
func TestRedactIgnoresTheOrderOfTheSecrets(t *testing.T) {
	a, b := diagnose.Redact("abcdef", []string{"abcde", "bcdef"}), diagnose.Redact("abcdef", []string{"bcdef", "abcde"})
	if a != b {
		t.Errorf("got %q, then %q", a, b)
	}
}
