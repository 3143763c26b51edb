package operator

import (
	"context"
	"crypto/rand"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/cluster"

	"github.com/outrigger-mcp/outrigger/internal/names"
)

const (
	keysSecret  = "outrigger-keys"
	hashKeyName = "config-hash"
)

// ensureHashKey returns the key of the config hash, which the first replica to start makes. The
// Secret has no owner and outlasts an uninstall, since a new key restarts every server that has a hash.
func ensureHashKey(ctx context.Context, c cluster.Cluster, namespace string) ([]byte, error) {
	key := client.ObjectKey{Namespace: namespace, Name: keysSecret}
	secret := &corev1.Secret{}
	err := c.GetAPIReader().Get(ctx, key, secret)
	if apierrors.IsNotFound(err) {
		secret = &corev1.Secret{
			ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: keysSecret, Labels: map[string]string{names.LabelManagedBy: names.Operator}},
			Data:       map[string][]byte{hashKeyName: []byte(rand.Text())},
		}
		if err = c.GetClient().Create(ctx, secret); apierrors.IsAlreadyExists(err) {
			err = c.GetAPIReader().Get(ctx, key, secret)
		}
	}
	if err != nil {
		return nil, fmt.Errorf("get or create Secret %s: %w", key, err)
	}
	if len(secret.Data[hashKeyName]) == 0 {
		return nil, fmt.Errorf("the Secret %s has no key %q; delete it to have a new one made", key, hashKeyName)
	}
	return secret.Data[hashKeyName], nil
}
