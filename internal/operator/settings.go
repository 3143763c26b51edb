package operator

import "github.com/outrigger-mcp/outrigger/internal/inject"

// Complete checks the options, and works out the defaults that follow from them. The command line
// shares it, so that it renders as the operator does.
func (o *Options) Complete() (err error) {
	if err := o.validate(); err != nil {
		return err
	}
	o.Defaults.Peers, err = parsePeers(o.NetworkPeers, o.Namespace)
	return err
}

// InjectConfig is what the options say about injection.
func (o *Options) InjectConfig() inject.Config {
	return inject.Config{
		ProxyImage:           o.Defaults.ProxyImage,
		ProxyImagePullPolicy: o.Defaults.ProxyPullPolicy,
		ClusterDomain:        o.Defaults.ClusterDomain,
		TracingEnv:           o.Defaults.TracingEnv,
		ReshaprImage:         o.Injection.ReshaprImage,
		DefaultPullSecrets:   o.Defaults.PullSecrets,
	}
}

// PodLabels are those by which the chart marks the operator's Deployment and pods.
func PodLabels() map[string]string {
	return map[string]string{"app.kubernetes.io/name": "outrigger", "app.kubernetes.io/component": "operator"}
}
