package v1alpha1

import corev1 "k8s.io/api/core/v1"

// NetworkConfig says how the server is reached.
type NetworkConfig struct {
	// serviceType is ClusterIP (the default), NodePort or LoadBalancer.
	// +optional
	// +kubebuilder:validation:Enum=ClusterIP;NodePort;LoadBalancer
	ServiceType corev1.ServiceType `json:"serviceType,omitempty"`
}
