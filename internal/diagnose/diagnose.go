// Package diagnose says, in the user's terms, why a pod does not serve. It is pure. A fault keeps
// its wording while the kubelet cycles through retries, so that status does not flap.
package diagnose

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/outrigger-mcp/outrigger/internal/names"
)

// Finding is a fault and, apart from it, what the failed process last printed, which may hold secrets.
type Finding struct {
	Cause  string
	Output string
}

// IsReady reports whether a pod takes traffic.
func IsReady(pod *corev1.Pod) bool {
	return pod.DeletionTimestamp == nil && condition(pod, corev1.PodReady).Status == corev1.ConditionTrue
}

// Pod returns the fault that a pod's own status shows, if any.
func Pod(pod *corev1.Pod) (Finding, bool) {
	if scheduled := condition(pod, corev1.PodScheduled); scheduled.Status == corev1.ConditionFalse {
		reason, _, _ := strings.Cut(scheduled.Message, " preemption:")
		return Finding{Cause: "no node can take the pod: " + reason}, true
	}
	for i, container := range slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses) {
		if finding, found := blocked(container); found {
			return finding, true
		}
		if finding, found := crashed(container, i < len(pod.Status.InitContainerStatuses)); found && !recovered(pod, container) {
			return finding, true
		}
	}
	if pod.Status.Phase == corev1.PodFailed {
		return Finding{Cause: fmt.Sprintf("the pod failed (%s): %s", pod.Status.Reason, pod.Status.Message)}, true
	}
	return Finding{}, false
}

func blocked(container corev1.ContainerStatus) (Finding, bool) {
	waiting := container.State.Waiting
	if waiting == nil {
		return Finding{}, false
	}
	switch waiting.Reason {
	case "ErrImagePull", "ImagePullBackOff", "ErrImageNeverPull", "InvalidImageName":
		detail := strings.TrimPrefix(waiting.Message, fmt.Sprintf("Back-off pulling image %q: ErrImagePull: ", container.Image))
		return Finding{Cause: fmt.Sprintf("cannot pull the image %q; check its name and the pull secrets: %s", container.Image, detail)}, true
	case "CreateContainerConfigError", "CreateContainerError":
		return Finding{Cause: fmt.Sprintf("cannot create the container %q: %s", container.Name, waiting.Message)}, true
	}
	return Finding{}, false
}

// recovered reports whether a container's last exit is history, as after a reboot of its node: the
// pod has been ready since, or it is the sidecar, which is unready whenever the server is.
func recovered(pod *corev1.Pod, container corev1.ContainerStatus) bool {
	running := container.State.Running
	return running != nil &&
		(container.Name == names.ProxyContainer || condition(pod, corev1.PodReady).LastTransitionTime.After(running.StartedAt.Time))
}

func crashed(container corev1.ContainerStatus, isInit bool) (Finding, bool) {
	exit := cmp.Or(container.State.Terminated, container.LastTerminationState.Terminated)
	if container.Ready || exit == nil || exit.ExitCode == 0 && isInit {
		return Finding{}, false
	}
	subject := fmt.Sprintf("the container %q", container.Name)
	finding := Finding{Output: strings.TrimSpace(exit.Message)}
	switch {
	case exit.Reason == "OOMKilled":
		finding.Cause = subject + " ran out of memory; raise its memory limit"
	case exit.Reason == "StartError":
		finding = Finding{Cause: subject + " cannot start its command: " + exit.Message}
	case container.Name == names.InstallContainer:
		finding.Cause = "the package cannot be installed"
	case exit.ExitCode == 0:
		finding.Cause = subject + " exits with code 0 instead of serving; if it speaks stdio, remove spec.config.port"
	default:
		finding.Cause = fmt.Sprintf("%s exits with code %d", subject, exit.ExitCode)
	}
	return finding, true
}

// LatestWarning returns the newest of the events' messages.
func LatestWarning(events []corev1.Event) string {
	if len(events) == 0 {
		return ""
	}
	return strings.TrimSpace(slices.MaxFunc(events, func(a, b corev1.Event) int {
		return cmp.Or(a.LastTimestamp.Compare(b.LastTimestamp.Time), cmp.Compare(a.Name, b.Name))
	}).Message)
}

func condition(pod *corev1.Pod, kind corev1.PodConditionType) corev1.PodCondition {
	for _, c := range pod.Status.Conditions {
		if c.Type == kind {
			return c
		}
	}
	return corev1.PodCondition{}
}
