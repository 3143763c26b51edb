package webhook

import (
	"context"
	"fmt"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// clusterLookup is an inject.Lookup that asks the API server.
type clusterLookup struct{ reader client.Reader }

func (l clusterLookup) Find(ctx context.Context, kind schema.GroupVersionKind, namespace, name string) (*unstructured.Unstructured, error) {
	object := &unstructured.Unstructured{}
	object.SetGroupVersionKind(kind)
	err := l.reader.Get(ctx, client.ObjectKey{Namespace: namespace, Name: name}, object)
	if apierrors.IsNotFound(err) || meta.IsNoMatchError(err) {
		return nil, nil
	}
	return object, err
}

// workloadOf returns the pod's controller, or for a ReplicaSet that one's controller. It is zero for
// a bare pod. If the ReplicaSet cannot be read, it returns what the names suggest beside the error.
func workloadOf(ctx context.Context, reader client.Reader, namespace string, pod *metav1.PartialObjectMetadata) (metav1.OwnerReference, error) {
	owner := metav1.GetControllerOf(pod)
	if owner == nil {
		return metav1.OwnerReference{}, nil
	}
	if owner.Kind != "ReplicaSet" || owner.APIVersion != appsv1.SchemeGroupVersion.String() {
		return *owner, nil
	}
	replicaSet := &metav1.PartialObjectMetadata{TypeMeta: metav1.TypeMeta{APIVersion: owner.APIVersion, Kind: owner.Kind}}
	if err := reader.Get(ctx, client.ObjectKey{Namespace: namespace, Name: owner.Name}, replicaSet); err != nil {
		if name, ok := strings.CutSuffix(owner.Name, "-"+pod.Labels[appsv1.DefaultDeploymentUniqueLabelKey]); ok {
			owner = &metav1.OwnerReference{APIVersion: owner.APIVersion, Kind: "Deployment", Name: name}
		}
		return *owner, client.IgnoreNotFound(fmt.Errorf("reading the pod's ReplicaSet: %w", err))
	}
	if parent := metav1.GetControllerOf(replicaSet); parent != nil {
		return *parent, nil
	}
	return *owner, nil
}
