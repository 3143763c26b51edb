//go:build e2e

package e2e

import (
	"errors"
	"net"
	"net/http"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// balancer does as a gateway does: it dials the ready pods in turn, hears of changes a little late,
// and tries another pod only if it could not connect.
type balancer struct {
	transport *http.Transport
	pods      atomic.Pointer[[]string]
}

func (ns *namespace) newBalancer() *balancer {
	b := &balancer{transport: &http.Transport{DialContext: (&net.Dialer{Timeout: 5 * time.Second}).DialContext, MaxIdleConnsPerHost: 32}}
	refresh := func() {
		var list corev1.PodList
		if kube.List(ns.t.Context(), &list, client.InNamespace(ns.name)) != nil {
			return
		}
		var ready []string
		for _, pod := range list.Items {
			if pod.DeletionTimestamp == nil && slices.ContainsFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool {
				return c.Type == corev1.PodReady && c.Status == corev1.ConditionTrue
			}) {
				ready = append(ready, pod.Status.PodIP)
			}
		}
		b.pods.Store(&ready)
	}
	refresh()
	var refreshing sync.WaitGroup
	refreshing.Go(func() {
		for ; ns.t.Context().Err() == nil; time.Sleep(400 * time.Millisecond) {
			refresh()
		}
	})
	ns.t.Cleanup(func() { refreshing.Wait(); b.transport.CloseIdleConnections() })
	return b
}

// rotation is one client's way through a balancer.
type rotation struct {
	*balancer
	turn atomic.Int64
	// lastCall is the pod that was sent the latest POST.
	lastCall atomic.Value
}

func (r *rotation) RoundTrip(req *http.Request) (resp *http.Response, err error) {
	pods, first := *r.pods.Load(), int(r.turn.Add(1))
	err = errors.New("no pod is ready")
	for i := range pods {
		pod := pods[(first+i)%len(pods)]
		attempt := req.Clone(req.Context())
		attempt.URL.Host = net.JoinHostPort(pod, "7777")
		if req.GetBody != nil {
			attempt.Body, _ = req.GetBody()
			r.lastCall.Store(pod)
		}
		resp, err = r.transport.RoundTrip(attempt)
		if failure, ok := errors.AsType[*net.OpError](err); !ok || failure.Op != "dial" {
			break
		}
	}
	return resp, err
}
