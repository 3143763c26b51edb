package sidecar

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
)

const (
	binaryVolume = "outrigger-bin"
	binaryDir    = "/outrigger/bin"
	// Binary is where a container that has BinaryMount finds the proxy.
	Binary = binaryDir + "/outrigger-proxy"
)

// BinaryVolume carries the proxy into containers of other images.
func BinaryVolume() corev1.Volume {
	return corev1.Volume{Name: binaryVolume, VolumeSource: corev1.VolumeSource{EmptyDir: &corev1.EmptyDirVolumeSource{}}}
}

// BinaryMount makes Binary available.
func BinaryMount() corev1.VolumeMount {
	return corev1.VolumeMount{Name: binaryVolume, MountPath: binaryDir, ReadOnly: true}
}

// Copier is the init container that fills BinaryVolume. The proxy copies itself, so no image needs a shell.
func Copier(o Options) corev1.Container {
	container := o.base("outrigger-copy")
	container.Args = []string{"copy", Binary}
	container.VolumeMounts = []corev1.VolumeMount{{Name: binaryVolume, MountPath: binaryDir}}
	return container
}

// Bridge makes the proxy the entry point of a stdio server's container. The container's command and
// arguments become the proxy's child; probes that it has are kept.
func Bridge(o Options, server *corev1.Container) {
	server.Args = slices.Concat(server.Command, server.Args)
	// Most of this container's memory is the server's.
	server.Command = slices.Concat([]string{Binary}, o.flags(server.Resources.Limits.Memory().Value()/4), []string{"--path=" + Literal(o.Path), "--"})
	server.Env = o.Tracing.env(server.Env)
	server.Ports = o.containerPorts()
	server.VolumeMounts = append(server.VolumeMounts, BinaryMount())
	server.VolumeMounts = append(server.VolumeMounts, o.Policy.mounts()...)
	o.joinReplicas(server)
	if server.LivenessProbe == nil {
		server.LivenessProbe = o.livenessProbe()
	}
	if server.ReadinessProbe == nil {
		server.ReadinessProbe = o.readinessProbe()
	}
}
