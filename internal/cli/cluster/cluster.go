// Package cluster finds servers in a cluster, and reaches them from outside it.
package cluster

import (
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/url"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/kubernetes"
	clientgoscheme "k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/outrigger-mcp/outrigger/api/v1alpha1"
)

// Cluster is the user's access to one cluster.
type Cluster struct {
	client.Client
	Typed  kubernetes.Interface
	Config *rest.Config
	// Namespace is the one that the user chose.
	Namespace string
}

// New makes no request.
func New(config *rest.Config, namespace string) (*Cluster, error) {
	config = rest.CopyConfig(config)
	config.QPS, config.WarningHandler = -1, rest.NoWarnings{}
	scheme := runtime.NewScheme()
	if err := errors.Join(clientgoscheme.AddToScheme(scheme), v1alpha1.AddToScheme(scheme)); err != nil {
		return nil, err
	}
	shared, err := rest.HTTPClientFor(config)
	if err != nil {
		return nil, fmt.Errorf("use the kubeconfig: %w", err)
	}
	c := &Cluster{Config: config, Namespace: namespace}
	if c.Typed, err = kubernetes.NewForConfigAndClient(config, shared); err != nil {
		return nil, err
	}
	c.Client, err = client.New(config, client.Options{Scheme: scheme, HTTPClient: shared})
	return c, err
}

// Key names an object in the chosen namespace.
func (c *Cluster) Key(name string) client.ObjectKey {
	return client.ObjectKey{Namespace: c.Namespace, Name: name}
}

// Explain adds the next step to an error of the Kubernetes client, and returns any other as it is.
func Explain(err error) error {
	request, sent := errors.AsType[*url.Error](err)
	_, noAnswer := errors.AsType[*net.OpError](err)
	_, distrusted := errors.AsType[*tls.CertificateVerificationError](err)
	switch {
	case meta.IsNoMatchError(err):
		return errors.New("this cluster does not know Outrigger's resources; install the Helm chart, or choose another cluster with --context")
	case apierrors.IsUnauthorized(err):
		return errors.New("the cluster does not accept your credentials; log in again (--token is for the cluster, --mcp-token for a server)")
	case apierrors.IsForbidden(err):
		return fmt.Errorf("%w; ask for that right, or choose another namespace with -n", err)
	case sent && (noAnswer || distrusted):
		return fmt.Errorf("cannot reach the cluster: %w; check that it runs, or choose another with --context", request.Err)
	}
	return err
}
